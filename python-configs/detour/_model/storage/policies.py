"""The names of the policies."""

import re
from collections.abc import Sequence
from typing import Annotated

from detour._base.description import plain_name
from detour._base.errors import DetourError, suggestion
from detour._base.fields import read_with

_ORDERS = ("round-robin", "min-dilation", "max-sys-eff", "min-max-0.5")
ONLINE = ("fair", *_ORDERS, *(f"priority-{name}" for name in _ORDERS))
PERIODIC = ("insert-throughput", "insert-congestion", "persched")


def policy_name(value: object, advised: Sequence[str] = ONLINE + PERIODIC) -> str:
    """The usual spelling. An error advises only those policies that the caller takes."""
    if not isinstance(value, str):
        raise DetourError(f"{value!r:.60} is no name. Use one of: {', '.join(advised)}.")
    plain = plain_name(value)
    if plain.endswith("priority"):
        plain = "priority" + plain.removesuffix("priority")
    if found := re.fullmatch(r"(priority)?minmax(.*)", plain):
        if not re.fullmatch(r"0(\.\d{1,9})?|\.\d{1,9}|1(\.0*)?", found[2]):
            raise DetourError(f'{value!r:.60} needs a γ from 0 to 1. Write it like "min-max-0.5".')
        gamma = f"{float(found[2]):.9f}".rstrip("0").rstrip(".")
        return f"{'priority-' if found[1] else ''}min-max-{gamma}"
    for name in ONLINE + PERIODIC:
        if plain_name(name) == plain:
            return name
    raise DetourError(f"there is no policy {value!r:.60}. {suggestion(value, advised)}")


Policy = Annotated[str, read_with(lambda value: policy_name(value))]
OnlinePolicy = Annotated[str, read_with(lambda value: policy_name(value, ONLINE))]
