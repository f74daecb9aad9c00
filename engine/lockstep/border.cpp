#include "engine/lockstep/border.hpp"

#include <algorithm>

namespace detour {

bool Border::stays_within(const Exchange& exchange) const {
    const Cut& cut = post_->cut();
    const Ranks all = exchange.senders.joined(exchange.receivers);
    return (exchange.block > 0 && cut.share() % exchange.block == 0) ||
           cut.owner(all.begin) == cut.owner(all.end - 1);
}

std::vector<Border::Batch> Border::leaving(const PricedRound& round) const {
    const Cut& cut = post_->cut();
    std::vector<Batch> batches;
    for (std::size_t i = 0; i < round.size(); ++i) {
        const Exchange& exchange = round[i];
        if (stays_within(exchange)) continue;
        if (exchange.rotation) {
            const Ranks senders = ranks_.within(exchange.senders);
            for (Rank sender = senders.begin; sender < senders.end;) {
                const Rank receiver = exchange.target(sender);
                const Rank end = cut.of(cut.owner(receiver)).within(exchange.receivers).end;
                const Rank count = std::min(end - receiver, senders.end - sender);
                if (!ranks_.contains(receiver)) batches.push_back({i, sender, receiver, count});
                sender += count;
            }
            continue;
        }
        Ranks theirs;
        exchange.for_each_send(ranks_, [&](Link link) {
            if (ranks_.contains(link.peer)) return;
            Batch* last = theirs.contains(link.peer) ? &batches.back() : nullptr;
            if (last != nullptr && link.rank == last->sender + last->count &&
                link.peer == last->receiver + last->count) {
                ++last->count;
                return;
            }
            theirs = cut.of(cut.owner(link.peer));
            batches.push_back({i, link.rank, link.peer, 1});
        });
    }
    return batches;
}

template <class Visit>
void Border::for_each_batch(const Visit& visit) {
    for (int shard = 0; shard < post_->shards(); ++shard) {
        Bag& bag = post_->from(shard);
        for (std::size_t place = 0; place < bag.size();) {
            const auto batch = take<Batch>(bag, place);
            visit(batch, &bag[place]);
            place += static_cast<std::size_t>(batch.count);
        }
    }
}

Border::Load Border::send_part(Queue& queue) {
    if (queue.batches.empty()) return static_cast<Load>(post_->exchange(no_mail));
    constexpr std::size_t head = words_of<Batch>;
    std::size_t room = std::max(post_->most_words(), head + 1);
    while (!queue.batches.empty() && room > head) {
        const Batch& whole = queue.batches.front();
        const std::size_t count =
            std::min(static_cast<std::size_t>(whole.count - queue.gone), room - head);
        const Batch part{whole.exchange, whole.sender + queue.gone, whole.receiver + queue.gone,
                         static_cast<Rank>(count)};
        Bag& bag = post_->to(post_->cut().owner(part.*queue.to));
        put(bag, part);
        const Picoseconds* first = queue.stamps.of(part.exchange, part.*queue.from);
        bag.insert(bag.end(), first, first + count);
        room -= head + count;
        queue.gone += part.count;
        if (queue.gone < whole.count) continue;
        queue.batches = queue.batches.subspan(1);
        queue.gone = 0;
    }
    return static_cast<Load>(post_->exchange(queue.batches.empty() ? last_part : more_to_come));
}

bool Border::exchange(std::span<const Batch> batches, Stamps stamps, Stamps landing) {
    arrived_.clear();
    landed_.clear();
    landing_ = landing;
    Queue queue{batches, stamps, &Batch::sender, &Batch::receiver};
    Load load = more_to_come;
    while (load == more_to_come) {
        load = send_part(queue);
        for_each_batch([&](const Batch& batch, Picoseconds* first) {
            if (load == more_to_come) {
                Picoseconds* place = landing.of(batch.exchange, batch.receiver);
                std::copy_n(first, batch.count, place);
                first = place;
                landed_.push_back(batch);
            }
            arrived_.push_back(
                {batch.exchange, {batch.receiver, batch.receiver + batch.count}, first});
        });
    }
    std::ranges::sort(arrived_, {}, [](const Arrival& arrival) {
        return std::pair(arrival.exchange, arrival.receivers.begin);
    });
    return load != no_mail;
}

bool Border::carry(const PricedRound& round, bool kept, Stamps stamps, Stamps landing) {
    if (std::ranges::all_of(round, [this](const Exchange& each) { return stays_within(each); }))
        return false;
    if (!kept) return exchange(leaving(round), stamps, landing);
    Lesson& lesson = lessons_[&round];
    if (!lesson.crosses) return false;
    if (lesson.leaving) return exchange(*lesson.leaving, stamps, landing);
    std::vector<Batch> batches = leaving(round);
    lesson.crosses = exchange(batches, stamps, landing);
    // What is kept stays small beside the ranks' own state.
    if (batches_kept_ + std::ssize(batches) <= 65'536 + (ranks_.count() / 8)) {
        batches_kept_ += std::ssize(batches);
        lesson.leaving = std::move(batches);
    }
    return lesson.crosses;
}

void Border::carry_back(const PricedRound& round, Stamps stamps) {
    const auto is_small = [&](const Batch& batch) { return !round[batch.exchange].is_large; };
    std::erase_if(landed_, is_small);
    // The last part goes back in its own bags, with the first of what has landed.
    for (int shard = 0; shard < post_->shards(); ++shard)
        std::swap(post_->to(shard), post_->from(shard));
    Queue queue{landed_, landing_, &Batch::receiver, &Batch::sender};
    for (Load load = more_to_come; load == more_to_come;) {
        load = send_part(queue);
        for_each_batch([&](const Batch& batch, const Picoseconds* first) {
            if (!is_small(batch))
                std::copy_n(first, batch.count, stamps.of(batch.exchange, batch.sender));
        });
    }
}

}  // namespace detour
