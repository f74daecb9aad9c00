"""The advice, and how it reads."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from detour._base.errors import DetourError, suggestion
from detour._base.units import readable_time
from detour._model.experiment import Experiment
from detour._model.schedulers import Scheduler
from detour._results.result import EnclaveResult
from detour._results.shown import ShownInNotebooks, as_text
from detour.analysis._advice.deploy import can_express, checked_form, script


def _percent(share: float) -> str:
    return f"{100 * share:.4g}%"


def _excess(slowdown: float) -> str:
    return f"{slowdown - 1:,.2%}" if slowdown < float("inf") else "unknown"


@dataclasses.dataclass(frozen=True, kw_only=True)
class Option:
    """One scheduler at the target scale: its loosest setting that suffices, or else its best.

    Attributes:
        slowdown: The expected slowdown of a long run; `low` and `high` are its 95% interval.
        suffices: Whether `high` is within the tolerance.
        enclaves: Each enclave's latency, delay and backlog, by name.
        method: "simulate" if the target scale was run, and otherwise the method of `predict`.
        evidence: The runs behind the slowdown, in words.
    """

    scheduler: Scheduler
    slowdown: float
    low: float
    high: float
    suffices: bool
    enclaves: Mapping[str, EnclaveResult] = dataclasses.field(repr=False)
    method: str
    evidence: str = dataclasses.field(repr=False)

    def _wait(self) -> str:
        """How much later than on a free core the analytics finish."""
        waits = [e.latency.mean + e.delay.mean for e in self.enclaves.values()]
        if max(waits) == 0:
            return "does not delay the analytics"
        return f"delays a piece of analytics by {readable_time(max(waits), 3)}"


@dataclasses.dataclass(frozen=True, kw_only=True)
class Advice(ShownInNotebooks):
    """What `advise` found.

    Attributes:
        tolerance: The tolerated slowdown less 1.
        load: The share of the busiest core that the enclaves ask for.
        noise_slowdown: The slowdown without any enclave, which no scheduler removes.
        tick: The time between the ticks of the kernel that the options hold on.
        options: By name: "best_effort", "fair", "quota", "edf", "space_shared", "gang",
            "aligned_edf", "after_collective" and "while_waiting". Those that ask less of the system
            come first.
        left_out: Why there is no option of a name.
        exact: What "edf" would be on a kernel that enforces budgets exactly. None if `tick` is 0.
        space_wins_from_skew: The skew from which gang scheduling costs more than space sharing;
            None if it never does.
        space_wins_from_load: The load from which EDF, with the period of "edf", costs more than
            space sharing; None if it does not for any load that those cores can carry.
        warnings: What needs a second look.
    """

    ranks: int
    tolerance: float
    load: float
    noise_slowdown: float
    tick: float
    options: Mapping[str, Option]
    left_out: Mapping[str, str]
    exact: Option | None
    space_wins_from_skew: float | None
    space_wins_from_load: float | None
    warnings: tuple[str, ...] = ()
    _study: Experiment = dataclasses.field(repr=False, compare=False)

    @property
    def best(self) -> Option | None:
        """The first option that suffices."""
        return next((option for option in self.options.values() if option.suffices), None)

    @property
    def answer(self) -> str:
        """The advice in a sentence."""
        goal = f"{self.ranks:,} rank{'s' * (self.ranks != 1)} within {_percent(self.tolerance)}"
        if (best := self.best) is not None:
            return (
                f"To keep {goal}, use {best.scheduler._in_words()}: it slows the application by "
                f"{_excess(best.slowdown)} and {best._wait()}."
            )
        if self.noise_slowdown > 1 + self.tolerance:
            return (
                f"No scheduler keeps {goal}: the noise alone slows the application by "
                f"{_excess(self.noise_slowdown)}."
            )
        least = min(self.options.values(), key=lambda option: option.slowdown)
        if least.slowdown <= 1 + self.tolerance:
            return (
                f"No scheduler is sure to keep {goal}: {least.scheduler._in_words()} costs "
                f"{_excess(least.slowdown)}, but its interval reaches past the tolerance."
            )
        return (
            f"No scheduler keeps {goal} beside a load of {_percent(self.load)}: the closest is "
            f"{least.scheduler._in_words()}, at {_excess(least.slowdown)}."
        )

    def deploy(self, form: str, option: str | None = None) -> str:
        """A shell script that starts the analytics as advised, with its preconditions.

        Args:
            form: "chrt", "systemd" or "slurm".
            option: The name of one. Left out, the first that suffices and that this form can set.
        """
        form = checked_form(form)
        if option is not None and option not in self.options:
            raise DetourError(
                f"option: there is no {option!r:.60}. {suggestion(str(option), self.options)}"
            )
        asked = (
            [self.options[option]] if option else [o for o in self.options.values() if o.suffices]
        )
        for each in asked:
            if can_express(study := self._study.replace(scheduler=each.scheduler), form):
                verdict = "within" if each.suffices else "which is not sure to be within"
                summary = (
                    f"This starts the analytics under {each.scheduler._in_words()}. On "
                    f"{self.ranks:,} ranks that slows the application by "
                    f"{_excess(each.slowdown)}, {verdict} the tolerated "
                    f"{_percent(self.tolerance)}."
                )
                return script(study, form, summary)
        if asked:
            raise DetourError(
                f"form: {form} cannot set {asked[0].scheduler._in_words()}. Use systemd."
            )
        raise DetourError(f"deploy: there is nothing to deploy. {self.answer} Raise the tolerance.")

    def _of_exact_kernel(self) -> list[str]:
        if self.exact is None:
            return []
        said = (
            f"These figures are for a kernel with ticks of {readable_time(self.tick)}. One that "
            f"enforces budgets exactly would give {_excess(self.exact.slowdown)} under "
            f"{self.exact.scheduler._in_words()}"
        )
        edf = self.options.get("edf")
        if self.exact.suffices and not (edf and edf.suffices):
            return [f"{said}, which suffices."]
        return [
            f"{said}, so it gains nothing that the tolerance asks for."
            if self.exact.suffices
            else f"{said}, which does not suffice either."
        ]

    def _notes(self) -> list[str]:
        """Sentences to go below the table."""
        notes = []
        if self.noise_slowdown > 1:
            notes.append(f"The noise alone costs {_excess(self.noise_slowdown)}.")
        notes += [*self._of_exact_kernel(), *self.left_out.values()]
        if free := len(self._study.machine.free_cores):
            notes.append(
                f"The application leaves {free} of a node's cores free, and none of these options "
                'uses them. To try that, give an enclave cores="free".'
            )
        if "space_shared" not in self.options:
            return notes
        skew, load = self.space_wins_from_skew, self.space_wins_from_load
        if skew is None:
            notes.append("Space sharing beats gang scheduling at no skew that was tried.")
        else:
            where = f"from a skew of about {readable_time(skew, 2)}" if skew else "at any skew"
            notes.append(f"Space sharing beats gang scheduling {where}.")
        if (
            (edf := self.options.get("edf"))
            and (setting := edf.scheduler._on_linux(""))
            and setting.limit
        ):
            where = "at no load that its cores can carry"
            if load is not None:
                where = f"from a load of about {100 * load:.2g}%" if load else "at any load"
            notes.append(
                f"It beats EDF with a period of {readable_time(setting.limit[0])} {where}; "
                f"this load is {_percent(self.load)}."
            )
        return notes

    def _table(self) -> tuple[tuple[str, ...], list[tuple[str, ...]]]:
        def pairs(option: Option, figure: str) -> str:
            cells = []
            for name, enclave in option.enclaves.items():
                times = dataclasses.astuple(getattr(enclave, figure))
                pair = " / ".join(readable_time(time, 3) for time in times)
                cells.append(pair if len(option.enclaves) == 1 else f"{name}: {pair}")
            return "; ".join(cells)

        header = ("scheduler", "suffices", "slowdown", "95% interval")
        header_of_costs = ("latency (mean / max)", "delay (mean / max)", "method")
        return header + header_of_costs, [
            (
                option.scheduler._in_words(),
                "yes" if option.suffices else "no" if option.low > 1 + self.tolerance else "unsure",
                _excess(option.slowdown),
                f"{_excess(option.low)} to {_excess(option.high)}",
                pairs(option, "latency"),
                pairs(option, "delay"),
                option.evidence,
            )
            for option in self.options.values()
        ]

    def _data(self) -> dict[str, Any]:
        """For JSON."""

        def of(option: Option) -> dict[str, Any]:
            figures = {
                name: {
                    key: dataclasses.asdict(getattr(enclave, key))
                    for key in ("latency", "delay", "backlog")
                }
                for name, enclave in option.enclaves.items()
            }
            return vars(option) | {"scheduler": option.scheduler.to_dict(), "enclaves": figures}

        best = next((name for name, option in self.options.items() if option.suffices), None)
        options = {name: of(option) for name, option in self.options.items()}
        public = {key: value for key, value in vars(self).items() if not key.startswith("_")}
        found = {"options": options, "exact": self.exact and of(self.exact)}
        return {"answer": self.answer, "best": best} | public | found

    def __str__(self) -> str:
        return "\n".join([self.answer, "", as_text(*self._table()), *self._notes()])

    def __repr__(self) -> str:
        return f"<Advice: {self.answer}>"
