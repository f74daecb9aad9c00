#pragma once

#include "sst-components/support.hpp"

#include <sst/core/event.h>

namespace detour::sst {

/// One rank's part of an output, on its way to the file system.
class WriteRequest : public SST::Event {
  public:
    Bytes size = 0;
    Picoseconds waited = 0;  ///< For the end of the output before.
    bool asynchronous = false;

    Event* clone() override { return new WriteRequest(*this); }

    void serialize_order(SST::Core::Serialization::serializer& ser) override {
        Event::serialize_order(ser);
        SST_SER(size);
        SST_SER(waited);
        SST_SER(asynchronous);
    }

    ImplementSerializable(detour::sst::WriteRequest)
};

}  // namespace detour::sst
