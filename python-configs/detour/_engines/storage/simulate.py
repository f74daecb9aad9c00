"""Runs a study of the file system."""

import os
from collections.abc import Sequence

from detour import _native
from detour._base.description import as_arguments
from detour._base.errors import DetourError
from detour._base.outputs import checked_output
from detour._engines.run import warn
from detour._model.storage.file_system import MOST_GRANTS
from detour._model.storage.model import Job, Platform, names_of
from detour._model.storage.policies import ONLINE, PERIODIC
from detour._model.storage.study import Study
from detour._results.storage import Result
from detour._results.storage_file import STORAGE_RESULT


def measure(study: Study, most_grants: int = MOST_GRANTS) -> Result:
    if study.policy in PERIODIC:
        from detour._engines.storage.periodic import periodic_result

        return periodic_result(study)
    jobs = study._all_jobs()
    system = _native.FileSystem(
        study.platform._native_platform(),
        [job._native_job() for job in jobs],
        study.policy,
        most_grants,
    )
    names = tuple(names_of(jobs))
    return Result._of(
        system.finish(), platform=study.platform, policy=study.policy, names=names, study=study
    )


def _require_study(study: object) -> None:
    if not isinstance(study, Study):
        raise DetourError(f"study: {study!r:.60} is no storage.Study. Build one, or read a file.")


def _finished(study: Study, out: str | os.PathLike[str] | None, force: bool) -> Result:
    path = None if out is None else checked_output(out, STORAGE_RESULT, [study], force=force)
    result = measure(study)
    if path is not None:
        result.save(path, force=force)
    return result


def run(study: Study, out: str | os.PathLike[str] | None = None, *, force: bool = False) -> Result:
    """Simulates a study, and writes the result to the HDF5 file `out` if there is one.

    Args:
        force: Whether to replace a file that is no earlier result of a file system.
    """
    _require_study(study)
    result = _finished(study, out, force)
    warn(result.warnings)
    return result


def simulate(
    platform: Platform,
    jobs: Sequence[Job],
    policy: str = "max-sys-eff",
    out: str | os.PathLike[str] | None = None,
    *,
    force: bool = False,
) -> Result:
    """The same for the study of these jobs."""
    with as_arguments():
        study = Study(platform, jobs, policy)
    result = _finished(study, out, force)
    warn(result.warnings)
    return result


def compare(study: Study, policies: Sequence[str] = ONLINE) -> dict[str, Result]:
    """The study's result under each policy. Left out, they are the online ones."""
    _require_study(study)
    names = [policies] if isinstance(policies, str) else policies
    studies = [study.replace(policy=policy) for policy in names]
    results = {each.policy: measure(each) for each in studies}
    warn([f"{name}: {said}" for name, result in results.items() for said in result.warnings])
    return results
