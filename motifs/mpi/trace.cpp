#include "motifs/mpi/trace.hpp"

#include <cstring>

#include "network/matching.hpp"

namespace detour {
namespace {

constexpr std::int64_t most_requests = 1 << 24;
constexpr Bytes most_bytes = Bytes{1} << 60;

bool is_sound(const TracedCall& call, const Seating& seating) {
    const bool needs_request = call.kind == TracedCall::irecv || call.kind == TracedCall::wait;
    if (!Ranks{0, TracedCall::first_collective + std::ssize(traced_collectives)}.contains(
            call.kind) ||
        !Ranks{0, time_limit}.contains(call.compute_before) ||
        !Ranks{0, most_bytes}.contains(call.size) ||
        !Ranks{0, most_communicators}.contains(call.communicator) ||
        !Ranks{needs_request ? 0 : -1, most_requests}.contains(call.request) ||
        !Ranks{0, 3}.contains(call.mode)) {
        return false;
    }
    if (call.kind >= TracedCall::first_collective) {
        return call.communicator < seating.families() && call.peer >= 0 &&
               Ranks{0, most_bytes}.contains(call.tag) && (call.mode == 1 || call.request < 0);
    }
    if (call.kind != TracedCall::isend && call.kind != TracedCall::irecv) return true;
    const Rank least = call.kind == TracedCall::irecv ? any : 0;
    return Ranks{least, seating.routes()}.contains(call.peer) &&
           Ranks{least, Rank{1} << 31}.contains(call.tag);
}

}  // namespace

MpiTrace MpiTrace::unpack(std::span<const std::int64_t> packed, std::vector<std::string> files) {
    Lists lists(packed);
    const std::span<const std::int64_t> starts = lists.next();
    const std::span<const std::int64_t> cells = lists.next();
    std::vector<TracedCall> calls(cells.size_bytes() / sizeof(TracedCall));
    Lists::require_whole(starts.size() >= 2 && starts.front() == 0 &&
                         std::ranges::is_sorted(starts) && starts.back() == std::ssize(calls));
    if (!calls.empty()) std::memcpy(calls.data(), cells.data(), calls.size() * sizeof(TracedCall));
    MpiTrace trace{.calls = std::move(calls),
                   .starts = {starts.begin(), starts.end()},
                   .seating = Seating(lists, std::ssize(starts) - 1),
                   .files = std::move(files)};
    for (std::int64_t role = 0; role < trace.roles(); ++role) {
        for (const TracedCall& call : trace.calls_of(role)) {
            if (is_sound(call, trace.seating)) continue;
            throw Error(trace.place(trace.seating.players_of(role).front(), call.line) +
                        ": the call names an unknown rank, or a value out of range. Correct the "
                        "line, or record the trace again.");
        }
    }
    return trace;
}

std::string MpiTrace::place(Rank rank, std::int64_t line) const {
    const auto role = static_cast<std::size_t>(seating.role_of(rank));
    const std::string file = role < files.size() ? files[role] : "line";
    return file + ":" + std::to_string(line) + ": rank " + std::to_string(rank);
}

}  // namespace detour
