"""The readers of OSU's, Intel's and Netgauge's benchmarks, and of tables of times."""

import pytest
from support.benchmark_files import IMB, NETGAUGE, OSU, TABLE

import detour as dt

COLUMNS = ["operation", "algorithm", "nodes", "ranks_per_node", "bytes", "time_us"]


def read(tmp_path, text, name="run.out", **options):
    (tmp_path / name).write_text(text)
    table = dt.read_benchmarks(tmp_path / name, **options)
    assert list(table.columns) == COLUMNS
    return {(row[0], *row[2:5]): pytest.approx(row[5]) for row in table.itertuples(index=False)}


def test_osus_tests_are_found_among_a_job_scripts_chatter(tmp_path):
    assert read(tmp_path, OSU) == {
        ("pingpong", 2, 1, 8): 1.25,
        ("pingpong", 2, 1, 1048576): 90.5,
        ("stream", 2, 1, 8): 0.25,
        ("stream", 2, 1, 1048576): 1048576 / 12000,
        ("stream", 2, 4, 8): 4 / 10,
        # The median of three runs.
        ("allreduce", 4, 32, 4): 7.5,
        ("allreduce", 4, 32, 1024): 21.0,
        ("barrier", 4, 32, 0): 6.5,
    }


def test_imbs_tests_on_fewer_ranks_have_the_first_nodes(tmp_path):
    expected = {
        ("pingpong", 1, 2, 0): 0.5,
        ("pingpong", 1, 2, 1024): 0.75,
        ("broadcast", 1, 4, 8): 1.5,
        ("broadcast", 2, 4, 8): 3.25,
    }
    assert read(tmp_path, IMB, nodes=2) == read(tmp_path, IMB, ranks_per_node=4) == expected
    assert read(tmp_path, IMB, "imb_2nodes.out") == expected
    assert ("pingpong", 2, 1, 0) in read(tmp_path, IMB, nodes=8)


def test_netgauges_files(tmp_path):
    assert read(tmp_path, NETGAUGE) == {("pingpong", 2, 1, 1): 2.0, ("pingpong", 2, 1, 1024): 4.0}
    assert read(tmp_path, "#size\trtt\n1\t2.5\n1\t9.0\n1\t2.0\n") == {("pingpong", 2, 1, 1): 2.5}
    loggp = "# size n PRTT(1,0,s) PRTT(n,0,s)\n1 10 4.0 8.5 50.3 2.0 0.25 0.75 -nan -nan -nan\n"
    assert read(tmp_path, loggp) == {
        (name, 2, 1, 1): time
        for name, time in (("stream", 0.5), ("pingpong", 2), ("overhead", 0.5))
    }
    times = "#MessageSize Rank0Time(us) Rank1Time(us) \n16 1.0 5.0 \n16 7.0 2.0 \n16 3.0 3.0 \n"
    found = read(tmp_path, times, "nwaydissemination_2_16.csv", ranks_per_node=1)
    assert found == {("allreduce", 2, 1, 16): 5.0}


@pytest.mark.parametrize(
    ("line", "name", "shape"),
    [
        ("srun -N 4 -n 128 ./osu_allreduce", "a.out", (4, 32)),
        ("+ srun --nodes=2 --ntasks-per-node=8 osu_allreduce", "a.out", (2, 8)),
        ("mpirun -np 96 --map-by ppr:24:node osu_allreduce", "a.out", (4, 24)),
        ("mpiexec -n 16 -ppn 2 osu_allreduce", "a.out", (8, 2)),
        ("aprun -n 48 -N 24 osu_allreduce", "a.out", (2, 24)),
        ("jsrun -n 8 -a 2 -r 4 osu_allreduce", "a.out", (2, 8)),
        ("SLURM_JOB_NUM_NODES=3\nSLURM_NTASKS=12", "a.out", (3, 4)),
        ("", "allreduce_4nodes_ppn32.out", (4, 32)),
        ("mpirun -np 64 osu_allreduce", "osu-16n-2026.out", (16, 4)),
        ("srun -N 2 -n 4 osu_allreduce", "job_64_nodes.out", (2, 2)),
        ("srun -N 2 -n 4 osu_allreduce\nsrun: Step created for job 7", "8nodes_ppn4.out", (2, 2)),
        ("srun -N 8 -n 8 hostname", "a_8nodes_ppn64.out", (8, 64)),
        ("mpiexec.hydra -n 512 \\\n  -perhost 64 osu_allreduce", "a.out", (8, 64)),
        ("mpirun -np 8 -H a:4,b:4,c:4 osu_allreduce", "a.out", (2, 4)),
        ("jsrun --nrs 16 --tasks_per_rs 4 --rs_per_host 2 osu_allreduce", "a.out", (8, 8)),
        ("ppn=16\nsrun -N 2 osu_allreduce", "a_8nodes.out", (2, 16)),
        ("", "allreduce_ppn32_nodes4.out", (4, 32)),
        ("", "slurm-81234_nodes4_ppn32.out", (4, 32)),
        ("", "allreduce_8nodes_512ranks.out", (8, 64)),
    ],
)
def test_the_nodes_come_from_the_command_the_chatter_or_the_name(tmp_path, line, name, shape):
    text = f"{line}\n# OSU MPI Allreduce Latency Test v7.4\n# Size Avg Latency(us)\n4  2.50\n"
    assert read(tmp_path, text, name) == {("allreduce", *shape, 4): 2.5}
    assert read(tmp_path, text, name, nodes=5, ranks_per_node=7) == {("allreduce", 5, 7, 4): 2.5}


