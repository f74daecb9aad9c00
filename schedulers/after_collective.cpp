#include "schedulers/kind.hpp"
#include "schedulers/listening.hpp"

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

}  // namespace

SchedulerKind kinds::after_collective() {
    return {
        .description = "Holds enclaves' work back until a collective ends.",
        .parameters = {{"every", Type::whole, "The collectives from one start to the next.", "1"}},
        .make = [](const auto& given) {
            const std::int64_t every = given.whole("every");
            require(every >= 1,
                    "every is below 1. Give the collectives from one start to the next.");
            return std::make_shared<Listening<AfterCollective>>(AfterCollective(every));
        }};
}

}  // namespace detour
