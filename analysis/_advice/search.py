"""Searches a ladder of round settings for the last one whose slowdown is within a limit."""

import bisect
import math
from collections.abc import Callable, Sequence

_STEPS = ("1", "1.2", "1.5", "2", "2.5", "3", "4", "5", "6", "8")


def ladder(least: float, most: float) -> list[float]:
    """`least`, and the round numbers above it up to `most`: ten to a decade."""
    values = (float(f"{step}e{power}") for power in range(-9, 7) for step in _STEPS)
    return [least, *(value for value in values if least < value <= most)]


def rounded_up(value: float, digits: int) -> float:
    power = math.floor(math.log10(value)) - digits + 1
    return float(f"{math.ceil(value / 10**power - 1e-9)}e{power}")


def last_within(settings: Sequence[float], guess: float, holds: Callable[[float], bool]) -> int:
    """The index of a setting that holds while the next does not, or -1 if the first fails.

    It widens its steps from the guess, and then halves them, so a good guess takes two trials.
    """
    good, bad, step = -1, len(settings), 1
    at = max(bisect.bisect_right(settings, guess) - 1, 0)
    while bad - good > 1:
        if holds(settings[at]):
            good = at
        else:
            bad = at
        if bad == len(settings):
            at = min(good + step, bad - 1)
        else:
            at = max(bad - step, 0) if good < 0 else (good + bad) // 2
        step *= 2
    return good