ALLREDUCE = "# OSU MPI Allreduce Latency Test\n4  2.50\n"
LATENCY = "# OSU MPI Latency Test\n8  0.30\n"


@pytest.mark.parametrize(
    ("above", "name"),
    [
        ("", "job_1234_nodes_8_ppn64.out"),
        ("", "ar_ppn32_n4.out"),
        ("srun -N 4-8 -n 512 osu_allreduce", "a.out"),
        ("SLURM_JOB_NUM_NODES=8\nSLURM_NTASKS=512\nsrun -N 2 osu_allreduce", "a.out"),
        ("SLURM_JOB_NUM_NODES=4\nppn=32\nmpirun -np 64 osu_allreduce", "a.out"),
    ],
)
def test_what_leaves_the_layout_open_is_not_guessed(tmp_path, above, name):
    with pytest.raises(dt.DetourError, match="nothing tells the"):
        read(tmp_path, f"{above}\n{ALLREDUCE}", name)


@pytest.mark.parametrize(
    ("above", "name", "nodes"),
    [
        ("srun -N 1 -n 2 osu_latency\nsrun: job 5 queued and waiting for resources", "a.out", 1),
        ("mpirun -np 2 -H a,a osu_latency", "a.out", 1),
        ("mpirun -np 2 -host a:2,b:2 osu_latency", "a.out", 1),
        ("mpirun -np 2 -H a,b osu_latency", "a.out", 2),
        ("", "latency_1node.out", 1),
        ("", "lat_run1_node5_node6.out", 2),
        ("", "lat_n1_n2.out", 2),
    ],
)
def test_where_a_ping_pong_ran(tmp_path, above, name, nodes):
    assert read(tmp_path, f"{above}\n{LATENCY}", name) == {("pingpong", nodes, 3 - nodes, 8): 0.3}


def test_other_numbers_do_not_pass_for_a_tests_rows(tmp_path):
    alone = read(tmp_path, LATENCY)
    assert read(tmp_path, LATENCY.replace("0.30", "0.30  Pass") + "real 0m1s\n2 4\n") == alone
    for title in ("MPI_Put Latency", "OpenSHMEM Put", "MPI-CUDA Latency"):
        with pytest.warns(dt.DetourWarning, match="left out"):
            assert read(tmp_path, f"{LATENCY}# OSU {title} Test\n8  20.00\n16  21.00\n") == alone
    assert read(tmp_path, LATENCY.replace("MPI", "MPI-CUDA")) == alone
    with pytest.warns(dt.DetourWarning, match="from 0.3 to 2.1 µs"):
        read(tmp_path, LATENCY + LATENCY.replace("0.30", "2.10"))


