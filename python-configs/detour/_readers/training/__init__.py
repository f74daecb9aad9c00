"""Traces of training jobs: a row for each operation of each worker."""
