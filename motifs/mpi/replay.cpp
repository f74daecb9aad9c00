#include "motifs/mpi/replay.hpp"

#include <cstring>
#include <mutex>
#include <numeric>
#include <set>
#include <unordered_map>

#include "motifs/patterns/collectives.hpp"
#include "motifs/patterns/crowds.hpp"
#include "motifs/patterns/rounds.hpp"
#include "network/census.hpp"

namespace detour {
namespace {

constexpr auto operations = std::to_array<const char*>(
    {"barrier", "allreduce", "broadcast", "reduce", "scatter", "gather", "allgather", "alltoall"});
constexpr std::int64_t most_requests = 1 << 24;

bool within(std::int64_t value, std::int64_t least, std::int64_t end) {
    return value >= least && value < end;
}

class Replay {
  public:
    Replay(MpiTrace trace, Rank ranks, ReplayOptions options)
        : trace_(std::move(trace)),
          traced_(std::ssize(trace_.starts) - 1),
          ranks_(ranks),
          options_(std::move(options)) {
        require(ranks % traced_ == 0, "machine: its " + std::to_string(ranks) +
                                          " ranks are no multiple of the trace's " +
                                          std::to_string(traced_) + ". Choose one.");
        for (const std::vector<Rank>& members : trace_.communicators) {
            auto& places = places_.emplace_back();
            for (const Rank member : members) {
                require(
                    within(member, 0, traced_) && places.emplace(member, std::ssize(places)).second,
                    "the trace has a communicator with an unknown rank. Record it again.");
            }
        }
        for (Rank rank = 0; rank < traced_; ++rank) {
            for (const TracedCall& call : calls_of(rank)) check(rank, call);
        }
        agree_on_sizes();
        if (options_.lowering.knows_nodes) count_sharing();
    }

    [[nodiscard]] std::string place(Rank rank, std::int64_t line) const {
        const auto index = static_cast<std::size_t>(rank % traced_);
        const std::string file = index < trace_.files.size() ? trace_.files[index] : "line";
        return file + ":" + std::to_string(line) + ": rank " + std::to_string(rank);
    }

    [[nodiscard]] double ops() const {
        return 2 * static_cast<double>(trace_.calls.size()) * static_cast<double>(ranks_) /
               static_cast<double>(traced_);
    }
    [[nodiscard]] bool wildcards() const { return wildcards_; }

    [[nodiscard]] Script script(Rank rank) const {
        const Rank copy = rank - (rank % traced_);
        std::map<std::int64_t, const TracedCall*> started;
        std::vector<Op> ops;
        for (const TracedCall& call : calls_of(rank % traced_)) {
            if (call.compute_before > 0)
                co_yield {.kind = Op::compute, .amount = call.compute_before, .line = call.line};
            const auto waited = call.kind == TracedCall::wait ? started.extract(call.request)
                                                              : decltype(started)::node_type();
            if (call.kind < TracedCall::first_collective && !waited) {
                if (call.kind != TracedCall::compute && options_.point_to_point)
                    co_yield point_to_point(call, copy);
                continue;
            }
            // A non-blocking collective sends its first round at once, and goes on in its wait.
            const bool starts = !waited && call.request >= 0;
            if (starts) started[call.request] = &call;
            if (!options_.collectives) continue;
            const TracedCall& collective = waited ? *waited.mapped() : call;
            Team team = team_of(collective, rank);
            const std::shared_ptr<const Lowered> lowered = lowered_for(collective, team);
            const Rounds* rounds = &lowered->rounds;
            team.rooting.block = lowered->block;
            const Rank member = team.rooting.place_of(team.own);
            const Op like{
                .tag = collective.request >= 0 ? static_cast<std::int32_t>(collective.kind) : 0,
                .context = static_cast<std::int32_t>((2 * collective.communicator) + 1),
                .line = call.line};
            for (std::int64_t k = 0; k < rounds->count() && (!starts || k == 0); ++k, ops.clear()) {
                rounds->ops_of(member, k, team, like, ops);
                // What a rank sends first needs nothing from the others, in every algorithm.
                const bool early = k == 0 && collective.request >= 0;
                for (Op op : ops) {
                    const bool of_send =
                        op.kind == Op::send ||
                        (op.kind == Op::wait &&
                         ops[static_cast<std::size_t>(op.request / 2)].kind == Op::send);
                    if (early && (starts ? op.kind != Op::send : of_send)) continue;
                    if (starts) op.request = -1;
                    co_yield op;
                }
            }
            if (starts) continue;
            co_yield {.kind = Op::leave_collective};
            if (team.rooting.ranks == ranks_) co_yield {.kind = Op::end_iteration};
        }
    }

