#include "engine/events/script_outputs.hpp"

namespace detour {

ScriptOutputs::ScriptOutputs(const Shard& shard, Courier& courier, Hooks hooks)
    : setting_(shard.setting),
      post_(shard.post),
      own_(shard.ranks),
      courier_(courier),
      hooks_(std::move(hooks)),
      is_in_(static_cast<std::size_t>(own_.count())) {}

bool ScriptOutputs::join(Writer writer) {
    if (is_in_[index(writer.rank)]) {
        early_.push_back(writer);
        return false;
    }
    hand_in(writer);
    return writer.asynchronous;
}

void ScriptOutputs::read(Courier::Letter letter, const Bag& bag, std::size_t& place) {
    if (letter == Courier::Letter::handed_in) return count_in(take<HandedIn>(bag, place));
    end(take<Written>(bag, place));
}

void ScriptOutputs::hand_in(Writer writer) {
    is_in_[index(writer.rank)] = true;
    Picoseconds& clock = hooks_.clock(writer.rank);
    writing_.ready = std::max(writing_.ready, clock);
    clock = std::max(clock, writing_.ends);
    if (++writers_ < own_.count()) return;
    writers_ = 0;
    const HandedIn all{writing_.ready, writer.size, writer.asynchronous};
    post_.shards() == 1 ? count_in(all) : courier_.mail(0, Courier::Letter::handed_in, all);
}

/// On the first shard, which starts the write when the last has come.
void ScriptOutputs::count_in(HandedIn shard) {
    writing_.ready = std::max(writing_.ready, shard.ready);
    if (++shards_in_ < post_.shards()) return;
    shards_in_ = 0;
    const Rank ranks = post_.cut().of(post_.shards() - 1).end;
    writing_.write(setting_, shard.size, ranks, shard.asynchronous);
    const Written written{writing_.ends, shard.asynchronous};
    for (int other = 1; other < post_.shards(); ++other)
        courier_.mail(other, Courier::Letter::written, written);
    end(written);
}

void ScriptOutputs::end(Written written) {
    is_in_.assign(is_in_.size(), false);
    writing_.ends = written.ends;
    for (Rank rank = own_.begin; !written.asynchronous && rank < own_.end; ++rank) {
        hooks_.clock(rank) = written.ends;
        hooks_.make_ready(rank);
    }
    for (const Writer& early : std::exchange(early_, {})) {
        hand_in(early);
        if (early.asynchronous) hooks_.make_ready(early.rank);
    }
}

}  // namespace detour
