#include "node/computation.hpp"

#include <algorithm>

#include "core/progress.hpp"

namespace detour {
namespace {

std::size_t domain_of(const Layout& layout, Rank rank, std::int64_t thread) {
    if (layout.domains == 1) return 0;
    return static_cast<std::size_t>(
        layout.domain_of(layout.thread_cores[layout.seat(rank, thread)]));
}

Picoseconds followed(Cores& cores, Rank rank, Picoseconds start, Picoseconds work,
                     const Parallel& how) {
    Computation computation(cores, rank, start);
    computation.assign(work, how);
    for (unsigned step = 1;; ++step) {
        const Picoseconds next = computation.poll(start);
        if (next == start) return start;
        start = next;
        if (step % 4096 == 0) stop_if_asked();
    }
}

/// Each thread does its own part, at a speed that does not change.
Picoseconds slowest_thread(Cores& cores, Rank rank, Picoseconds start, Picoseconds part,
                           double memory) {
    const NodeModel& model = cores.model();
    Picoseconds end = start;
    for (std::int64_t thread = 0; thread < model.layout().threads; ++thread) {
        const Speed speed =
            memory == 0 ? full_speed
                        : model.memory().speed(domain_of(model.layout(), rank, thread), memory);
        end = std::max(end, cores.thread(thread).finish(rank, start, at_speed(part, speed)));
    }
    return end;
}

bool all_free_until(Cores& cores, Rank rank, Picoseconds time) {
    for (std::int64_t thread = 0; thread < cores.model().layout().threads; ++thread) {
        if (*cores.thread(thread).free_until(rank) < time) return false;
    }
    return true;
}

}  // namespace

Picoseconds compute_on_threads(Cores& cores, Rank rank, Picoseconds start, Picoseconds work,
                               const Parallel& how) {
    const Memory& memory = cores.model().memory();
    const std::int64_t threads = cores.model().layout().threads;
    const bool contested = how.memory > 0 && memory.contested();
    const std::optional<Speed> even = memory.even_speed(how.memory);
    for (std::int64_t region = 0; region < how.regions; ++region) {
        const Picoseconds part = how.part(work, threads, region);
        if (part == 0) continue;
        if (!how.dynamic && !contested) {
            start = slowest_thread(cores, rank, start, part, how.memory);
        } else if (const Picoseconds end = later(start, at_speed(part, even.value_or(full_speed)));
                   even && all_free_until(cores, rank, end)) {
            start = end;
        } else {
            start =
                followed(cores, rank, start, part, {.dynamic = how.dynamic, .memory = how.memory});
        }
    }
    return start;
}

Computation::Computation(Cores& cores, Rank rank, Picoseconds start)
    : cores_(&cores), rank_(rank), start_(start) {
    const Layout& layout = cores.model().layout();
    threads_.reserve(static_cast<std::size_t>(layout.threads));
    for (std::int64_t thread = 0; thread < layout.threads; ++thread)
        threads_.push_back(
            {.cores = &cores.thread(thread), .domain = domain_of(layout, rank, thread)});
    begin_threads();
}

void Computation::begin_threads() {
    for (Thread& thread : threads_) {
        thread.cores->begin(rank_, start_);
        thread.used = 0;
    }
}

void Computation::assign(Picoseconds work, const Parallel& how) {
    within_limit(later(start_, how.part(work, std::ssize(threads_), 0)));
    work_ = work;
    how_ = how;
    begin_region();
}

void Computation::begin_region() {
    const Wide part = Wide{how_.part(work_, std::ssize(threads_), region_)} * full_speed;
    const std::size_t size = how_.dynamic ? threads_.size() : 1;
    crews_.clear();
    for (std::size_t first = 0; first < threads_.size(); first += size)
        crews_.push_back({std::span(threads_).subspan(first, size), part * static_cast<Wide>(size),
                          start_, start_});
    set_speeds(threads_, start_);
}

Picoseconds Computation::set_speeds(std::span<Thread> threads, Picoseconds now) {
    if (how_.memory == 0) return never;
    const Memory& memory = cores_->model().memory();
    Memory::Neighbours* neighbours = memory.contested() ? &cores_->neighbours(rank_) : nullptr;
    const Picoseconds until = neighbours != nullptr ? neighbours->advance(now) : never;
    for (Thread& thread : threads)
        thread.speed = memory.speed(thread.domain, how_.memory,
                                    neighbours != nullptr ? neighbours->demand(thread.domain) : 0);
    return until;
}

Picoseconds Computation::earliest_end(const Crew& crew) {
    // Counting a thread that is back too late puts the end too late, so leave those out in turn.
    for (Picoseconds end = never;;) {
        Wide owed = crew.left;
        Wide pace = 0;
        for (const Thread& thread : crew.threads) {
            if (thread.back >= end) continue;
            owed += Wide{thread.back - crew.polled} * thread.speed;
            pace += thread.speed;
        }
        const Picoseconds sooner =
            pace > 0 ? saturate(crew.polled + ((owed + pace - 1) / pace)) : end;
        if (sooner >= end || crew.threads.size() == 1) return std::min(sooner, end);
        end = sooner;
    }
}

void Computation::update(Crew& crew, Picoseconds now) {
    for (Thread& thread : crew.threads) {
        const Served served = thread.cores->serve(rank_, crew.polled, now);
        crew.left -= Wide{served.time} * thread.speed;
        thread.used += served.time;
        thread.back = served.back;
    }
    crew.polled = now;
    if (crew.left > 0) {
        const Picoseconds change = set_speeds(crew.threads, now);
        crew.due = within_limit(std::min(change, earliest_end(crew)));
        return;
    }
    crew.due = never;
    for (const Thread& thread : crew.threads) thread.cores->end(rank_, start_, now, thread.used);
}

Picoseconds Computation::poll(Picoseconds now) {
    while (true) {
        Picoseconds next = never;
        for (Crew& crew : crews_) {
            if (crew.due <= now) update(crew, now);
            next = std::min(next, crew.due);
        }
        if (next != never) return next;
        if (++region_ >= how_.regions) return now;
        start_ = now;
        begin_threads();
        begin_region();
    }
}

}  // namespace detour
