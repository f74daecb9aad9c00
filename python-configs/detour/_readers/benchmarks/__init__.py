"""The readers of MPI benchmarks: those of OSU, Intel and Netgauge, and plain tables."""
