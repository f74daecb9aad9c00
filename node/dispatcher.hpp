#pragma once

#include <algorithm>
#include <limits>
#include <list>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "core/prefetch.hpp"
#include "core/progress.hpp"
#include "node/enclave_figures.hpp"
#include "noise-models/bookmark.hpp"
#include "noise-models/cycle.hpp"
#include "schedulers/scheduler.hpp"

namespace detour {

/// Where one enclave's work on one core comes from.
struct Feed {
    Stream stream;              ///< No source: work is released during the run.
    Picoseconds from = -never;  ///< Earlier releases are left out.
    Picoseconds budgets = 0;    ///< The sum of its budgets in one cycle of the scheduler.
};

/// Plays a policy on one core, as though there were no noise: holds the enclaves' queues, yields
/// the slices that the policy lets through, and keeps the enclaves' figures.
class Dispatcher {
  public:
    struct Slice {
        std::size_t enclave;
        Picoseconds start;
        Picoseconds duration;
        bool ends_piece;
    };

    /// What it keeps track of. The slices cover the same times in each case.
    enum class Detail : std::uint8_t {
        figures,
        slices,  ///< It keeps no figures.
        pooled,  ///< Nor pieces or backlogs: releases are gathered when the work at hand runs out.
    };

    /// Starts with empty queues at `start`. Work takes `pace.of / pace.cores` times its duration.
    /// Whenever the enclaves give the core back, a further slice of `switch_cost` follows theirs.
    Dispatcher(std::unique_ptr<Policy> policy, const std::vector<Feed>& feeds, Picoseconds start,
               Partition pace, Picoseconds switch_cost = 0, Detail detail = Detail::figures);

    /// Says that reservations repeat every `cycle` from `origin` on. `skip_to` and `let_through`
    /// then take one step for whole cycles in which the queues only drain.
    void repeats(Picoseconds origin, Picoseconds cycle) {
        origin_ = origin;
        cycle_ = cycle;
    }

    /// Moves on to the next slice that starts before `limit`, cut off there, or else to `limit`.
    std::optional<Slice> next(Picoseconds limit);

    /// Moves on to `limit`, and shows `visit` each slice.
    template <class Visit>
    void play(Picoseconds limit, const Visit& visit) {
        while (now_ < limit) step(limit, visit);
    }

    /// These two move on to `limit` without the policy. The first lets nothing run. The second runs
    /// the oldest work, if any, but fails and does nothing if a queue changes on the way.
    void hold_back(Picoseconds limit);
    bool run_oldest(Picoseconds limit);

    /// No enclave has work before this moment, unless it is released by hand.
    [[nodiscard]] Picoseconds empty_until() const {
        return std::ranges::any_of(demands_, &Demand::has_work) ? now_ : next_release_;
    }

    /// Whether an enclave ran until now.
    [[nodiscard]] bool is_held() const { return holder_ != none; }

    /// Moves on to `limit`, dropping slices and figures.
    void skip_to(Picoseconds limit);

    /// Moves on to `limit`, and sums the slices. Not for one that keeps figures.
    Picoseconds let_through(Picoseconds limit);

    /// Who runs now, and until when at least if nothing is released or heard meanwhile.
    Decision outlook() {
        if (until_ <= now_) decide();
        return {running_ != none ? std::optional(running_) : std::nullopt, until_};
    }

    /// The slice of that kind that is due now, unless an enclave runs on.
    [[nodiscard]] Picoseconds owed() const { return is_held() ? switch_cost_ : 0; }

    /// The slices that are sure to come next, without a break.
    Picoseconds promised() {
        if (until_ <= now_) decide();
        return running_ != none ? until_ - now_ : owed();
    }

    /// Fetches what a step reads outside this object.
    void prefetch() const {
        prefetch_line(demands_.data());
        prefetch_line(queues_.data());
        prefetch_line(&queues_.front().figures.backlog.max);
    }

    void release(std::size_t enclave, Picoseconds work);
    void hear(AppEvent event) {
        policy_->hear(event, now_);
        until_ = now_;
    }
    std::optional<Picoseconds> handback(bool late) { return policy_->handback(now_, late); }

    [[nodiscard]] Picoseconds now() const { return now_; }
    [[nodiscard]] std::int64_t steps() const { return steps_; }
    [[nodiscard]] const EnclaveFigures& figures(std::size_t enclave) const {
        return queues_[enclave].figures;
    }
    [[nodiscard]] bool keeps_figures() const { return detail_ == Detail::figures; }
    void clear_figures();

    /// The time on the core that an enclave's waiting work still needs.
    [[nodiscard]] Picoseconds backlog(std::size_t enclave) const {
        return later(queues_[enclave].left, paced(queues_[enclave].behind));
    }

    /// About the memory that it needs for an enclave with this work, which may be null.
    static std::size_t bytes_of_queue(const Source* work);

  private:
    static constexpr std::size_t none = std::numeric_limits<std::size_t>::max();

    /// A place in a source's releases.
    struct Cursor {
        Releases releases{.before = 0, .next = never};
        Bookmarks mark;

        Releases at(Stream stream, Picoseconds time);

        /// The pieces up to and at `time`, as one.
        Detour take(const Stream& stream, Picoseconds time);
    };

