#include "network/network.hpp"

namespace detour {

MessageCost Network::cost(Bytes size, bool near, const Traffic& traffic) const {
    Terms terms = terms_of(near ? within : between, size);
    if (traffic.collective) terms = terms + terms_of(near ? extra_within : extra_between, size);

    // Those who share something take turns with it, and each is charged as the last in line.
    const Crowd& crowd = traffic.crowd;
    const double x = after_first(size);
    if (near) {
        terms.copy = std::max(terms.copy, crowd.copies * x * memory_byte);
    } else {
        terms.wire = std::max(
            {terms.wire, crowd.bytes * x * nic_byte, (double{crowd.messages} - 1) * nic_message});
    }
    const Picoseconds overhead = round_time(terms.overhead);
    const Picoseconds wire = round_time(terms.wire);
    const Picoseconds copy = round_time(terms.copy);
    const double reducing = traffic.reduces ? static_cast<double>(size) * reduction : 0;
    return {.overhead = overhead,
            // Within a node only the receiver copies.
            .per_byte = near ? 0 : copy,
            .handling = later(later(overhead, copy), round_time(reducing)),
            .streaming = std::max(wire, copy) - copy,
            .gap = std::max(later(round_time(terms.gap), wire),
                            near ? 0 : round_time(crowd.messages * nic_message)),
            .latency = round_time(terms.latency),
            .queued = queues()};
}

}  // namespace detour
