"""Lets results, and the analyses of them, show as tables in a notebook."""


class ShownInNotebooks:
    """Each subclass needs an entry in `_KINDS` of `analysis/_report/notebook.py`."""

    def _repr_html_(self) -> str:
        from detour.analysis._report.notebook import to_html

        return to_html(self)
