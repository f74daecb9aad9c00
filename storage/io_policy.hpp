#pragma once

#include <string_view>

#include "storage/io_model.hpp"

namespace detour {

/// What a policy knows of a job that wants bandwidth. Only finished instances count.
struct IoHistory {
    double nodes = 1;
    Seconds release = 0;
    Seconds last_end = 0;  ///< Of a transfer, or else the release.
    Seconds work = 0;
    Seconds ideal = 0;  ///< What they would have taken with the file system to themselves.
};

/// A place in the queue for bandwidth: the lower group first, and in it the lower key.
struct IoPlace {
    int group = 0;
    double key = 0;
};

/// The online policies of Gainaru and others. Each but `fair` serves jobs in turn, as fast as
/// they can take it.
struct IoPolicy {
    enum Order : std::uint8_t { fair, round_robin, min_dilation, min_max };

    /// From a name such as "fair", "max-sys-eff" or "priority-min-max-0.5".
    explicit IoPolicy(std::string_view name);

    Order order = fair;
    double gamma = 0;       ///< MaxSysEff is MinMax with 0.
    bool priority = false;  ///< Whether a transfer that has begun goes first.

    [[nodiscard]] IoPlace place(const IoHistory& job, bool begun, Seconds now) const {
        const int group = priority && !begun ? 2 : 0;
        if (order == round_robin) return {.group = group, .key = job.last_end};
        // Instances can be too short to move the clock. A key that is no number would not sort.
        const Seconds age = now > job.release ? now - job.release : job.ideal;
        const double pace = job.ideal > 0 ? 1 / age : 0;
        const double progress = job.ideal * pace;
        if (order == min_dilation || progress < gamma) return {.group = group, .key = progress};
        // The paper prints this order the other way round, which makes it the worst for its goal.
        return {.group = group + 1, .key = -job.nodes * job.work * pace};
    }
};

}  // namespace detour
