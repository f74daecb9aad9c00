#include "node/dispatcher.hpp"

#include <algorithm>
#include <utility>

#include "core/progress.hpp"

namespace detour {
namespace {

/// The piece that `cursor` points at. Pieces released at one moment count as one.
Detour take(const Stream& stream, Releases& cursor) {
    const Releases after = stream.at(cursor.next + 1);
    const Detour piece{.start = cursor.next, .duration = after.before - cursor.before};
    cursor = after;
    return piece;
}

}  // namespace

Dispatcher::Dispatcher(std::unique_ptr<Policy> policy, const std::vector<Feed>& feeds,
                       Picoseconds start, Partition pace, Picoseconds switch_cost)
    : policy_(std::move(policy)),
      queues_(feeds.size()),
      demands_(feeds.size()),
      pace_(pace),
      switch_cost_(switch_cost),
      now_(start) {
    for (std::size_t i = 0; i < feeds.size(); ++i) {
        Queue& queue = queues_[i];
        queue.feed = feeds[i];
        const Source* source = queue.feed.stream.source;
        if (source == nullptr) continue;
        queue.arriving = queue.feed.stream.at(std::max(start, queue.feed.from));
        queue.endless = source->endless();
        // Endless work counts as the newest, or it would starve the pieces of other enclaves.
        if (queue.endless) demands_[i] = {.has_work = true, .released = never};
    }
}

void Dispatcher::begin_piece(std::size_t enclave, Detour piece) {
    Queue& queue = queues_[enclave];
    queue.duration = piece.duration;
    queue.left = paced(piece.duration);
    queue.started.reset();
    demands_[enclave] = {.has_work = true, .released = piece.start};
}

void Dispatcher::admit(std::size_t enclave) {
    Queue& queue = queues_[enclave];
    const Detour piece = take(queue.feed.stream, queue.arriving);
    if (demands_[enclave].has_work) {
        queue.behind += piece.duration;
    } else if (piece.duration > 0) {
        begin_piece(enclave, piece);
        queue.waiting = queue.arriving;
    }
}

void Dispatcher::release(std::size_t enclave, Picoseconds work) {
    if (work == 0) return;
    const Detour piece{.start = now_, .duration = work};
    if (demands_[enclave].has_work) {
        queues_[enclave].released.push_back(piece);
        queues_[enclave].behind += work;
    } else {
        begin_piece(enclave, piece);
    }
    decision_.reset();
}

void Dispatcher::end_piece(std::size_t enclave) {
    Queue& queue = queues_[enclave];
    queue.figures.delay.add(now_ - queue.started.value_or(now_) - queue.duration);
    demands_[enclave].has_work = false;
    if (queue.behind == 0) return;
    Detour piece{};
    if (queue.released.empty()) {
        while (piece.duration == 0) piece = take(queue.feed.stream, queue.waiting);
    } else {
        piece = queue.released.front();
        queue.released.pop_front();
    }
    queue.behind -= piece.duration;
    begin_piece(enclave, piece);
}

void Dispatcher::hear(AppEvent event) {
    policy_->hear(event, now_);
    decision_.reset();
}

Decision Dispatcher::outlook() {
    if (decision_) return *decision_;
    Picoseconds next_release = never;
    for (std::size_t i = 0; i < queues_.size(); ++i) {
        if (queues_[i].arriving.next == now_) admit(i);
        next_release = std::min(next_release, queues_[i].arriving.next);
    }
    Decision decision = policy_->pick(now_, demands_);
    if (decision.until <= now_ || (decision.enclave && (*decision.enclave >= demands_.size() ||
                                                        !demands_[*decision.enclave].has_work))) {
        throw Error(
            "scheduler: its policy picked an enclave without work, or decided for no time at "
            "all. Correct its pick().");
    }
    decision.until = std::min(decision.until, next_release);
    if (decision.enclave && !queues_[*decision.enclave].endless) {
        decision.until = std::min(decision.until, later(now_, queues_[*decision.enclave].left));
    }
    decision_ = decision;
    return decision;
}

void Dispatcher::observe(std::optional<std::size_t> running, Picoseconds duration) {
    const auto span = static_cast<double>(duration);
    const double rate = static_cast<double>(pace_.cores) / static_cast<double>(pace_.of);
    for (std::size_t i = 0; i < queues_.size(); ++i) {
        Queue& queue = queues_[i];
        const double served = running == i ? span * rate : 0;
        queue.figures.ran += served;
        queue.figures.observed += span;
        if (queue.endless) continue;
        const Picoseconds work = queue.behind + scale(queue.left, pace_.cores, pace_.of);
        queue.figures.backlog +=
            {.sum = (static_cast<double>(work) - (served / 2)) * span, .weight = span, .max = work};
    }
}

std::optional<Dispatcher::Slice> Dispatcher::next(Picoseconds limit) {
    while (now_ < limit) {
        if (++steps_ % 4096 == 0) stop_if_asked();
        const Decision decision = outlook();
        const std::optional<std::size_t> last = std::exchange(holder_, decision.enclave);
        if (switch_cost_ > 0 && last && !holder_) return Slice{*last, now_, switch_cost_, false};
        const Picoseconds start = now_;
        now_ = std::min(decision.until, limit);
        if (now_ == decision.until) decision_.reset();
        observe(decision.enclave, now_ - start);
        if (!decision.enclave) continue;

        Slice slice{*decision.enclave, start, now_ - start, false};
        policy_->ran(slice.enclave, slice.duration);
        Queue& queue = queues_[slice.enclave];
        if (queue.endless) return slice;
        if (!queue.started) {
            queue.started = start;
            queue.figures.latency.add(start - demands_[slice.enclave].released);
        }
        queue.left -= slice.duration;
        slice.ends_piece = queue.left == 0;
        if (slice.ends_piece) end_piece(slice.enclave);
        return slice;
    }
    return std::nullopt;
}

bool Dispatcher::skip_cycles(Picoseconds limit, Picoseconds cycle) {
    std::int64_t cycles = (limit - now_) / cycle;
    for (std::size_t i = 0; i < queues_.size(); ++i) {
        const Queue& queue = queues_[i];
        cycles = std::min(cycles, (std::min(queue.arriving.next, limit) - now_) / cycle);
        if (queue.endless || !demands_[i].has_work) continue;
        cycles = queue.started ? std::min(cycles, (queue.left - 1) / queue.feed.budgets) : 0;
    }
    if (cycles == 0) return false;
    for (std::size_t i = 0; i < queues_.size(); ++i) {
        Queue& queue = queues_[i];
        if (!queue.endless && demands_[i].has_work) queue.left -= cycles * queue.feed.budgets;
    }
    now_ += cycles * cycle;
    holder_.reset();
    decision_.reset();
    return true;
}

void Dispatcher::skip_to(Picoseconds limit, Picoseconds origin, Picoseconds cycle) {
    while (now_ < limit) {
        Picoseconds stop = limit;
        if (cycle > 0) {
            const Picoseconds phase = lap(now_ - origin, cycle).phase;
            if (phase == 0 && skip_cycles(limit, cycle)) continue;
            stop = std::min(limit, now_ + cycle - phase);
        }
        while (next(stop)) {
        }
    }
    clear_figures();
}

void Dispatcher::clear_figures() {
    for (Queue& queue : queues_) queue.figures = {};
}

}  // namespace detour
