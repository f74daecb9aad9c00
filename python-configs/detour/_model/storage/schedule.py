"""A pattern of transfers that repeats, and its files."""

import dataclasses
import json
import math
import numbers
import os
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

from detour._base.csv_file import write_csv
from detour._base.description import Description, FieldError, as_arguments, from_data, plain_name
from detour._base.document import parse_data
from detour._base.errors import DetourError, argument
from detour._base.fields import Index, Positive, absolute_path, whole_number
from detour._base.files import read_text, replacing
from detour._base.output_kinds import SCHEDULE
from detour._base.outputs import checked_output
from detour._base.units import readable_time
from detour._model.storage.model import Job, Platform, _listed, names_of

FORMAT = "detour-io-schedule"
FORMAT_VERSION = 1
_LARGEST_FILE = 2**27


class Transfer(NamedTuple):
    """A stretch in which one instance of a job moves `bandwidth` bytes a second."""

    job: int
    instance: int
    start: float
    end: float
    bandwidth: float


def _finite(value: Any) -> float:
    real = type(value) is float or (not isinstance(value, bool) and isinstance(value, numbers.Real))
    if not (real and abs(value) < 1e300):
        raise DetourError(f"{value!r:.60} is no finite number. Give one, without quotes or a unit.")
    return float(value)


def _index(value: object) -> int:
    return value if type(value) is int and 0 <= value < 2**62 else whole_number(value, 0)


def _transfers(rows: object) -> tuple[Transfer, ...]:
    if not isinstance(rows, list | tuple):
        raise DetourError(f"transfers: {rows!r:.60} is no list. Put it in brackets: [...].")
    found = []
    for index, row in enumerate(rows):
        try:
            if not isinstance(row, list | tuple) or len(row) != len(Transfer._fields):
                raise DetourError(f"{row!r:.60} is no row. Give [{', '.join(Transfer._fields)}].")
            found.append(Transfer(_index(row[0]), _index(row[1]), *map(_finite, row[2:])))
        except DetourError as error:
            raise FieldError("", ("transfers", index), str(error)) from None
    return tuple(found)


def phase_of(job: Job) -> tuple[float, float]:
    """The compute time and the volume of each instance of a periodic job."""
    return _listed(job.compute)[0], _listed(job.volume)[0]


def ideal_of(platform: Platform, job: Job) -> float:
    """How long an instance takes with the file system to itself."""
    compute, volume = phase_of(job)
    return compute + volume / platform._cap(job.nodes)


def require_periodic(platform: Platform, jobs: Sequence[Job]) -> None:
    if platform.burst_buffer is not None:
        problem = "a periodic schedule has no use for one. Leave it out, or use an online policy."
        raise FieldError("", ("platform", "burst_buffer"), problem)
    for index, job in enumerate(jobs):
        for key in ("compute", "volume"):
            if len(set(_listed(getattr(job, key)))) > 1:
                problem = (
                    "it differs between instances, and a periodic schedule needs them alike. "
                    "Give one value, or use an online policy."
                )
                raise FieldError("", ("jobs", index, key), problem)
        if not 1e-100 < ideal_of(platform, job) < 1e100:
            problem = "an instance takes next to no time, or for ever. Check it and the bandwidths."
            raise FieldError("", ("jobs", index), problem)


class _Header(Description):
    """All of a schedule but its transfers, which are too many to check in this way."""

    platform: Platform
    jobs: Sequence[Job]
    period: Positive
    instances: Sequence[Index]

    def _check(self) -> None:
        if not self.jobs:
            self._fail(("jobs",), "there are none. Give at least one.")
        if len(self.instances) != len(self.jobs):
            self._fail(("instances",), f"it needs a count for each job. Give {len(self.jobs):,}.")
        require_periodic(self.platform, self.jobs)


