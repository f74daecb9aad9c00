// Carries the messages of detour's own motifs over a SimpleNetwork, alone or beside Firefly's.

#include "sst-components/network/message.hpp"

#include <sst/core/component.h>
#include <sst/core/componentExtension.h>
#include <sst/core/link.h>
#include <sst/core/shared/sharedArray.h>

#include <deque>
#include <map>
#include <memory>

#include "sst-components/network/relay.hpp"
#include "sst-components/network/watchdog.hpp"

namespace detour::sst {

#define DETOUR_NIC_PARAMETERS                                                              \
    {"node", "This node's number, from 0.", nullptr},                                      \
        {"nodes", "The number of nodes, staging nodes included.", nullptr},                \
        {"ranks_per_node", "The number of cores that it serves.", "1"},                    \
        {"job", "Tells apart several groups of nodes in one simulation.", "0"},            \
        {"packet_size", "The most bytes in a packet.", "2048"},                            \
        {"memory_latency", "Latency of a message within the node, with a unit.", "200ns"}, \
        {"memory_bandwidth", "Bytes a second to each core within the node.", "1e10"}

#define DETOUR_NIC_CONNECTIONS                                                                    \
    SST_ELI_DOCUMENT_PORTS({"core%(ranks_per_node)d",                                             \
                            "To the port nic of a detour.rank, detour.node or detour.task_node.", \
                            {}})                                                                  \
    SST_ELI_DOCUMENT_SUBCOMPONENT_SLOTS(                                                          \
        {"network", "The link to the router.", "SST::Interfaces::SimpleNetwork"})

/// Cuts messages into packets, and joins them again.
class Transport : public SST::ComponentExtension {
  public:
    Transport(SST::ComponentId_t id, SST::Params& params, SimpleNetwork* network)
        : ComponentExtension(id),
          network_(network),
          node_(integer_in(params, "node", 0)),
          packet_size_(integer_in(params, "packet_size", 2048)),
          memory_latency_(optional_time(params, "memory_latency").value_or(200'000)),
          memory_bandwidth_(real_in(params, "memory_bandwidth", 1e10)) {
        require(network != nullptr, "its slot 'network' is empty. Put a merlin.linkcontrol there.");
        require(packet_size_ > 0 && memory_bandwidth_ > 0,
                "packet_size or memory_bandwidth is not positive. Correct it.");
        for (int core = 0; core < integer_in(params, "ranks_per_node", 1); ++core) {
            cores_.push_back(
                configureLink("core" + std::to_string(core), "1ps",
                              new SST::Event::Handler<Transport, &Transport::post>(this)));
            require(cores_.back() != nullptr, "a core's port is not connected. Connect all.");
        }
        copied_until_.resize(cores_.size());
        endpoints_.initialize("detour.endpoints." + params.find<std::string>("job", "0"),
                              static_cast<std::size_t>(integer_in(params, "nodes")));
    }

    void init(unsigned phase) override {
        network_->init(phase);
        if (published_ || !network_->isNetworkInitialized()) return;
        endpoints_.write(static_cast<int>(node_), network_->getEndpointID());
        endpoints_.publish();
        published_ = true;
    }

    /// Takes the packet if it is one of ours.
    bool accept(SimpleNetwork::Request* arrived) {
        if (dynamic_cast<Message*>(arrived->inspectPayload()) == nullptr) return false;
        Watchdog::notice();
        const std::unique_ptr<SimpleNetwork::Request> packet(arrived);
        std::unique_ptr<Message> message(static_cast<Message*>(packet->takePayload()));
        // Adaptive routes let packets overtake, but MPI's messages must keep their order.
        Peer& peer = peers_[message->from / std::ssize(cores_)];
        auto& [bytes, whole] = peer.arriving[message->serial];
        bytes += static_cast<Bytes>(packet->size_in_bits / 8);
        if (bytes >= message->size) whole = std::move(message);
        for (auto first = peer.arriving.begin();
             first != peer.arriving.end() && first->first == peer.delivered && first->second.second;
             first = peer.arriving.erase(first), ++peer.delivered) {
            deliver(first->second.second.release(), 0);
        }
        return true;
    }

    bool drain(int vn) {
        while (SimpleNetwork::Request* packet = network_->recv(vn)) {
            if (!accept(packet)) delete packet;
        }
        return true;
    }

    bool pump(int /*vn*/) {
        while (!outbox_.empty()) {
            const Message& message = *outbox_.front();
            const Bytes bytes = std::clamp<Bytes>(message.size - sent_, 1, packet_size_);
            if (!network_->spaceToSend(0, static_cast<int>(8 * bytes))) break;
            const auto target = endpoints_[static_cast<int>(message.to / std::ssize(cores_))];
            network_->send(new SimpleNetwork::Request(target, network_->getEndpointID(),
                                                      static_cast<std::size_t>(8 * bytes), true,
                                                      true, new Message(message)),
                           0);
            sent_ += bytes;
            if (sent_ < message.size) continue;
            sent_ = 0;
            outbox_.pop_front();
        }
        return true;
    }

  private:
    struct Peer {
        std::int64_t sent = 0;
        std::int64_t delivered = 0;
        /// By serial: the bytes so far, and the message once it is whole.
        std::map<std::int64_t, std::pair<Bytes, std::unique_ptr<Message>>> arriving;
    };

    void post(SST::Event* event) {
        auto* message = static_cast<Message*>(event);
        if (message->to / std::ssize(cores_) != node_) {
            message->serial = peers_[message->to / std::ssize(cores_)].sent++;
            outbox_.emplace_back(message);
            pump(0);
            return;
        }
        const auto now = static_cast<Picoseconds>(getCurrentSimCycle());
        Picoseconds& copied = copied_until_[static_cast<std::size_t>(message->to) % cores_.size()];
        const double seconds = static_cast<double>(message->size) / memory_bandwidth_;
        copied = later(std::max(copied, now), round_time(seconds * second));
        deliver(message, later(copied - now, memory_latency_));
    }

    void deliver(Message* message, Picoseconds delay) {
        cores_[static_cast<std::size_t>(message->to) % cores_.size()]->send(
            static_cast<SST::SimTime_t>(delay), message);
    }

    SimpleNetwork* network_;
    std::int64_t node_;
    Bytes packet_size_;
    Picoseconds memory_latency_;
    double memory_bandwidth_;
    std::vector<SST::Link*> cores_;
    std::vector<Picoseconds> copied_until_;
    SST::Shared::SharedArray<SimpleNetwork::nid_t> endpoints_;
    bool published_ = false;
    std::deque<std::unique_ptr<Message>> outbox_;
    Bytes sent_ = 0;                      ///< Of the first message in the outbox.
    std::map<std::int64_t, Peer> peers_;  ///< By node.
};

class Nic : public SST::Component {
  public:
    SST_ELI_REGISTER_COMPONENT(Nic, "detour", "nic", DETOUR_ELI_VERSION,
                               "Connects a node's detour.rank components to each other and to a "
                               "network.",
                               COMPONENT_CATEGORY_NETWORK)
    SST_ELI_DOCUMENT_PARAMS(DETOUR_NIC_PARAMETERS)
    DETOUR_NIC_CONNECTIONS

    Nic(SST::ComponentId_t id, SST::Params& params)
        : Component(id),
          network_(
              loadUserSubComponent<SimpleNetwork>("network", SST::ComponentInfo::SHARE_NONE, 1)),
          transport_(guarded(getName(),
                             [&] { return loadComponentExtension<Transport>(params, network_); })) {
        network_->setNotifyOnReceive(
            new SimpleNetwork::Handler<Transport, &Transport::drain>(transport_));
        network_->setNotifyOnSend(
            new SimpleNetwork::Handler<Transport, &Transport::pump>(transport_));
    }

    void init(unsigned phase) override { transport_->init(phase); }
    void setup() override { network_->setup(); }
    void complete(unsigned phase) override { network_->complete(phase); }
    void finish() override { network_->finish(); }

  private:
    SimpleNetwork* network_;
    Transport* transport_;
};

/// Both sides use the same virtual network. On a second one packets would get stuck: Merlin 16
/// books an endpoint's credits by virtual channel, and returns them by virtual network.
class SharedNic : public Relay {
  public:
    SST_ELI_REGISTER_SUBCOMPONENT(SharedNic, "detour", "shared_nic", DETOUR_ELI_VERSION,
                                  "Lets enclaves that communicate use the link of a firefly.nic.",
                                  SST::Interfaces::SimpleNetwork)
    SST_ELI_DOCUMENT_PARAMS(DETOUR_NIC_PARAMETERS)
    DETOUR_NIC_CONNECTIONS

    SharedNic(SST::ComponentId_t id, SST::Params& params, int vns)
        : Relay(id, vns),
          inboxes_(static_cast<std::size_t>(vns)),
          transport_(guarded(
              getName(), [&] { return loadComponentExtension<Transport>(params, network()); })) {
        network()->setNotifyOnReceive(new Handler<SharedNic, &SharedNic::received>(this));
        network()->setNotifyOnSend(new Handler<SharedNic, &SharedNic::sent>(this));
    }

    void init(unsigned phase) override { transport_->init(phase); }
    bool requestToReceive(int vn) override { return !inbox(vn).empty(); }
    Request* recv(int vn) override {
        if (inbox(vn).empty()) return nullptr;
        Request* packet = inbox(vn).front();
        inbox(vn).pop_front();
        return packet;
    }
    void setNotifyOnReceive(HandlerBase* handler) override { on_receive_ = handler; }
    void setNotifyOnSend(HandlerBase* handler) override { on_send_ = handler; }

  private:
    bool received(int vn) {
        while (Request* packet = network()->recv(vn)) {
            if (transport_->accept(packet)) continue;
            inbox(vn).push_back(packet);
            notify(on_receive_, vn);
        }
        return true;
    }

    /// The two sides take turns at being the first to learn of free space.
    bool sent(int vn) {
        ours_first_ = !ours_first_;
        if (ours_first_) transport_->pump(vn);
        notify(on_send_, vn);
        return transport_->pump(vn);
    }

    std::deque<Request*>& inbox(int vn) { return inboxes_[static_cast<std::size_t>(vn)]; }

    static void notify(HandlerBase*& handler, int vn) {
        if (handler != nullptr && !(*handler)(vn)) handler = nullptr;
    }

    std::vector<std::deque<Request*>> inboxes_;
    bool ours_first_ = false;
    Transport* transport_;
    HandlerBase* on_receive_ = nullptr;
    HandlerBase* on_send_ = nullptr;
};

}  // namespace detour::sst
