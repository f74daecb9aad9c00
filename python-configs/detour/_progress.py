"""Progress bars that appear once some work has taken a second."""

import contextlib
import contextvars
import sys
import threading
import time
from collections.abc import Callable, Collection, Iterator
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

Report = Callable[[float | None], None]  # the fraction done, or None where that is unknown
_Step = TypeVar("_Step")

_SECONDS_UNSEEN = 1
_SECONDS_A_FRAME = 0.1


class _Row:
    def __init__(self, label: str) -> None:
        self.label = label
        self.due = time.monotonic() + _SECONDS_UNSEEN
        self.fraction: float | None = None

    def report(self, fraction: float | None) -> None:
        self.fraction = fraction


def _bars() -> "Progress":
    from rich.console import Console
    from rich.progress import Progress, TimeElapsedColumn

    return Progress(
        *Progress.get_default_columns(),
        TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        auto_refresh=False,
        redirect_stdout=False,
    )


class _Display:
    """A row for the work, and one for each part of it. It draws even while none of them reports."""

    def __init__(self) -> None:
        self.rows: list[_Row] = []
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._draw, daemon=True)
        self._thread.start()

    def _draw(self) -> None:
        if self._done.wait(_SECONDS_UNSEEN):
            return
        shown: dict[_Row, TaskID] = {}
        with _bars() as bars:
            while not self._done.is_set():
                due = [row for row in self.rows.copy() if row.due <= time.monotonic()]
                for row in shown.keys() - due:
                    bars.remove_task(shown.pop(row))
                for row in due:
                    if row not in shown:
                        shown[row] = bars.add_task(row.label, total=None)
                    if row.fraction is not None:
                        bars.update(shown[row], total=1, completed=row.fraction)
                bars.refresh()
                self._done.wait(_SECONDS_A_FRAME)

    def close(self) -> None:
        self._done.set()
        self._thread.join()


_display: contextvars.ContextVar[_Display | None] = contextvars.ContextVar("display", default=None)


@contextlib.contextmanager
def progress_bar(label: str, wanted: bool | None = None) -> Iterator[Report]:
    """With `wanted` None, it shows only on a terminal or in a notebook.

    One that is opened within another shows below it. Print nothing to stdout while one is open.
    """
    if wanted is None:
        wanted = (sys.stderr is not None and sys.stderr.isatty()) or "ipykernel" in sys.modules
    row = _Row(label)
    with contextlib.ExitStack() as stack:
        if wanted:
            if (display := _display.get()) is None:
                display = stack.enter_context(contextlib.closing(_Display()))
                stack.callback(_display.reset, _display.set(display))
            display.rows.append(row)
            stack.callback(display.rows.remove, row)
        yield row.report


def each_of(steps: Collection[_Step], report: Report) -> Iterator[_Step]:
    """The steps in turn, with the share of them that is done reported."""
    for done, step in enumerate(steps):
        report(done / len(steps))
        yield step
