"""How the trace of a small run grows to a larger machine."""
