#include "engine/replay/matches.hpp"

#include "network/matching.hpp"

namespace detour {
namespace {

/// An end, and its place among those of its side, way after way.
struct Placed {
    Way::End end;
    std::size_t place;
};

const Way& way_of(const Roles& roles, const Matches::Side& side, std::uint32_t way) {
    return roles.roles[static_cast<std::size_t>(side.role)].ways[way];
}

/// In the order of their calls.
std::vector<Placed> ends_of(const Roles& roles, const Matches::Side& side) {
    std::vector<Placed> ends;
    for (const std::uint32_t way : side.ways) {
        for (const Way::End& end : way_of(roles, side, way).ends)
            ends.push_back({end, ends.size()});
    }
    if (side.ways.size() > 1)
        std::ranges::sort(ends, {}, [](const Placed& each) { return each.end.call; });
    return ends;
}

}  // namespace

std::uint32_t Matches::place_of(const Pairing& pairing) {
    const std::scoped_lock lock(mutex_);
    if (const auto known = places_.find(pairing); known != places_.end()) return known->second;
    return places_.emplace(pairing, add(pairing)).first->second;
}

std::uint32_t Matches::add(const Pairing& pairing) {
    const std::vector<Placed> own = ends_of(*roles_, pairing.own);
    const std::vector<Placed> other = ends_of(*roles_, pairing.other);
    const bool sending = way_of(*roles_, pairing.own, pairing.own.ways.front()).sends;
    const std::size_t first = all_.size();
    if (first + own.size() >= nowhere) return nowhere;
    all_.resize(first + own.size());
    const auto pair = [&](const Placed* send, const Placed* receive) {
        all_[first + (sending ? send : receive)->place] = {
            (sending ? receive : send)->end.ticket,
            &roles_->prices[send->end.price + (pairing.near ? 1 : 0)]};
    };
    const auto envelope = [](const Placed& each) {
        return Envelope{.context = each.end.context, .tag = each.end.tag};
    };
    const std::vector<Placed>& sends = sending ? own : other;
    const std::vector<Placed>& receives = sending ? other : own;
    Matcher<const Placed*, const Placed*> matcher;
    for (std::size_t i = 0; i < std::max(sends.size(), receives.size()); ++i) {
        if (i < receives.size()) {
            if (const auto send = matcher.post(envelope(receives[i]), &receives[i]))
                pair(*send, &receives[i]);
        }
        if (i < sends.size()) {
            if (const auto receive = matcher.arrive(envelope(sends[i]), &sends[i]))
                pair(&sends[i], *receive);
        }
    }
    return matcher.unexpected.oldest() ? nowhere : static_cast<std::uint32_t>(first);
}

}  // namespace detour
