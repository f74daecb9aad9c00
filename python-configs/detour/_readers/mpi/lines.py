"""The text of one rank's file, and its way through a reader."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from detour._base.files import read_utf8
from detour._native import Mistake, ReaderState, TextReader
from detour._readers.mpi.builder import RankBuilder

_LIMIT = 2**30  # bytes of text in one rank's file, after unpacking
# The first line of either format. Whatever stands before it is a title.
_OPENING = re.compile(
    rb"^[^\S\n]*((?:detour-trace\s|MPI_[\w\x80-\xff]+:[-\d]).*)", re.MULTILINE | re.IGNORECASE
)


class RankText(NamedTuple):
    content: bytes
    titles: int  # the number of lines before the opening
    opening: bytes  # empty if the file is no trace


def text_of(file: Path) -> RankText:
    content = read_utf8(file, _LIMIT)
    if found := _OPENING.search(content):
        return RankText(content, content.count(b"\n", 0, found.start()), found[1])
    return RankText(content, 0, b"")


def pauses_of(reader: TextReader, rank: RankBuilder, form: str) -> Iterator[ReaderState]:
    """Reads all lines, and yields where other ranks are to be read first.

    An error gets the rank's current line. One that cannot be parsed should have this form.
    """
    try:
        while (state := reader.advance()) != ReaderState.DONE:
            if state != ReaderState.READING:
                yield state
    except Mistake as mistake:
        raise rank.error(mistake) from None
    except (ValueError, LookupError):
        raise rank.error(
            f"the line is cut short or damaged; it should read {form!r}. "
            "Copy the whole file, or record the trace again."
        ) from None
