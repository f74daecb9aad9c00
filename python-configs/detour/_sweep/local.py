"""Runs tasks on this computer's cores.

Threads suffice, since the engine runs without Python's lock and SST is a process of its own. They
also share the traces, and need nothing of the caller's script.
"""

import collections
import threading
from collections.abc import Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait

from detour._base.errors import DetourError
from detour._base.progress import Report
from detour._base.resources import free_memory
from detour._sweep.kinds import Task
from detour._sweep.store import Store


class _Stopped(Exception):
    """Ends a simulation from within its report of progress."""


def run_here(
    tasks: Mapping[str, Task], store: Store, cores: int, report: Report, errors: dict[str, str]
) -> None:
    """Adds each outcome to the store as it comes, and notes in `errors` why a task failed."""
    stop = threading.Event()
    fractions: dict[str, float] = {}

    def work(name: str, threads: int) -> None:
        def note(fraction: float | None) -> None:
            if stop.is_set():
                raise _Stopped
            fractions[name] = fraction or 0

        try:
            outcome = store.kind.simulate(tasks[name], threads, note)
        except _Stopped:
            return
        except Exception as error:
            errors[name] = str(error) if isinstance(error, DetourError) else repr(error)
            return
        # A full disk would fail every task alike, so that error ends the sweep.
        store.add(name, outcome)

    def turn(name: str) -> tuple[float, list[str]]:
        return -tasks[name].memory, [str(reading.path) for reading in tasks[name].readings]

    # The largest go first, so that the small ones fill the gaps at the end. Those with the same
    # files follow each other, so that few files are held at once.
    waiting = sorted(tasks, key=turn)[::-1]
    uses = collections.Counter(reading for task in tasks.values() for reading in task.readings)
    running: dict[Future[None], tuple[str, int]] = {}
    room = free_memory()
    ahead = sum(task.memory for task in tasks.values())
    with ThreadPoolExecutor(cores, "detour-sweep") as pool:
        try:
            while waiting or running:
                while waiting and (idle := cores - sum(used for _, used in running.values())):
                    taken = sum(tasks[name].memory for name, _ in running.values())
                    needed = max(tasks[waiting[-1]].memory, 1)
                    fitting = min(int((room - taken) // needed), len(waiting))
                    if running and fitting < 1:
                        break
                    # A task that dwarfs the rest would otherwise end alone, on one core.
                    share = int(cores * needed / max(ahead + taken, needed))
                    threads = min(max(idle // max(fitting, 1), share, 1), idle)
                    name = waiting.pop()
                    ahead -= tasks[name].memory
                    running[pool.submit(work, name, threads)] = name, threads
                for future in wait(running, 0.1, FIRST_COMPLETED).done:
                    for reading in tasks[running.pop(future)[0]].readings:
                        uses[reading] -= 1
                        if not uses[reading]:
                            reading.rest()
                    future.result()
                begun = sum(fractions.get(name, 0) for name, _ in running.values())
                report((len(tasks) - len(waiting) - len(running) + begun) / len(tasks))
        finally:
            stop.set()
