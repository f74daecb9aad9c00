"""Node schedulers: when an enclave's work may take the core."""

from collections.abc import Collection, Sequence
from typing import Self

from detour import _native
from detour._base.description import Description, FieldError
from detour._base.errors import suggestion
from detour._base.fields import Count, MaybeSkew, Share, Skew, Time, default
from detour._base.units import readable_time
from detour._model.parts import Part


def _skew_in_words(skew: float) -> str:
    return f"a skew of up to {readable_time(skew)}" if skew else "no skew"


class Scheduler(Part, family=True):
    """Decides when the work that an enclave has released runs.

    The rest of detour asks these questions, and never which class it is. The C++ side answers most.
    """

    def _check(self) -> None:
        self._native_scheduler()

    def _native_scheduler(self) -> _native.Scheduler:
        return _native.make_scheduler(self._kind, self._parameters())

    @property
    def _skew(self) -> float | None:
        """How well the nodes' clocks are aligned, or None if they are not."""
        skew = self._native_scheduler().skew
        return None if skew is None else skew / 1e12

    @property
    def _is_immediate(self) -> bool:
        """Whether work runs as soon as it is released."""
        return self._native_scheduler().immediate

    @property
    def _listens(self) -> bool:
        """Whether it follows the application, so that only a run tells when work runs."""
        return self._native_scheduler().listens

    @property
    def _partition(self) -> _native.Partition | None:
        """The cores that it sets aside, if enclaves never run on the application's."""
        return self._native_scheduler().partition

    @property
    def _holds_up(self) -> bool:
        """Whether an enclave can ever keep the application from its core."""
        return self._partition is None

    def _reserved(self, enclave: str = "") -> tuple[float, float] | None:
        """The period and the budget that it grants that enclave, or any without its own."""
        found = self._native_scheduler().reservation(enclave)
        return None if found is None else (found.period / 1e12, found.budget / 1e12)

    def _require_among(self, enclaves: Sequence[str]) -> None:
        """Refuses to name any other enclaves."""

    def _for_only(self, enclaves: Collection[str]) -> Self:
        """Without what it says of other enclaves."""
        return self

    def _in_words(self) -> str:
        return self._kind.replace("_", " ")


class BestEffort(Scheduler):
    """Work runs as soon as it is released, with no coordination between nodes."""


UNCOORDINATED = BestEffort()


class Gang(Scheduler):
    """Work runs as soon as it is released, and all nodes release it together.

    Attributes:
        skew: The deviation of the nodes' normal clock error.
    """

    skew: Skew = default(0)

    def _in_words(self) -> str:
        return f"gang scheduling with {_skew_in_words(self.skew)}"


class AfterCollective(Scheduler):
    """Gang scheduling without a clock: work that is waiting starts as a collective ends.

    Attributes:
        every: The number of collectives from one start to the next. The nodes run their work
            together if that time is close to the period of the work.
    """

    every: Count = 1


class WhileWaiting(Scheduler):
    """Work runs only while the application waits.

    Attributes:
        handback: What the application loses each time that it takes the core from an enclave.
    """

    handback: Time = default(0)

    @property
    def _holds_up(self) -> bool:
        return self.handback > 0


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

    def _require_among(self, enclaves: Sequence[str]) -> None:
        names = [own.enclave for own in self.reservations]
        for index, name in enumerate(names):
            where = ("reservations", index, "enclave")
            if name not in enclaves:
                raise FieldError(
                    "", where, f"there is no enclave {name!r}. {suggestion(name, enclaves)}"
                )
            if name in names[:index]:
                raise FieldError("", where, f"{name!r} has two reservations. Remove one.")

    def _for_only(self, enclaves: Collection[str]) -> Self:
        return self.replace(reservations=[r for r in self.reservations if r.enclave in enclaves])

    def _in_words(self) -> str:
        each = [own.utilization for own in self.reservations] or [self.utilization]
        shares = " + ".join(f"{100 * share:.4g}%" for share in each)
        text = f"EDF with {shares} of every {readable_time(self.period)}"
        return text if self.skew is None else f"{text} and {_skew_in_words(self.skew)}"


class SpaceShared(Scheduler):
    """The enclaves get `cores` out of every `of` cores, and the application gets the rest."""

    cores: Count
    of: Count

    def _in_words(self) -> str:
        return f"space sharing with {self.cores} of {self.of} cores"
