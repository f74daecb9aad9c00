"""Runs a study: on the embedded engine, on SST, or on the file system alone."""
