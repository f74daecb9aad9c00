"""Reading text as people save it, and writing files so that a failure harms nothing."""

import codecs
import contextlib
import io
import os
import re
from collections.abc import Iterator
from pathlib import Path

from detour._base.checksums import opened
from detour._base.errors import DetourError

# Given more code pages to choose from, a guess goes wrong on short files.
_NARROW = ("ascii", "utf-8", "utf-8-sig", "cp1252")
_WIDE = ("utf-16", "utf-16-le", "utf-16-be", "utf-32")
# chardet takes a short text with a control character, such as a colour's, for no text at all.
_WITHOUT_CONTROLS = bytes.maketrans(bytes(range(1, 32)), b" " * 31)


def unpacked(path: Path) -> Iterator[bytes]:
    """A file's content in pieces. It may be packed with gzip, bzip2, xz or zstd."""
    from xopen import xopen

    with opened(path) as raw, xopen(raw, "rb", threads=0) as file:
        try:
            yield from iter(lambda: file.read(2**20), b"")
        except Exception as error:  # Each format has errors of its own.
            if isinstance(error, MemoryError) or getattr(error, "errno", None):
                raise
            raise DetourError(
                f"{path}: its compression is damaged ({error}). Copy it again."
            ) from None


def cannot_read(path: object, error: OSError) -> DetourError:
    return DetourError(
        f"{path}: it cannot be read ({error.strerror}). Check the name and the permissions."
    )


def _content(path: Path, limit: int) -> bytes:
    too_large = DetourError(f"{path}: it holds over {limit // 2**20:,} MiB. Give a smaller file.")
    data = io.BytesIO()
    try:
        if path.stat().st_size > limit:
            raise too_large
        for piece in unpacked(path):
            data.write(piece)
            if data.tell() > limit:
                raise too_large
    except OSError as error:
        raise cannot_read(path, error) from None
    return data.getvalue().removeprefix(codecs.BOM_UTF8)


def _is_ascii(data: bytes) -> bool:
    return data.isascii() and b"\0" not in data


def _encoding(data: bytes) -> str | None:
    if _is_ascii(data):  # To load chardet and its models would take a tenth of a second.
        return "ascii"
    import chardet

    return chardet.detect(
        data.translate(_WITHOUT_CONTROLS),
        max_bytes=len(data) + 1,
        include_encodings=_NARROW + _WIDE,
        compat_names=False,
    )["encoding"]


def is_plain(opening: bytes) -> bool:
    """Whether a file that starts so is text whose ASCII letters stand as they are."""
    return _encoding(opening) in _NARROW


def _text(path: Path, data: bytes) -> str:
    if data.startswith(b"\x89HDF"):
        raise DetourError(
            f"{path}: it is HDF5, not a text file. For a result's study and inputs, use: detour "
            f"unpack {path} FOLDER"
        )
    text = data.decode(_encoding(data) or "utf-8", errors="replace")
    if "\0" in text:
        raise DetourError(f"{path}: it is not a text file. Check the name, or unpack it first.")
    return text


def decoded(path: Path, limit: int) -> str:
    """The text of a file that may be packed, and in UTF-8, UTF-16, UTF-32 or Windows-1252."""
    return _text(path, _content(path, limit))


def read_text(path: Path, limit: int = 2**24) -> str:
    """The same with Unix line ends."""
    return decoded(path, limit).replace("\r\n", "\n").replace("\r", "\n")


def read_utf8(path: Path, limit: int) -> bytes:
    """The same for a reader in C++, with only ASCII's blanks. A plain file is never copied."""
    data = _content(path, limit)
    if not _is_ascii(data):
        data = re.sub(r"[^\S\0-\x7f]", " ", _text(path, data)).encode()
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data


def _beside(path: Path) -> Path:
    return path.with_name(f".{path.name[:100]}.{os.urandom(4).hex()}.part")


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
