// Two schedulers that follow the application instead of a clock.

#include <type_traits>
#include <utility>

#include "schedulers/scheduler.hpp"

namespace detour {
namespace {

class AfterCollective final : public Policy {
  public:
    explicit AfterCollective(std::int64_t every) : every_(every) {}

    Decision pick(Picoseconds /*now*/, std::span<const Demand> demands) override {
        const std::optional<std::size_t> first = oldest(demands);
        return first && demands[*first].released <= opened_ ? Decision{first} : Decision{};
    }

    void hear(AppEvent event, Picoseconds now) override {
        if (event == AppEvent::leaves_collective && ++collectives_ % every_ == 0) opened_ = now;
    }

  private:
    std::int64_t every_;
    std::int64_t collectives_ = 0;
    Picoseconds opened_ = -never;  ///< Work that was released by then may run.
};

class WhileWaiting final : public Policy {
  public:
    explicit WhileWaiting(Picoseconds handback) : handback_(handback) {}

    Decision pick(Picoseconds now, std::span<const Demand> demands) override {
        picked_at_ = now;
        return {waits_ ? oldest(demands) : std::nullopt};
    }

    void ran(std::size_t /*enclave*/, Picoseconds duration) override {
        held_until_ = picked_at_ += duration;
    }

    void hear(AppEvent event, Picoseconds /*now*/) override {
        if (event != AppEvent::leaves_collective) waits_ = event == AppEvent::waits;
    }

    std::optional<Picoseconds> handback(Picoseconds now, bool late) override {
        return std::exchange(held_until_, -never) == now || late ? handback_ : 0;
    }

  private:
    Picoseconds handback_;
    bool waits_ = false;
    Picoseconds picked_at_ = 0;
    Picoseconds held_until_ = -never;  ///< The end of an enclave's last slice.
};

template <class Rule>
class Listening final : public Scheduler {
  public:
    explicit Listening(Rule rule) : rule_(std::move(rule)) {}

    [[nodiscard]] std::unique_ptr<Policy> start(std::span<const std::string> /*enclaves*/,
                                                Picoseconds /*origin*/) const override {
        return std::make_unique<Rule>(rule_);
    }
    [[nodiscard]] bool listens() const override { return true; }
    [[nodiscard]] bool yields() const override { return std::is_same_v<Rule, WhileWaiting>; }

  private:
    Rule rule_;
};

}  // namespace

SchedulerPtr after_collective(std::int64_t every) {
    require(every >= 1, "every is below 1. Give the collectives from one start to the next.");
    return std::make_shared<Listening<AfterCollective>>(AfterCollective(every));
}

SchedulerPtr while_waiting(Picoseconds handback) {
    require(handback >= 0 && handback <= hour, "the handback is over an hour. Give a shorter one.");
    return std::make_shared<Listening<WhileWaiting>>(WhileWaiting(handback));
}

}  // namespace detour