  private:
    /// The ranks of a collective, counted from its root.
    struct Team {
        const std::vector<Rank>* members;
        Rank first_copy;
        Rank own;  ///< The place of the rank itself, counted from the first member.
        Rooting rooting;

        Rank operator()(Rank index) const {
            const Rank place = rooting.rank_at(index);
            const Rank within_copy = place % std::ssize(*members);
            return first_copy + place - within_copy +
                   (*members)[static_cast<std::size_t>(within_copy)];
        }
    };

    struct Lowered {
        Rounds rounds;
        Rank block;  ///< Of its `Rooting`.
    };

    /// The kind, the agreed size and the number of ranks of a collective.
    using Sort = std::array<std::int64_t, 3>;

    [[nodiscard]] std::span<const TracedCall> calls_of(Rank rank) const {
        const auto index = static_cast<std::size_t>(rank);
        return {trace_.calls.begin() + trace_.starts[index],
                trace_.calls.begin() + trace_.starts[index + 1]};
    }

    void check(Rank rank, const TracedCall& call) {
        bool sound =
            within(call.kind, 0, TracedCall::first_collective + std::ssize(operations)) &&
            within(call.compute_before, 0, time_limit) && within(call.size, 0, Bytes{1} << 60) &&
            within(call.communicator, 0, std::ssize(places_)) &&
            within(call.tag, any, Rank{1} << 31) &&
            within(call.request,
                   call.kind == TracedCall::irecv || call.kind == TracedCall::wait ? 0 : -1,
                   most_requests);
        if (sound && call.kind >= TracedCall::first_collective) {
            const auto& places = places_[static_cast<std::size_t>(call.communicator)];
            sound = places.contains(rank) && within(call.peer, 0, std::ssize(places));
        } else if (call.kind == TracedCall::isend || call.kind == TracedCall::irecv) {
            sound = sound && within(call.peer, call.kind == TracedCall::irecv ? any : 0, traced_);
            wildcards_ = wildcards_ || call.peer == any;
        }
        if (sound) return;
        throw Error(place(rank, call.line) +
                    ": the call names an unknown rank, or a value out of range. Correct the line, "
                    "or record the trace again.");
    }

    [[nodiscard]] Op point_to_point(const TracedCall& call, Rank copy) const {
        const Op::Kind kind = call.kind == TracedCall::isend   ? Op::send
                              : call.kind == TracedCall::irecv ? Op::receive
                                                               : Op::wait;
        return {.kind = kind,
                .amount = call.size,
                .peer = call.peer == any ? any : copy + call.peer,
                .tag = static_cast<std::int32_t>(call.tag),
                .context = static_cast<std::int32_t>(2 * call.communicator),
                .request = static_cast<std::int32_t>(call.request < 0 ? -1 : 2 * call.request),
                .line = call.line,
                .traffic = {point_to_point_}};
    }

    [[nodiscard]] Team team_of(const TracedCall& call, Rank rank) const {
        const auto communicator = static_cast<std::size_t>(call.communicator);
        const std::vector<Rank>& members = trace_.communicators[communicator];
        const Rank copy = rank - (rank % traced_);
        const bool spans = std::ssize(members) == traced_;
        const Rank size = spans ? ranks_ : std::ssize(members);
        const Rank place = (spans ? copy : 0) + places_[communicator].at(rank - copy);
        return {&members, spans ? 0 : copy, place, {size, call.peer}};
    }

