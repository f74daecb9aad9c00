"""Node schedulers: when an enclave's work may take the core."""

import dataclasses
from collections.abc import Collection, Sequence
from typing import Annotated, Any, NamedTuple, Self

from detour import _native
from detour._base.description import Description, FieldError
from detour._base.errors import DetourError, suggestion
from detour._base.fields import (
    Count,
    MaybeSkew,
    Share,
    Skew,
    Time,
    default,
    read_with,
    whole_number,
)
from detour._base.units import readable_time
from detour._model.parts import Part


def _skew_in_words(skew: float) -> str:
    return f"a skew of up to {readable_time(skew)}" if skew else "no skew"


def _aligned(skew: float) -> str:
    apart = f"agree to within {readable_time(skew)} (one deviation)" if skew else "agree exactly"
    return f"All nodes must release this work at the same moments, by clocks that {apart}."


def _percent(share: float) -> str:
    return f"{100 * share:.4g}%"


def _nice(value: object) -> int | str:
    if isinstance(value, str) and value.strip().lower() == "idle":
        return "idle"
    try:
        return whole_number(value, -20, 19)
    except DetourError:
        raise DetourError(f'{value!r:.60} does not fit. Give -20 to 19, or "idle".') from None


Nice = Annotated[Any, read_with(_nice)]


class OnLinux(NamedTuple):
    """How Linux is told to schedule an enclave so. Times are seconds.

    Attributes:
        policy: As `chrt` names it.
        limit: A period, and the share of it that the enclave gets on each of its cores.
        needs: What else must be so, in sentences.
    """

    policy: str
    nice: int = 0
    limit: tuple[float, float] | None = None
    needs: tuple[str, ...] = ()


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

    def _slices(self, enclave: str = "") -> tuple[float, float] | None:
        """For such an enclave that always has work: about how often it runs, and for how long."""
        found = self._native_scheduler().allowance(enclave)
        return (
            self._reserved(enclave) if found is None else (found.period / 1e12, found.slice / 1e12)
        )

    @property
    def _has_known_capacity(self) -> bool:
        """Whether it is known before a run if it keeps up with an enclave."""
        return bool(self._is_immediate or self._partition or self._slices())

    def _on_linux(self, enclave: str) -> OnLinux | None:
        return None

    def _require_among(self, enclaves: Sequence[str]) -> None:
        """Refuses to name any other enclaves."""

    def _for_only(self, enclaves: Collection[str]) -> Self:
        """Without what it says of other enclaves."""
        return self

    def _in_words(self) -> str:
        return self._kind.replace("_", " ")


class BestEffort(Scheduler):
    """Work runs as soon as it is released, with no coordination between nodes."""

    def _on_linux(self, enclave: str) -> OnLinux:
        return OnLinux("fifo")


UNCOORDINATED = BestEffort()


class Gang(Scheduler):
    """Work runs as soon as it is released, and all nodes release it together.

    Attributes:
        skew: The deviation of the nodes' normal clock error.
    """

    skew: Skew = default(0)

    def _on_linux(self, enclave: str) -> OnLinux:
        return OnLinux("fifo", needs=(_aligned(self.skew),))

    def _in_words(self) -> str:
        return f"gang scheduling with {_skew_in_words(self.skew)}"


class AfterCollective(Scheduler):
    """Gang scheduling without a clock: work that is waiting starts as a collective ends.

    Attributes:
        every: The number of collectives from one start to the next. The nodes run their work
            together if that time is close to the period of the work.
    """

    every: Count = 1

    def _on_linux(self, enclave: str) -> OnLinux:
        need = f"Linux does not see collectives. The application must wake it once in {self.every}."
        return OnLinux("fifo", needs=(need,))

    def _in_words(self) -> str:
        return f"a start after one collective in {self.every:,}"


class WhileWaiting(Scheduler):
    """Work runs only while the application waits.

    Attributes:
        handback: What the application loses each time that it takes the core from an enclave.
    """

    handback: Time = default(0)

    @property
    def _holds_up(self) -> bool:
        return self.handback > 0

    def _on_linux(self, enclave: str) -> OnLinux:
        need = (
            "The application must sleep while it waits, but MPI and OpenMP libraries poll by "
            "default."
        )
        return OnLinux("idle", needs=(need,))

    def _in_words(self) -> str:
        return "the application's waits alone"


class _ByWeight(Scheduler, family=True):
    """Linux's default class. Its members have a `nice` value."""

    def _weighted(self, limit: tuple[float, float] | None = None) -> OnLinux:
        nice = vars(self)["nice"]
        return OnLinux("idle", 0, limit) if nice == "idle" else OnLinux("other", nice, limit)


class Fair(_ByWeight):
    """Linux's default: enclaves and the application take turns on the core, by their weights.

    Attributes:
        nice: The enclaves' nice value from -20 to 19, or "idle". The application's is 0.
        slice: The shortest turn of a task that has work. A kernel ends turns only at its ticks.
    """

    nice: Nice = 0
    slice: Time = default("4ms")

    def _on_linux(self, enclave: str) -> OnLinux:
        return self._weighted()

    def _in_words(self) -> str:
        return (
            "Linux's idle class"
            if self.nice == "idle"
            else f"Linux's default class at nice {self.nice}"
        )


class Quota(_ByWeight):
    """`Fair`, with each enclave held to `utilization` of its cores by a cgroup's `cpu.max`.

    The limit is checked when a turn ends, and an overrun is paid back in the next periods.
    """

    period: Time
    utilization: Share
    _: dataclasses.KW_ONLY
    nice: Nice = 0
    slice: Time = default("4ms")

    def _on_linux(self, enclave: str) -> OnLinux:
        return self._weighted((self.period, self.utilization))

    def _in_words(self) -> str:
        return f"a quota of {_percent(self.utilization)} of every {readable_time(self.period)}"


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
        tick: With 0, budgets are enforced exactly. A time, such as "4ms", gives Linux's
            SCHED_DEADLINE on a kernel that checks them only at its ticks: an enclave overruns its
            budget until the next tick, and pays that back.
    """

    period: Time
    utilization: Share
    skew: MaybeSkew = default(None)
    reservations: Sequence[Reservation] = ()
    tick: Time = dataclasses.field(default=default(0), kw_only=True)

    def _on_linux(self, enclave: str) -> OnLinux:
        own = next((each for each in self.reservations if each.enclave == enclave), self)
        ticks = (
            f"The kernel's ticks must be at most {readable_time(self.tick)} apart (see CONFIG_HZ)."
        )
        exact = "The kernel must enforce budgets exactly, with its scheduler feature HRTICK_DL."
        needs = (
            ticks if self.tick else exact,
            *(() if self.skew is None else [_aligned(self.skew)]),
        )
        return OnLinux("deadline", limit=(own.period, own.utilization), needs=needs)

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
        shares = " + ".join(map(_percent, each))
        text = f"EDF with {shares} of every {readable_time(self.period)}"
        return text if self.skew is None else f"{text} and {_skew_in_words(self.skew)}"


class SpaceShared(Scheduler):
    """The enclaves get `cores` out of every `of` cores, and the application gets the rest."""

    cores: Count
    of: Count

    def _on_linux(self, enclave: str) -> OnLinux:
        return OnLinux("other")

    def _in_words(self) -> str:
        return f"space sharing with {self.cores} of {self.of} cores"
