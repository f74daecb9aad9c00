#pragma once

#include <fstream>
#include <iterator>
#include <string>

#include "core/error.hpp"

namespace detour {

inline std::string contents_of(const std::string& path) {
    std::ifstream file(path, std::ios::binary);
    require(file.is_open(), path + ": it cannot be read. Check the name.");
    return {std::istreambuf_iterator<char>(file), {}};
}

}  // namespace detour
