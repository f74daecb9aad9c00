#pragma once

#include <map>
#include <optional>

#include "motifs/mpi/reading/fields.hpp"

namespace detour::reading {

/// The sizes of one rank's datatypes, of which liballprof2 records only the handles.
class Datatypes {
  public:
    Datatypes();

    [[nodiscard]] std::optional<Wide> size_of(std::string_view handle) const;

    /// Learns from the call whose name is MPI_Type_ and then `what`.
    void note(std::string_view what, Fields& fields);

  private:
    [[nodiscard]] std::optional<Wide> size_of_struct(Fields& fields) const;

    std::map<std::uint32_t, std::optional<Wide>> sizes_;
};

}  // namespace detour::reading
