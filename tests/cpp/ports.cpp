// What a message costs its two ends, from the definition of LogGOPS.

#include <doctest/doctest.h>

#include "network/large_messages.hpp"
#include "network/network.hpp"

namespace detour {
namespace {

/// With 101 bytes: 300 on the wire, and 100 on each CPU.
Network network() {
    Network plain;
    plain.between = {{.L = 1000, .o = 50, .g = 80, .G = 3, .O = 1}};
    plain.S = 101;
    return plain;
}

MessageCost cost_of(Bytes size) { return network().cost(size, false, {}); }

Picoseconds quiet(Picoseconds start, Picoseconds work, Activity /*activity*/) {
    return start + work;
}

Picoseconds slow(Picoseconds start, Picoseconds work, Activity /*activity*/) {
    return start + (2 * work);
}

}  // namespace

TEST_CASE("one message takes 2o + L, and the larger of G and O for each further byte") {
    std::array<Picoseconds, 4> free{};
    const Picoseconds leaves = Endpoint{free[0], free[1]}.send(0, cost_of(101), quiet);
    CHECK(Endpoint{free[2], free[3]}.receive(leaves + 1000, cost_of(101), quiet) == 1400);
    CHECK(free == std::array<Picoseconds, 4>{150, 380, 1200, 1430});
    CHECK(cost_of(101).end_to_end() == 1400);
}

TEST_CASE("sends follow each other at the pace of the port or of the CPU, whichever is slower") {
    Picoseconds cpu = 0;
    Picoseconds port = 0;
    Endpoint sender{cpu, port};
    CHECK(sender.send(0, cost_of(1), quiet) == 50);
    CHECK(sender.send(0, cost_of(1), quiet) == 80 + 50);
    CHECK(sender.send(0, cost_of(1), slow) == 160 + 100);
    CHECK(sender.send(0, cost_of(1), quiet) == 260 + 50);
}

TEST_CASE("detours slow the receiver's work, but not the bytes that stream in or the port") {
    Picoseconds cpu = 500;
    Picoseconds port = 0;
    CHECK(Endpoint{cpu, port}.receive(100, cost_of(101), slow) == 500 + 300 + 200);
    CHECK(port == 500 + 380);
}

TEST_CASE("with queues, neither end's CPU waits for its port") {
    MessageCost cost = cost_of(101);
    cost.queued = true;
    Picoseconds cpu = 0;
    Picoseconds port = 0;
    CHECK(Endpoint{cpu, port}.send(0, cost, quiet) == 50);
    CHECK(Endpoint{cpu, port}.send(0, cost, quiet) == 50 + 380);
    CHECK(cpu == 2 * 150);
    // Both have streamed in by the time that their receiver turns to them.
    cpu = 5000;
    port = 0;
    CHECK(Endpoint{cpu, port}.receive(1050, cost, quiet) == 5150);
    CHECK(Endpoint{cpu, port}.receive(1430, cost, quiet) == 5300);
}

TEST_CASE("a message of more than S bytes is large, and each rule ends its send differently") {
    CHECK(!network().is_large(101));
    CHECK(network().is_large(102));
    // It arrives at 100. The receive was posted at 200, and its rank computes until 900.
    Picoseconds cpu = 900;
    Picoseconds port = 0;
    CHECK(large::until_posted(100, 200, cost_of(102)) == 200);
    CHECK(large::until_received(100, {cpu, port}, cost_of(102)) == 900);
    large::until_matched(200, {cpu, port});
    CHECK(cpu == 900);
    CHECK(port == 200);
}

}  // namespace detour
