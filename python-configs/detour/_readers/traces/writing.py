"""Writes a trace whose interrupts are known, in the one format that tells them from threads."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from detour._base.stored import Rows


def osnoise_lines(rows: "Rows") -> Iterator[bytes]:
    """From rows of start, duration, and the part of that which no thread caused."""

    def event(name: bytes, start: int, length: int) -> bytes:
        time = b"%d.%012d" % divmod(start, 10**12)
        return b"detour-1 [000] %s: %s: any:1 start %s duration %d ps\n" % (
            time,
            name,
            time,
            length,
        )

    yield b"# tracer: osnoise\n"
    for start, duration, interrupts in rows.tolist():
        if interrupts or not duration:
            yield event(b"irq_noise", start, interrupts)
        if duration > interrupts:
            yield event(b"thread_noise", start + interrupts, duration - interrupts)
