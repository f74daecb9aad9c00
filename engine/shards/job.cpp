#include "engine/shards/job.hpp"

#include <array>
#include <deque>
#include <numeric>

#include "core/team.hpp"

namespace detour {
namespace {

/// Threads read each other's bags in place. Each has two sets of them, so that it can fill one
/// while the others still read the other.
class ThreadPost final : public Post {
  public:
    ThreadPost(Cut cut, int here, std::size_t most_words, std::deque<ThreadPost>& all, Team& team)
        : Post(cut, here, most_words), all_(&all), team_(&team) {
        for (Side& side : sides_) side.bags.resize(static_cast<std::size_t>(shards()));
    }

    Bag& to(int shard) override { return sides_[side_].bags[static_cast<std::size_t>(shard)]; }

    Bag& from(int shard) override {
        Side& theirs = (*all_)[static_cast<std::size_t>(shard)].sides_[1 - side_];
        return theirs.bags[static_cast<std::size_t>(here())];
    }

    std::int64_t exchange(std::int64_t bid) override {
        if (sides_[side_].bid != bid) sides_[side_].bid = bid;
        team_->meet();
        for (const ThreadPost& other : *all_) bid = std::min(bid, other.sides_[side_].bid);
        side_ = 1 - side_;
        for (Bag& bag : sides_[side_].bags) empty(bag);
        return bid;
    }

  private:
    struct alignas(64) Side {
        std::vector<Bag> bags;
        std::int64_t bid = never;
    };

    std::deque<ThreadPost>* all_;
    Team* team_;
    std::size_t side_ = 0;
    std::array<Side, 2> sides_;
};

template <class Item>
void move_to_end(std::vector<Item>& all, std::vector<Item> more) {
    all.insert(all.end(), std::make_move_iterator(more.begin()),
               std::make_move_iterator(more.end()));
}

Outcome joined(std::vector<Outcome> parts, Rank ranks) {
    Outcome all = std::move(parts.front());
    for (const auto times : {&Outcome::finish_times, &Outcome::stolen}) {
        (all.*times).reserve(static_cast<std::size_t>(ranks));
        for (Outcome& part : std::span(parts).subspan(1))
            move_to_end(all.*times, std::move(part.*times));
    }
    for (Outcome& part : std::span(parts).subspan(1)) {
        move_to_end(all.tallies, std::move(part.tallies));
        std::vector<Picoseconds>& ends = all.iteration_ends;
        ends.resize(std::max(ends.size(), part.iteration_ends.size()));
        for (std::size_t i = 0; i < part.iteration_ends.size(); ++i)
            ends[i] = std::max(ends[i], part.iteration_ends[i]);
    }
    return all;
}

}  // namespace

Outcome with_stolen_times(Outcome outcome, const Shard& shard) {
    outcome.stolen.reserve(outcome.finish_times.size());
    for (Rank rank = shard.ranks.begin; const Picoseconds end : outcome.finish_times) {
        stop_if_asked();
        outcome.stolen.push_back(shard.cores.stolen(rank++, end));
    }
    return outcome;
}

Cut cut_of(const Job& job, const NodeModel& model, int shards) {
    if (!job.whole.empty()) shards = 1;
    const Rank node = model.layout().ranks;
    const Rank pieces = std::lcm(node, job.piece);
    return {job.ranks, job.ranks / shards >= 16 * pieces ? pieces : node, shards};
}

Outcome run_on_threads(const Job& job, const Setting& setting, int workers, Progress& progress) {
    const auto threads = static_cast<int>(std::clamp<Rank>(job.ranks / job.least, 1, workers));
    return run_on_threads(job, setting, cut_of(job, *setting.model, threads), Post::any_amount,
                          progress);
}

Outcome run_on_threads(const Job& job, const Setting& setting, Cut cut, std::size_t most_words,
                       Progress& progress) {
    Cores cores(*setting.model, 0, job.ranks, setting.recorded);
    cores.keep(setting.lags);
    Team team(cut.shards(), progress);
    std::deque<ThreadPost> posts;
    for (int shard = 0; shard < cut.shards(); ++shard)
        posts.emplace_back(cut, shard, most_words, posts, team);
    std::vector<Outcome> parts(posts.size());
    team.run([&](int shard) {
        const auto place = static_cast<std::size_t>(shard);
        parts[place] = job.run({setting, posts[place], cut.of(shard), cores, progress});
    });
    posts.clear();
    Outcome outcome = joined(std::move(parts), job.ranks);
    outcome.take_records(cores);
    return outcome;
}

Outcome run_in_process(const Job& job, const Setting& setting, Post& post, Progress& progress) {
    const Ranks ranks = post.cut().of(post.here());
    Cores cores(*setting.model, ranks.begin, ranks.count(), setting.recorded);
    cores.keep(setting.lags);
    Outcome outcome = job.run({setting, post, ranks, cores, progress});
    outcome.take_records(cores);
    return outcome;
}

}  // namespace detour
