"""A network that SST's Merlin simulates packet by packet."""

import dataclasses
from typing import Literal

from detour._base.fields import Bandwidth, MaybeBandwidth, MaybeTime, Size, Time, default
from detour._model.networks import Network
from detour._model.topologies import Topology, Torus


class Merlin(Network):
    """Routers, links and buffers, with congestion. It runs on SST.

    Attributes:
        overhead: The CPU time to send or to receive a message, which feels noise. Left out, it is
            1 µs for detour's own motifs and lowered collectives. Stock Ember calls then take
            Firefly's own time alone.
        link_latency: The time on one cable.
        router_latency: The time through one router, beside queueing and the packet's own length.
        crossbar_bandwidth: For each port of a router. Left out, twice the link bandwidth.
        buffer_size: For each virtual channel at each end of a link.
        placement: "linear" puts node i on the topology's endpoint i; "random" draws the endpoints
            with the experiment's seed.
        memory_latency: Of a message within a node, for detour's own motifs and enclaves.
        memory_bandwidth: Of such messages, for each receiving core.
        platform: For Ember's motifs: the platform of Ember's emberLoad.py whose settings Firefly
            gets. Left out, it is "default". The links and routers are always those given here.
    """

    topology: Topology = Torus()
    _: dataclasses.KW_ONLY
    overhead: MaybeTime = default(None)
    link_bandwidth: Bandwidth = default("12.5GB/s")
    link_latency: Time = default("40ns")
    router_latency: Time = default("100ns")
    crossbar_bandwidth: MaybeBandwidth = default(None)
    flit_size: Size = default(32)
    packet_size: Size = default("2KiB")
    buffer_size: Size = default("16KiB")
    placement: Literal["linear", "random"] = "linear"
    memory_latency: Time = default("200ns")
    memory_bandwidth: Bandwidth = default("10GB/s")
    platform: Literal["default", "bgq", "chamaPSM", "exa"] | None = None

    def _check(self) -> None:
        if self.link_latency < 1e-12:
            self._fail(("link_latency",), "SST needs every link to take time. Give 1ps or more.")
        if not 1 <= self.flit_size <= self.packet_size:
            self._fail(("flit_size",), "it is out of range. Give from 1 byte to packet_size.")
        if not 64 <= self.packet_size <= 2**24:
            self._fail(("packet_size",), "it is out of range. Give from 64 bytes to 16MiB.")
        if not self.packet_size + self.flit_size <= self.buffer_size <= 2**27:
            problem = "a packet that does not fit a buffer would wait for ever. "
            self._fail(("buffer_size",), problem + "Give from packet_size + flit_size to 128MiB.")
        if self.flit_size / max(self.link_bandwidth, self._crossbar_bandwidth) < 1e-12:
            self._fail(("flit_size",), "a flit would take under 1 ps. Give a larger one.")

    @property
    def _crossbar_bandwidth(self) -> float:
        return self.crossbar_bandwidth or 2 * self.link_bandwidth
