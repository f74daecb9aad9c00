"""Writes HDF5 so that the library never sees a write fail.

After a failed write it cannot close the file, and crashes the process. So it writes through Python,
where a full disk or Ctrl-C is noted, and raised once the library is out of the way.
"""

import contextlib
import os
import signal
import threading
from collections.abc import Iterator
from pathlib import Path

import h5py


class _Stopped(Exception):
    """It is no OSError, which a file that is being copied from would take for its own damage."""


class _Disk:
    """What h5py needs of a file. From the first error on, what is written stays in memory."""

    def __init__(self, descriptor: int) -> None:
        self.error: OSError | None = None
        self._descriptor = descriptor
        self._position = self._size = 0
        self._unwritten: list[tuple[int, bytes]] = []

    @contextlib.contextmanager
    def _noting_error(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.error = self.error or error.with_traceback(None)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def tell(self) -> int:
        return self._position

    def write(self, data: bytes) -> int:
        done = 0
        with memoryview(data) as view, self._noting_error():
            while done < len(view) and self.error is None:
                done += os.pwrite(self._descriptor, view[done:], self._position + done)
        if self.error is not None:
            self._unwritten.append((self._position, bytes(data)))
        self._position += len(data)
        self._size = max(self._size, self._position)
        return len(data)

    def read(self, size: int) -> bytes:
        first, data = self._position, bytearray(size)
        with self._noting_error():
            os.preadv(self._descriptor, [data], first)
        for offset, piece in self._unwritten:
            start, end = max(offset, first), min(offset + len(piece), first + size)
            if start < end:
                data[start - first : end - first] = piece[start - offset : end - offset]
        self._position += size
        return bytes(data)

    def truncate(self, size: int) -> int:
        self._size = size
        with self._noting_error():
            os.ftruncate(self._descriptor, size)
        return size

    def flush(self) -> None:
        """Nothing is buffered here."""


@contextlib.contextmanager
def _signals_held() -> Iterator[list[int]]:
    """Yields the signals that have come, and delivers them at the end."""
    come: list[int] = []
    is_main = threading.current_thread() is threading.main_thread()
    handlers = {
        number: signal.signal(number, lambda number, _: come.append(number))
        for number in (signal.SIGINT, signal.SIGTERM)
        if is_main and callable(signal.getsignal(number))
    }
    try:
        yield come
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for each in come:
            signal.raise_signal(each)


class NewFile(h5py.File):  # type: ignore[misc]
    """A file that is being written. HDF5 1.8's layout is the first with checksums of its own."""

    def __init__(self, disk: _Disk, signals: list[int]) -> None:
        super().__init__(disk, "w", libver=("v108", "v108"))
        self._disk, self._signals = disk, signals

    def stop_if_failed(self) -> None:
        """For between the steps of a long write."""
        if self._disk.error is not None or self._signals:
            raise _Stopped


@contextlib.contextmanager
def new_file(path: Path) -> Iterator[NewFile]:
    with path.open("w+b", buffering=0) as raw, _signals_held() as signals:
        disk = _Disk(raw.fileno())
        try:
            with NewFile(disk, signals) as file:
                yield file
        except _Stopped:
            raise disk.error or InterruptedError("a signal came") from None
        if disk.error is not None:
            raise disk.error
