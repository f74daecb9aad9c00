#pragma once

#include <utility>

#include "schedulers/scheduler.hpp"

namespace detour {

/// A scheduler that follows the application instead of a clock. Each core gets a copy of `rule`.
template <class Rule>
class Listening final : public Scheduler {
  public:
    /// Enclaves make way only under a rule that fills the waits.
    explicit Listening(Rule rule, std::optional<Picoseconds> fills_waits = std::nullopt)
        : rule_(std::move(rule)), fills_waits_(fills_waits) {}

    [[nodiscard]] std::unique_ptr<Policy> start(std::span<const std::string> /*enclaves*/,
                                                Picoseconds /*origin*/) const override {
        return std::make_unique<Rule>(rule_);
    }
    [[nodiscard]] bool listens() const override { return true; }
    [[nodiscard]] bool yields() const override { return fills_waits_.has_value(); }
    [[nodiscard]] std::optional<Picoseconds> fills_waits() const override { return fills_waits_; }

  private:
    Rule rule_;
    std::optional<Picoseconds> fills_waits_;
};

}  // namespace detour
