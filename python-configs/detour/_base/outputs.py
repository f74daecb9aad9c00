"""The one rule of what an output may replace. docs/reference/formats.md states it for users."""

import contextlib
import itertools
import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Protocol

from detour._base.errors import DetourError
from detour._base.fields import absolute_path
from detour._base.files import _cannot_write, replacing, require_writable
from detour._base.output_kinds import KINDS, Kind


class Derived(Protocol):
    """A study, a result or anything else that was read from files."""

    def _input_files(self) -> Iterable[Path]: ...


Inputs = Iterable[Path | Derived | None]


def _is_input(path: Path, inputs: Inputs) -> bool:
    for each in inputs:
        if each is None:
            continue
        for file in [each] if isinstance(each, Path) else each._input_files():
            with contextlib.suppress(OSError):
                if path.samefile(os.path.expanduser(file)):
                    return True
    return False


def not_replaced(path: Path, cause: str) -> DetourError:
    return DetourError(
        f"{path}: {cause} Give another name, or replace it with --force (in Python, force=True)."
    )


def checked_output(
    out: str | os.PathLike[str], kind: Kind, inputs: Inputs = (), *, force: bool = False
) -> Path:
    """The path, once it is known that writing there loses nothing. Call it before any long work.

    An output replaces only an empty file or an earlier output of its kind. With `force` it
    replaces anything but its inputs.
    """
    path = absolute_path(out)
    require_writable(path)
    if not path.exists():
        return path
    if _is_input(path, inputs):
        raise DetourError(
            f"{path}: the work reads this file, and no output ever replaces an input. Give the "
            "output its own file, under another name."
        )
    if not force and not path.stat().st_mode & 0o222:
        raise not_replaced(path, "it is write-protected.")
    if not force and path.stat().st_size and not kind.is_in(path):
        others = (each for each in KINDS if each.name != kind.name)
        held = next((f"holds {each.name}" for each in others if each.is_in(path)), "exists")
        raise not_replaced(path, f"it {held}, and is not {kind.name} as detour wrote it.")
    return path


def require_apart(*outputs: Path | None) -> None:
    """For the outputs of one command, which need not exist yet."""
    paths = [absolute_path(path) for path in outputs if path is not None]
    for one, other in itertools.combinations(paths, 2):
        if os.path.realpath(one) == os.path.realpath(other):
            raise DetourError(
                f"{other}: two outputs would go there. Give one of them another name."
            )


@contextlib.contextmanager
def writing(
    out: str | os.PathLike[str], kind: Kind, inputs: Inputs = (), *, force: bool = False
) -> Iterator[Path]:
    """Checks an output, and yields another name to write to. It becomes `out` if all goes well."""
    with replacing(checked_output(out, kind, inputs, force=force)) as temporary:
        yield temporary


@contextlib.contextmanager
def filling(folder: Path) -> Iterator[None]:
    """For an output that is a folder. It must be new or empty, and a failure leaves it empty."""
    try:
        if folder.is_file():
            raise DetourError(f"{folder}: it is a file. Give a new folder.")
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise DetourError(f"{folder}: it is not empty. Give a new folder.")
        try:
            yield
        except BaseException:
            for written in folder.iterdir():
                if written.is_dir():
                    shutil.rmtree(written)
                else:
                    written.unlink()
            raise
    except OSError as error:
        raise _cannot_write(folder, error) from None
