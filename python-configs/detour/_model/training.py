"""A training job: replicas of a pipeline whose stages are tensor groups."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import PlainSerializer

from detour import _native
from detour._base.description import Description, FieldError, from_data, plain_name, to_data
from detour._base.errors import DetourError, suggestion
from detour._base.fields import Count, Size, default, read_with
from detour._base.units import format_time, parse_time
from detour._model.apps import Motif
from detour._model.distributions import Distribution, compute_arguments

Length = float | Distribution

_TIMES = ("forward", "backward", "optimizer")
_CHOICES = {"schedule": ("1f1b", "gpipe"), "algorithm": ("halving", "ring")}
_MOST_PIECES = 2**18


def _length(value: object) -> Length:
    is_law = isinstance(value, Description | Mapping)
    return from_data(value, Distribution) if is_law else parse_time(value)


def _lengths(value: object) -> Length | tuple[Length, ...]:
    return tuple(map(_length, value)) if isinstance(value, list | tuple) else _length(value)


def _as_data(value: object) -> object:
    return list(map(_as_data, value)) if isinstance(value, tuple) else to_data(value, format_time)


if TYPE_CHECKING:
    from detour._base.fields import Converts

    StageTimes = Converts[Length | tuple[Length, ...], Length | str | Sequence[Length | str]]
else:
    StageTimes = Annotated[object, read_with(_lengths), PlainSerializer(_as_data)]


class Training(Motif):
    """A training job on `data × pipeline × tensor` ranks, with one interval for each step.

    Ranks count through a tensor group, then through the replicas, and then through the stages.

    Attributes:
        data: The replicas of the pipeline. Left out, as many as fill the machine.
        pipeline: The stages of each.
        tensor: The ranks that share a stage of a replica.
        microbatches: Those that each replica takes in a step.
        forward: A rank's time for one microbatch: a time or a distribution, or a list with one for
            each stage.
        backward: The same for the backward pass.
        optimizer: The same for the work that ends a step.
        schedule: "1f1b" or "gpipe".
        activations: What a rank sends to a neighbouring stage for one microbatch, either way.
        gradients: What each rank has to sum with the other replicas in a step.
        layers: The equal parts of a pass, after each of which a tensor group sums `partial_sums`.
        algorithm: Of those sums: "halving", or "ring", which takes far longer to simulate.
        iterations: The steps.
    """

    _: dataclasses.KW_ONLY
    data: Count | None = None
    pipeline: Count = 1
    tensor: Count = 1
    microbatches: Count = 1
    forward: StageTimes
    backward: StageTimes
    optimizer: StageTimes = default(0)
    schedule: str = "1f1b"
    activations: Size = default(0)
    gradients: Size = default(0)
    layers: Count = 1
    partial_sums: Size = default(0)
    algorithm: str = "halving"
    iterations: Count = 1

    _is_irregular = True

    def _validated(self, name: str, value: Any) -> Any:
        held = super()._validated(name, value)
        if name not in _CHOICES:
            return held
        if plain_name(held) not in _CHOICES[name]:
            self._fail((name,), f"there is no {held!r:.60}. {suggestion(held, _CHOICES[name])}")
        return plain_name(held)

    def _check(self) -> None:
        for name in _TIMES:
            if isinstance(times := getattr(self, name), tuple) and len(times) != self.pipeline:
                problem = f"it has {len(times)} times for {self.pipeline:,} stages. "
                self._fail((name,), problem + "Give one time, or a list with one for each stage.")
        if self.pipeline * self.microbatches * self.layers > _MOST_PIECES:
            problem = f"pipeline × microbatches × layers is over {_MOST_PIECES:,}. Lower one."
            self._fail(("microbatches",), problem)

    @property
    def ranks(self) -> int:
        """`data × pipeline × tensor`."""
        if self.data is None:
            raise DetourError(
                "Training.data: it is left out, so the machine says how many ranks "
                "there are. Give it, or ask the machine."
            )
        return self.data * self.pipeline * self.tensor

    def _times(self, name: str) -> tuple[Length, ...]:
        """For each stage."""
        times: Length | tuple[Length, ...] = getattr(self, name)
        return times if isinstance(times, tuple) else (times,) * self.pipeline

    def _phases(self) -> list[str]:
        names = (field.name for field in dataclasses.fields(self))
        given = (name for name in names if name not in (*_TIMES, "iterations"))
        given = (name for name in given if getattr(self, name) is not None)
        lines = [" ".join(["training", *(f"{name}={getattr(self, name)}" for name in given)])]
        for name in _TIMES:
            times = self._times(name)
            times = times[:1] if len(set(times)) == 1 else times
            lines += [f"{name} {compute_arguments(time)}" for time in times if times != (0,)]
        return lines

    def _cost_of_rank(self) -> float:
        def rounds(members: int) -> float:
            return 2 * (members - 1 if self.algorithm == "ring" else math.log2(members))

        passes = 2 * self.microbatches * (1 + self.layers * (1 + rounds(self.tensor)))
        return self.iterations * (passes + rounds(self.data or 64)) / 4

    def _on_ranks(self, ranks: int) -> Self:
        replicas, spare = divmod(ranks, self.pipeline * self.tensor)
        return self if self.data is None else self.replace(data=None if spare else replicas)

    def _require_ranks(self, ranks: int, per_node: int) -> None:
        each = self.pipeline * self.tensor
        replicas, spare = divmod(ranks, each)
        if not spare and self.data in (None, replicas):
            return
        if self.data is None:
            unit = math.lcm(each, per_node)
            near = " or ".join(f"{n * unit:,}" for n in (ranks // unit, ranks // unit + 1) if n)
            needs = f"each replica needs pipeline × tensor = {each:,}"
            nodes = " that fills whole nodes" * (unit > each)
            remedy = f"Give it a multiple of {'this' if nodes else 'that'}{nodes}, such as {near}."
        else:
            grid = f"{self.data:,} × {self.pipeline:,} × {self.tensor:,} = {self.ranks:,}"
            needs = f"the job needs data × pipeline × tensor = {grid}"
            remedy = f"Give it that many{'' if spare else f', or give the job data={replicas}'}."
        raise FieldError("", ("machine",), f"it has {ranks:,} ranks, and {needs}. {remedy}")

    def _program(self, ranks: int, lowering: _native.Lowering | None = None) -> _native.Program:
        self._require_ranks(ranks, lowering.ranks_per_node if lowering else 1)
        return super()._program(ranks, lowering)
