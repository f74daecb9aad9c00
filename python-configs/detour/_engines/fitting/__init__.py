"""Fits a Fabric to the times that benchmarks measured."""
