#pragma once

#include "sst-components/support.hpp"

#include <sst/core/interfaces/simpleNetwork.h>

namespace detour::sst {

using SST::Interfaces::SimpleNetwork;

/// Passes everything on to the SimpleNetwork in its slot `network`.
class Relay : public SimpleNetwork {
  public:
    Relay(SST::ComponentId_t id, int vns)
        : SimpleNetwork(id),
          network_(
              loadUserSubComponent<SimpleNetwork>("network", SST::ComponentInfo::SHARE_NONE, vns)) {
        if (network_ == nullptr) abort_run(getName() + ": its slot network is empty. Fill it.");
    }

    void init(unsigned phase) override { network_->init(phase); }
    void setup() override { network_->setup(); }
    void complete(unsigned phase) override { network_->complete(phase); }
    void finish() override { network_->finish(); }
    void sendUntimedData(Request* request) override { network_->sendUntimedData(request); }
    Request* recvUntimedData() override { return network_->recvUntimedData(); }
    bool send(Request* request, int vn) override { return network_->send(request, vn); }
    Request* recv(int vn) override { return network_->recv(vn); }
    bool spaceToSend(int vn, int bits) override { return network_->spaceToSend(vn, bits); }
    bool requestToReceive(int vn) override { return network_->requestToReceive(vn); }
    void setNotifyOnReceive(HandlerBase* handler) override {
        network_->setNotifyOnReceive(handler);
    }
    void setNotifyOnSend(HandlerBase* handler) override { network_->setNotifyOnSend(handler); }
    [[nodiscard]] bool isNetworkInitialized() const override {
        return network_->isNetworkInitialized();
    }
    [[nodiscard]] nid_t getEndpointID() const override { return network_->getEndpointID(); }
    [[nodiscard]] const SST::UnitAlgebra& getLinkBW() const override {
        return network_->getLinkBW();
    }

  protected:
    [[nodiscard]] SimpleNetwork* network() const { return network_; }

  private:
    SimpleNetwork* network_;
};

}  // namespace detour::sst
