"""Lets results, and the analyses of them, show as tables: in a notebook, or as text."""

from collections.abc import Sequence


def as_text(header: Sequence[str], body: Sequence[Sequence[str]]) -> str:
    """Names on the left, and figures to the right."""
    rows = [header, *body]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])])
        for name, *cells in rows
    )


class ShownInNotebooks:
    """Each subclass needs an entry in `_KINDS` of `analysis/_report/notebook.py`."""

    def _repr_html_(self) -> str:
        from detour.analysis._report.notebook import to_html

        return to_html(self)