    /// Ranks may record different sizes for one collective, as for MPI_Alltoallv. The largest
    /// counts.
    void agree_on_sizes() {
        agreed_.resize(trace_.calls.size());
        std::vector<std::vector<Bytes>> largest(trace_.communicators.size());
        for (const bool known : {false, true}) {
            for (Rank rank = 0; rank < traced_; ++rank) {
                std::map<std::int64_t, std::size_t> made;
                for (const TracedCall& call : calls_of(rank)) {
                    if (call.kind < TracedCall::first_collective) continue;
                    std::vector<Bytes>& sizes =
                        largest[static_cast<std::size_t>(call.communicator)];
                    const std::size_t turn = made[call.communicator]++;
                    if (turn == sizes.size()) sizes.push_back(0);
                    sizes[turn] = std::max(sizes[turn], call.size);
                    if (known) agreed_[index_of(call)] = sizes[turn];
                }
            }
        }
    }

    [[nodiscard]] std::size_t index_of(const TracedCall& call) const {
        return static_cast<std::size_t>(&call - trace_.calls.data());
    }

    /// Point-to-point calls have no rounds, so all of them count as one.
    void count_sharing() {
        const Rank per_node = options_.lowering.ranks_per_node;
        // From there on, copies and nodes begin together again.
        const Rank repeat = std::min(2 * std::lcm(traced_, per_node), Census::most_ranks);
        const Rank counted = std::min(ranks_, std::max<Rank>(repeat / traced_, 1) * traced_);
        RunCensus census(counted, per_node);
        for (Rank rank = 0; rank < traced_; ++rank) {
            std::map<Rank, Census::Load> by_peer;
            std::set<Sort> sorts;
            for (const TracedCall& call : calls_of(rank)) {
                if (call.kind == TracedCall::isend)
                    by_peer[call.peer].send(false, static_cast<double>(call.size));
                if (call.kind >= TracedCall::first_collective)
                    sorts.insert(
                        {call.kind, agreed_[index_of(call)], team_of(call, rank).rooting.ranks});
            }
            for (const Sort& sort : sorts) ++callers_[sort];
            for (Rank copy = 0; copy < counted; copy += traced_) {
                for (const auto& [peer, load] : by_peer)
                    census.add(copy + rank, copy + peer, load.bytes, load.messages);
            }
        }
        point_to_point_ = census.crowd();
    }

    /// How many of a team's ranks each of its nodes has, or 1 if that differs.
    [[nodiscard]] Rank members_per_node(Team team) const {
        const Rank per_node = options_.lowering.ranks_per_node;
        team.rooting.root = 0;
        // Copies repeat, so a team that spans them shows all that it does in so many ranks.
        const Rank seen = std::min(team.rooting.ranks, std::lcm(traced_, per_node));
        const auto node_of = [&](Rank place) { return team(place) / per_node; };
        Rank together = 1;
        while (together < seen && node_of(together) == node_of(0)) ++together;
        for (Rank place = 0; place < seen; ++place) {
            if (node_of(place) != node_of(place - (place % together))) return 1;
        }
        return team.rooting.ranks % together == 0 ? together : 1;
    }

    /// Other teams on the same nodes are taken to make the same call at the same time.
    [[nodiscard]] Pattern shared(const Pattern& pattern, const Sort& sort, Rank together) const {
        const auto teams = static_cast<float>(
            std::max(static_cast<double>(callers_.at(sort) * options_.lowering.ranks_per_node) /
                         static_cast<double>(traced_ * together),
                     1.0));
        return each_exchange(with_crowds(pattern, together), [teams](Exchange exchange) {
            Crowd& crowd = exchange.traffic.crowd;
            crowd = {crowd.bytes * teams, crowd.messages * teams, crowd.copies * teams};
            return exchange;
        });
    }

