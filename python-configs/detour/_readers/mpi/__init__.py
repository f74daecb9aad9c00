"""Readers that turn MPI traces into one table of calls."""
