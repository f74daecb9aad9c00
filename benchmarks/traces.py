"""Reading and writing traces, beside the same at a tenth of the size."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from timing import best_time

import detour as dt


def _switches(i: int) -> str:
    start = f"{i // 1000}.{i % 1000:03}"
    return (
        f"<idle>-0 [000] {start}000: sched_switch: swapper/0:0 [120] R ==> a:7 [120]\n"
        f"a-7 [000] {start}{10 + i % 80:03}: sched_switch: a:7 [120] S ==> swapper/0:0 [120]\n"
    )


def _interrupt(i: int) -> str:
    start = f"{i // 1000}.{i % 1000:03}000"
    return f"a-7 [000] {start}: irq_noise: timer:236 start {start}000 duration {900 + i % 80} ns\n"


# Each format's header, its lines for one detour, and the options that it needs.
_FORMATS: dict[str, tuple[str, Callable[[int], str], dict[str, Any]]] = {
    "text": ("# start [ns]\tduration [ns]\n", lambda i: f"{i}000000.25\t{900 + i % 80}.50\n", {}),
    "csv": ("irq,start_ms,duration_ns\n", lambda i: f"timer,{i},{900 + i % 80}\n", {}),
    "fwq": ("2000000\n", lambda i: f"{2_000_900 + i % 80}\n", {"frequency": "2GHz"}),
    "ftq": ("# Ticks per ns: 2\n0 999\n", lambda i: f"{i + 1}000000 {900 + i % 80}\n", {}),
    "trace-cmd": ("cpus=1\n", _switches, {}),
    "osnoise": ("# tracer: osnoise\n", _interrupt, {}),
}


def _write(path: Path, name: str, detours: int) -> dict[str, Any]:
    head, lines, options = _FORMATS[name]
    with path.open("w") as file:
        file.write(head)
        file.writelines(map(lines, range(detours)))
    return options


def trace_loading(folder: Path) -> None:
    """Seconds to load 10 million detours, and that over the time for 1 million. It needs 5 GB."""
    path = folder / "trace"
    for name in _FORMATS:
        small, large = (
            best_time(dt.Trace, path, **_write(path, name, detours)) for detours in (10**6, 10**7)
        )
        size = path.stat().st_size / 1e6
        print(f"{name}, {size:,.0f} MB: {large:.1f} s, {large / small:.1f} times")
    path.unlink()


def trace_conversion(folder: Path) -> None:
    """Seconds to write 10 million detours as CSV, and that over the time to load them."""
    _write(folder / "trace", "text", 10**7)
    start = time.perf_counter()
    trace = dt.Trace(folder / "trace")
    loading = time.perf_counter() - start
    writing = best_time(dt.noise.convert, trace, folder / "trace.csv")
    print(f"{writing:.1f} s, {writing / loading:.1f} times")


BENCHMARKS = (trace_loading, trace_conversion)
