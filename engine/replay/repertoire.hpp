#pragma once

#include <memory>

#include "engine/outcome.hpp"
#include "engine/replay/matches.hpp"

namespace detour {

/// What is the same of a job's traces on all its shards. The first to ask for a trace compiles it.
class Repertoire {
  public:
    struct Piece {
        explicit Piece(Roles compiled) : roles(std::move(compiled)), matches(roles) {}

        Roles roles;
        Matches matches;
    };

    /// Null for a trace that the scripts must run. Any thread may ask, with the same setting.
    Piece* of(const Replay& replay, const Setting& setting) {
        const std::scoped_lock lock(mutex_);
        if (!pieces_.contains(&replay)) {
            std::optional<Roles> roles = Roles::of(replay, setting.network, *setting.model);
            pieces_[&replay] = roles ? std::make_unique<Piece>(std::move(*roles)) : nullptr;
        }
        return pieces_[&replay].get();
    }

  private:
    std::mutex mutex_;
    std::map<const Replay*, std::unique_ptr<Piece>> pieces_;
};

}  // namespace detour
