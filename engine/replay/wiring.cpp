#include "engine/replay/wiring.hpp"

#include <map>
#include <unordered_map>

#include "core/progress.hpp"

namespace detour {

class Wiring::Maker {
  public:
    Maker(const Roles& roles, const Seating& seating, Ranks ranks)
        : roles_(&roles), seating_(&seating), ranks_(ranks) {
        for (Rank rank = ranks.begin; rank < ranks.end; ++rank) {
            stop_if_asked();
            lead_starts_.push_back(leads_.size());
            add_leads(rank, leads_);
        }
    }

    std::optional<Wiring> make(const Network& network) && {
        std::map<std::vector<Wire>, std::size_t> known;
        std::vector<Wire> wires;
        for (Rank rank = ranks_.begin; rank < ranks_.end; ++rank) {
            stop_if_asked();
            if (!find_wires(rank, network, wires)) return std::nullopt;
            const auto [entry, is_new] = known.try_emplace(wires, made_.wires_.size());
            if (is_new) made_.wires_.insert(made_.wires_.end(), wires.begin(), wires.end());
            made_.starts_.push_back(entry->second);
        }
        return std::move(made_);
    }

  private:
    /// Where one of a rank's ways leads.
    struct Lead {
        std::int32_t peer;
        bool sends;
        std::uint32_t way;

        auto operator<=>(const Lead&) const = default;
    };
    using Leads = std::span<const Lead>;

    /// All the ways on which a rank sends to one peer, or all on which it receives from it.
    struct Side {
        Rank rank;
        Leads leads;
    };

    /// An end, and its place among those of its side, way after way.
    struct Placed {
        Way::End end;
        std::size_t place;
    };

    [[nodiscard]] const std::vector<Way>& ways_of(Rank rank) const {
        return roles_->roles[static_cast<std::size_t>(seating_->role_of(rank))].ways;
    }

    void add_leads(Rank rank, std::vector<Lead>& leads) const {
        const auto first = std::ssize(leads);
        for (std::uint32_t number = 0; const Way& way : ways_of(rank)) {
            leads.push_back(
                {static_cast<std::int32_t>(seating_->peer(rank, way.route)), way.sends, number++});
        }
        std::sort(leads.begin() + first, leads.end());
    }

    /// Sorted.
    Leads leads_of(Rank rank) {
        if (ranks_.contains(rank)) {
            return Leads(leads_).subspan(
                lead_starts_[static_cast<std::size_t>(rank - ranks_.begin)], ways_of(rank).size());
        }
        const auto [entry, is_new] = beyond_.try_emplace(rank);
        if (is_new) add_leads(rank, entry->second);
        return entry->second;
    }

    static Leads along(Leads leads, Rank peer, bool sends) {
        return std::ranges::equal_range(
            leads, (2 * peer) + (sends ? 1 : 0), {},
            [](const Lead& lead) { return (2 * Rank{lead.peer}) + (lead.sends ? 1 : 0); });
    }

    /// Tells whether all of the rank's messages are received.
    bool find_wires(Rank rank, const Network& network, std::vector<Wire>& wires) {
        wires.assign(ways_of(rank).size(), {});
        for (Leads rest = leads_of(rank); !rest.empty();) {
            const auto [peer, sends, way] = rest.front();
            const Leads own = along(rest, peer, sends);
            rest = rest.subspan(own.size());
            if (peer == nobody) continue;
            std::optional<std::size_t> matches = matches_for(
                {rank, own}, {peer, along(leads_of(peer), rank, !sends)}, network.near(rank, peer));
            if (!matches || made_.matches_.size() >= Wire::unwired) return false;
            for (const Lead& lead : own) {
                wires[lead.way] = {static_cast<std::int32_t>(peer - rank),
                                   static_cast<std::uint32_t>(*matches)};
                *matches += ways_of(rank)[lead.way].ends.size();
            }
        }
        return true;
    }

    /// Where the matches for the ends of `own` begin.
    std::optional<std::size_t> matches_for(Side own, Side other, bool near) {
        sort_.assign(1, near ? 1 : 0);
        for (const auto& [rank, leads] : {own, other}) {
            sort_.push_back(-1 - seating_->role_of(rank));
            for (const Lead& lead : leads) sort_.push_back(lead.way);
        }
        const auto [entry, is_new] = matched_.try_emplace(sort_, made_.matches_.size());
        if (is_new && !match(ends_of(own), ends_of(other), own.leads.front().sends, near))
            return std::nullopt;
        return entry->second;
    }

    /// In the order of their calls.
    [[nodiscard]] std::vector<Placed> ends_of(Side side) const {
        std::vector<Placed> ends;
        for (const Lead& lead : side.leads) {
            for (const Way::End& end : ways_of(side.rank)[lead.way].ends)
                ends.push_back({end, ends.size()});
        }
        if (side.leads.size() > 1)
            std::ranges::sort(ends, {}, [](const Placed& each) { return each.end.call; });
        return ends;
    }

    /// Adds the matches for the `own` ends, and tells whether all messages are received.
    bool match(const std::vector<Placed>& own, const std::vector<Placed>& other, bool sending,
               bool near) {
        const std::size_t first = made_.matches_.size();
        made_.matches_.resize(first + own.size());
        const auto pair = [&](const Placed* send, const Placed* receive) {
            made_.matches_[first + (sending ? send : receive)->place] = {
                (sending ? receive : send)->end.ticket,
                &roles_->prices[send->end.price + (near ? 1 : 0)]};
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
        return !matcher.unexpected.oldest();
    }

    const Roles* roles_;
    const Seating* seating_;
    Ranks ranks_;
    Wiring made_;
    std::vector<std::size_t> lead_starts_;
    std::vector<Lead> leads_;                             ///< Rank after rank.
    std::unordered_map<Rank, std::vector<Lead>> beyond_;  ///< Those of peers on other shards.
    /// Whether two sides are near, and their roles and ways. A role is a negative number.
    std::vector<std::int64_t> sort_;
    std::map<std::vector<std::int64_t>, std::size_t> matched_;
};

std::optional<Wiring> Wiring::of(const Roles& roles, const Seating& seating, const Network& network,
                                 Ranks ranks) {
    return Maker(roles, seating, ranks).make(network);
}

}  // namespace detour
