#include "node/dispatcher.hpp"

#include <algorithm>
#include <utility>

namespace detour {
namespace {

/// A queue reads its pieces in order, so with these it starts anew once in 256.
constexpr std::size_t forks = 8;

}  // namespace

Releases Dispatcher::Cursor::at(Stream stream, Picoseconds time) {
    if (mark.empty() && stream.source->takes_bookmark()) mark = Bookmarks(1, forks);
    stream.bookmark = mark.some(0, 1).data();
    return stream.at(time);
}

Detour Dispatcher::Cursor::take(const Stream& stream, Picoseconds time) {
    const Releases first = std::exchange(releases, at(stream, time + 1));
    return {.start = first.next, .duration = releases.before - first.before};
}

std::size_t Dispatcher::bytes_of_queue(const Source* work) {
    const bool marked = work != nullptr && work->takes_bookmark();
    return sizeof(Queue) + sizeof(Demand) + sizeof(Pieces) +
           (marked ? 2 * Bookmarks::bytes_of_one(forks) : 0);
}

Dispatcher::Dispatcher(std::unique_ptr<Policy> policy, const std::vector<Feed>& feeds,
                       Picoseconds start, Partition pace, Picoseconds switch_cost, Detail detail)
    : now_(start),
      until_(start),
      switch_cost_(switch_cost),
      pace_(pace),
      detail_(detail),
      queues_(feeds.size()),
      demands_(feeds.size()),
      policy_(std::move(policy)),
      pieces_(feeds.size()) {
    for (std::size_t i = 0; i < feeds.size(); ++i) {
        const Feed& feed = pieces_[i].feed = feeds[i];
        if (feed.stream.source == nullptr) continue;
        Cursor& arriving = pieces_[i].arriving;
        arriving.releases = arriving.at(feed.stream, std::max(start, feed.from));
        next_release_ = std::min(next_release_, arriving.releases.next);
        queues_[i].endless = feed.stream.source->endless();
        // Endless work counts as the newest, or it would starve the pieces of other enclaves.
        if (queues_[i].endless) demands_[i] = {.has_work = true, .released = never};
    }
}

void Dispatcher::refuse_decision() {
    throw Error(
        "scheduler: its policy picked an enclave without work, or decided for no time at "
        "all. Correct its pick().");
}

void Dispatcher::begin_piece(std::size_t enclave, Detour piece) {
    pieces_[enclave].duration = piece.duration;
    queues_[enclave].left = paced(piece.duration);
    queues_[enclave].started = never;
    demands_[enclave] = {.has_work = true, .released = piece.start};
}

[[gnu::noinline]] void Dispatcher::admit_due() {
    next_release_ = never;
    for (std::size_t i = 0; i < pieces_.size(); ++i) {
        const auto can_wait = [&] { return detail_ == Detail::pooled && demands_[i].has_work; };
        const Releases& arriving = pieces_[i].arriving.releases;
        if (arriving.next <= now_ && !can_wait()) admit(i);
        if (!can_wait()) next_release_ = std::min(next_release_, arriving.next);
    }
}

void Dispatcher::admit(std::size_t enclave) {
    Pieces& pieces = pieces_[enclave];
    const Detour piece = pieces.arriving.take(pieces.feed.stream, now_);
    if (demands_[enclave].has_work) {
        queues_[enclave].behind += piece.duration;
    } else if (piece.duration > 0) {
        begin_piece(enclave, piece);
        pieces.waiting.releases = pieces.arriving.releases;
    }
}

void Dispatcher::release(std::size_t enclave, Picoseconds work) {
    if (work == 0) return;
    const Detour piece{.start = now_, .duration = work};
    if (demands_[enclave].has_work) {
        pieces_[enclave].released.push_back(piece);
        queues_[enclave].behind += work;
    } else {
        begin_piece(enclave, piece);
    }
    until_ = now_;
}

[[gnu::noinline]] void Dispatcher::end_piece(std::size_t enclave) {
    Queue& queue = queues_[enclave];
    Pieces& pieces = pieces_[enclave];
    if (keeps_figures()) queue.figures.delay.add(now_ - queue.started - pieces.duration);
    demands_[enclave].has_work = false;
    next_release_ = std::min(next_release_, pieces.arriving.releases.next);
    if (queue.behind == 0) return;
    Detour piece{};
    if (pieces.released.empty()) {
        while (piece.duration == 0)
            piece = pieces.waiting.take(pieces.feed.stream, pieces.waiting.releases.next);
    } else {
        piece = pieces.released.front();
        pieces.released.pop_front();
    }
    queue.behind -= piece.duration;
    begin_piece(enclave, piece);
}

std::optional<Dispatcher::Slice> Dispatcher::next(Picoseconds limit) {
    std::optional<Slice> found;
    while (!found && now_ < limit) step(limit, [&](const Slice& slice) { found = slice; });
    return found;
}

std::optional<Picoseconds> Dispatcher::skip_cycles(Picoseconds limit) {
    std::int64_t cycles = (std::min(next_release_, limit) - now_) / cycle_;
    Picoseconds budgets = 0;
    for (std::size_t i = 0; i < queues_.size(); ++i) {
        if (!demands_[i].has_work) continue;
        const Picoseconds own = pieces_[i].feed.budgets;
        budgets += own;
        if (queues_[i].endless) continue;
        // A piece's first moment on the core is one of its figures.
        if (keeps_figures() && queues_[i].started == never) return std::nullopt;
        cycles = std::min(cycles, (queues_[i].left - 1) / own);
    }
    if (cycles <= 0) return std::nullopt;
    for (std::size_t i = 0; i < queues_.size(); ++i) {
        if (!queues_[i].endless && demands_[i].has_work)
            queues_[i].left -= cycles * pieces_[i].feed.budgets;
    }
    until_ = now_ += cycles * cycle_;
    holder_ = none;
    return cycles * budgets;
}

void Dispatcher::skip_to(Picoseconds limit) {
    while (now_ < limit) {
        Picoseconds stop = limit;
        if (cycle_ > 0) {
            const Picoseconds passed = phase();
            if (passed == 0 && skip_cycles(limit)) continue;
            stop = std::min(limit, now_ + cycle_ - passed);
        }
        play(stop, [](const Slice& /*slice*/) {});
    }
    clear_figures();
}

[[gnu::flatten]] Picoseconds Dispatcher::let_through(Picoseconds limit) {
    // Switches are not in the budgets.
    const bool skips = cycle_ > 0 && switch_cost_ == 0;
    Picoseconds sum = 0;
    const auto add = [&](const Slice& slice) { sum += slice.duration; };
    while (now_ < limit) {
        step(limit, add);
        // Where a budget has run out, the policy's next decision is due as a cycle starts.
        if (skips && running_ == none && std::min(next_release_, limit) - now_ >= cycle_ &&
            phase() == 0)
            sum += skip_cycles(limit).value_or(0);
    }
    return sum;
}

void Dispatcher::clear_figures() {
    for (Queue& queue : queues_) queue.figures = {};
}

}  // namespace detour
