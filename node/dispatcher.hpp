#pragma once

#include <list>
#include <memory>
#include <optional>
#include <vector>

#include "node/enclave_figures.hpp"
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

    /// Starts with empty queues at `start`. Work takes `pace.of / pace.cores` times its duration.
    /// Whenever the enclaves give the core back, a further slice of `switch_cost` follows theirs.
    Dispatcher(std::unique_ptr<Policy> policy, const std::vector<Feed>& feeds, Picoseconds start,
               Partition pace, Picoseconds switch_cost = 0);

    /// Moves on to the next slice that starts before `limit`, cut off there, or else to `limit`.
    std::optional<Slice> next(Picoseconds limit);

    /// Moves on to `limit`, dropping slices and figures. Where reservations repeat every `cycle`
    /// from `origin` on, whole cycles in which the queues only drain take one step.
    void skip_to(Picoseconds limit, Picoseconds origin, Picoseconds cycle);

    /// Who runs now, and until when at least if nothing is released or heard meanwhile.
    Decision outlook();

    /// The slice of that kind that is due now, unless an enclave runs on.
    [[nodiscard]] Picoseconds owed() const { return holder_ ? switch_cost_ : 0; }

    void release(std::size_t enclave, Picoseconds work);
    void hear(AppEvent event);
    std::optional<Picoseconds> handback(bool late) { return policy_->handback(now_, late); }

    [[nodiscard]] Picoseconds now() const { return now_; }
    [[nodiscard]] std::int64_t steps() const { return steps_; }
    [[nodiscard]] const EnclaveFigures& figures(std::size_t enclave) const {
        return queues_[enclave].figures;
    }
    void clear_figures();

    /// The time on the core that an enclave's waiting work still needs.
    [[nodiscard]] Picoseconds backlog(std::size_t enclave) const {
        return later(queues_[enclave].left, paced(queues_[enclave].behind));
    }

  private:
    /// A source's waiting pieces are not stored but read again, so a queue that grows without
    /// bound takes no memory.
    struct Queue {
        Feed feed;
        Releases arriving{.before = 0, .next = never};
        Releases waiting{.before = 0, .next = never};
        std::list<Detour> released;
        Picoseconds behind = 0;  ///< Work in the pieces after the first.
        Picoseconds duration = 0;
        Picoseconds left = 0;
        std::optional<Picoseconds> started;
        bool endless = false;
        EnclaveFigures figures;
    };

    [[nodiscard]] Picoseconds paced(Picoseconds work) const {
        return scale(work, pace_.of, pace_.cores);
    }
    void admit(std::size_t enclave);
    void begin_piece(std::size_t enclave, Detour piece);
    void end_piece(std::size_t enclave);
    void observe(std::optional<std::size_t> running, Picoseconds duration);
    bool skip_cycles(Picoseconds limit, Picoseconds cycle);

    std::unique_ptr<Policy> policy_;
    std::vector<Queue> queues_;
    std::vector<Demand> demands_;
    Partition pace_;
    Picoseconds switch_cost_;
    Picoseconds now_;
    std::optional<std::size_t> holder_;  ///< The enclave that ran until now.
    std::optional<Decision> decision_;
    std::int64_t steps_ = 0;
};

}  // namespace detour
