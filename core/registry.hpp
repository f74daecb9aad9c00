// What the kinds of schedulers and of sources have in common: their parameters, and how one is
// found by its name. Python and SST both give parameters as text.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "core/time.hpp"

namespace detour {

enum class Type : std::uint8_t { time, whole, wholes, real, share, text };

struct Parameter {
    static constexpr const char* required = nullptr;
    static constexpr const char* optional = "";

    const char* name;  ///< With "%d" at its end it is given any number of times, numbered from 0.
    Type type;
    const char* meaning;
    const char* fallback = required;  ///< Or `optional`, or the text of a value.
};

using Texts = std::map<std::string, std::string>;

/// The values of a part's parameters, read by their declared types.
class Values {
  public:
    Values(const std::vector<Parameter>& declared, const Texts& given);

    [[nodiscard]] bool has(const std::string& name) const { return values_.contains(name); }
    [[nodiscard]] Picoseconds time(const std::string& name) const { return whole(name); }
    [[nodiscard]] std::optional<Picoseconds> optional_time(const std::string& name) const {
        return has(name) ? std::optional(time(name)) : std::nullopt;
    }
    [[nodiscard]] std::int64_t whole(const std::string& name) const {
        return std::get<std::int64_t>(at(name));
    }
    [[nodiscard]] const std::vector<std::int64_t>& wholes(const std::string& name) const {
        return std::get<std::vector<std::int64_t>>(at(name));
    }
    /// Or a share.
    [[nodiscard]] double real(const std::string& name) const { return std::get<double>(at(name)); }
    [[nodiscard]] const std::string& text(const std::string& name) const {
        return std::get<std::string>(at(name));
    }

  private:
    using Value = std::variant<std::int64_t, std::vector<std::int64_t>, double, std::string>;

    static Value read(Type type, const std::string& name, const std::string& text);
    [[nodiscard]] const Value& at(const std::string& name) const;

    std::map<std::string, Value> values_;
};

/// A number without a unit. Errors name the parameter.
double parse_real(const std::string& name, std::string_view text);

/// Python's 1e3 comes as "1000.0", and counts as whole.
std::int64_t parse_whole(const std::string& name, std::string_view text);

/// The parts of a list such as "compute time=5ms; barrier".
std::vector<std::string> split(std::string_view text, char separator);

template <class Kind>
using Registry = std::map<std::string, Kind>;

template <class Kind>
const Kind& find_kind(const Registry<Kind>& registry, const std::string& name,
                      const std::string& folder) {
    const auto found = registry.find(name);
    require(found != registry.end(), "this build has no " + folder + "/" + name +
                                         ".cpp. Write it, and install detour again.");
    return found->second;
}

}  // namespace detour