def test_labels_of_ranks_and_tests_that_detour_does_not_read(tmp_path):
    labelled = "".join(f"  0: {line}\n" for line in OSU.splitlines())
    assert read(tmp_path, labelled) == read(tmp_path, OSU)
    other = "# OSU MPI Non-blocking Allreduce Latency Test v7.4\n4  9.00  1.00  8.00  3.00\n"
    with pytest.warns(dt.DetourWarning, match="left out: .*non-blocking"):
        assert read(tmp_path, other + OSU) == read(tmp_path, OSU, "b.out")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "run.out: it is empty. Give the output of OSU"),
        ("Job 17 started\n1 2 3\n", "run.out: its format is unknown. Give"),
        (OSU[: OSU.index("90.50") + 3], r"run.out:\d+: the file breaks off"),
        (OSU[: OSU.index("90.50") - 3], "breaks off"),
        (OSU[: OSU.index("# Size")], "breaks off"),
        (IMB[: IMB.index("0.75") + 2], "breaks off"),
        (NETGAUGE[:-12], "breaks off"),
        (IMB, r"run.out:\d+: nothing tells the node count .* nodes or ranks_per_node"),
        ("# OSU MPI Allreduce Latency Test\n4  2.50\n", "node count .* nodes and ranks_per_node"),
        ("nodes: 4\n# OSU MPI Allreduce Latency Test\n4  2.50\n", "tells the ranks per node"),
        ("# OSU MPI Multi Latency Test\n4  2.50\n", "no test that detour reads, but only: .*multi"),
        (LATENCY + "16  nan\n32  0.40\n", "run.out:3: this measurement failed"),
        (LATENCY + "1048576 9", "breaks off"),
        (TABLE.replace("time_us", "time"), "no unit. Call it time_us"),
        (TABLE.replace("allreduce", "alreduce"), "run.out:4: .* Did you mean 'allreduce'"),
        (TABLE.replace(",4,32,", ",0,32,"), "run.out:4: nodes: 0.* is too small"),
        (TABLE.replace("nodes,", "hosts,"), "it has no column nodes"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(tmp_path, text, message):
    with pytest.raises(dt.DetourError, match=message):
        read(tmp_path, text)


def test_ranks_that_do_not_fill_the_nodes_are_refused(tmp_path):
    with pytest.raises(dt.DetourError, match="had 8 ranks, which are not 1 nodes of 4"):
        read(tmp_path, IMB, nodes=1, ranks_per_node=4)


@pytest.mark.parametrize(
    "given", [{"nodes": 2}, {"ranks_per_node": 32}, {"nodes": 2, "ranks_per_node": 32}]
)
def test_several_pairs_need_not_fill_their_nodes(tmp_path, given):
    text = OSU[OSU.index("# OSU MPI Multiple") : OSU.index("srun -N 4")]
    assert read(tmp_path, text, **given) == {("stream", 2, 4, 8): 0.4}


def times_of(table, operation):
    return dict(table[table.operation == operation][["bytes", "time_us"]].itertuples(index=False))


@pytest.mark.parametrize(
    ("name", "options", "shape", "expected"),
    [
        ("osu-lassen/lassen_osu_4_nodes.out", {}, (4, 1), (2.665, 573.495)),
        ("osu-lassen/lassen_osu_128_nodes.out", {}, (128, 1), (13.465, 437.89)),
        (
            "osu-aws-hpc6a/osu-256n-1322-iter-5.out",
            {"ranks_per_node": 96},
            (256, 96),
            (606.27, 8086.84),
        ),
        (
            "imb-uk/archer2/IMB_Allreduce_4nodes_CrayMPICH_202011141335.out",
            {},
            (4, 128),
            (10.05, 4659),
        ),
    ],
)
def test_real_allreduces(data, name, options, shape, expected):
    table = dt.read_benchmarks(data(f"benchmarks/{name}"), **options)
    rows = table[table.operation == "allreduce"]
    assert set(zip(rows.nodes, rows.ranks_per_node, strict=True)) == {shape}
    times = times_of(table, "allreduce")
    assert (times[4], times[2**20]) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    ("name", "table", "operation"),
    [
        ("osu-lassen/lassen_osu_4_nodes.out", "lassen", "stream"),
        ("osu-stackhpc/csd3-ib/rfm_Osu_bw_job.out", "csd3-ib", "stream"),
        ("osu-stackhpc/alaska-roce/rfm_Osu_latency_job.out", "alaska-roce", "pingpong"),
        ("netgauge/alps/ng_one_one_mpi_stripe1.cmdout", "netgauge-alps", "pingpong"),
        ("netgauge/daint/nwaydissemination_nocompute_16_16.csv", "netgauge-daint", "allreduce"),
    ],
)
def test_real_files_agree_with_the_tables_that_were_derived_from_them(data, name, table, operation):
    found = times_of(dt.read_benchmarks(data(f"benchmarks/{name}"), ranks_per_node=1), operation)
    derived = dt.read_benchmarks(data(f"benchmarks/tables/{table}.csv")).query("nodes in (2, 16)")
    expected = times_of(derived, operation)
    assert {size: found[size] for size in expected} == pytest.approx(expected, rel=0.01)
