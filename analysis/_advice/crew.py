"""Shares the cores among searches that do not depend on each other."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import TypeVar

from detour._base.progress import Report, each_of, stopping_at
from detour._base.resources import usable_cores

_Answer = TypeVar("_Answer")


class Crew:
    """Runs searches side by side, since one small run gains little from a second core."""

    def __init__(self, workers: int) -> None:
        self._cores = min(workers, usable_cores())
        self._unfinished = 0

    @property
    def threads(self) -> int:
        """The threads for a run that starts now. Results do not depend on them."""
        return max(self._cores // max(self._unfinished, 1), 1)

    def answers(
        self, searches: Sequence[Callable[[], _Answer]], report: Report, *, together: bool
    ) -> list[_Answer]:
        if not together or self._cores == 1:
            return [search() for search in each_of(searches, report)]
        stop = threading.Event()

        def work(search: Callable[[], _Answer]) -> _Answer:
            with stopping_at(stop):
                return search()

        with ThreadPoolExecutor(self._cores, "detour-advice") as pool:
            try:
                self._unfinished = len(searches)
                futures = [pool.submit(work, search) for search in searches]
                for future in as_completed(futures):
                    future.result()
                    self._unfinished -= 1
                    report(1 - self._unfinished / len(searches))
            finally:
                stop.set()
                pool.shutdown(wait=False, cancel_futures=True)
                self._unfinished = 0
        return [future.result() for future in futures]
