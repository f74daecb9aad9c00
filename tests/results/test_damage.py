"""HDF5 files that were damaged, and those that their users changed with h5py."""

import contextlib
import faulthandler
import os
import random
import shutil
import signal
import warnings
from pathlib import Path

import h5py
import numpy as np
import pytest
from support.studies import ANALYTICS, USUAL, same, study
from typer.testing import CliRunner

import detour as dt
from detour._base.hdf5 import creating, opening
from detour._cli import app
from detour._results import run_file

FORMATS = Path(__file__).parents[1] / "formats"
NOISY = study(
    160,
    "10ms",
    network=USUAL,
    noise=[dt.Trace(FORMATS / "noise-v1.out")],
    enclaves=[ANALYTICS.replace(name="é/@")],
)
VARY = {"machine.nodes": [80, 160]}


def export(path):
    with creating(path, "export") as file:
        run_file.write_experiment(file, NOISY)


WRITERS = {
    "run": lambda path: dt.run(NOISY, path),
    "storage": lambda path: dt.load(FORMATS / "storage-v1.h5").save(path),
    "sweep": lambda path: dt.sweep(NOISY, VARY, path, baseline=False),
    "export": export,
}


def plain(value):
    """Everything in a loaded object, in a form that == compares."""
    if isinstance(value, dt.Sweep):
        return plain([value._rows(), value.missing, value.experiment, list(value)])
    if isinstance(value, np.ndarray):
        return value.shape, value.tobytes()
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items() if key != "_loaded_from"}
    return plain(vars(value)) if hasattr(value, "__dict__") else repr(value)


def read(path, kind):
    if kind != "export":
        return plain(dt.load(path))
    with opening(path) as file:
        return plain(run_file.read_experiment(file))


@pytest.fixture(autouse=True)
def _never_hanging():
    """The library spins with Python's lock held, so only this could end a broken build's test."""
    faulthandler.dump_traceback_later(600, exit=True)
    yield
    faulthandler.cancel_dump_traceback_later()


@pytest.mark.parametrize("kind", WRITERS)
def test_a_damaged_file_loads_right_or_is_refused(tmp_path, kind):
    WRITERS[kind](path := tmp_path / "a.h5")
    whole, truth, draw = path.read_bytes(), read(path, kind), random.Random(kind)
    damages = [(at, bytes(512)) for at in range(0, len(whole), 512)]
    for length in (1, 16) * 20:
        damages.append((draw.randrange(len(whole)), draw.randbytes(length)))
    refusals = []
    for at, data in damages:
        path.write_bytes((whole[:at] + data + whole[at + len(data) :])[: len(whole)])
        try:
            assert read(path, kind) == truth, at
        except dt.DetourError as error:
            refusals.append(str(error))
    assert all("damaged" in message for message in refusals)
    assert len(refusals) > len(damages) / 3


def test_damaged_strings_in_a_file_of_version_1_are_refused_too(tmp_path):
    whole = (FORMATS / "run-v1.h5").read_bytes()
    at = whole.index(b"GCOL") + 16
    (tmp_path / "a.h5").write_bytes(whole[:at] + bytes(512) + whole[at + 512 :])
    with pytest.raises(dt.DetourError, match="damaged"):
        dt.load(tmp_path / "a.h5")


def test_other_readers_of_a_result_notice_damage_too(tmp_path):
    result = dt.run(NOISY, path := tmp_path / "a.h5")
    whole, times = path.read_bytes(), result._measured.intervals.tobytes()
    for at in (whole.index(b"GCOL") + 16, whole.index(b"OHDR") + 16, whole.index(times)):
        path.write_bytes(whole[:at] + bytes(32) + whole[at + 32 :])
        for column in (None, "intervals"):
            with pytest.raises(dt.DetourError, match="damaged"):
                dt.analysis.read_intervals(path, ranks=160, column=column)
        done = CliRunner().invoke(app, ["predict", str(path), "--ranks", "320"])
        assert isinstance(done.exception, dt.DetourError)


def test_a_sweep_simulates_a_damaged_run_again(tmp_path):
    found = list(dt.sweep(NOISY, VARY, path := tmp_path / "a.h5"))
    times = found[1]._measured.finish_times.tobytes()
    path.write_bytes(path.read_bytes().replace(times, bytes(len(times))))
    with pytest.raises(dt.DetourError, match="'finish_times' is not what was written"):
        dt.load(path)[1]
    with pytest.warns(dt.DetourWarning, match="1 of its runs were damaged"):
        dt.sweep(NOISY, VARY, path)
    assert all(map(same, dt.load(path), found))


