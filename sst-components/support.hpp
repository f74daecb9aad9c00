#pragma once

#include "sst-components/api.hpp"

#include <sst/core/output.h>

#include <cstdlib>
#include <exception>
#include <fstream>
#include <iterator>
#include <map>
#include <string>
#include <vector>

#include "core/text.hpp"
#include "motifs/collectives.hpp"

#define DETOUR_ELI_VERSION SST_ELI_ELEMENT_VERSION(1, 0, 0)

namespace detour::sst {

/// Ends the simulation as SST's own elements do on bad input.
[[noreturn]] inline void abort_run(const std::string& message) {
    SST::Output::getDefaultObject().fatal(CALL_INFO, 1, "detour: %s\n", message.c_str());
    std::abort();
}

/// SST does not expect exceptions from an element.
template <class Action>
auto guarded(const std::string& place, Action action) {
    try {
        return action();
    } catch (const std::exception& error) {
        abort_run(place + ": " + error.what());
    }
}

inline std::string required(const SST::Params& params, const std::string& key) {
    require(params.contains(key), "the parameter " + key + " is missing. Give it a value.");
    return params.find<std::string>(key);
}

inline Picoseconds required_time(const SST::Params& params, const std::string& key) {
    return parse_time(required(params, key));
}

inline std::optional<Picoseconds> optional_time(const SST::Params& params, const std::string& key) {
    if (!params.contains(key)) return std::nullopt;
    return required_time(params, key);
}

inline std::string contents_of(const std::string& path) {
    std::ifstream file(path, std::ios::binary);
    require(file.is_open(), path + ": it cannot be read. Check the name.");
    return {std::istreambuf_iterator<char>(file), {}};
}

/// The parts of a list such as "compute time=5ms; barrier".
inline std::vector<std::string> split(std::string_view text, char separator) {
    std::vector<std::string> parts;
    while (!text.empty()) {
        const std::size_t end = std::min(text.find(separator), text.size());
        if (const auto part = trimmed(text.substr(0, end)); !part.empty()) parts.emplace_back(part);
        text.remove_prefix(std::min(end + 1, text.size()));
    }
    return parts;
}

/// By operation, from a list such as "allreduce=ring; barrier=dissemination".
inline std::map<std::string, std::string> algorithms_in(const std::string& text) {
    std::map<std::string, std::string> algorithms;
    for (const std::string& choice : split(text, ';')) {
        const std::vector<std::string> sides = split(choice, '=');
        require(sides.size() == 2,
                "collectives: " + excerpt(choice) + " is not of the form operation=algorithm.");
        lower({.operation = sides[0], .algorithm = sides[1]}, 1);
        algorithms[sides[0]] = sides[1];
    }
    return algorithms;
}

}  // namespace detour::sst
