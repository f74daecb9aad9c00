#pragma once

#include "sst-components/api.hpp"

#include <sst/core/output.h>

#include <cstdlib>
#include <exception>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "core/files.hpp"
#include "core/registry.hpp"
#include "core/text.hpp"
#include "motifs/patterns/collectives.hpp"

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

/// SST's own `find` stops at the first letter, and so would take "10GB/s" for 10. Without a
/// fallback the parameter is required.
inline double real_in(const SST::Params& params, const std::string& key,
                      std::optional<double> fallback = {}) {
    return fallback && !params.contains(key) ? *fallback : parse_real(key, required(params, key));
}

inline std::int64_t integer_in(const SST::Params& params, const std::string& key,
                               std::optional<std::int64_t> fallback = {}) {
    return fallback && !params.contains(key) ? *fallback : parse_whole(key, required(params, key));
}

inline std::optional<Picoseconds> optional_time(const SST::Params& params, const std::string& key) {
    if (!params.contains(key)) return std::nullopt;
    return parse_time(required(params, key));
}

/// What `make` gave at the first call with this identity. All threads of a process share it.
template <class Make>
const auto& once_for(const std::string& identity, Make make) {
    static std::mutex mutex;
    static std::map<std::string, std::invoke_result_t<Make>> made;
    const std::scoped_lock lock(mutex);
    if (!made.contains(identity)) made.emplace(identity, make());
    return made.at(identity);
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
