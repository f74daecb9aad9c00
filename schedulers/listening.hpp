#pragma once

#include <utility>

#include "schedulers/scheduler.hpp"

namespace detour {

/// A scheduler that follows the application instead of a clock. Each core gets a copy of `rule`.
template <class Rule>
class Listening final : public Scheduler {
  public:
    Listening(Rule rule, bool yields) : rule_(std::move(rule)), yields_(yields) {}

    [[nodiscard]] std::unique_ptr<Policy> start(std::span<const std::string> /*enclaves*/,
                                                Picoseconds /*origin*/) const override {
        return std::make_unique<Rule>(rule_);
    }
    [[nodiscard]] bool listens() const override { return true; }
    [[nodiscard]] bool yields() const override { return yields_; }

  private:
    Rule rule_;
    bool yields_;
};

}  // namespace detour
