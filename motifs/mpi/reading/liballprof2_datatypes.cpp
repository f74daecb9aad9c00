#include "motifs/mpi/reading/liballprof2_datatypes.hpp"

#include <algorithm>
#include <array>
#include <numeric>

namespace detour::reading {
namespace {

/// The bytes of Open MPI's datatypes, by their Fortran handles from 1 on.
constexpr std::array open_mpi{1, 1,  0,  0,  1, 4,  4, 1,  2,  4, 8,  16, 4,  4,  8,  16, 8,  8,
                              8, 16, 32, 16, 8, 16, 8, 16, 32, 2, 1,  2,  4,  8,  4,  1,  1,  1,
                              2, 2,  4,  4,  8, 8,  8, 8,  4,  8, 16, 8,  12, 20, 12, 8,  6,  1,
                              8, 16, 32, 1,  1, 2,  2, 4,  4,  8, 8,  8,  8,  1,  8,  16, 32, 8};

/// MPICH's handles hold their size, but for those of pairs such as MPI_DOUBLE_INT.
constexpr std::uint32_t mpich_basic = 0x4C;
constexpr std::uint32_t first_mpich_pair = 0x8C000000;
constexpr std::array mpich_pairs{8, 12, 12, 6, 20};

/// Of each constructor, the arguments whose product counts the old type's copies. Lists are summed.
const std::map<std::string_view, std::vector<int>> factors{{"contiguous", {0}},
                                                           {"vector", {0, 1}},
                                                           {"hvector", {0, 1}},
                                                           {"create_hvector", {0, 1}},
                                                           {"create_indexed_block", {0, 1}},
                                                           {"create_hindexed_block", {0, 1}},
                                                           {"indexed", {2}},
                                                           {"hindexed", {2}},
                                                           {"create_hindexed", {2}},
                                                           {"dup", {}}};

std::uint32_t number_of(std::string_view handle) {
    return static_cast<std::uint32_t>(whole(handle));
}

}  // namespace

Datatypes::Datatypes() {
    for (std::uint32_t number = 1; const int size : open_mpi) sizes_[number++] = size;
    for (std::uint32_t number = first_mpich_pair; const int size : mpich_pairs)
        sizes_[number++] = size;
}

std::optional<Wide> Datatypes::size_of(std::string_view handle) const {
    const std::uint32_t number = number_of(handle);
    if (number >> 24 == mpich_basic) return (number >> 8) & 0xFF;
    const auto found = sizes_.find(number);
    return found == sizes_.end() ? std::nullopt : found->second;
}

std::optional<Wide> Datatypes::size_of_struct(Fields& fields) const {
    Fields handles;
    handles.split(fields[6], ',');
    std::vector<Wide> sizes;
    bool are_known = true;
    for (const std::string_view handle : handles) {
        if (handle.empty()) continue;
        const std::optional<Wide> size = size_of(handle);
        are_known = are_known && size;
        sizes.push_back(size.value_or(0));
    }
    if (sizes.empty() || !are_known) return std::nullopt;
    const std::vector<Wide> counts = wholes(fields[2]);
    if (counts.size() != sizes.size()) damaged();
    return std::inner_product(counts.begin(), counts.end(), sizes.begin(), Wide{0}, sum, product);
}

void Datatypes::note(std::string_view what, Fields& fields) {
    if (what == "size" || what == "size_x") {
        sizes_[number_of(fields[0])] = whole(fields[1]);
        return;
    }
    const auto copies = [&](const std::vector<Wide>& counts) -> std::optional<Wide> {
        const std::optional<Wide> old = size_of(fields[-2]);
        if (!old || counts.empty()) return std::nullopt;
        return std::accumulate(counts.begin(), counts.end(), *old, product);
    };
    std::optional<Wide> size;
    if (what == "struct" || what == "create_struct") {
        size = size_of_struct(fields);
    } else if (what == "create_resized") {
        size = size_of(fields[0]);
    } else if (what == "create_subarray") {
        size = copies(wholes(fields[4]));
    } else if (const auto found = factors.find(what); found != factors.end()) {
        if (std::ranges::none_of(found->second, [&](int i) { return fields[i].empty(); })) {
            std::vector<Wide> counts{1};
            for (const int i : found->second) {
                const std::vector<Wide> list = wholes(fields[i]);
                counts.push_back(std::accumulate(list.begin(), list.end(), Wide{0}, sum));
            }
            size = copies(counts);
        }
    } else if (what != "create_darray" && !what.starts_with("create_f90_")) {
        return;
    }
    sizes_[number_of(fields[-1])] = size;
}

}  // namespace detour::reading