@dataclasses.dataclass(frozen=True, kw_only=True, repr=False)
class Schedule:
    """Transfers that repeat in every `period` seconds. `validate` tells whether they are sound.

    Attributes:
        instances: How many of each job one period holds.
        transfers: Named rows of job, instance, start, end and bandwidth. All lie within the period:
            an instance that runs past its end goes on in a row that starts at 0.
    """

    platform: Platform
    jobs: Sequence[Job]
    period: float
    instances: Sequence[int]
    transfers: Sequence[Transfer]

    def __post_init__(self) -> None:
        with as_arguments():
            header = _Header(self.platform, self.jobs, self.period, self.instances)
        for key, value in (vars(header) | {"transfers": _transfers(self.transfers)}).items():
            object.__setattr__(self, key, value)

    def _weighted(self, rates: Sequence[float]) -> float:
        """The efficiency if each job finishes so many instances a second."""
        pairs = zip(self.jobs, rates, strict=True)
        computing = math.fsum(job.nodes * phase_of(job)[0] * rate for job, rate in pairs)
        return computing / sum(job.nodes for job in self.jobs)

    @property
    def efficiency(self) -> float:
        """SysEfficiency: the share of the period that a job computes, averaged over jobs' nodes."""
        return self._weighted([count / self.period for count in self.instances])

    @property
    def upper_limit(self) -> float:
        """The efficiency if each job had the file system to itself."""
        return self._weighted([1 / ideal_of(self.platform, job) for job in self.jobs])

    @property
    def dilation(self) -> float:
        """The largest slowdown of a job. It is infinite if one is left out."""
        pairs = zip(self.jobs, self.instances, strict=True)
        least = min(count * ideal_of(self.platform, job) for job, count in pairs)
        return self.period / least if least else math.inf

    def to_json(self) -> str:
        """Text that `from_json` turns into an equal schedule."""

        def lines(rows: Sequence[object]) -> str:
            return "[" + ",".join(f"\n    {json.dumps(row)}" for row in rows) + "\n  ]"

        parts = {
            "format": json.dumps(FORMAT),
            "format_version": FORMAT_VERSION,
            "platform": json.dumps(self.platform.to_dict()),
            "jobs": lines([job.to_dict() for job in self.jobs]),
            "period": json.dumps(self.period),
            "instances": json.dumps(self.instances),
            "transfers": lines(self.transfers),
        }
        return "{" + ",".join(f'\n  "{key}": {text}' for key, text in parts.items()) + "\n}\n"

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Checks the form alone, so that `validate` can name all that is wrong with the rest."""
        if not isinstance(text, str):
            raise DetourError(f"{text!r:.60} is no text. Give a string, or use from_file.")
        data = parse_data(text, "JSON")
        fields = {plain_name(key): data[key] for key in data} if isinstance(data, dict) else {}
        if fields.pop("format", None) != FORMAT:
            raise DetourError(f'it lacks "format": "{FORMAT}". Give an exported schedule.')
        if len(fields) + 1 < len(data):
            raise DetourError("a key is given twice, in other letter case. Remove one.")
        if "formatversion" not in fields:
            raise DetourError(f"format_version: it is missing. Give {FORMAT_VERSION}.")
        if (version := fields.pop("formatversion")) not in (FORMAT_VERSION, str(FORMAT_VERSION)):
            raise DetourError(f"format_version: {version!r:.20} is unknown. Upgrade detour.")
        if "transfers" not in fields:
            raise DetourError("transfers: it is missing. Export the schedule again.")
        transfers = fields.pop("transfers")
        with as_arguments():
            header = from_data(fields, _Header)
        return cls(**vars(header), transfers=transfers)

    def to_file(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Writes JSON, or a table of the transfers if the name ends in .csv.

        Args:
            force: Whether to replace a file that is no earlier schedule.
        """
        target = checked_output(path, SCHEDULE, force=force)
        if target.suffix.lower() == ".csv":
            names = dict(enumerate(names_of(self.jobs)))
            rows = (
                row._asdict() | {"name": names.get(row.job), "period": self.period}
                for row in self.transfers
            )
            write_csv(target, ("name", *Transfer._fields, "period"), rows)
        else:
            with replacing(target) as temporary:
                temporary.write_text(self.to_json(), encoding="utf-8")

    @classmethod
    def from_file(cls, path: str | os.PathLike[str]) -> Self:
        """Reads the JSON that `to_file` wrote."""
        source = absolute_path(path)
        text = read_text(source, _LARGEST_FILE)
        if source.suffix.lower() == ".csv" and not text.lstrip().startswith("{"):
            raise DetourError(
                f"{source}: a table of transfers lacks the platform and the jobs. Export the "
                "schedule to a .json file, and give that."
            )
        return argument(str(source), cls.from_json, text)

    def __repr__(self) -> str:
        return (
            f"<storage.Schedule: {len(self.jobs):,} jobs every {readable_time(self.period)}, "
            f"efficiency {self.efficiency:.4f}, dilation {self.dilation:.4f}>"
        )
