"""What detour says of the SST that it finds, for which a script stands in."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

import detour as dt
from detour._engines.sst import installation

# As with Open MPI, which takes any process in a job step for one that srun has started.
SST = """#!/bin/sh
[ -z "$SLURM_STEP_ID$PMI_FD$PMIX_RANK$OMPI_MCA_ess" ] || { echo "MPI_Init failed" >&2; exit 1; }
[ -n "$OMPI_MCA_btl" ] || { echo "no transport" >&2; exit 1; }
echo "SST-Core Version (%s)"
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    def make(version, library=None):
        (tmp_path / "bin").mkdir()
        for name, text in (("sst", SST % version), ("sst-config", f"#!/bin/sh\necho {tmp_path}")):
            (tmp_path / "bin" / name).write_text(text)
            (tmp_path / "bin" / name).chmod(0o755)
        if library:
            (tmp_path / "libdetour.so").touch()
            (tmp_path / "sst-version.txt").write_text(library)

    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    monkeypatch.setenv("OMPI_MCA_btl", "self")
    monkeypatch.setattr(installation, "FOLDER", tmp_path)
    monkeypatch.setattr(installation, "LIBRARY", tmp_path / "libdetour.so")
    return make


@pytest.mark.parametrize("variable", ["SLURM_STEP_ID", "PMI_FD", "PMIX_RANK", "OMPI_MCA_ess"])
def test_sst_is_found_within_a_job_step(install, monkeypatch, variable):
    install("16.0.0", "16.0.0")
    monkeypatch.setenv(variable, "0")
    assert installation.find().version == "16.0.0"


def test_an_sst_that_does_not_start_is_quoted(install, monkeypatch):
    install("16.0.0", "16.0.0")
    monkeypatch.delenv("OMPI_MCA_btl")
    with pytest.raises(dt.DetourError, match="sst --version` fails: 'no transport'"):
        installation.find()


@pytest.mark.parametrize("library", [None, "16.0.0"])
@pytest.mark.parametrize("version", ["14.1.0", "15.0.0"])
def test_an_old_sst_is_called_too_old(install, version, library):
    install(version, library)
    with pytest.raises(dt.DetourError, match=f"is SST {version}, which is too old. Install SST 16"):
        installation.find()


@pytest.mark.skipif(shutil.which("cmake") is None, reason="there is no cmake")
def test_the_build_notes_why_it_left_the_library_out(install, tmp_path, monkeypatch):
    install("16.0.0")
    (tmp_path / "include/sst/core").mkdir(parents=True)
    (tmp_path / "include/sst/core/sst_config.h").write_text('#define PACKAGE_VERSION "15.1.2"\n')
    components = Path(__file__).parents[2] / "sst-components"
    (tmp_path / "CMakeLists.txt").write_text(
        f'cmake_minimum_required(VERSION 3.21)\nproject(p NONE)\nadd_subdirectory("{components}" s)'
    )
    subprocess.run(["cmake", "-S", tmp_path, "-B", tmp_path / "build"], check=True)
    subprocess.run(["cmake", "--install", tmp_path / "build", "--prefix", tmp_path], check=True)
    monkeypatch.setattr(installation, "FOLDER", tmp_path / "detour/_sst")
    with pytest.raises(dt.DetourError, match=r"the build found 15\.1\.2.*install detour again"):
        installation.find()
