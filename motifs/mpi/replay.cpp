#include "motifs/mpi/replay.hpp"

#include "motifs/mpi/collectives.hpp"
#include "network/census.hpp"

namespace detour {
namespace {

/// Point-to-point calls have no rounds, so all of them count as one.
Crowd crowd_of_messages(const MpiTrace& trace, Rank ranks_per_node) {
    const Seating& seating = trace.seating;
    RunCensus census(seating.ranks(), ranks_per_node);
    for (std::int64_t role = 0; role < trace.roles(); ++role) {
        std::map<std::int64_t, Census::Load> by_route;
        for (const TracedCall& call : trace.calls_of(role)) {
            if (call.kind == TracedCall::isend)
                by_route[call.peer].send(false, static_cast<double>(call.size));
        }
        for (const Rank rank : seating.players_of(role)) {
            for (const auto& [route, load] : by_route) {
                const Rank peer = seating.peer(rank, route);
                if (peer != nobody) census.add(rank, peer, load.bytes, load.messages);
            }
        }
    }
    return census.crowd();
}

Script in_background(TracedCollectives::Part part, Op like) {
    std::vector<Op> ops;
    for (std::int64_t k = 0; k < part.rounds(); ++k) {
        part.fill(ops, k, like);
        for (const Op& op : ops) co_yield op;
    }
}

class ReplayScripts : public Replay {
  public:
    ReplayScripts(MpiTrace grown, ReplayOptions given)
        : Replay(std::move(grown), std::move(given)), collectives_(trace(), options()) {}

    /// The program's requests become the even ones, which leaves the odd ones to collectives.
    [[nodiscard]] Script script(Rank rank) const {
        std::map<std::int64_t, std::int64_t> turns;  // In the background, by family.
        std::map<std::int32_t, bool> spanning;       // By the request of an open collective.
        std::vector<Op> ops;
        for (const TracedCall& call : trace().calls_of(trace().seating.role_of(rank))) {
            if (call.compute_before > 0)
                co_yield {.kind = Op::compute, .amount = call.compute_before, .line = call.line};
            const auto request = static_cast<std::int32_t>(call.request < 0 ? 1 : 2 * call.request);
            bool spans = false;
            if (call.kind == TracedCall::wait) {
                co_yield {.kind = Op::wait, .request = request, .line = call.line};
                const auto open = spanning.extract(request);
                if (!open) continue;
                spans = open.mapped();
            } else if (call.kind < TracedCall::first_collective) {
                if (call.kind == TracedCall::compute || !options().point_to_point) continue;
                const Rank peer = call.peer == any ? any : trace().seating.peer(rank, call.peer);
                if (call.peer == any || peer != nobody) co_yield message(call, peer);
                continue;
            } else {
                const Seating::Team team = trace().seating.team(rank, call.communicator);
                if (!options().collectives || team.members.empty()) continue;
                const TracedCollectives::Part part = collectives_.part_in(team, call);
                spans = part.rooting.ranks == trace().seating.ranks();
                Op like{.context = context_of(call) + 1, .line = call.line};
                if (call.mode == 0) {
                    for (std::int64_t k = 0; k < part.rounds(); ++k) {
                        part.fill(ops, k, like);
                        for (const Op& op : ops) co_yield op;
                    }
                } else {
                    like.context = -like.context;
                    like.tag = turns[call.communicator]++;
                    Script beside = in_background(part, like);
                    like.kind = Op::background;
                    like.request = request;
                    like.script = &beside;
                    co_yield like;
                    if (call.request >= 0) {
                        spanning[request] = spans;
                        continue;
                    }
                    co_yield {.kind = Op::wait, .request = request, .line = call.line};
                }
            }
            co_yield {.kind = Op::leave_collective};
            if (spans) co_yield {.kind = Op::end_iteration};
        }
    }

  private:
    /// That of a message. A collective has the next, or its negative in the background.
    static std::int32_t context_of(const TracedCall& call) {
        return static_cast<std::int32_t>(2 * call.communicator);
    }

    [[nodiscard]] Op message(const TracedCall& call, Rank peer) const {
        return {.kind = call.kind == TracedCall::isend ? Op::send : Op::receive,
                .mode = static_cast<Op::Mode>(call.mode),
                .amount = call.size,
                .peer = peer,
                .tag = call.tag,
                .context = context_of(call),
                .request = static_cast<std::int32_t>(call.request < 0 ? -1 : 2 * call.request),
                .line = call.line,
                .traffic = {crowd()}};
    }

    TracedCollectives collectives_;
};

std::string why_ordered(std::span<const TracedCall> calls) {
    for (const TracedCall& call : calls) {
        if (call.kind == TracedCall::irecv && call.peer == any) {
            return "its trace has a receive from any source, and which message that takes depends "
                   "on the times of all ranks";
        }
        if (call.kind >= TracedCall::first_collective && call.mode == 1) {
            return "its trace has a non-blocking collective, whose messages share each rank's port "
                   "with the others in the order of time";
        }
    }
    return {};
}

}  // namespace

Replay::Replay(MpiTrace trace, ReplayOptions options)
    : trace_(std::move(trace)), options_(std::move(options)) {
    if (options_.lowering.knows_nodes)
        crowd_ = crowd_of_messages(trace_, options_.lowering.ranks_per_node);
}

Scripts replay(MpiTrace trace, Rank ranks, const ReplayOptions& options) {
    require(trace.seating.ranks() == ranks,
            "the packed trace is for " + std::to_string(trace.seating.ranks()) + " ranks, not " +
                std::to_string(ranks) + ". Export the study again for this machine.");
    const double ops = 2 * static_cast<double>(trace.calls.size()) * static_cast<double>(ranks) /
                       static_cast<double>(trace.roles());
    const bool is_grown = ranks > trace.roles();
    const auto shared = std::make_shared<const ReplayScripts>(std::move(trace), options);
    Scripts scripts{
        .ranks = ranks,
        .of = [shared](Rank rank) { return shared->script(rank); },
        .place = [shared](Rank rank,
                          std::int64_t line) { return shared->trace().place(rank, line); },
        .ops = ops,
        .why_ordered = why_ordered(shared->trace().calls),
        .large_sends = large::Rule::until_posted,
        .traces = {shared}};
    if (is_grown) {
        scripts.remedy = "If the trace replays on its own ranks, give grid=\"copies\". If not: " +
                         scripts.remedy;
    }
    return scripts;
}

}  // namespace detour
