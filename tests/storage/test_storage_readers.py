"""Jobs from tables and Darshan logs, alone and named by a study."""

import contextlib
import re

import pytest

import detour as dt
from detour.storage import Job, Study, read_darshan, read_jobs, run

JOBS = [Job(64, 90, "1.5GB", 10, name="ocean"), Job(8, 0.5, "20GB", 3, 60, name="007")]
PLAIN = "name,nodes,compute (s),volume (GB),instances,release (s)\nocean,64,90,1.5,10,0\n"
PLAIN += "007,8,0.5,20,3,60\n"
HEAD = "nodes,compute (s),volume (GB),instances\n"
PHASES = "name,phase,nodes,compute (s),volume (B),instances\n"
PLATFORM = '[platform]\nnodes = 4096\nnode_bandwidth = "1GB/s"\nbandwidth = "50GB/s"\n'


def written(path, text):
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        ("Our jobs\r\n\r\n" + PLAIN.replace("\n", "\r\n")).encode("utf-16"),
        PLAIN.replace(",", ";").replace(".", ","),
        PLAIN.replace(",", "\t").upper().replace("OCEAN", "ocean"),
        "App,NNodes,Work,Data,Iterations,Start\n"
        "ocean,64,1.5min,1500 MB,10,\n007,8,500 ms,20GB,3,1min",
        "job nodes compute_ms volume_MB n arrival_s\nocean 64 90000 1500 10 0\n007 8 500 2e4 3 60",
        "JobID,user,nodes,w [s],bytes,count,start (min)\n"
        "ocean,x,64,90,1.5e9,10,0\n007,y,8,.5,2e10,3,1",
        "name;nodes;compute;volume;instances;release\n"
        "ocean;64;90s;1,5 GB;10;0\n007;8;0,5s;20GB;3;60s",
    ],
)
def test_a_table_reads_the_same_however_it_is_saved(tmp_path, text):
    assert read_jobs(written(tmp_path / "jobs.csv", text)) == JOBS


def test_numbered_phases_of_one_name_are_one_job(tmp_path):
    path = written(tmp_path / "jobs.csv", PHASES + "a,2,4,5,50,2\nb,1,2,7,70,1\na,1,4,1,10,1\n")
    expected = [Job(4, [1, 5, 5], [10, 50, 50], name="a"), Job(2, [7], [70], name="b")]
    assert read_jobs(path) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEAD.replace(" (s)", "") + "4,1,1,1", ":2: column 'compute': 1 has no unit"),
        (HEAD.replace(" (GB)", "") + "4,1,1,1", ":2: column 'volume': 1 has no unit"),
        (HEAD.replace("GB", "Gb") + "4,1,1,1", "may mean bits or bytes"),
        (HEAD + "4,1,1,1\n4,1,3s,1", ":3: column 'volume (GB)': 's' is no unit of size"),
        (HEAD + "4,1,1,1\n0,1,1,1", ":3: column 'nodes': 0 is too small"),
        (HEAD + "4,1,-1,1", "negative"),
        (HEAD + "4,1,1,1\n4,1,1,1\n4,,1,1", ":4: column 'compute (s)': it is empty"),
        (HEAD + "4,0,0,1", ":2: column 'compute (s)': the job neither computes nor writes"),
        (HEAD.replace("nodes", "ranks") + "4,1,1,1", "no column for the nodes"),
        (HEAD.replace("instances", "w") + "4,1,1,1", "both seem to hold the compute"),
        ("nodes,compute,volume,instances\n-,s,GB,-\n4,1,1,1", "units have a row of their own"),
        ("4,1,1,1\n4,1,1,1", "it has no header"),
        (PHASES + "a,1,4,1,1,1\na,1,4,1,1,1", ":3: column 'phase': 'a' has this phase twice"),
        (PHASES + "a,1,4,1,1,1\na,2,5,1,1,1", ":3: column 'nodes': it differs"),
        (PHASES + "a,1,4,1,1,999999999", "repeat over 10,000,000 times"),
    ],
)
def test_a_tables_mistake_is_named(tmp_path, text, message):
    with pytest.raises(dt.DetourError, match=re.escape(message)):
        read_jobs(written(tmp_path / "jobs.csv", text))