    /// A source's waiting pieces are not stored but read again, so a queue that grows without
    /// bound takes no memory.
    struct Pieces {
        Feed feed;
        Cursor arriving;
        Cursor waiting;
        std::list<Detour> released;
        Picoseconds duration = 0;
    };

    /// What every step needs. The rest is apart, since many cores' queues must fit into the cache.
    struct Queue {
        Picoseconds behind = 0;  ///< Work in the pieces after the first.
        Picoseconds left = 0;
        Picoseconds started = never;
        bool endless = false;
        EnclaveFigures figures;
    };

    [[nodiscard]] Picoseconds paced(Picoseconds work) const {
        return scale(work, pace_.of, pace_.cores);
    }
    template <class Visit>
    void step(Picoseconds limit, const Visit& visit);
    void decide();
    [[noreturn]] static void refuse_decision();
    void admit_due();
    void admit(std::size_t enclave);
    void begin_piece(std::size_t enclave, Detour piece);
    void end_piece(std::size_t enclave);
    void observe(Picoseconds duration);
    [[nodiscard]] Picoseconds phase() const { return lap(now_ - origin_, cycle_).phase; }

    /// From the start of a cycle. Returns the work that ran, or nothing if no cycle can be skipped.
    std::optional<Picoseconds> skip_cycles(Picoseconds limit);

    Picoseconds now_;
    Picoseconds until_;           ///< The policy's last decision holds so long,
    std::size_t running_ = none;  ///< and picked this enclave.
    std::size_t holder_ = none;   ///< The enclave that ran until now.
    Picoseconds next_release_ = never;
    std::int64_t steps_ = 0;
    Picoseconds switch_cost_;
    Partition pace_;
    Detail detail_;
    std::vector<Queue> queues_;
    std::vector<Demand> demands_;
    std::unique_ptr<Policy> policy_;
    std::vector<Pieces> pieces_;
    Picoseconds origin_ = 0;
    Picoseconds cycle_ = 0;
};

// A stepped core takes two steps for each message, so these are here to be inlined.

inline void Dispatcher::decide() {
    if (next_release_ <= now_) admit_due();
    const Decision decision = policy_->pick(now_, demands_);
    if (decision.until <= now_) refuse_decision();
    until_ = std::min(decision.until, next_release_);
    running_ = none;
    if (!decision.enclave) return;
    running_ = *decision.enclave;
    if (running_ >= demands_.size() || !demands_[running_].has_work) refuse_decision();
    if (!queues_[running_].endless) until_ = std::min(until_, later(now_, queues_[running_].left));
}

inline void Dispatcher::observe(Picoseconds duration) {
    const auto span = static_cast<double>(duration);
    const double rate = pace_.cores == pace_.of
                            ? 1
                            : static_cast<double>(pace_.cores) / static_cast<double>(pace_.of);
    for (std::size_t i = 0; Queue& queue : queues_) {
        const double served = running_ == i++ ? span * rate : 0;
        queue.figures.ran += served;
        queue.figures.observed += span;
        if (queue.endless) continue;
        const Picoseconds work = queue.behind + scale(queue.left, pace_.cores, pace_.of);
        queue.figures.backlog +=
            {.sum = (static_cast<double>(work) - (served / 2)) * span, .weight = span, .max = work};
    }
}

inline void Dispatcher::hold_back(Picoseconds limit) {
    running_ = holder_ = none;
    while (next_release_ < limit) {
        observe(next_release_ - now_);
        now_ = next_release_;
        admit_due();
        stop_if_asked();
    }
    observe(limit - now_);
    until_ = now_ = limit;
}

inline bool Dispatcher::run_oldest(Picoseconds limit) {
    if (next_release_ < limit) return false;
    const Picoseconds duration = limit - now_;
    const std::size_t first = oldest(demands_).value_or(none);
    const bool drains = first != none && !queues_[first].endless;
    if (drains && (queues_[first].started == never || queues_[first].left <= duration))
        return false;
    running_ = holder_ = first;
    observe(duration);
    if (drains) queues_[first].left -= duration;
    until_ = now_ = limit;
    return true;
}

template <class Visit>
void Dispatcher::step(Picoseconds limit, const Visit& visit) {
    if (++steps_ % 4096 == 0) stop_if_asked();
    if (until_ <= now_) decide();
    const std::size_t last = std::exchange(holder_, running_);
    if (switch_cost_ > 0 && last != none && holder_ == none)
        return visit(Slice{last, now_, switch_cost_, false});
    const Picoseconds start = std::exchange(now_, std::min(until_, limit));
    const Picoseconds duration = now_ - start;
    if (keeps_figures()) observe(duration);
    if (running_ == none) return;

    policy_->ran(running_, duration);
    Queue& queue = queues_[running_];
    bool ends_piece = false;
    if (!queue.endless) {
        if (queue.started == never) {
            queue.started = start;
            if (keeps_figures()) queue.figures.latency.add(start - demands_[running_].released);
        }
        queue.left -= duration;
        ends_piece = queue.left == 0;
        if (ends_piece) end_piece(running_);
    }
    visit(Slice{running_, start, duration, ends_piece});
}

}  // namespace detour
