"""Runs the named benchmarks, or all. docs/reference/performance.md holds their results."""

import sys
import tempfile
from pathlib import Path

import beside_peer
import beside_revision
import closed_loop
import coverage_study
import embedded
import file_system
import growth
import loads
import on_sst
import prediction
import real_kernel
import real_networks
import real_nodes
import real_program
import replay
import shards
import task_runtime
import trace_text
import tracer
import traces
import training

for benchmark in (
    *beside_peer.BENCHMARKS,
    *beside_revision.BENCHMARKS,
    *embedded.BENCHMARKS,
    *loads.BENCHMARKS,
    *prediction.BENCHMARKS,
    *coverage_study.BENCHMARKS,
    *file_system.BENCHMARKS,
    *task_runtime.BENCHMARKS,
    *training.BENCHMARKS,
    *traces.BENCHMARKS,
    *closed_loop.BENCHMARKS,
    *real_kernel.BENCHMARKS,
    *real_networks.BENCHMARKS,
    *real_nodes.BENCHMARKS,
    *real_program.BENCHMARKS,
    *trace_text.BENCHMARKS,
    *tracer.BENCHMARKS,
    *growth.BENCHMARKS,
    *replay.BENCHMARKS,
    *shards.BENCHMARKS,
    *on_sst.BENCHMARKS,
):
    if benchmark.__name__ in sys.argv[1:] or not sys.argv[1:]:
        print(f"\n{benchmark.__name__}: {benchmark.__doc__}", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            benchmark(Path(folder))
