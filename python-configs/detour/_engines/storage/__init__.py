"""Simulates a file system alone."""
