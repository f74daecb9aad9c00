"""Sweeps: one study, run over a grid of changes and seeds."""
