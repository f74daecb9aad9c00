"""LogGOPS grown to a real machine, and the files that hold one."""

import dataclasses
import functools
import os
import re
import zlib
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import tomli_w

from detour import _native
from detour._base.description import Description, FieldError
from detour._base.document import FORMAT_VERSION, language_of, parse_data, with_paths
from detour._base.errors import DetourError
from detour._base.fields import (
    Count,
    MaybeBandwidth,
    Positive,
    Size,
    Time,
    absolute_path,
    default,
)
from detour._base.files import read_text
from detour._base.output_kinds import FABRIC, FABRIC_SIGNATURE
from detour._base.outputs import writing
from detour._base.units import exact_picoseconds, readable_time
from detour._model.measured import preset_data, preset_names
from detour._model.networks import Embedded, LatencyNoise, NativeClass, native_class

if TYPE_CHECKING:
    import pandas as pd

    Benchmarks = str | os.PathLike[str] | pd.DataFrame

PATHS = ("between", "within", "extra_between", "extra_within")
_LIMITS = ("nic_bandwidth", "nic_rate", "copy_bandwidth")


class SizeClass(Description):
    """The parameters of `LogGOPS` for messages of `size` bytes.

    Between two classes, each cost lies on a straight line. Below the first and above the last, that
    class's parameters hold.
    """

    size: Size = default(0)
    _: dataclasses.KW_ONLY
    L: Time = default(0)
    o: Time = default(0)
    g: Time = default(0)
    G: Time = default(0)
    O: Time = default(0)

    def _native_class(self) -> NativeClass:
        return native_class(self.size, self.L, self.o, self.g, self.G, self.O)


@dataclasses.dataclass(frozen=True)
class Fitting:
    """What a fit tells beside its fabric."""

    errors: "pd.DataFrame"
    assumptions: tuple[str, ...]


