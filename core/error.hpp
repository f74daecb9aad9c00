#pragma once

#include <stdexcept>
#include <string>

namespace detour {

/// A mistake in the user's input. The message names the place, the cause and the remedy.
class Error : public std::runtime_error {
  public:
    using std::runtime_error::runtime_error;
};

/// A mistake that lies in one field of an experiment, such as "noise".
class FieldError : public Error {
  public:
    FieldError(const std::string& its_field, const std::string& its_problem)
        : Error(its_field + ": " + its_problem), field(its_field), problem(its_problem) {}

    std::string field;
    std::string problem;
};

inline void require(bool condition, const std::string& field, const std::string& problem) {
    if (!condition) throw FieldError(field, problem);
}

inline void require(bool condition, const std::string& message) {
    if (!condition) throw Error(message);
}

}  // namespace detour
