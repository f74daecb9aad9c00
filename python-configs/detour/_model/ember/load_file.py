"""Reads the load files of Ember's emberLoad.py."""

import dataclasses
import os
import re
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from detour._base.errors import DetourError, DetourWarning, suggestion
from detour._base.fields import whole_number
from detour._base.files import read_text
from detour._model.ember.job import EmberJob
from detour._model.ember.motifs import ARGUMENTS, Motif, parse_motif, split_line
from detour._model.ember.node_lists import NodeLists
from detour._model.ember.parameters import converted

_KEYWORDS = ("JOB_ID", "NID_LIST", "NUM_CORES", "MOTIF", "PARAM", "VAR", "API", "MOTIF_API")
_PARTS = {"nic": "nic", "ember": "ember", "merlin": "router"}
_ONLY_MPI = "detour runs MPI motifs alone. Remove that job"


@dataclasses.dataclass
class _Entry:
    line: int
    keyword: str
    value: str


def _entries(text: str) -> list[_Entry]:
    """A keyword's value goes on until the next keyword. Lines before the first are a title."""
    entries = []
    for number, line in enumerate(text.split("\n"), 1):
        if match := re.match(r"\s*\[\s*([A-Za-z_]+)\s*\](.*)", line):
            entries.append(_Entry(number, match[1].upper(), match[2].strip()))
        elif entries and not line.lstrip().startswith("#"):
            entries[-1].value = f"{entries[-1].value} {line.strip()}".strip()
    return entries


def _assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise DetourError(f"{text!r:.60} sets nothing. Write it as name=value.")
    return name.strip(), value.strip()


class _Reader:
    def __init__(self, variables: Mapping[str, object]) -> None:
        self.variables = {name: str(value) for name, value in variables.items()}
        self.node_lists = NodeLists()
        self.jobs: list[tuple[int, dict[str, Any]]] = []
        self.remarks: list[str] = []

    def substituted(self, text: str) -> str:
        def value(match: re.Match[str]) -> str:
            if match[1] not in self.variables:
                raise DetourError(f"{match[0]} has no value. Set it with [VAR] or in variables.")
            return self.variables[match[1]]

        return re.sub(r"\{(\w+)\}", value, text)

    def read(self, entry: _Entry) -> None:
        keyword = entry.keyword
        if keyword not in _KEYWORDS:
            raise DetourError(f"[{keyword}] is no keyword. {suggestion(keyword, _KEYWORDS)}")
        if keyword == "VAR":
            self.variables.update([_assignment(entry.value)])
            return
        value = self.substituted(entry.value)
        if keyword == "JOB_ID":
            self.jobs.append(
                (entry.line, {"id": whole_number(value, 0), "motifs": [], "parameters": {}})
            )
            return
        if not self.jobs:
            raise DetourError(f"[{keyword}] belongs to no job. Put a [JOB_ID] before it.")
        job = self.jobs[-1][1]
        if keyword == "NID_LIST":
            if "nodes" in job:
                raise DetourError(
                    "the job already has a [NID_LIST]. Put a [JOB_ID] before this one."
                )
            job["nodes"], job["traffic_class"] = self.node_lists.read(value)
        elif keyword == "NUM_CORES":
            job["ranks_per_node"] = whole_number(value, 1)
        elif keyword == "MOTIF":
            job["motifs"].append(self.motif(value))
        elif keyword == "PARAM":
            job["parameters"].update([self.parameter(value)])
        elif value.lower() != "hadesmp":
            raise DetourError(f"the API {value!r:.60} is not supported: {_ONLY_MPI}.")

    def motif(self, line: str) -> str:
        if line.startswith("<"):
            raise DetourError(f"{line.split()[0]:.60} is a Merlin endpoint, and {_ONLY_MPI}.")
        name, pairs = split_line(line)
        if name == "Null":
            return name
        arguments: dict[str, str] = {}
        for key, value in pairs:
            if name in ARGUMENTS and key not in ARGUMENTS[name]:
                self.remarks.append(f"{name} does not read {key}, so it is left out.")
                continue
            if key in arguments:
                self.remarks.append(f"{name} has {key} twice. As in Ember, the last one counts.")
            arguments[key] = value
        return str(parse_motif(str(Motif(name, arguments))))

    def parameter(self, text: str) -> tuple[str, str]:
        name, value = _assignment(text)
        part, _, key = name.partition(":")
        if re.match(r"firefly\.hades(SHMEM|NetworkIO)\.|FAM_", key):
            raise DetourError(f"{name:.80} sets up SHMEM or storage, and {_ONLY_MPI}.")
        if part.lower() not in _PARTS:
            raise DetourError(
                f"{name!r:.60} is not supported. Start it with nic:, ember: or merlin:."
            )
        if key == "link_lat":
            raise DetourError(f"{name} is not supported here. Set the Merlin's link_latency.")
        return converted(f"{_PARTS[part.lower()]}.{key.replace(':', '.')}", value)


def read_jobs(path: str | os.PathLike[str], variables: Mapping[str, object]) -> list[EmberJob]:
    reader = _Reader(variables)
    jobs = []
    remarks = []
    text = read_text(Path(path))
    line = 1
    try:
        for entry in _entries(text):
            line = entry.line
            reader.read(entry)
            remarks += [f"{path}:{line}: {remark}" for remark in reader.remarks]
            reader.remarks.clear()
        for line, fields in reader.jobs:  # noqa: B007
            if "nodes" not in fields:
                raise DetourError("the job has no [NID_LIST]. Give it one.")
            # Idle nodes need no job here.
            if fields["motifs"] != ["Null"]:
                jobs.append(EmberJob(**fields))
        if not jobs:
            raise DetourError(
                "there is no job to run. Give a [JOB_ID], a [NID_LIST] and a [MOTIF]."
            )
    except DetourError as error:
        raise DetourError(f"{path}:{line}: {error}") from None
    for remark in remarks:
        warnings.warn(remark, DetourWarning, stacklevel=3)
    return jobs
