"""The description of an Ember application."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Self, cast

from detour._base.errors import DetourError, argument, suggestion
from detour._base.fields import Pairs, default
from detour._model.apps import App
from detour._model.collectives import Algorithms
from detour._model.ember.job import EmberJob, Motifs, Parameters
from detour._model.ember.load_file import read_jobs
from detour._model.ember.motifs import (
    ARGUMENTS,
    NEEDS_ZEROED_MEMORY,
    SERIAL_ONLY,
    ZEROED_MEMORY,
    parse_motif,
)
from detour._model.ember.parameters import combined, converted, mistaken_delays
from detour._model.ember.platforms import PLATFORMS, WIDE_QUEUES
from detour._model.machine import Machine
from detour._model.merlin import Merlin


class Ember(App):
    """Stock motifs of SST's Ember, one after another. It needs a Merlin network.

    `Init` and `Fini` are added.

    Attributes:
        motifs: Lines such as "Allreduce iterations=100 compute=1000000".
        jobs: Instead of motifs on all nodes: several jobs, each on nodes of its own.
        collectives: The algorithm for each operation that is to be lowered to point-to-point
            calls: {"allreduce": "ring"}, or one algorithm for every operation that has it.
            Firefly does the others.
        parameters: Settings by their names in SST, each behind "nic.", "os." (Firefly), "ember."
            or "router.". A value may have a unit. A run refuses a name that nothing reads.
    """

    motifs: Motifs = ()
    jobs: Sequence[EmberJob] = ()
    collectives: Algorithms = default(())
    parameters: Parameters = default(())

    def __init__(
        self,
        *motifs: str,
        jobs: Sequence[EmberJob] = (),
        collectives: Mapping[str, str] | str | None = None,
        parameters: Mapping[str, object] | None = None,
        **others: Any,
    ) -> None:
        given = {"jobs": jobs, "collectives": collectives or (), "parameters": parameters or ()}
        self._fill({"motifs": motifs, **given, **others})

    @classmethod
    def from_load_file(
        cls, path: str | os.PathLike[str], variables: Mapping[str, object] | None = None
    ) -> Self:
        """The jobs of a load file, as Ember's emberLoad.py takes it.

        Args:
            variables: Values for `{NAME}`, beside the file's own `[VAR]` lines.
        """
        jobs = read_jobs(path, variables or {})
        return argument(f"{path}", lambda: cls(jobs=jobs))

    @property
    def nodes(self) -> int | None:
        """The fewest nodes that a machine needs for these jobs. None without jobs."""
        return max((max(job.nodes) + 1 for job in self.jobs), default=None)

    def _check(self) -> None:
        if bool(self.motifs) == bool(self.jobs):
            self._fail((), 'it needs motifs or jobs, not both. Give one, such as "Allreduce".')
        owners: dict[int, int] = {}
        for index, job in enumerate(self.jobs):
            if any(other.id == job.id for other in self.jobs[:index]):
                self._fail(("jobs", index, "id"), f"{job.id} is taken. Give each job its own.")
            for node in job.nodes:
                if owners.setdefault(node, job.id) != job.id:
                    problem = (
                        f"node {node} belongs to job {owners[node]}. Use an Enclave to share one."
                    )
                    self._fail(("jobs", index, "nodes"), problem)

    def _iterations(self) -> int | None:
        return None if self.jobs else EmberJob(0, [0], self.motifs)._iterations()

    def _placed(self, nodes: int, cores: int) -> Sequence[EmberJob]:
        """The jobs on this machine, once they are known to fit it."""
        jobs = self.jobs or [EmberJob(0, range(nodes), self.motifs, ranks_per_node=cores)]
        for job in jobs:
            if max(job.nodes) >= nodes or job.ranks_per_node > cores:
                raise DetourError(
                    f"machine: job {job.id} needs nodes={max(job.nodes) + 1} and "
                    f"ranks_per_node={job.ranks_per_node}. Give the machine at least those."
                )
            ranks = len(job.nodes) * job.ranks_per_node
            for motif in map(parse_motif, job.motifs):
                for misfit in motif.misfits(ranks):
                    raise DetourError(f"app: {motif.name} cannot run on {ranks} ranks: {misfit}.")
        return jobs

    def _settings(self, network: Merlin, of_job: Pairs) -> dict[str, str]:
        """All that Firefly, Ember and the routers are told for a job with those parameters."""
        platform = PLATFORMS[network.platform or "default"]
        return argument("app.parameters", combined, platform, (*self.parameters, *of_job))

    def _after_stalls(self) -> list["Ember"]:
        """What to try in turn, each with wider queues. Limits that the user has set stay."""
        own = {converted(name, value)[0] for name, value in self.parameters}
        apps = [self]
        for queues in WIDE_QUEUES:
            if added := {name: value for name, value in queues.items() if name not in own}:
                apps.append(self.replace(parameters={**added, **dict(apps[-1].parameters)}))
        return apps[1:]

    def _warnings(self, machine: Machine) -> list[str]:
        each = [job.parameters for job in self.jobs] or [()]
        said = (mistaken_delays(self._settings(cast(Merlin, machine.network), own)) for own in each)
        return [f"app: {remark}" for remark in dict.fromkeys(said) if remark]

    def _names(self) -> list[str]:
        lines = (*self.motifs, *(line for job in self.jobs for line in job.motifs))
        return [line.split()[0] for line in lines]

    def _environment(self) -> dict[str, str]:
        return ZEROED_MEMORY if set(self._names()) & set(NEEDS_ZEROED_MEMORY) else {}

    def _runs_in_parallel(self) -> bool:
        return not set(self._names()) & set(SERIAL_ONLY)

    def _advice(self) -> str | None:
        for name in self._names():
            if name not in ARGUMENTS and "." not in name:
                return f"{name!r} is no stock motif. {suggestion(name, ARGUMENTS)}"
        also = " Then check the parameters." if self.parameters else ""
        return f"Check the motifs' arguments, and that they fit the number of ranks.{also}"
