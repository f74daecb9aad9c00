"""Measures a real machine's noise, replays it, and tells what a trace holds."""

from typing import TYPE_CHECKING

from detour._base.lazy import lazy_names

if TYPE_CHECKING:
    from detour.noise._convert import convert as convert
    from detour.noise._fit import Fit as Fit, fit as fit
    from detour.noise._info import Component as Component, Info as Info, info as info
    from detour.noise._inject import Injection as Injection, inject as inject
    from detour.noise._measure import Measurement as Measurement, measure as measure
else:
    __all__, __getattr__, __dir__ = lazy_names(__name__)
