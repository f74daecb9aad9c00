#include "noise-models/kind.hpp"

namespace detour {
namespace {

class Busy final : public Source {
  public:
    [[nodiscard]] Releases at(RandomKey /*stream*/, Picoseconds /*time*/) const override {
        return {.before = 0, .next = never};
    }
    [[nodiscard]] Picoseconds period() const override { return 1; }
    [[nodiscard]] Load load() const override { return {.share = 1}; }
    [[nodiscard]] bool endless() const override { return true; }
};

}  // namespace

SourceKind kinds::busy() {
    return {.description = "Always has work. For an enclave whose scheduler limits it.",
            .parameters = {},
            .make = [](const auto& /*given*/) { return std::make_shared<Busy>(); },
            .can_be_noise = false};
}

}  // namespace detour
