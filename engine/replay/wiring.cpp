#include "engine/replay/wiring.hpp"

#include <map>
#include <unordered_map>

#include "core/progress.hpp"

namespace detour {

class Wiring::Maker {
  public:
    Maker(const Roles& roles, Matches& matches, const Seating& seating, Ranks ranks)
        : roles_(&roles), matches_(&matches), seating_(&seating), ranks_(ranks) {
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
            pairing_.near = network.near(rank, peer);
            describe(pairing_.own, rank, own);
            describe(pairing_.other, peer, along(leads_of(peer), rank, !sends));
            const auto [entry, is_new] = places_.try_emplace(pairing_);
            if (is_new) entry->second = matches_->place_of(pairing_);
            std::uint32_t place = entry->second;
            if (place == Matches::nowhere) return false;
            for (const Lead& lead : own) {
                wires[lead.way] = {static_cast<std::int32_t>(peer - rank), place};
                place += static_cast<std::uint32_t>(ways_of(rank)[lead.way].ends.size());
            }
        }
        return true;
    }

    void describe(Matches::Side& side, Rank rank, Leads leads) const {
        side.role = seating_->role_of(rank);
        side.ways.clear();
        for (const Lead& lead : leads) side.ways.push_back(lead.way);
    }

    const Roles* roles_;
    Matches* matches_;
    const Seating* seating_;
    Ranks ranks_;
    Wiring made_;
    std::vector<std::size_t> lead_starts_;
    std::vector<Lead> leads_;                             ///< Rank after rank.
    std::unordered_map<Rank, std::vector<Lead>> beyond_;  ///< Those of peers on other shards.
    Matches::Pairing pairing_;
    std::map<Matches::Pairing, std::uint32_t> places_;  ///< Spares most ranks the matches' lock.
};

std::optional<Wiring> Wiring::of(const Roles& roles, Matches& matches, const Seating& seating,
                                 const Network& network, Ranks ranks) {
    return Maker(roles, matches, seating, ranks).make(network);
}

}  // namespace detour
