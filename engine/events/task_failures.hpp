// How the shards of a run of tasks come to the same error, however many they are. One of them
// throws it, and the others return without a result.
#pragma once

#include <span>

#include "engine/shards/post.hpp"
#include "ranks/task_runtime.hpp"

namespace detour {

/// A shard that has met an error calls this in place of the round's exchange. One shard would have
/// met the lowest node's error first, so only the lowest of these shards may throw.
inline bool is_first_to_fail(Post& post) {
    const std::int64_t bid = post.here() - post.shards();
    return post.exchange(bid) == bid;
}

/// Whether what an exchange has returned comes from that call.
inline bool tells_of_failure(std::int64_t bid) { return bid < 0; }

/// All shards call this with their nodes, once nothing is left to happen. If the run has stalled,
/// the first shard throws the explanation.
bool all_done(const TaskProgram& program, std::span<const TaskRuntime> nodes, Post& post);

}  // namespace detour
