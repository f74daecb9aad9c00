#include "engine/replay/roles.hpp"

#include <ranges>
#include <unordered_map>

#include "core/progress.hpp"

namespace detour {
namespace {

void announce_work(std::vector<RoleStep>& steps) {
    Picoseconds next = 0;
    for (RoleStep& step : std::views::reverse(steps)) {
        if (step.kind == RoleStep::compute) next = step.amount;
        if (step.kind != RoleStep::collective) step.amount = next;
    }
}

class Compiler {
  public:
    Compiler(const Replay& replay, const Network& network, const NodeModel& model)
        : replay_(&replay),
          network_(&network),
          model_(&model),
          posts_matter_(std::ranges::any_of(replay.trace().calls, [&](const TracedCall& call) {
              return call.kind == TracedCall::isend &&
                     (waits_for_post(call) || (network.queues() && network.is_large(call.size)));
          })) {}

    std::optional<Roles> compile() && {
        const MpiTrace& trace = replay_->trace();
        if (trace.calls.size() >= no_ticket / 2) return std::nullopt;
        for (std::int64_t role = 0; role < trace.roles(); ++role) {
            stop_if_asked();
            all_.roles.emplace_back().steps.reserve(trace.calls_of(role).size());
            ways_.clear();
            open_.clear();
            tickets_ = 0;
            for (const TracedCall& call : trace.calls_of(role)) {
                if (!add(call, &call - trace.calls.data())) return std::nullopt;
            }
            all_.roles.back().steps.push_back({.kind = RoleStep::end});
            announce_work(all_.roles.back().steps);
        }
        put_frequent_sorts_first();
        return std::move(all_);
    }

  private:
    [[nodiscard]] bool waits_for_post(const TracedCall& send) const {
        return send.request >= 0 &&
               waits_for_receiver(static_cast<Op::Mode>(send.mode), network_->is_large(send.size));
    }

    bool add(const TracedCall& call, std::int64_t place) {
        std::vector<RoleStep>& steps = all_.roles.back().steps;
        if (call.compute_before > 0)
            steps.push_back(
                {.kind = RoleStep::compute, .amount = model_->stretch(call.compute_before)});
        if (call.kind >= TracedCall::first_collective) {
            if (!replay_->options().collectives) return true;
            steps.push_back({.kind = RoleStep::collective, .way = sort_of(call), .amount = place});
        } else if (call.kind == TracedCall::wait) {
            add_wait(call);
        } else if (call.kind != TracedCall::compute && replay_->options().point_to_point) {
            return add_message(call, place);
        }
        return true;
    }

    bool add_message(const TracedCall& call, std::int64_t place) {
        Role& role = all_.roles.back();
        const bool sends = call.kind == TracedCall::isend;
        const auto [entry, is_new] = ways_.try_emplace(
            (2 * call.peer) + (sends ? 1 : 0), static_cast<std::uint32_t>(role.ways.size()));
        if (is_new) role.ways.push_back({.route = call.peer, .sends = sends});
        std::vector<Way::End>& ends = role.ways[entry->second].ends;
        const RoleStep step{
            .kind = sends ? RoleStep::send : RoleStep::post,
            .way = entry->second,
            .turn = static_cast<std::uint32_t>(ends.size()),
            .slot = posts_matter_ ? static_cast<std::uint32_t>(call.request + 1) : 0};
        ends.push_back({.tag = call.tag,
                        .context = static_cast<std::int32_t>(call.communicator),
                        .ticket = no_ticket,
                        .price = sends ? price_of(call.size) : 0,
                        .call = place});
        role.slots = std::max<std::size_t>(role.slots, step.slot + 1);
        if (sends || posts_matter_) role.steps.push_back(step);
        if (call.request < 0) return true;
        std::optional<RoleStep>& open = open_request(call);
        if (open) return false;
        if (!sends || waits_for_post(call)) open = step;
        return true;
    }

    void add_wait(const TracedCall& call) {
        std::optional<RoleStep> step = std::exchange(open_request(call), std::nullopt);
        if (!step) return;
        Role& role = all_.roles.back();
        role.ways[step->way].ends[step->turn].ticket = tickets_;
        step->ticket = tickets_++;
        step->kind = step->kind == RoleStep::send ? RoleStep::complete : RoleStep::receive;
        role.steps.push_back(*step);
    }

    std::optional<RoleStep>& open_request(const TracedCall& call) {
        const auto request = static_cast<std::size_t>(call.request);
        if (request >= open_.size()) open_.resize(request + 1);
        return open_[request];
    }

    std::uint32_t price_of(Bytes size) {
        const auto [entry, is_new] =
            prices_.try_emplace(size, static_cast<std::uint32_t>(all_.prices.size()));
        if (!is_new) return entry->second;
        for (const bool near : {false, true})
            all_.prices.emplace_back(*network_, size, near, Traffic{replay_->crowd()});
        return entry->second;
    }

    std::uint32_t sort_of(const TracedCall& call) {
        const auto [entry, is_new] =
            sorts_.try_emplace({call.kind, call.communicator, call.peer, call.tag, call.size},
                               static_cast<std::uint32_t>(sorts_.size()));
        if (is_new) calls_by_sort_.emplace_back(0, entry->second);
        ++calls_by_sort_[entry->second].first;
        return entry->second;
    }

    void put_frequent_sorts_first() {
        all_.sorts_of_collectives = sorts_.size();
        std::ranges::sort(calls_by_sort_, std::greater());
        std::vector<std::uint32_t> numbers(sorts_.size());
        for (std::uint32_t number = 0; const auto& [calls, sort] : calls_by_sort_)
            numbers[sort] = number++;
        for (Role& role : all_.roles) {
            for (RoleStep& step : role.steps) {
                if (step.kind == RoleStep::collective) step.way = numbers[step.way];
            }
        }
    }

    const Replay* replay_;
    const Network* network_;
    const NodeModel* model_;
    bool posts_matter_;  ///< Whether any time depends on when a receive is posted.
    Roles all_;
    std::unordered_map<Bytes, std::uint32_t> prices_;
    std::map<std::array<std::int64_t, 5>, std::uint32_t> sorts_;
    std::vector<std::pair<std::int64_t, std::uint32_t>>
        calls_by_sort_;  ///< How many, and the sort.

    // Of the present role.
    std::unordered_map<std::int64_t, std::uint32_t> ways_;
    std::vector<std::optional<RoleStep>> open_;  ///< By request, if its wait needs the other end.
    Ticket tickets_ = 0;
};

}  // namespace

std::optional<Roles> Roles::of(const Replay& replay, const Network& network,
                               const NodeModel& model) {
    return Compiler(replay, network, model).compile();
}

}  // namespace detour
