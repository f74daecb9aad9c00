#include "node/timeline.hpp"

#include <algorithm>

#include "core/progress.hpp"

namespace detour {

Gap Timeline::released(Picoseconds time) const {
    Wide work = 0;
    Picoseconds next = never;
    for (const Stream& stream : streams_) {
        const Releases releases = stream.at(time);
        work += releases.before;
        next = std::min(next, releases.next);
    }
    return {.taken = saturate(work), .until = next};
}

std::optional<Gap> Timeline::reach_by(Gap gap, Picoseconds level, Picoseconds limit) const {
    for (unsigned step = 1;; ++step) {
        const Wide time = Wide{level} + gap.taken;
        if (time > limit) return std::nullopt;
        if (time <= gap.until) return gap;
        gap = released(static_cast<Picoseconds>(time));
        if (step % 1024 == 0) stop_if_asked();
    }
}

Gap Timeline::search(Gap gap, Picoseconds time) const {
    // The level at `time` is at least this, and exactly this if the core is idle then.
    const Picoseconds least = time - released(time).taken;
    if (least > gap.level(time)) gap = reach_by(gap, least, time).value_or(gap);

    // Bisect on the level, asking each time whether the very next gap is already too late.
    Picoseconds too_high = never;
    while (gap.until < time) {
        const std::optional<Gap> next = reach_by(gap, gap.level(time) + 1, time);
        if (!next) break;
        gap = *next;
        if (gap.until >= time) break;
        const Picoseconds low = gap.level(time);
        too_high = std::min(too_high, time - gap.taken);
        const Picoseconds middle = low + ((too_high - low) / 2);
        if (const std::optional<Gap> further = reach_by(gap, middle, time)) {
            gap = *further;
        } else {
            too_high = middle;
        }
    }
    return gap;
}

}  // namespace detour
