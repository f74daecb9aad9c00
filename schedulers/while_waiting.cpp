#include "schedulers/kind.hpp"
#include "schedulers/listening.hpp"

namespace detour {
namespace {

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

}  // namespace

SchedulerKind kinds::while_waiting() {
    return {.description = "Runs enclaves' work only while the application waits.",
            .parameters = {{"handback", Type::time, "Time to take the core from an enclave.", "0"}},
            .make = [](const auto& given) {
                const Picoseconds handback = given.time("handback");
                require(handback <= hour, "the handback is over an hour. Give a shorter one.");
                return std::make_shared<Listening<WhileWaiting>>(WhileWaiting(handback), handback);
            }};
}

}  // namespace detour
