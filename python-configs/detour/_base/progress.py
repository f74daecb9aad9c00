"""Progress bars that appear once some work has taken a second."""

import contextlib
import contextvars
import importlib
import io
import sys
import threading
import time
from collections.abc import Callable, Collection, Iterator
from typing import TYPE_CHECKING, Literal, TypeVar

if TYPE_CHECKING:
    from rich.progress import Progress, Task

Report = Callable[[float | None], None]  # the fraction done, or None where that is unknown
_Step = TypeVar("_Step")

_SECONDS_UNSEEN = 1
_SECONDS_A_FRAME = 0.1


_stop: contextvars.ContextVar[threading.Event | None] = contextvars.ContextVar("stop", default=None)


@contextlib.contextmanager
def stopping_at(event: threading.Event) -> Iterator[None]:
    """Ctrl-C for a thread other than the main one: its work ends at a report after the event."""
    token = _stop.set(event)
    try:
        yield
    finally:
        _stop.reset(token)


class _Row:
    def __init__(self, label: str) -> None:
        self.label = label
        self.began = time.monotonic()
        self.fraction: float | None = None

    def report(self, fraction: float | None) -> None:
        if (stop := _stop.get()) is not None and stop.is_set():
            raise KeyboardInterrupt
        self.fraction = fraction


def _bars() -> "Progress":
    from rich.console import Console
    from rich.progress import Progress, TextColumn, TimeElapsedColumn

    return Progress(
        TextColumn("{task.description}", markup=False),
        *Progress.get_default_columns()[1:],
        TimeElapsedColumn(),
        # A warning that passes through the console keeps its lines whole.
        console=Console(stderr=True, soft_wrap=True),
        get_time=time.monotonic,
        transient=True,
        auto_refresh=False,
        redirect_stdout=False,
    )


@contextlib.contextmanager
def _screen(bars: "Progress") -> Iterator[Callable[[], None]]:
    """Yields what draws a frame. In a notebook, rich's own way would need ipywidgets."""
    if bars.console.is_jupyter:
        output = importlib.import_module("IPython.display").display({}, raw=True, display_id=True)
        yield lambda: output.update(bars.make_tasks_table(bars.tasks))
        output.update({"text/plain": ""}, raw=True)
    else:
        with bars:
            yield bars.refresh


class _Display:
    """A row for the work, and one for each part of it. It draws even while none of them reports."""

    def __init__(self) -> None:
        self.rows: list[_Row] = []
        self._done = threading.Event()
        # Importing rich on the other thread would take seconds while this one is busy.
        self._thread = threading.Thread(target=self._draw, args=[_bars()], daemon=True)
        self._thread.start()

    def _draw(self, bars: "Progress") -> None:
        if self._done.wait(_SECONDS_UNSEEN):
            return
        shown: dict[_Row, Task] = {}
        with _screen(bars) as refresh:
            while not self._done.is_set():
                due = [r for r in self.rows.copy() if time.monotonic() - r.began >= _SECONDS_UNSEEN]
                for row in shown.keys() - due:
                    bars.remove_task(shown.pop(row).id)
                for row in due:
                    if row not in shown:
                        bars.add_task(row.label, total=None)
                        shown[row] = bars.tasks[-1]
                        shown[row].start_time = row.began
                    if (fraction := row.fraction) is not None:
                        # At 100%, rich would stop the row's clock.
                        bars.update(shown[row].id, total=1, completed=min(fraction, 0.99))
                refresh()
                self._done.wait(_SECONDS_A_FRAME)

    def close(self) -> None:
        self._done.set()
        self._thread.join()


# False within work that is to show no bar.
_display: contextvars.ContextVar[_Display | Literal[False] | None] = contextvars.ContextVar(
    "display", default=None
)


def _is_watched() -> bool:
    """Whoever starts other threads shows their progress, since two displays garble each other."""
    return threading.current_thread() is threading.main_thread() and (
        (sys.stderr is not None and sys.stderr.isatty()) or "ipykernel" in sys.modules
    )


@contextlib.contextmanager
def progress_bar(label: str, wanted: bool | None = None) -> Iterator[Report]:
    """With `wanted` None, it shows if the one around it does, or on a terminal or in a notebook.

    One that is opened within another shows below it. Print nothing to stdout while one is open.
    """
    display, row = _display.get(), _Row(label)
    row.report(None)  # Short work may never report, and must be stopped too.
    if wanted is None:
        wanted = _is_watched() if display is None else bool(display)
    with contextlib.ExitStack() as stack:
        if wanted:
            display = display or stack.enter_context(contextlib.closing(_Display()))
            display.rows.append(row)
            stack.callback(display.rows.remove, row)
        stack.callback(_display.reset, _display.set(display if wanted else False))
        yield row.report


@contextlib.contextmanager
def working(label: str) -> Iterator[None]:
    """A bar for a whole command, or its decorator. What it prints waits until the bar is gone."""
    held = io.StringIO()
    # Tables fit themselves to a terminal.
    vars(held)["isatty"] = lambda real=sys.stdout: real is not None and real.isatty()
    try:
        with progress_bar(label), contextlib.redirect_stdout(held):
            yield
    finally:
        print(held.getvalue(), end="")


def announce(text: str) -> None:
    """Stands in for a bar where drawing one would disturb the work."""
    if _is_watched():
        print(text, file=sys.stderr, flush=True)


def each_of(steps: Collection[_Step], report: Report) -> Iterator[_Step]:
    """The steps in turn, with the share of them that is done reported."""
    for done, step in enumerate(steps):
        report(done / len(steps))
        yield step
