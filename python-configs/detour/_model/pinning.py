"""Whether noise stays on its core where the system can move noise away."""

from typing import TYPE_CHECKING, Annotated

from pydantic import PlainSerializer

from detour._base.errors import DetourError
from detour._base.fields import read_with
from detour._base.units import format_time, parse_time, readable_time

if TYPE_CHECKING:
    from detour._base.stored import Rows

ALWAYS = 2**63 - 1
# The rows of a trace in which its tick is sought.
_LOOKED_AT = 2**17


def _read(value: object) -> bool | float | None:
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str) and value.strip().lower() in ("true", "false"):
        return value.strip().lower() == "true"
    try:
        length = parse_time(value)
    except DetourError:
        raise DetourError(
            f'{value!r:.60} does not fit. Give True, False, or a time such as "10us".'
        ) from None
    # Python takes True for equal to one second, and so would a comparison of two studies.
    if length >= 1:
        raise DetourError(f"{value!r:.60} is a second or more. To keep all detours, give True.")
    return length or False


if TYPE_CHECKING:
    from detour._base.fields import Converts

    Pinned = Converts[bool | float | None, bool | float | str | None]
else:
    Pinned = Annotated[
        object,
        read_with(_read),
        PlainSerializer(lambda value: format_time(value) if type(value) is float else value),
    ]


def suggested_for(rows: "Rows") -> str:
    """A sentence with a length that keeps a trace's timer tick on its core."""
    import numpy as np

    from detour._readers.traces.ticks import find_trains

    starts, durations = rows[rows[:, 1] > 0][:_LOOKED_AT].T / 1e12
    if len(starts) == 0:
        return "It has no detours, so give pinned=True."
    trains = find_trains(starts, durations, lambda _: None)
    tick = max(trains, key=lambda train: len(train.members), default=None)
    usual = durations if tick is None else durations[tick.members]
    # A tick's longer detours have other work riding on them.
    limit = 2 * float(np.median(usual))
    given = f'pinned="{format_time(float(f"{limit:.2g}"))}"'
    if tick is None:
        return f"It shows no timer tick; {given} keeps the detours up to twice its usual one."
    return (
        f"It has a tick every {readable_time(tick.period, 3)} that takes about "
        f"{readable_time(limit / 2, 2)}, which {given} keeps."
    )
