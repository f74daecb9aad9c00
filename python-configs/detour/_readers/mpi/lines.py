"""The lines of one rank's text file."""

import contextlib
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
    for number, raw in enumerate(text.split("\n")[titles:], start=titles + 1):
        line = raw.strip()
        if line and line[0] != "#":
            rank.line = number
            if not rank.finished:
                yield line
            elif not line.lower().startswith("mpi_finalized"):
                raise Mistake("a call follows MPI_Finalize. Keep one run in each file.")
        elif notes and not rank.finished and notes.match(line):
            yield line


@contextlib.contextmanager
def blaming_line(rank: RankBuilder, form: str) -> Iterator[None]:
    """Gives an error the rank's current line. One that cannot be parsed should have this form."""
    try:
        yield
    except Mistake as mistake:
        raise rank.error(mistake) from None
    except (ValueError, LookupError):
        raise rank.error(
            f"the line is cut short or damaged; it should read {form!r}. "
            "Copy the whole file, or record the trace again."
        ) from None
