#include "core/registry.hpp"

#include "core/text.hpp"

namespace detour {
namespace {

template <class Number>
std::optional<Number> number_from(std::string_view text) {
    return as_number<Number>(text.substr(text.starts_with('+') ? 1 : 0));
}

double parse_share(const std::string& name, const std::string& text) {
    if (const auto value = number_from<double>(trimmed(text, " \t%")))
        return *value / (text.find('%') == std::string::npos ? 1 : 100);
    throw Error(name + ": " + excerpt(text) + " is no share. Write it like 0.03 or 3%.");
}

bool declares(const Parameter& parameter, const std::string& name) {
    const std::string stem = name.substr(0, name.find_last_not_of("0123456789") + 1);
    return parameter.name == name || (stem != name && parameter.name == stem + "%d");
}

}  // namespace

double parse_real(const std::string& name, std::string_view text) {
    if (const auto value = number_from<double>(trimmed(text))) return *value;
    throw Error(name + ": " + excerpt(text) + " is no plain number. Write it without a unit.");
}

std::int64_t parse_whole(const std::string& name, std::string_view text) {
    if (const auto value = number_from<std::int64_t>(trimmed(text))) return *value;
    const double value = parse_real(name, text);
    require(value == std::trunc(value) && std::abs(value) < 0x1p63,
            name + ": " + excerpt(text) + " is no whole number. Round it.");
    return static_cast<std::int64_t>(value);
}

std::vector<std::string> split(std::string_view text, char separator) {
    std::vector<std::string> parts;
    while (!text.empty()) {
        const std::string_view part = trimmed(next_part(text, {&separator, 1}));
        if (!part.empty()) parts.emplace_back(part);
    }
    return parts;
}

Values::Values(const std::vector<Parameter>& declared, const Texts& given) {
    for (const auto& [name, text] : given) {
        const auto parameter = std::ranges::find_if(
            declared, [&key = name](const Parameter& each) { return declares(each, key); });
        require(parameter != declared.end(),
                "there is no parameter " + excerpt(name) + ". Check the spelling, or remove it.");
        values_[name] = read(parameter->type, name, text);
    }
    for (const auto& [name, type, meaning, fallback] : declared) {
        if (fallback == Parameter::required) {
            std::ignore = at(name);
        } else if (!has(name) && *fallback != '\0') {
            values_[name] = read(type, name, fallback);
        }
    }
}

Values::Value Values::read(Type type, const std::string& name, const std::string& text) {
    if (type == Type::time) return parse_time(text);
    if (type == Type::whole) return parse_whole(name, text);
    if (type == Type::real) return parse_real(name, text);
    if (type == Type::share) return parse_share(name, text);
    if (type == Type::text) return text;
    std::vector<std::int64_t> numbers;
    for (const std::string& item : split(trimmed(text, " []()"), ','))
        numbers.push_back(parse_whole(name, trimmed(item, "'\"")));
    return numbers;
}

const Values::Value& Values::at(const std::string& name) const {
    require(has(name), "the parameter " + name + " is missing. Give it a value.");
    return values_.at(name);
}

}  // namespace detour
