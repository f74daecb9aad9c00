"""Measures a real machine's noise, replays it, and tells what a trace holds."""

from typing import TYPE_CHECKING

from detour._base.lazy import lazy_names

if TYPE_CHECKING:
    from detour.noise._convert import convert as convert
    from detour.noise._fit import Fit as Fit
    from detour.noise._fit import fit as fit
    from detour.noise._info import Component as Component
    from detour.noise._info import Info as Info
    from detour.noise._info import info as info
    from detour.noise._inject import Injection as Injection
    from detour.noise._inject import inject as inject
    from detour.noise._measure import Measurement as Measurement
    from detour.noise._measure import measure as measure
else:
    __all__, __getattr__, __dir__ = lazy_names(
        __name__,
        {
            "noise._convert": ("convert",),
            "noise._fit": ("Fit", "fit"),
            "noise._info": ("Component", "Info", "info"),
            "noise._inject": ("Injection", "inject"),
            "noise._measure": ("Measurement", "measure"),
        },
    )
