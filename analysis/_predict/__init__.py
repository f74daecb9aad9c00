"""Predicts runtimes on larger machines, with intervals."""