class Fabric(Embedded):
    """A real machine's network, on the embedded engine. `fit` makes one from benchmarks.

    Attributes:
        between: What a message between two nodes costs, by rising size.
        within: The same within a node, where only the receiver spends `O`. Left out, such messages
            cost as much as the others.
        extra_between: What a collective's message between nodes costs on top.
        extra_within: The same within a node.
        nics: The network interfaces of a node, unless the machine's `Node` gives their number.
        nic_bandwidth: Of each interface, in each direction. A node's ranks share it.
        nic_rate: The messages a second of each interface, in each direction.
        copy_bandwidth: What all of a node's ranks together can copy to each other.
        reduction: The CPU time to combine a byte of a reduction with a rank's own.
        S: The largest message that is sent without waiting for its receiver.
        short_allreduce: Under "auto", an allreduce of up to so many bytes uses recursive doubling.
        latency_noise: Measured variation of the latency between nodes. The baseline leaves it out.
        doubts: Why its figures cannot be trusted. Each run on it repeats them as warnings.
    """

    between: Sequence[SizeClass] = ()
    within: Sequence[SizeClass] = ()
    _: dataclasses.KW_ONLY
    extra_between: Sequence[SizeClass] = ()
    extra_within: Sequence[SizeClass] = ()
    nics: Count = 1
    nic_bandwidth: MaybeBandwidth = default(None)
    nic_rate: Positive | None = None
    copy_bandwidth: MaybeBandwidth = default(None)
    reduction: Time = default(0)
    S: Size = default(65535)
    short_allreduce: Size = default(0)
    latency_noise: LatencyNoise | None = None
    doubts: Sequence[str] = ()

    _chooses_algorithms = True

    def _check(self) -> None:
        if not self.between and not self.within:
            self._fail(("between",), "it is missing. Give a SizeClass, or use Fabric.fit.")
        for name in PATHS:
            sizes = [each.size for each in getattr(self, name)]
            if sizes != sorted(set(sizes)):
                self._fail((name,), "the sizes of its classes do not rise. Sort them.")
        for name in ("extra_within", *_LIMITS):
            if getattr(self, name) and not self.within:
                problem = "it needs the path within a node, to tell the two apart. Give `within`."
                self._fail((name,), problem)
        for name in _LIMITS:
            if (getattr(self, name) or 1e4) < 1e4:
                self._fail((name,), "it is under 10,000 a second. Check its unit.")
        if self.reduction > 1e-5:
            self._fail(("reduction",), 'it is the time for one byte. Give one such as "0.1ns".')

    @classmethod
    def fit(
        cls,
        *benchmarks: "Benchmarks",
        nodes: int | None = None,
        ranks_per_node: int | None = None,
        **held: Any,
    ) -> "Fabric":
        """The fabric that takes the times which benchmarks measured.

        Args:
            benchmarks: Files that `read_benchmarks` reads, or tables like its own. They need a
                ping-pong. Collectives from small runs refine the fit.
            nodes: For the files that do not tell their nodes.
            ranks_per_node: For the files that do not tell those.
            held: Fields that are known, and are not to be fitted, such as `library="mpich"`.
        """
        from detour._engines.fitting.fit import fit

        return fit(benchmarks, nodes, ranks_per_node, held)

    def check(
        self, *benchmarks: "Benchmarks", nodes: int | None = None, ranks_per_node: int | None = None
    ) -> "pd.DataFrame":
        """A table like `errors` for other benchmarks, such as larger runs than it was fitted to."""
        from detour._engines.fitting.fit import check

        return check(self, benchmarks, nodes, ranks_per_node)

    @property
    def _fitting(self) -> Fitting:
        if not isinstance(fitting := vars(self).get("_fitted"), Fitting):
            raise DetourError(
                "this fabric does not come straight from Fabric.fit, so it has no errors and no "
                "assumptions. Compare it with benchmarks through its method check."
            )
        return fitting

    @property
    def errors(self) -> "pd.DataFrame":
        """Of a fit: its benchmarks, with `modelled_us` and the `error` as a share of `time_us`."""
        return self._fitting.errors.copy()

    @property
    def assumptions(self) -> tuple[str, ...]:
        """Of a fit: what the benchmarks did not tell."""
        return self._fitting.assumptions

    @classmethod
    def from_file(cls, path: str | os.PathLike[str]) -> Self:
        """Reads what `to_file` writes, or the same fields in JSON."""
        file = absolute_path(path)
        text = read_text(file)
        if re.search(r"^\W*#\s*(OSU MPI|Benchmarking|Info: .*Netgauge)", text, re.MULTILINE):
            raise DetourError(
                f"{path}: it is a benchmark's output. Make a fabric of it first: detour network "
                f"fit {path} -o network.toml"
            )
        try:
            data = parse_data(text, language_of(text))
            if not isinstance(data, dict) or data.pop("format_version", 1) != FORMAT_VERSION:
                raise DetourError("it is no fabric that this detour reads. Fit it again.")
            data = with_paths(data, lambda name: str(file.parent / os.path.expanduser(name)))
            return cls.from_dict(data)._read_from(file)
        except FieldError as error:
            raise DetourError(f"{path}: {FieldError('', *error.parts[1:])}") from None
        except DetourError as error:
            raise DetourError(f"{path}: {error}") from None

    def to_toml(self) -> str:
        """Its fields, and those of each size class that are not 0."""
        data: dict[str, Any] = {"format_version": FORMAT_VERSION} | self.to_dict()
        for name in PATHS:
            data[name] = [{k: v for k, v in row.items() if v != "0s"} for row in data[name]]
        notes = vars(self)["_fitted"].assumptions if "_fitted" in vars(self) else ()
        comments = "".join(f"# {' '.join(note.split())}\n" for note in notes)
        return comments + tomli_w.dumps({key: value for key, value in data.items() if value != []})

    def to_file(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Writes TOML. A study takes it as `network = { path = "network.toml" }`.

        Args:
            force: Whether to replace a file that `to_file` did not write, or that was edited since.
        """
        with writing(absolute_path(path), FABRIC, self._origins, force=force) as temporary:
            temporary.write_bytes(
                b"".join(FABRIC_SIGNATURE.after([self.to_toml().encode(), b"\n"]))
            )

    @property
    def _label(self) -> str:
        """Short enough for a sweep's table, and different for different fabrics."""
        for fabric, name in _presets():
            if fabric == self:
                return name
        first = (self.between or self.within)[0]
        checksum = zlib.crc32(repr(self).encode())
        return f"Fabric({readable_time(first.L + 2 * first.o, 3)}, {checksum:08x})"

    def _warnings(self) -> list[str]:
        return [f"machine.network: it cannot be trusted: {doubt}" for doubt in self.doubts]

    @property
    def _knows_nodes(self) -> bool:
        return bool(self.within)

    def _require_nodes(self, nodes: int) -> None:
        if nodes > 1 and not self.between:
            raise DetourError(
                "it knows only the path within a node. Fit it to a ping-pong between two nodes "
                "too, or give it `between`."
            )

    def _native_library(self) -> _native.Library:
        return _native.Library(self.library, self.node_aware, self.short_allreduce)

    def _native_network(self, ranks_per_node: int = 1, nics: int | None = None) -> _native.Network:
        network = super()._native_network(ranks_per_node, nics)
        for name in PATHS:
            classes = [each._native_class() for each in getattr(self, name)]
            getattr(network, f"set_{name}")(classes)
        nics = nics or self.nics
        network.nic_byte = 1e12 / (nics * self.nic_bandwidth) if self.nic_bandwidth else 0
        network.nic_message = 1e12 / (nics * self.nic_rate) if self.nic_rate else 0
        network.memory_byte = 1e12 / self.copy_bandwidth if self.copy_bandwidth else 0
        network.reduction = float(exact_picoseconds(self.reduction))
        network.S = self.S
        return network


def preset(name: object) -> Fabric:
    data = preset_data("fabrics", name)
    del data["format_version"]
    return Fabric.from_dict(data)


@functools.cache
def _presets() -> list[tuple[Fabric, str]]:
    return [(preset(name), name) for name in preset_names("fabrics")]


def named_by(data: Mapping[str, Any]) -> Fabric | None:
    """The fabric of a table that names a file or a preset. Its other fields change that fabric."""
    keys = {str(key).lower(): key for key in data}
    if not (found := [key for key in ("path", "preset") if key in keys]):
        return None
    if len(found) > 1:
        raise DetourError("it names both a path and a preset. Remove one.")
    changes = dict(data)
    name = changes.pop(keys[found[0]])
    fabric = Fabric.from_file(name) if found == ["path"] else preset(name)
    return Fabric.from_dict(fabric.to_dict() | changes)._read_from(*fabric._origins)