def test_a_sweep_simulates_a_part_with_other_numbers_again(tmp_path):
    from detour._sweep.store import FileStore

    found = dt.sweep(NOISY, {}, baseline=False)
    store = FileStore(found._grid.kind, tmp_path / "a.h5")
    store.folder.mkdir()
    [(name, outcome)] = found._store._held.items()
    store.add(name, outcome)
    times = outcome[0].finish_times.tobytes()
    store.part(name).write_bytes(store.part(name).read_bytes().replace(times, bytes(len(times))))
    assert same(dt.sweep(NOISY, {}, store.path, baseline=False)[0], found[0])


def annotate(path):
    with h5py.File(path, "r+") as file:
        file.attrs["note"] = f"Of the kind {file.attrs['kind']}"
        file["mine/fit"] = [1.5, 2.5]
        file["traces/mine/raw"] = [3]
        file["runs/notes"] = [4]
        file["latest"] = h5py.SoftLink("/mine/fit")
        file["experiment" if "experiment" in file else "study"].attrs["by"] = "me"


def repack(old, new):
    new.attrs.update(old.attrs)
    for name, item in old.items() if isinstance(old, h5py.Group) else ():
        if isinstance(item, h5py.Group):
            repack(item, new.create_group(name))
        else:
            packing = "gzip" if item.size > 1 else None
            repack(item, new.create_dataset(name, data=item[()], compression=packing))


@pytest.mark.parametrize("kind", ["run", "storage", "sweep"])
def test_a_file_that_was_added_to_or_repacked_loads(tmp_path, kind):
    WRITERS[kind](path := tmp_path / "a.h5")
    truth = read(path, kind)
    annotate(path)
    assert read(path, kind) == truth
    with h5py.File(path) as old, h5py.File(tmp_path / "b.h5", "w") as new:
        repack(old, new)
    assert read(tmp_path / "b.h5", kind) == truth


def test_a_changed_number_is_refused_until_its_checksum_is_removed(tmp_path):
    dt.run(NOISY, path := tmp_path / "a.h5")
    with h5py.File(path, "r+") as file:
        file["intervals"][0] = 10**12
    with pytest.raises(
        dt.DetourError, match=r"'intervals' is not .* the attribute 'contents' of /"
    ):
        dt.load(path)
    with h5py.File(path, "r+") as file:
        del file.attrs["contents"]
    assert dt.load(path).intervals[0] == 1


@pytest.mark.parametrize("sealed", [False, True])
def test_a_sweep_that_resumes_keeps_what_was_added_to_it(tmp_path, sealed):
    shutil.copy(FORMATS / "sweep-v1.h5", path := tmp_path / "a.h5")
    before = list(dt.load(path))
    if sealed:
        dt.load(path).save(path)
    annotate(path)
    with h5py.File(path, "r+") as file:
        file["runs"][name := min(file["runs"])].attrs["odd"] = True
    with warnings.catch_warnings(), contextlib.chdir(tmp_path):
        warnings.simplefilter("ignore", dt.DetourWarning)
        assert same(dt.sweep(before[0].experiment, {}, path, seeds=5)[0], before[0])
    with h5py.File(path, "r+") as file:
        assert (file.attrs["note"], file["experiment"].attrs["by"]) == ("Of the kind sweep", "me")
        assert file["latest"][()].tolist() == [1.5, 2.5]
        assert file["runs"][name].attrs["odd"]
        assert (file["traces/mine/raw"][0], file["runs/notes"][0]) == (3, 4)
        file["mine/fit"][0] = 0
    assert len(list(dt.load(path))) == 5


def test_a_sweep_that_is_saved_again_keeps_what_was_added_to_a_run(tmp_path):
    sweep = dt.sweep(NOISY, {}, seeds=2)
    sweep.save(path := tmp_path / "a.h5")
    with h5py.File(path, "r+") as file:
        file[name := f"runs/{min(file['runs'])}/mine"] = [5]
    sweep.save(path)
    with h5py.File(path) as file:
        assert file[name][0] == 5


def test_a_file_of_version_1_with_checksums_and_inputs_opens(tmp_path):
    stored = dt.load(FORMATS / "checked-v1.h5")
    study_file = dt.unpack(FORMATS / "checked-v1.h5", tmp_path)
    assert same(dt.run(dt.Experiment.from_file(study_file)), stored)
    with h5py.File(FORMATS / "checked-v1.h5") as file:
        assert "finish_times" in file.attrs["contents"]
        assert len(file["inputs"]) == 1


def test_ctrl_c_in_the_middle_of_a_write_leaves_the_earlier_file(tmp_path, monkeypatch):
    result = dt.run(NOISY, path := tmp_path / "a.h5")
    before, pwrite = path.read_bytes(), os.pwrite

    def interrupted(*arguments):
        signal.raise_signal(signal.SIGINT)
        return pwrite(*arguments)

    monkeypatch.setattr(os, "pwrite", interrupted)
    with pytest.raises(KeyboardInterrupt):
        result.save(path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [before]
