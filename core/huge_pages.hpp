#pragma once

#include <memory_resource>

namespace detour {

/// For megabytes that are read in no order. In ordinary pages most such reads also miss the
/// processor's table of pages, which is dearest in a virtual machine. Small requests get ordinary
/// memory, and so do all where the kernel has no huge pages to give.
std::pmr::memory_resource* huge_pages();

}  // namespace detour
