#include "motifs/mpi/reading/computation.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>
#include <vector>

namespace detour::reading {
namespace {

using Call = Stopwatch::Call;
using Calls = std::deque<Call>;

/// Other tracers record every poll, and take up to this long to write one down.
constexpr Picoseconds empty_turn = 5'000'000;
/// A listener spends this share of its life in calls, and lives for over half of the run.
constexpr double listening = 0.9;

/// One thread's polls since its last other call, and the empty turns between them.
class Polling {
  public:
    void add(const Visit& poll) {
        turn_until(poll.start);
        time_ += poll.end - poll.start;
        last_end_ = poll.end;
    }

    Wide take(const Visit& call) {
        turn_until(call.start);
        last_end_.reset();
        return std::exchange(time_, 0);
    }

  private:
    void turn_until(Picoseconds start) {
        if (last_end_ && start > *last_end_ && start - *last_end_ <= empty_turn)
            time_ += start - *last_end_;
    }

    Wide time_ = 0;
    std::optional<Picoseconds> last_end_;
};

Calls calls_in(const Cells& cells) {
    Calls calls;
    std::map<std::uint32_t, Polling> threads;
    for (auto cell = cells.rows.begin(); cell != cells.rows.end();) {
        if (cell->role == Role::dropped) {
            ++cell;
            continue;
        }
        const Visit& first = cells.visits[cell->visit];
        bool polls = true;
        bool waits = false;
        bool sends = false;
        for (; cell != cells.rows.end(); ++cell) {
            if (cell->role == Role::dropped) continue;
            const Visit& own = cells.visits[cell->visit];
            if (own.line != first.line || own.start != first.start) break;
            polls = polls && cell->role == Role::poll;
            waits = waits || cell->kind >= Kind::irecv;
            sends = sends || cell->kind == Kind::isend || cell->is_collective();
        }
        Polling& polling = threads[first.thread];
        if (polls) {
            polling.add(first);
            continue;
        }
        const Wide polled = first.polled + polling.take(first);
        const Wide begin = std::max<Wide>(first.start - (waits ? polled : 0), 0);
        calls.push_back({static_cast<Picoseconds>(begin), first.end, first.thread, sends});
    }
    return calls;
}

/// Some calls of one thread.
struct Life {
    Picoseconds begin = std::numeric_limits<Picoseconds>::max();
    Picoseconds end = 0;
    Wide in_calls = 0;
    bool sends = false;

    void add(const Call& call) {
        begin = std::min(begin, call.begin);
        end = std::max(end, call.end);
        in_calls += call.end - call.begin;
        sends = sends || call.sends;
    }
};

/// A listener beside threads that work holds up nothing. Where threads are not told apart, only a
/// single call can be one.
void find_idle(Calls& calls) {
    std::map<std::size_t, Life> lives;
    Picoseconds last = 0;
    bool has_threads = false;
    for (const Call& call : calls) {
        last = std::max(last, call.end);
        has_threads = has_threads || call.thread != 0;
    }
    const auto is_long = [&](Picoseconds time) {
        return static_cast<double>(time) > static_cast<double>(last) / 2;
    };
    const auto owner = [&](std::size_t call) { return has_threads ? calls[call].thread : call; };
    for (std::size_t i = 0; i < calls.size(); ++i) {
        if (has_threads || is_long(calls[i].end - calls[i].begin)) lives[owner(i)].add(calls[i]);
    }
    std::erase_if(lives, [&](const auto& each) {
        const Picoseconds length = each.second.end - each.second.begin;
        return !is_long(length) ||
               static_cast<double>(each.second.in_calls) < listening * static_cast<double>(length);
    });
    if (lives.empty()) return;
    for (std::size_t i = 0; i < calls.size(); ++i) calls[i].listens = lives.contains(owner(i));
    std::erase_if(lives, [&](const auto& each) {
        const Life& life = each.second;
        if (has_threads && each.first != 0 && !life.sends) return false;
        return std::ranges::none_of(calls, [&](const Call& call) {
            return !call.listens && call.begin > life.begin && call.begin < life.end;
        });
    });
    for (std::size_t i = 0; i < calls.size(); ++i) calls[i].is_idle = lives.contains(owner(i));
}

/// A thread that begins a call while another is in one has been computing until then.
void begin_when_all_are_blocked(Calls& calls) {
    std::vector<Picoseconds> begins;
    begins.reserve(calls.size());
    for (const Call& call : calls) begins.push_back(call.begin);
    for (std::size_t i = 0; i < calls.size(); ++i) {
        const bool alone = i + 1 == calls.size() || begins[i + 1] >= calls[i].end;
        if (!alone) calls[i].begin = *(std::ranges::lower_bound(begins, calls[i].end) - 1);
    }
}

void sort_by_begin(Calls& calls) {
    if (!std::ranges::is_sorted(calls, {}, &Call::begin))
        std::ranges::sort(calls, {}, &Call::begin);
}

}  // namespace

Stopwatch::Stopwatch(const Cells& cells) : ahead_(calls_in(cells)) {
    find_idle(ahead_);
    std::erase_if(ahead_, [](const Call& call) { return call.is_idle; });
    sort_by_begin(ahead_);
    begin_when_all_are_blocked(ahead_);
    sort_by_begin(ahead_);
}

Picoseconds Stopwatch::computed_by(Picoseconds time) {
    for (; !ahead_.empty() && ahead_.front().begin <= time; ahead_.pop_front()) {
        const Call& call = ahead_.front();
        if (call.end <= blocked_until_) continue;
        blocked_ += call.end - std::max(call.begin, blocked_until_);
        blocked_until_ = call.end;
    }
    return time - blocked_ + std::max<Picoseconds>(blocked_until_ - time, 0);
}

}  // namespace detour::reading
