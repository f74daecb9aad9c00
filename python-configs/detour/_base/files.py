"""Reading text as people save it, and writing files so that a failure harms nothing."""

import codecs
import contextlib
import gzip
import os
import secrets
import zlib
from collections.abc import Iterator
from pathlib import Path

from detour._base.checksums import opened
from detour._base.errors import DetourError

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def _read(path: Path, limit: int) -> bytes:
    too_large = DetourError(f"{path}: it holds over {limit // 2**20:,} MiB. Give a smaller file.")
    if path.stat().st_size > limit:
        raise too_large
    with opened(path) as raw:
        source = gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw
        data = bytearray()
        while chunk := source.read(1 << 24):
            data += chunk
            if len(data) > limit:
                raise too_large
    return bytes(data)


def read_utf8(path: Path, limit: int) -> bytes:
    """A text file as UTF-8 without a byte-order mark. It may be gzipped, UTF-16 or Windows-1252."""
    try:
        data = _read(path, limit)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise DetourError(f"{path}: its compression is damaged ({error}). Copy it again.") from None
    except OSError as error:
        raise DetourError(
            f"{path}: it cannot be read ({error.strerror}). Check the name and the permissions."
        ) from None
    encoding = next((name for mark, name in _MARKS if data.startswith(mark)), None)
    if encoding is None and len(data) >= 4 and data[:4].count(0) == 2 and data[0] + data[1] > 0:
        encoding = "utf-16-be" if data[0] == 0 else "utf-16-le"
    if encoding is not None:
        data = data.decode(encoding, errors="replace").encode()
    if data.startswith(b"\x89HDF"):
        raise DetourError(
            f"{path}: it is HDF5, not a text file. For a result's study and inputs, use: detour "
            f"unpack {path} FOLDER"
        )
    if b"\0" in data:
        raise DetourError(f"{path}: it is not a text file. Check the name, or unpack it first.")
    data = data.removeprefix(codecs.BOM_UTF8)
    if not data.isascii():
        try:
            data.decode()
        except UnicodeDecodeError:
            data = data.decode("cp1252", errors="replace").encode()
    return data


def read_text(path: Path, limit: int = 2**24) -> str:
    """The same as a string, with Unix line ends."""
    return read_utf8(path, limit).decode().replace("\r\n", "\n").replace("\r", "\n")


def _beside(path: Path) -> Path:
    return path.with_name(f".{path.name[:100]}.{secrets.token_hex(4)}.part")


def _cannot_write(path: Path, error: OSError) -> DetourError:
    cause = os.strerror(error.errno) if error.errno else str(error)
    return DetourError(
        f"{path}: it cannot be written ({cause}). Choose a folder that exists and has room."
    )


def require_writable(path: Path) -> None:
    try:
        if path.exists() and not path.is_file():
            raise DetourError(f"{path}: it is a folder or a device. Give the name of a file.")
        probe = _beside(Path(os.path.realpath(path)))
        probe.touch()
        probe.unlink()
    except OSError as error:
        raise _cannot_write(path, error) from None


def _pass_on_permissions(earlier: os.stat_result, path: Path) -> None:
    mode = earlier.st_mode & 0o777
    # Some file systems have no owners or modes, and a user may not be in the earlier group.
    with contextlib.suppress(OSError):
        os.chown(path, -1, earlier.st_gid)
    if path.stat().st_gid != earlier.st_gid:
        mode = mode & ~0o070 | (mode & 0o007) << 3
    with contextlib.suppress(OSError):
        path.chmod(mode)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields another name to write to, which becomes `path` only if all goes well."""
    require_writable(path)
    target = Path(os.path.realpath(path))
    temporary = _beside(target)
    try:
        earlier = target.stat() if target.exists() else None
        if earlier:
            temporary.touch(0o600)
        yield temporary
        with temporary.open("rb") as written:
            os.fsync(written.fileno())
        if earlier:
            _pass_on_permissions(earlier, temporary)
        temporary.replace(target)
    except OSError as error:
        raise _cannot_write(path, error) from None
    finally:
        temporary.unlink(missing_ok=True)
