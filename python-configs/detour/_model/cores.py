"""The cores of a node that a source of noise or an enclave is aimed at."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

from pydantic import PlainSerializer

from detour._base.errors import DetourError, suggestion
from detour._base.fields import read_with, whole_number

THREADS = ("application", "utility", "communication", "main")
FREE = "free"
Aim = tuple[int, ...] | str | None


def _read(value: object) -> Aim:
    if value is None:
        return None
    if isinstance(value, str) and not value.strip().isdigit():
        if (name := value.strip().lower()) not in (*THREADS, FREE, "any"):
            advice = suggestion(value, (*THREADS, FREE))
            raise DetourError(
                f"there is no thread {value!r:.60}. {advice} Or list the cores' numbers."
            )
        return None if name == "any" else name
    listed = value if isinstance(value, list | tuple) else [value]
    cores = tuple(whole_number(core, 0) for core in listed)
    if not 0 < len(cores) == len(set(cores)):
        raise DetourError("it is empty or repeats a core. Name each once, or leave it out.")
    return cores


if TYPE_CHECKING:
    from detour._base.fields import Converts

    Cores = Converts[Aim, Sequence[int] | int | str | None]
else:
    Cores = Annotated[
        object,
        read_with(_read),
        PlainSerializer(lambda aim: list(aim) if type(aim) is tuple else aim),
    ]
