#pragma once

#include <array>
#include <map>

#include "network/network.hpp"

namespace detour {

/// What a sort of message costs.
struct Price {
    Price(const Network& network, Bytes its_size, bool is_near, const Traffic& its_traffic)
        : cost(network.cost(its_size, is_near, its_traffic)),
          size(its_size),
          traffic(its_traffic),
          near(is_near),
          is_large(network.is_large(its_size)) {}

    MessageCost cost;
    Bytes size;
    Traffic traffic;
    bool near;
    bool is_large;
};

/// The prices on one network. Each stays in its place, so that messages under way can point to it.
class Prices {
  public:
    explicit Prices(const Network& network) : network_(&network) {}

    const Price& of(Bytes size, bool near, const Traffic& traffic) {
        const Price*& last = last_[near ? 1 : 0][traffic.reduces ? 1 : 0];
        if (last == nullptr || last->size != size || last->traffic != traffic) [[unlikely]]
            last = &find(size, near, traffic);
        return *last;
    }

  private:
    [[gnu::noinline]] const Price& find(Bytes size, bool near, const Traffic& traffic) {
        return known_.try_emplace({size, near, traffic}, *network_, size, near, traffic)
            .first->second;
    }

    const Network* network_;
    std::map<std::tuple<Bytes, bool, Traffic>, Price> known_;
    /// Most messages are like the last one that was as near, and reduced or not.
    std::array<std::array<const Price*, 2>, 2> last_{};
};

}  // namespace detour