def test_a_misspelt_column_is_pointed_out(tmp_path):
    with pytest.warns(dt.DetourWarning, match="Did you mean 'release'"):
        read_jobs(written(tmp_path / "jobs.csv", PLAIN.replace("release", "relaese")))


def test_a_study_keeps_the_jobs_of_a_table_beside_it(tmp_path):
    table = written(tmp_path / "jobs.csv", PLAIN)
    study = Study.from_file(written(tmp_path / "s.toml", PLATFORM + '[[jobs]]\npath = "jobs.csv"'))
    with pytest.raises(dt.DetourError, match="reads this file"):
        run(study, table)
    table.unlink()
    assert list(Study.from_toml(study.to_toml()).jobs) == JOBS


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("nodes = 0\ncompute = 1\nvolume = 1\ninstances = 1", "jobs[1].nodes: 0 is too small"),
        ('path = "jobs.csv"\ninstances = 4', "jobs[1].instances: it is only for Darshan logs"),
        ('path = "a.darshan"\ninstance = 4', "Did you mean 'instances'"),
        ('path = "none.csv"', "none.csv: it cannot be read"),
    ],
)
def test_a_studys_mistake_is_placed_as_it_was_written(tmp_path, entry, message):
    written(tmp_path / "jobs.csv", PLAIN)
    text = f'{PLATFORM}[[jobs]]\npath = "jobs.csv"\n[[jobs]]\n{entry}'
    with pytest.raises(dt.DetourError, match=re.escape(message)):
        Study.from_file(written(tmp_path / "s.toml", text))


# The bytes are POSIX's and STDIO's, and the time in I/O is PyDarshan's `agg_time_by_slowest` for
# MPI-IO. The last log also has POSIX's for the files on which MPI-IO tests the locks.
@pytest.mark.parametrize(
    ("name", "ranks", "compute", "volume"),
    [
        ("sample", 2048, 117 - 85.4922, 2199023259968 + 3309),
        ("dxt", 1, 1469, 22517726 + 13021781 + 1876),
        ("ior_hdf5_example", 4, 1 - 0.2681, 4202504 + 4195800 + 2421),
        ("sample-dxt-simple", 16, 1 - 0.0586, 4040),
    ],
)
def test_a_log_gives_its_totals_once(data, name, ranks, compute, volume):
    pytest.importorskip("darshan")
    threads = pytest.warns(dt.DetourWarning, match="longer than the run")
    with threads if name == "dxt" else contextlib.nullcontext():
        job = read_darshan(data(f"darshan/{name}.darshan"), instances=4, ranks_per_node=1)
    assert (job.name, job.nodes, job.instances, 4 * job.volume) == (name, ranks, 4, volume)
    assert 4 * job.compute == pytest.approx(compute, abs=1e-4)


def test_a_study_names_a_log_whatever_its_ending(data, tmp_path):
    pytest.importorskip("darshan")
    written(tmp_path / "run.log", data("darshan/sample.darshan").read_bytes())
    text = PLATFORM + '[[jobs]]\npath = "run.log"\nranks-per-node = 60\nrelease = "1min"'
    (job,) = Study.from_file(written(tmp_path / "s.toml", text)).jobs
    assert (job.name, job.nodes, job.instances, job.release) == ("run", 35, 10, 60)


@pytest.mark.parametrize(
    "damage",
    [
        lambda log: b"",
        lambda log: log[:400],
        lambda log: log[:-1],
        lambda log: log[:8097] + bytes(8) + log[8105:],
    ],
)
def test_a_damaged_log_is_refused(data, tmp_path, damage):
    pytest.importorskip("darshan")
    path = written(tmp_path / "a.darshan", damage(data("darshan/sample.darshan").read_bytes()))
    with pytest.raises(dt.DetourError, match=r"a\.darshan: it is damaged"):
        read_darshan(path)


@pytest.mark.parametrize(
    ("module", "message"),
    [("raise ImportError('none')", r"sst-detour\[darshan\]"), ("import os; os.abort()", "damaged")],
)
def test_a_missing_or_crashing_library_is_an_error(tmp_path, monkeypatch, module, message):
    written(tmp_path / "darshan.py", module)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(dt.DetourError, match=message):
        read_darshan(written(tmp_path / "a.darshan", "log"))
