"""Skipping for want of a file that is not part of the repository."""

import pytest


class Absent(pytest.skip.Exception):
    """Skips a test, even where DETOUR_REQUIRE_SST lets nothing else do so."""
