#include "sst-components/ember/interceptor.hpp"

#include <algorithm>
#include <limits>

namespace detour::sst {
namespace {

/// Above the motifs' tags, and below the four top bits, which Firefly keeps for its collectives.
/// One tag is enough: messages between two ranks do not overtake each other.
constexpr std::uint32_t lowered_tag = 0x0de70000;

}  // namespace

Interceptor::Interceptor(Node& node, MP::Interface& firefly)
    : node_(&node), host_(&node.host()), firefly_(&firefly) {
    host_->processor().begin_computation();
}

const std::string* Interceptor::algorithm() const {
    const CallOptions& options = node_->options();
    if (!call_.communicator) return nullptr;
    const auto chosen = options.algorithms.find(call_.name);
    return chosen == options.algorithms.end() ? nullptr : &chosen->second;
}

bool Interceptor::hands_over() const {
    return call_.communicator == MP::GroupWorld && host_->feeds_enclaves();
}

bool Interceptor::takes_steps() const {
    return (charges_overhead() && (call_.sends || call_.received)) || algorithm() != nullptr ||
           hands_over();
}

Task Interceptor::perform(Picoseconds work, Issue issue) {
    Processor& processor = host_->processor();
    co_await processor.finish_computation(work);
    host_->note(call_.name, call_.peer);
    if (!takes_steps()) {
        issue(&on_return_);
        co_return;
    }
    if (call_.sends && charges_overhead())
        co_await processor.work(0, processor.overhead(), Activity::send);
    const std::string* chosen = algorithm();
    const bool needs_data =
        call_.real_data && std::ranges::count(node_->options().data_unused, call_.name) == 0;
    if (chosen != nullptr && !needs_data) {
        result_ = 0;
        co_await lower_call(*chosen, call_.communicator.value_or(MP::GroupWorld));
    } else {
        if (chosen != nullptr) host_->count("not_lowered");
        co_await firefly(std::ref(issue));
    }
    if (call_.received) {
        const std::vector<Parcel> parcels = std::exchange(call_.received, {})();
        co_await processor.work(0, processor.overhead() * std::ssize(parcels), Activity::receive);
        note_received(parcels);
    }
    if (hands_over()) co_await host_->hand_over();
    return_to_motif();
}

Task Interceptor::lower_call(std::string algorithm, MP::Communicator communicator) {
    Processor& processor = host_->processor();
    const auto [entry, is_new] = places_.try_emplace(communicator);
    Place& place = entry->second;
    if (is_new && communicator == MP::GroupWorld) {
        place = {static_cast<MP::RankID>(node_->getRank()), static_cast<int>(node_->ranks())};
    } else if (is_new) {
        co_await firefly([&](auto* done) { firefly_->rank(communicator, &place.rank, done); });
        co_await firefly([&](auto* done) { firefly_->size(communicator, &place.size, done); });
    }
    // Only of the world is it known how its ranks lie on the nodes.
    const Rank per_node = host_->blueprint().application.ranks_per_node;
    const Collective collective{
        .operation = call_.name,
        .algorithm = algorithm,
        .size = call_.size,
        .library = host_->blueprint().library,
        .per_node = communicator == MP::GroupWorld && place.size % per_node == 0 ? per_node : 1};
    const Rooting rooting = Rooting::of(collective, place.size, call_.root);
    const Rank me = rooting.place_of(place.rank);
    const auto real = [&](Rank rank) { return static_cast<MP::RankID>(rooting.rank_at(rank)); };
    const auto parcel = [&](Rank rank, const Exchange& exchange) {
        return Parcel{communicator == MP::GroupWorld ? Rank{real(rank)} : nobody, exchange.size,
                      lowered_tag};
    };
    const Pattern pattern = lower(collective, place.size);
    const SST::Hermes::MemAddr no_data(nullptr);
    MP::MessageResponse response{};

    for (std::int64_t k = 0; k < pattern.rounds; ++k) {
        const Round round = pattern.round(k);
        std::vector<MP::MessageRequest> requests;
        std::vector<Parcel> expected;
        requests.reserve(2 * round.size());
        for (const Exchange& exchange : round) {
            require(exchange.size <= std::numeric_limits<std::uint32_t>::max(),
                    "a lowered collective needs a message of over 4 GiB, which Firefly cannot "
                    "send. Choose another algorithm.");
            const Rank source = exchange.source(me);
            if (source == nobody) continue;
            expected.push_back(parcel(source, exchange));
            co_await firefly([&](auto* done) {
                firefly_->irecv(no_data, static_cast<std::uint32_t>(exchange.size), MP::CHAR,
                                real(source), lowered_tag, communicator, &requests.emplace_back(),
                                done);
            });
        }
        for (const Exchange& exchange : round) {
            const Rank target = exchange.target(me);
            if (target == nobody) continue;
            co_await processor.work(0, processor.overhead(), Activity::send,
                                    parcel(target, exchange));
            co_await firefly([&](auto* done) {
                firefly_->isend(no_data, static_cast<std::uint32_t>(exchange.size), MP::CHAR,
                                real(target), lowered_tag, communicator, &requests.emplace_back(),
                                done);
            });
        }
        for (std::size_t i = 0; i < requests.size(); ++i) {
            co_await firefly([&](auto* done) { firefly_->wait(requests[i], &response, done); });
            if (i < expected.size())
                co_await processor.work(0, processor.overhead(), Activity::receive, expected[i]);
        }
    }
}

void Interceptor::returned(int result) {
    result_ = result;
    if (waiter_) {
        // Firefly takes no new call until this functor has returned.
        host_->processor().wake(std::exchange(waiter_, {}), host_->processor().now());
    } else {
        return_to_motif();
    }
}

void Interceptor::note_received(const std::vector<Parcel>& parcels) {
    for (const Parcel& parcel : parcels) host_->processor().note(Activity::receive, parcel);
}

void Interceptor::return_to_motif() {
    guarded("app", [this] {
        if (call_.sends) host_->processor().note(Activity::send, call_.sent);
        if (call_.received) note_received(call_.received());
        const std::string_view name = call_.name;
        if (call_.communicator) host_->processor().leave_collective();
        if (call_.communicator || name == "init") host_->mark(call_.name);
        host_->note("the computation after its last call");
        returned_at_ = host_->processor().now();
        if (name == "fini") {
            host_->finish_application();
        } else {
            host_->processor().begin_computation();
            Watchdog::notice(1);
        }
    });
    if ((*caller_)(result_)) delete caller_;
}

}  // namespace detour::sst