    std::shared_ptr<const Lowered> lowered_for(const TracedCall& call, const Team& team) const {
        const std::scoped_lock lock(mutex_);
        Rank& together =
            together_[{call.communicator, team.first_copy % options_.lowering.ranks_per_node}];
        if (together == 0) together = members_per_node(team);
        const Bytes agreed = agreed_[index_of(call)];
        const Sort sort{call.kind, agreed, team.rooting.ranks};
        if (lowered_.size() > 4096) lowered_.clear();
        std::shared_ptr<const Lowered>& lowered = lowered_[{sort, call.size, together}];
        if (lowered) return lowered;
        const std::string operation =
            operations.at(static_cast<std::size_t>(call.kind - TracedCall::first_collective));
        const auto given = options_.algorithms.find(operation);
        const Collective collective{
            .operation = operation,
            .algorithm = given != options_.algorithms.end() ? given->second : "auto",
            .size = call.size,
            .library = options_.lowering.library,
            .per_node = together,
            .pairs_neighbours = options_.lowering.knows_nodes,
            .agreed_size = agreed};
        const Pattern pattern = lower(collective, team.rooting.ranks);
        lowered = std::make_shared<const Lowered>(Lowered{
            Rounds(options_.lowering.knows_nodes ? shared(pattern, sort, together) : pattern),
            Rooting::of(collective, team.rooting.ranks, 0).block});
        return lowered;
    }

    MpiTrace trace_;
    Rank traced_;
    Rank ranks_;
    ReplayOptions options_;
    std::vector<std::unordered_map<Rank, Rank>> places_;
    bool wildcards_ = false;
    std::vector<Bytes> agreed_;  ///< By call.
    Crowd point_to_point_;
    std::map<Sort, Rank> callers_;  ///< How many of the traced ranks make such a call.
    mutable std::mutex mutex_;
    /// `members_per_node`, by communicator and by where in a node its copy begins.
    mutable std::map<std::pair<std::int64_t, Rank>, Rank> together_;
    mutable std::map<std::tuple<Sort, Bytes, Rank>, std::shared_ptr<const Lowered>> lowered_;
};

}  // namespace

MpiTrace MpiTrace::unpack(std::span<const std::int64_t> packed, std::vector<std::string> files) {
    const std::string damaged = "the packed trace is damaged. Export the study again.";
    const auto take = [&](std::int64_t count) {
        require(count >= 0 && count <= std::ssize(packed), damaged);
        const auto taken = packed.first(static_cast<std::size_t>(count));
        packed = packed.subspan(taken.size());
        return std::vector(taken.begin(), taken.end());
    };
    const std::vector<std::int64_t> counts = take(2);
    require(within(counts[0], 1, Rank{1} << 31), damaged);
    MpiTrace trace{
        .calls = {}, .starts = take(counts[0] + 1), .communicators = {}, .files = std::move(files)};
    while (std::ssize(trace.communicators) < counts[1])
        trace.communicators.push_back(take(take(1)[0]));
    trace.calls.resize(packed.size_bytes() / sizeof(TracedCall));
    require(trace.starts.front() == 0 && std::ranges::is_sorted(trace.starts) &&
                trace.starts.back() == std::ssize(trace.calls),
            damaged);
    if (!trace.calls.empty())
        std::memcpy(trace.calls.data(), packed.data(), trace.calls.size() * sizeof(TracedCall));
    return trace;
}

Scripts replay(MpiTrace trace, Rank ranks, const ReplayOptions& options) {
    const auto shared = std::make_shared<const Replay>(std::move(trace), ranks, options);
    return {.ranks = ranks,
            .of = [shared](Rank rank) { return shared->script(rank); },
            .place = [shared](Rank rank, std::int64_t line) { return shared->place(rank, line); },
            .ops = shared->ops(),
            .wildcards = shared->wildcards(),
            .large_sends = large::Rule::until_posted};
}

}  // namespace detour
