"""Ember's motif lines and load files, and Merlin's topologies."""

import pytest
from support.on_sst import SHORT_ANALYTICS, merlin
from support.studies import same

import detour as dt

TWO_JOBS = """\
[VAR] N=4
[JOB_ID] 7
[NID_LIST] generateNidList=generateNidListInterval(1,{N},2)
[NUM_CORES] 2
[PARAM] nic:txDelay_ns=60
[MOTIF] Init
[MOTIF] Allreduce iterations=20
  compute=20000000
[MOTIF] Fini

[JOB_ID] 3
[NID_LIST] 0, 2
[MOTIF] PingPong messageSize=8

[JOB_ID] 4
[NID_LIST] 4-4
[MOTIF] Null
"""


def read(tmp_path, content):
    (tmp_path / "load").write_bytes(content if isinstance(content, bytes) else content.encode())
    return dt.Ember.from_load_file(tmp_path / "load")


@pytest.mark.parametrize(
    "content",
    [
        TWO_JOBS,
        TWO_JOBS.replace("\n", "\r\n").encode("utf-8-sig"),
        TWO_JOBS.encode("utf-16"),
        TWO_JOBS.lower(),
        "My jobs\n\n" + TWO_JOBS.replace("] ", "]\t").replace("[", "  ["),
    ],
)
def test_a_load_file_reads_the_same_however_it_was_saved(tmp_path, content):
    first, second = read(tmp_path, content).jobs
    assert (first.id, first.nodes, first.ranks_per_node) == (7, (1, 3, 5, 7), 2)
    assert first.motifs == ("Allreduce iterations=20 compute=20000000",)
    assert second == dt.EmberJob(3, [0, 2], ["PingPong messageSize=8"])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[NUM_CORES]", "[NUM_CORE]", r"load:4: .*Did you mean 'NUM_CORES'"),
        ("{N}", "{M}", r"load:3: \{M\} has no value"),
        ("0, 2", "0, x", r"load:12: 'x' is no node"),
        ("0, 2", "0-999999999", r"load:12: the list has more than"),
        ("0, 2", "0, 1", r"load: .*node 1 belongs to job 7"),
        ("[NID_LIST] 0, 2", "", r"load:11: the job has no \[NID_LIST\]"),
        ("Interval", "Mine", r"load:3: the generator 'Mine' is not supported"),
    ],
)
def test_a_bad_load_file_names_its_line(tmp_path, old, new, message):
    with pytest.raises(dt.DetourError, match=message):
        read(tmp_path, TWO_JOBS.replace(old, new))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("loadQOS", "Merlin endpoint"),
        ("loadFAM200", "HadesSHMEM"),
        ("shmemLoadFile", "HadesSHMEM"),
        ("loadNetworkIO", "storage"),
    ],
)
def test_real_files_that_need_more_than_mpi_say_so(data, name, message):
    with pytest.raises(dt.DetourError, match=rf"{name}:\d+: .*{message}.*MPI motifs alone"):
        dt.Ember.from_load_file(data(f"ember-load/{name}"))


@pytest.mark.sst
def test_the_real_files_of_mpi_jobs_run(data):
    with pytest.warns(dt.DetourWarning, match=r"loadfile:18: Halo2D does not read messagesize"):
        two = dt.Ember.from_load_file(data("ember-load/loadfile"))
    four = dt.Ember.from_load_file(data("ember-load/qos.load"))
    assert [job.traffic_class for job in four.jobs] == [0, 1, 2, 3]
    for app, sizes in ((two, {10: 14, 1: 2}), (four, dict.fromkeys([1, 2, 3, 4], 128))):
        result = dt.run(merlin(app.nodes, app=app, topology=dt.FatTree()))
        assert {number: len(job.ranks) for number, job in result.jobs.items()} == sizes
        assert result.runtime == max(job.runtime for job in result.jobs.values())


@pytest.mark.sst
def test_each_job_has_its_own_slowdown(tmp_path):
    app = read(tmp_path, TWO_JOBS)
    result = dt.run(merlin(16, cores=2, app=app, enclaves=[SHORT_ANALYTICS]), tmp_path / "run.h5")
    loaded = dt.load(tmp_path / "run.h5")
    assert same(loaded, result)
    assert loaded.jobs == result.jobs
    assert (result.jobs[7].ranks, result.jobs[3].ranks) == (range(8), range(8, 10))
    assert result.jobs[7].slowdown > 1.03 > result.jobs[3].slowdown
    assert len(result.jobs[7].intervals) == 20


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("Allreduce iteratons=3", "Did you mean 'iterations'"),
        ("Allreduce compute=1ms", "would misread"),
        ("Allreduce compute=1e6", "would misread"),
        ("Allreduce compute=5000000000", "out of Ember's range"),
        ("Halo3D computetime=5000000000", "out of Ember's range"),
        ("Allreduce compute=3000000000", "out of Ember's range"),
        ("Allreduce iterations=0", "out of Ember's range"),
        ("Allreduce count=1 count=2", "twice"),
        ("Allreduce 100", "is no argument"),
        ("ShmemPutLong", "SHMEM"),
        ("Init", "needs motifs"),
    ],
)
def test_a_motif_line_that_ember_would_misread_is_refused(line, message):
    with pytest.raises(dt.DetourError, match=message):
        dt.Ember(line)


def test_a_leading_zero_is_not_octal():
    assert dt.Ember("Allreduce iterations=010").motifs == ("Allreduce iterations=10",)


@pytest.mark.parametrize("kind", [dt.Torus, dt.FatTree, dt.Dragonfly, dt.HyperX])
def test_a_topology_fits_any_node_count_without_much_waste(kind):
    for nodes in (*range(1, 70), 500, 1024, 9856, 100_000):
        assert nodes <= kind()._layout(nodes).endpoints <= 1.4 * nodes + 8
