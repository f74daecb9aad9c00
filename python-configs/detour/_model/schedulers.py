"""Node schedulers: when an enclave's work may take the core."""

from collections.abc import Sequence
from typing import Any

from detour import _native
from detour._base.description import Description
from detour._base.fields import Count, MaybeSkew, Share, Skew, Time, default
from detour._base.units import in_ps, picoseconds


def native_skew(skew: float | None) -> int | None:
    return None if skew is None else picoseconds(skew)


def sst_skew(skew: float | None) -> dict[str, Any]:
    return {} if skew is None else {"skew": in_ps(skew)}


class Scheduler(Description, family=True):
    """Decides when the work that an enclave has released runs."""

    def _check(self) -> None:
        self._native_scheduler()

    def _native_scheduler(self) -> _native.Scheduler:
        raise NotImplementedError

    def _sst(self) -> tuple[str, dict[str, Any]]:
        """The subcomponent's type and parameters."""
        raise NotImplementedError


class BestEffort(Scheduler):
    """Work runs as soon as it is released, with no coordination between nodes."""

    def _native_scheduler(self) -> _native.Scheduler:
        return _native.best_effort()

    def _sst(self) -> tuple[str, dict[str, Any]]:
        return "detour.best_effort", {}


class Gang(Scheduler):
    """Work runs as soon as it is released, and all nodes release it together.

    Attributes:
        skew: The deviation of the nodes' normal clock error.
    """

    skew: Skew = default(0)

    def _native_scheduler(self) -> _native.Scheduler:
        return _native.gang(picoseconds(self.skew))

    def _sst(self) -> tuple[str, dict[str, Any]]:
        return "detour.gang", sst_skew(self.skew)


class AfterCollective(Scheduler):
    """Gang scheduling without a clock: work that is waiting starts as a collective ends.

    Attributes:
        every: So many collectives apart. Nodes run together if that is nearly the work's period.
    """

    every: Count = 1

    def _native_scheduler(self) -> _native.Scheduler:
        return _native.after_collective(self.every)

    def _sst(self) -> tuple[str, dict[str, Any]]:
        return "detour.after_collective", {"every": self.every}


class WhileWaiting(Scheduler):
    """Work runs only while the application waits.

    Attributes:
        handback: What the application loses each time that it takes the core from an enclave.
    """

    handback: Time = default(0)

    def _native_scheduler(self) -> _native.Scheduler:
        return _native.while_waiting(picoseconds(self.handback))

    def _sst(self) -> tuple[str, dict[str, Any]]:
        return "detour.while_waiting", {"handback": in_ps(self.handback)}


class Reservation(Description):
    """One enclave's own period and utilization under `EDF`."""

    enclave: str
    period: Time
    utilization: Share


class EDF(Scheduler):
    """Each enclave may run for `utilization` of every `period`, earliest deadline first.

    Attributes:
        skew: None starts each node's periods at a random moment; a time aligns them up to a normal
            error of that deviation.
        reservations: For enclaves that get another period or utilization.
    """

    period: Time
    utilization: Share
    skew: MaybeSkew = default(None)
    reservations: Sequence[Reservation] = ()

    def _native_scheduler(self) -> _native.Scheduler:
        own = [(r.enclave, picoseconds(r.period), r.utilization) for r in self.reservations]
        return _native.edf(picoseconds(self.period), self.utilization, own, native_skew(self.skew))

    def _sst(self) -> tuple[str, dict[str, Any]]:
        parameters: dict[str, Any] = {"period": in_ps(self.period), **sst_skew(self.skew)}
        parameters |= {"utilization": repr(self.utilization)}
        for i, own in enumerate(self.reservations):
            parameters[f"enclave{i}"] = own.enclave
            parameters[f"period{i}"] = in_ps(own.period)
            parameters[f"utilization{i}"] = repr(own.utilization)
        return "detour.edf", parameters


class SpaceShared(Scheduler):
    """The enclaves get `cores` out of every `of` cores, and the application gets the rest."""

    cores: Count
    of: Count

    def _native_scheduler(self) -> _native.Scheduler:
        return _native.space_shared(self.cores, self.of)

    def _sst(self) -> tuple[str, dict[str, Any]]:
        return "detour.space_shared", {"cores": self.cores, "of": self.of}
