#pragma once

#include <optional>

#include "motifs/mpi/reading/builder.hpp"

namespace detour::reading {

/// liballprof records neither a new communicator's members nor its handle. The members follow from
/// all the colours and keys of its split, so ranks are read side by side, and share these.
struct Splits {
    struct Choice {
        Wide colour;
        Wide key;
    };

    /// By the parent and the number of its split, and then by the world rank.
    std::map<std::string, std::map<std::int32_t, Choice>> choices;
    /// For a rank's nth new handle, the creation that it belonged to where that was certain.
    std::map<std::int64_t, std::int64_t> precedents;
    std::int64_t arrivals = 0;
};

/// One rank's view.
class Communicators {
  public:
    /// Null if its members cannot be known. Nothing if other ranks should be read first, which it
    /// says only once.
    using Found = std::optional<const Communicator*>;

    static constexpr Wide mpich_world = 0x44000000;

    Communicators(RankBuilder& rank, Splits& splits) : rank_(rank), splits_(splits) {}

    /// That of an `id,rank,size`. A new handle is the first unknown one with its rank and size.
    Found by_triple(std::string_view triple);

    /// liballprof2 tells the handle that each creation returned.
    const Communicator* by_handle(Wide handle);

    const Communicator& duplicate(const Communicator& parent, Wide address);

    /// Returns false, and is to be asked again, until all the parent's members have joined.
    bool split(const Communicator& parent, Splits::Choice choice, Wide address);

    void free(Wide address);

    [[nodiscard]] bool is_mpich() const { return world_handle_ == mpich_world; }

  private:
    struct Created {
        const Communicator* communicator;
        std::int64_t number;
        Wide address;
        std::string triple;  ///< Empty until it is known.
    };

    Found identify(std::string_view triple);
    std::string next_creation(const Communicator& parent);
    const Communicator& add(const std::vector<std::int32_t>& members, const std::string& creation,
                            Wide address);

    RankBuilder& rank_;
    Splits& splits_;
    std::optional<Wide> world_handle_;
    std::map<std::string, const Communicator*, std::less<>> known_;
    std::vector<Created> created_;
    std::map<std::int32_t, std::int64_t> creations_from_;
    std::int64_t creations_ = 0;
    std::int64_t handles_ = 0;
    bool has_yielded_ = false;
    std::string joined_;  ///< The split that it waits in.
};

}  // namespace detour::reading
