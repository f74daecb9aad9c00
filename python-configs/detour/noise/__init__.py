"""Measures a real machine's noise, replays it, and tells what a trace holds."""

from typing import TYPE_CHECKING

from detour._lazy import lazy_names

if TYPE_CHECKING:
    from detour.noise._convert import convert as convert
    from detour.noise._fit import fit as fit
    from detour.noise._info import Info as Info
    from detour.noise._info import info as info
    from detour.noise._inject import inject as inject
    from detour.noise._measure import measure as measure
else:
    __all__, __getattr__, __dir__ = lazy_names(
        __name__,
        {
            "_convert": ("convert",),
            "_fit": ("fit",),
            "_info": ("Info", "info"),
            "_inject": ("inject",),
            "_measure": ("measure",),
        },
    )
