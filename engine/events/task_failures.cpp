#include "engine/events/task_failures.hpp"

#include <algorithm>

#include "ranks/task_stall.hpp"

namespace detour {
namespace {

constexpr std::int64_t bits_a_word = 64;

/// The window's two ends, and a bit for each task in it.
void put_standstill(Bag& bag, const TaskRuntime& runtime) {
    bag.insert(bag.end(), {runtime.oldest(), runtime.next()});
    for (TaskId task = runtime.oldest(); task < runtime.next(); ++task) {
        const std::int64_t bit = (task - runtime.oldest()) % bits_a_word;
        if (bit == 0) bag.push_back(0);
        bag.back() |= std::int64_t{runtime.ended(task)} << bit;
    }
}

Standstill take_standstill(const Bag& bag, std::size_t& place) {
    Standstill node{.oldest = take<TaskId>(bag, place), .ended = {}};
    const auto next = take<TaskId>(bag, place);
    for (std::int64_t word = 0; node.next() < next;) {
        const std::int64_t bit = std::ssize(node.ended) % bits_a_word;
        if (bit == 0) word = take<std::int64_t>(bag, place);
        node.ended.push_back(((word >> bit) & 1) != 0);
    }
    return node;
}

}  // namespace

bool all_done(const TaskProgram& program, std::span<const TaskRuntime> nodes, Post& post) {
    if (post.exchange(std::ranges::all_of(nodes, &TaskRuntime::done) ? 1 : 0) == 1) return true;
    for (const TaskRuntime& runtime : nodes) put_standstill(post.to(0), runtime);
    post.exchange(0);
    if (post.here() != 0) return false;
    std::vector<Standstill> all;
    for (int shard = 0; shard < post.shards(); ++shard) {
        const Bag& bag = post.from(shard);
        for (std::size_t place = 0; place < bag.size();) all.push_back(take_standstill(bag, place));
    }
    throw Error(explain_stall(program, all));
}

}  // namespace detour
