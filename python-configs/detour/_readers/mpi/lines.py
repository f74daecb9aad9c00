"""The lines of one rank's text file."""

import re
from collections.abc import Iterator

from detour._base.files import read_text
from detour._readers.mpi.builder import Mistake, RankBuilder

LIMIT = 2**30  # bytes of text in one rank's file, after unpacking
# The first line of either format. Whatever stands before it is a title.
OPENING = re.compile(r"^[^\S\n]*(detour-trace\s|MPI_\w+:[-\d])", re.MULTILINE | re.IGNORECASE)


def lines(rank: RankBuilder, notes: re.Pattern[str] | None = None) -> Iterator[str]:
    """Yields all but titles, blank lines and comments, and keeps the rank's line number current.

    Comments that match `notes` are yielded too.
    """
    text = read_text(rank.file, LIMIT)
    titles = text.count("\n", 0, found.start()) if (found := OPENING.search(text)) else 0
    for number, raw in enumerate(text.split("\n"), start=1):
        line = raw.strip()
        if line and line[0] != "#" and number > titles:
            rank.line = number
            if rank.finished and not line.lower().startswith("mpi_finalized"):
                raise Mistake("a call follows MPI_Finalize. Keep one run in each file.")
            if not rank.finished:
                yield line
        elif notes and number > titles and not rank.finished and notes.match(line):
            yield line


def damaged(rank: RankBuilder, form: str) -> Exception:
    return rank.error(
        f"the line is cut short or damaged; it should read {form}. "
        "Copy the whole file, or record the trace again."
    )
