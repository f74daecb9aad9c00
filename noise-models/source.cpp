#include "noise-models/source.hpp"

namespace detour {

void require_period(Picoseconds period) {
    require(period > 0 && period <= longest_period,
            "the period is out of range. Give a time from 1 ps to 30 days.");
}

void require_skew(Skew skew) {
    require(!skew || (*skew >= 0 && *skew <= largest_skew),
            "the skew is out of range. Give a time from 0 to 1 hour, or none for no coordination.");
}

}  // namespace detour
