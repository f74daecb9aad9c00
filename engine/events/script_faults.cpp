#include "engine/events/script_faults.hpp"

namespace detour {
namespace {

const char* in_words(Awaited awaited) {
    if (awaited == Awaited::collective) return "for the other ranks of a non-blocking collective";
    return awaited == Awaited::receive ? "to receive"
                                       : "to send a message that is synchronous, or larger than S";
}

}  // namespace

void ScriptFaults::waits(Rank rank, std::int64_t line, Awaited awaited) {
    if (waiting_ < most_named)
        first_waiters_.at(static_cast<std::size_t>(waiting_)) = {rank, line, awaited};
    ++waiting_;
}

void ScriptFaults::never_receives(Rank rank, Rank sender, std::int64_t line) {
    if (receiver_ != nobody) return;
    receiver_ = rank;
    sender_ = sender;
    line_ = line;
}

void ScriptFaults::report(const Scripts& scripts, Post& post) const {
    for (int shard = 0; shard < post.shards(); ++shard) put(post.to(shard), *this);
    post.exchange(0);
    std::string waiters;
    std::string unmatched;
    Rank waiting = 0;
    for (int shard = 0; shard < post.shards(); ++shard) {
        std::size_t place = 0;
        const auto theirs = take<ScriptFaults>(post.from(shard), place);
        for (Rank i = 0; i < std::min(theirs.waiting_, most_named - waiting); ++i) {
            const auto [rank, line, awaited] =
                theirs.first_waiters_.at(static_cast<std::size_t>(i));
            waiters += scripts.place(rank, line) + " waits for ever " + in_words(awaited) + ".\n";
        }
        waiting += theirs.waiting_;
        if (theirs.receiver_ != nobody && unmatched.empty()) {
            unmatched = scripts.place(theirs.sender_, theirs.line_) +
                        " sends a message that rank " + std::to_string(theirs.receiver_) +
                        " never receives.\n";
        }
    }
    if (waiting > most_named)
        waiters += "So do " + std::to_string(waiting - most_named) + " more ranks.\n";
    throw Error(waiters + unmatched + (waiting > 0 ? "The run deadlocks. " : "") + scripts.remedy);
}

}  // namespace detour
