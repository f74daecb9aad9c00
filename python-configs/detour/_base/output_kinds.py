"""The kinds of output, and how an earlier one is told from a file that someone else made.

A kind that only detour writes is told by how it starts. Studies, fits, traces and GOAL text are
also written by people and other tools, so ours end with a signature: a comment with the checksum
of all that is above it. It no longer fits once the file has been edited.
"""

import contextlib
import csv
import dataclasses
import functools
import itertools
import json
import re
import tomllib
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import tomli_w

from detour._base.errors import DetourError
from detour._base.files import unpacked

PLOT_MARK = "Drawn by detour"
_HEAD = 2**16
_WHOLE = 2**26
# How the further columns of a sweep's table end.
_FIGURES = b"""
    cpu_share mean max overloaded runtime baseline slowdown efficiency dilation upper_limit count
    utilization makespan compute_share
"""
_TABLE_HEAD = (
    rb'(?:"(?:[^"]|"")*+",)*"seed"'
    rb'(?:,"ranks","runtime","baseline","slowdown"(?:,"(?:[^"]|"")*\.(?:%b)")*\n'
    rb'|,"efficiency","dilation","upper_limit"(?:,"makespan","compute_share")?\n|\n\Z)'
    % b"|".join(_FIGURES.split())
)
_DEFAULTS = ({"noise", "enclaves", "scheduler", "seed"}, {"jobs", "policy", "seed"})


@dataclasses.dataclass(frozen=True)
class Kind:
    name: str
    _recognises: Callable[[Path], bool]

    def is_in(self, path: Path) -> bool:
        with contextlib.suppress(OSError, ValueError, RecursionError, csv.Error, DetourError):
            return self._recognises(path)
        return False


@dataclasses.dataclass(frozen=True)
class Signature:
    """The last line of a text. `words` start with the format's sign of a comment."""

    words: str

    def _line(self, checksum: int) -> bytes:
        return f"{self.words}, checksum {checksum:08x}\n".encode()

    def after(self, pieces: Iterable[bytes]) -> Iterator[bytes]:
        """The pieces, and then their signature."""
        checksum = 0
        for piece in pieces:
            checksum = zlib.crc32(piece, checksum)
            yield piece
        yield self._line(checksum)

    def append_to(self, path: Path) -> None:
        with path.open("r+b") as file:
            checksum = 0
            while piece := file.read(2**20):
                checksum = zlib.crc32(piece, checksum)
            file.write(self._line(checksum))

    def fits(self, path: Path) -> bool:
        length, checksum, rest = len(self._line(0)), 0, b""
        for piece in unpacked(path):
            rest += piece
            checksum, rest = zlib.crc32(rest[:-length], checksum), rest[-length:]
        return rest == self._line(checksum)


STUDY_SIGNATURE = Signature("# A study written by detour")
TRACE_SIGNATURE = Signature("# A trace converted by detour")
FIT_SIGNATURE = Signature("# A fit written by detour")
FABRIC_SIGNATURE = Signature("# A fabric written by detour")
GOAL_SIGNATURE = Signature("// A schedule exported by detour")


def _start(path: Path, length: int = _HEAD) -> bytes:
    with path.open("rb") as file:
        return file.read(length)


def _starts(pattern: bytes, path: Path) -> bool:
    return re.match(pattern, _start(path)) is not None


def _starting(name: str, pattern: bytes) -> Kind:
    return Kind(name, functools.partial(_starts, pattern))


def _is_stored(kind: str, path: Path) -> bool:
    from detour._base.hdf5 import kind_in

    return kind_in(path) == kind


def _is_study(path: Path) -> bool:
    """Without a signature, it has to spell out the defaults, in exactly the layout of `to_file`."""
    if not _starts(rb'format_version = 1\n|\{\n  "format_version": 1,\n', path):
        return False
    if STUDY_SIGNATURE.fits(path):
        return True
    text = _start(path, _WHOLE).decode()
    is_json = text.startswith("{")
    data = json.loads(text) if is_json else tomllib.loads(text)
    again = json.dumps(data, indent=2) + "\n" if is_json else tomli_w.dumps(data)
    return text == again and any(keys <= data.keys() for keys in _DEFAULTS)


def _is_converted(path: Path) -> bool:
    """A comment would upset programs that read CSV, so there the mark is a pair of quotes."""
    start = next(pieces := unpacked(path), b"")
    if head := re.match(rb'"start \[(\w+)\]",duration \[\1\]\n', start):
        rows = itertools.chain([start[head.end() :]], pieces)
        return not any(piece.translate(None, b"0123456789.,\n") for piece in rows)
    return start.startswith(b"# ") and TRACE_SIGNATURE.fits(path)


def _is_goal(path: Path) -> bool:
    return _starts(rb"num_ranks ", path) and GOAL_SIGNATURE.fits(path)


def _is_fit(path: Path) -> bool:
    return _starts(rb"# Synthetic noise that takes ", path) and FIT_SIGNATURE.fits(path)


def _is_table(path: Path) -> bool:
    """A row that someone has added rarely has a cell for each column."""
    if not _starts(_TABLE_HEAD, path):
        return False
    with path.open(encoding="utf-8", newline="") as file:
        return len({len(row) for row in csv.reader(file)}) == 1


def _is_plot(path: Path) -> bool:
    """The mark is in the picture's metadata, which a PDF has at its end."""
    return _starts(rb"\x89PNG|%PDF|<\?xml", path) and PLOT_MARK.encode() in _start(path, _WHOLE)


# By the kind that an HDF5 file names. The modules that write results tell whether one is untouched.
STORED = {
    "run": "the result of a run",
    "storage": "the result of a file system",
    "sweep": "a sweep",
}
_STORED = {kind: Kind(name, functools.partial(_is_stored, kind)) for kind, name in STORED.items()}
SWEEP = _STORED["sweep"]
STUDY = Kind("a study", _is_study)
GOAL = Kind("a GOAL export", _is_goal)
CONVERTED = Kind("a converted trace", _is_converted)
FIT = Kind("a fit", _is_fit)
FABRIC = Kind(
    "a fabric", lambda path: _starts(rb"# |format_v", path) and FABRIC_SIGNATURE.fits(path)
)
PLOT = Kind("a plot", _is_plot)
MEASURED = _starting("a measured trace", rb"# written by: detour .*\n# method: ")
QUANTA = _starting("a table of quanta", rb"sample,clock_ns,elapsed_ns,work\n")
TABLE = Kind("a sweep's table", _is_table)
REPORT = _starting(
    "a report",
    rb"<!doctype html>\n(?:.*\n){4}<meta http-equiv=\"Content-Security-Policy\" content=\""
    rb"default-src 'none'; img-src data:; style-src 'unsafe-inline'\">\n"
    rb'<link rel="icon" href="data:,">\n',
)
TIMELINE = _starting(
    "a timeline", rb'\{"displayTimeUnit":"ns","traceEvents":\[\n(?:\{"ph": "M", "name": "proc|\]\})'
)
SCHEDULE = _starting(
    "an I/O schedule",
    rb'\{\n  "format": "detour-io-schedule",\n  "format_version": \d+,\n  "platform": \{"'
    rb'|"name","job","instance","start","end","bandwidth","period"\n',
)
KINDS = (
    *_STORED.values(),
    *(STUDY, GOAL, CONVERTED, FIT, FABRIC),
    *(PLOT, MEASURED, QUANTA, TABLE, REPORT, TIMELINE, SCHEDULE),
)
