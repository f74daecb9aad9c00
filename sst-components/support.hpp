#pragma once

#include "sst-components/api.hpp"

#include <sst/core/output.h>

#include <charconv>
#include <cstdlib>
#include <exception>
#include <fstream>
#include <iterator>
#include <map>
#include <string>
#include <vector>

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

template <class Number>
std::optional<Number> number_from(std::string_view text) {
    Number value{};
    if (text.starts_with('+')) text.remove_prefix(1);
    const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
    if (error != std::errc() || end != text.end()) return std::nullopt;
    return value;
}

/// SST's own `find` stops at the first letter, and so would take "10GB/s" for 10. Without a
/// fallback the parameter is required.
inline double real_in(const SST::Params& params, const std::string& key,
                      std::optional<double> fallback = {}) {
    if (fallback && !params.contains(key)) return *fallback;
    const std::string text = required(params, key);
    if (const auto value = number_from<double>(trimmed(text))) return *value;
    throw Error(key + ": " + excerpt(text) + " is no plain number. Write it without a unit.");
}

/// Python's 1e3 comes as "1000.0", and counts as whole.
inline std::int64_t integer_in(const SST::Params& params, const std::string& key,
                               std::optional<std::int64_t> fallback = {}) {
    if (fallback && !params.contains(key)) return *fallback;
    const std::string text = required(params, key);
    if (const auto value = number_from<std::int64_t>(trimmed(text))) return *value;
    const double value = real_in(params, key);
    require(value == std::trunc(value) && std::abs(value) < 0x1p63,
            key + ": " + excerpt(text) + " is no whole number. Round it.");
    return static_cast<std::int64_t>(value);
}

/// Such as "0.03" or "3%".
inline double share_in(const SST::Params& params, const std::string& key) {
    const std::string text = required(params, key);
    if (const auto value = number_from<double>(trimmed(text, " \t%")))
        return *value / (text.find('%') == std::string::npos ? 1 : 100);
    throw Error(key + ": " + excerpt(text) + " is no share. Write it like 0.03 or 3%.");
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
