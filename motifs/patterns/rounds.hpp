#pragma once

#include <memory>

#include "motifs/patterns/pattern.hpp"
#include "motifs/patterns/script.hpp"

namespace detour {

/// A pattern for many ranks to step through one by one. Its rounds are made once, if they are few.
class Rounds {
  public:
    explicit Rounds(Pattern pattern) : pattern_(std::move(pattern)) {
        constexpr std::int64_t most_kept = 1 << 14;
        for (std::int64_t k = 0; k < count() && count() <= most_kept; ++k)
            kept_.push_back(pattern_.round(k));
    }

    [[nodiscard]] std::int64_t count() const { return pattern_.rounds; }

    /// One that is not kept is made in `room`.
    [[nodiscard]] const Round& round(std::int64_t k, Round& room) const {
        if (!kept_.empty()) return kept_[static_cast<std::size_t>(k)];
        room = pattern_.round(k);
        return room;
    }

    /// Adds what `member` does in round `k` to `ops`, and returns where its waits begin. The ops
    /// copy `like`, and use odd requests, which leaves the even ones to the caller.
    template <class RankOf>
    std::size_t ops_of(Rank member, std::int64_t k, RankOf rank_of, Op like,
                       std::vector<Op>& ops) const {
        Round room;
        const Round& exchanges = round(k, room);
        const std::size_t first = ops.size();
        like.request = 1;
        for (const Op::Kind kind : {Op::receive, Op::send}) {
            for (const Exchange& exchange : exchanges) {
                const Rank peer =
                    kind == Op::send ? exchange.target(member) : exchange.source(member);
                if (peer == nobody) continue;
                like.kind = kind;
                like.peer = rank_of(peer);
                like.amount = exchange.size;
                like.traffic = exchange.traffic;
                ops.push_back(like);
                like.request += 2;
            }
        }
        const std::size_t waits = ops.size();
        for (std::size_t i = first; i < waits; ++i) {
            ops.push_back(ops[i]);
            ops.back().kind = Op::wait;
        }
        return waits;
    }

  private:
    Pattern pattern_;
    std::vector<Round> kept_;
};

}  // namespace detour
