#include "engine/quiet.hpp"

#include <numeric>
#include <utility>

#include "core/progress.hpp"
#include "network/census.hpp"
#include "network/large_messages.hpp"

namespace detour {
namespace {

template <class Visit>
void for_each_round(const Program& program, const Visit& visit) {
    for (const Phase& phase : program.phases) {
        const auto* found = std::get_if<Communication>(&phase);
        for (std::int64_t k = 0; found != nullptr && k < found->pattern.rounds; ++k) {
            stop_if_asked();
            visit(found->pattern.round(k));
        }
    }
}

Picoseconds undisturbed(Picoseconds start, Picoseconds work, Activity /*activity*/) {
    return later(start, work);
}

/// With crowds that are rounded to three bits, so that more rounds are alike.
Traffic coarse(Traffic traffic) {
    for (float* count : {&traffic.crowd.bytes, &traffic.crowd.messages, &traffic.crowd.copies}) {
        int power = 0;
        const float fraction = std::frexp(*count, &power);
        *count = std::ldexp(std::round(8 * fraction) / 8, power);
    }
    return traffic;
}

/// The first ranks of a machine. If they are not all, they are one node, which stands for each.
class QuietRanks {
  public:
    QuietRanks(const Network& network, Rank count)
        : network_(&network), ranks_(static_cast<std::size_t>(count)) {}

    void take(const Round& round) {
        const Ranks all{0, std::ssize(ranks_)};
        messages_.clear();
        costs_.clear();
        ++rounds_;
        for (const Exchange& exchange : round) {
            for (const bool near : {false, true})
                costs_.push_back(network_->cost(exchange.size, near, exchange.traffic));
            Ranks node{0, network_->ranks_per_node};
            exchange.for_each_send(all, [&](Link link) {
                while (link.rank >= node.end)
                    node = {node.end, node.end + network_->ranks_per_node};
                const std::size_t price =
                    costs_.size() - (network_->has_near() && node.contains(link.peer) ? 1 : 2);
                State& sender = state(link.rank).in_round(rounds_);
                const Picoseconds leaves = Endpoint{sender.cpu, sender.send_port}.send(
                    sender.cpu, costs_[price], undisturbed);
                messages_.push_back({&sender, &state(link.peer).in_round(rounds_), price,
                                     later(leaves, costs_[price].latency),
                                     network_->is_large(exchange.size)});
            });
        }
        for (Message& message : messages_) {
            Endpoint receiver{message.receiver->cpu, message.receiver->receive_port};
            const MessageCost& cost = costs_[message.price];
            const Picoseconds arrival =
                message.is_large ? large::arrives(message.time, message.receiver->posted, cost)
                                 : message.time;
            message.time = large::until_received(arrival, receiver, cost);
            receiver.cpu = receiver.receive(arrival, cost, undisturbed);
        }
        for (const Message& message : messages_) {
            if (message.is_large) message.sender->cpu = std::max(message.sender->cpu, message.time);
        }
    }

    [[nodiscard]] QuietTimes times() const {
        QuietTimes found;
        for (const State& rank : ranks_) {
            found.mean += static_cast<double>(rank.cpu) / static_cast<double>(ranks_.size());
            found.slowest = std::max(found.slowest, static_cast<double>(rank.cpu));
        }
        return found;
    }

  private:
    struct State {
        Picoseconds cpu = 0;
        Picoseconds send_port = 0;
        Picoseconds receive_port = 0;
        Picoseconds posted = 0;  ///< When it began `round`.
        std::int64_t round = 0;

        State& in_round(std::int64_t number) {
            if (std::exchange(round, number) != number) posted = cpu;
            return *this;
        }
    };

    struct Message {
        State* sender;
        State* receiver;
        std::size_t price;
        Picoseconds time;  ///< When it arrives, and later when it is taken in.
        bool is_large;
    };

    State& state(Rank rank) {
        const auto index = static_cast<std::size_t>(rank);
        // Dividing is quicker in 32 bits.
        return ranks_[index < ranks_.size() ? index
                                            : static_cast<std::uint32_t>(index) %
                                                  static_cast<std::uint32_t>(ranks_.size())];
    }

    const Network* network_;
    std::vector<State> ranks_;
    std::vector<MessageCost> costs_;
    std::vector<Message> messages_;
    std::int64_t rounds_ = 0;
};

}  // namespace

QuietTimes quiet_times(const Program& program, const Network& network) {
    // A swap between neighbours repeats with every second rank, so one node may not be enough.
    const Rank period = std::lcm(network.ranks_per_node, Rank{2});
    const Rank few = program.ranks % period == 0 ? period : network.ranks_per_node;
    bool alike = true;
    for_each_round(program, [&](const Round& round) {
        for (const Exchange& exchange : round)
            alike = alike && exchange.senders.end == program.ranks && exchange.alike_on_nodes(few);
    });
    QuietRanks ranks(network, alike ? few : program.ranks);
    for_each_round(program, [&](const Round& round) { ranks.take(round); });
    return ranks.times();
}

Outline::Outline(const Program& program, Rank ranks_per_node) {
    for_each_round(program, [&](const Round& round) {
        std::vector<Messages> kinds;
        for (const Exchange& exchange : round) {
            Messages found{exchange.size, coarse(exchange.traffic), false,
                           exchange.nearest >= ranks_per_node, 0};
            const Ranks asked{exchange.senders.begin,
                              exchange.senders.begin + (exchange.alike_on_nodes(ranks_per_node)
                                                            ? ranks_per_node
                                                            : Census::most_ranks)};
            exchange.for_each_send(found.any_far ? Ranks() : asked, [&](Link link) {
                const bool near = link.rank / ranks_per_node == link.peer / ranks_per_node;
                (near ? found.any_near : found.any_far) = true;
            });
            found.count = kinds.empty() ? 0 : kinds.back().count;
            if (kinds.empty() || kinds.back() != found) kinds.emplace_back(found).count = 0;
            ++kinds.back().count;
        }
        if (rounds_.empty() || rounds_.back().first != kinds) rounds_.emplace_back(kinds, 0);
        ++rounds_.back().second;
    });
}

double Outline::estimate(const Network& network) const {
    CostCache costs(network);
    double sum = 0;
    for (const auto& [kinds, times] : rounds_) {
        // A rank's messages follow each other at the pace of its port or of its CPU.
        double busy = 0;
        double under_way = 0;
        for (const Messages& each : kinds) {
            Picoseconds pace = 0;
            Picoseconds whole = 0;
            for (const bool near : {false, true}) {
                if (!(near ? each.any_near : each.any_far)) continue;
                const MessageCost& cost =
                    costs.of(each.size, near && network.has_near(), each.traffic);
                pace = std::max({pace, cost.gap, later(cost.handling, cost.streaming)});
                whole = std::max(whole, cost.end_to_end());
            }
            busy += each.count * static_cast<double>(pace);
            under_way = std::max(under_way, static_cast<double>(whole - pace));
        }
        sum += times * (busy + under_way);
    }
    return sum;
}

double chained_communication(const Program& program, const Network& network) {
    double sum = 0;
    for_each_round(program, [&](const Round& round) {
        Picoseconds longest = 0;
        for (const Exchange& exchange : round) {
            const MessageCost cost = network.cost(exchange.size, false, exchange.traffic);
            longest = std::max(longest, cost.end_to_end());
        }
        sum += static_cast<double>(longest);
    });
    return sum;
}

}  // namespace detour
