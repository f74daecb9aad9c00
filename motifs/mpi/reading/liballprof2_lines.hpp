#pragma once

#include <string>
#include <string_view>

namespace detour::reading {

/// Rewrites lines of liballprof2 so that colons part all their fields. A list becomes two fields,
/// its address and its elements with commas, and a status becomes one, its `source,tag`.
class LineFlattener {
  public:
    /// Valid until the next call.
    std::string_view operator()(std::string_view line);

  private:
    std::string without_statuses_;
    std::string flat_;
};

}  // namespace detour::reading
