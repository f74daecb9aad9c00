#include "motifs/patterns/duration.hpp"

#include <algorithm>
#include <string>

namespace detour {

Duration::Duration(Arguments& arguments) {
    const std::string law = arguments.text("law", "fixed");
    if (law == "fixed") {
        first_ = arguments.time("time", 0);
    } else if (law == "exponential") {
        law_ = Law::exponential;
        first_ = arguments.time("mean", 0);
    } else if (law == "pareto") {
        law_ = Law::pareto;
        first_ = arguments.time("scale", 0);
        second_ = arguments.real("shape", 0);
        require(second_ > 0, "shape: a Pareto law needs one. Give a number above 0.");
    } else if (law == "normal") {
        law_ = Law::normal;
        first_ = arguments.time("mean", 0);
        second_ = static_cast<double>(arguments.time("sd", 0));
    } else if (law == "uniform") {
        law_ = Law::uniform;
        first_ = arguments.time("low", 0);
        second_ = static_cast<double>(arguments.time("high", first_));
    } else {
        throw Error("law: there is no " + excerpt(law) +
                    ". Use fixed, exponential, pareto, normal or uniform.");
    }
}

Picoseconds Duration::draw(RandomKey rank, std::int64_t iteration) const {
    const auto first = static_cast<double>(first_);
    switch (law_) {
        case Law::exponential:
            return round_time(first * rank.exponential(iteration));
        case Law::pareto:
            return round_time(first * std::exp(rank.exponential(iteration) / second_));
        case Law::normal:
            return round_time(std::max(0.0, first + (second_ * rank.normal(iteration))));
        case Law::uniform:
            return round_time(first + ((second_ - first) * rank.uniform(iteration)));
        case Law::fixed:
            break;
    }
    return first_;
}

double Duration::typical() const {
    const auto first = static_cast<double>(first_);
    if (law_ == Law::pareto && second_ > 1) return first * second_ / (second_ - 1);
    return law_ == Law::uniform ? (first + second_) / 2 : first;
}

}  // namespace detour
