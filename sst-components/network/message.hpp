#pragma once

#include "sst-components/support.hpp"

#include <sst/core/event.h>

namespace detour::sst {

/// A message between two threads of control, or one packet of it.
class Message : public SST::Event {
  public:
    /// Together with `number`, what a receiver waits for.
    enum Channel : std::uint8_t { motif, data, first_credit };

    Rank from = 0;
    Rank to = 0;
    std::int32_t actor = 0;  ///< 0 for the application, and then the enclaves in order.
    std::int32_t channel = motif;
    std::int32_t context = 0;
    std::int64_t number = 0;
    Bytes size = 0;
    std::int64_t serial = 0;  ///< Counts the messages from one node to another.
    std::int64_t label = 0;   ///< Tells it from its sender's others, in a timeline.
    /// The request of a synchronous send, which the receiver sends back in a `receipt`.
    std::int32_t request = -1;
    bool receipt = false;
    bool closing = false;  ///< On the data channel: the application has no more.

    Event* clone() override { return new Message(*this); }

    void serialize_order(SST::Core::Serialization::serializer& ser) override {
        Event::serialize_order(ser);
        SST_SER(from);
        SST_SER(to);
        SST_SER(actor);
        SST_SER(channel);
        SST_SER(context);
        SST_SER(number);
        SST_SER(size);
        SST_SER(serial);
        SST_SER(label);
        SST_SER(request);
        SST_SER(receipt);
        SST_SER(closing);
    }

    ImplementSerializable(detour::sst::Message)
};

}  // namespace detour::sst
