"""Sweeps: one study, run over a grid of changes and seeds."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from detour._sweep.outcome import Sweep as Sweep
else:
    # The command reads its options with this package, and must not wait for h5py.
    def __getattr__(name: str) -> Any:
        if name != "Sweep":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from detour._sweep.outcome import Sweep

        return Sweep
