"""Jobs that share a file system's bandwidth, and the policies that schedule it."""

from typing import TYPE_CHECKING

from detour._lazy import lazy_names

if TYPE_CHECKING:
    from detour.storage._darshan import read_darshan as read_darshan
    from detour.storage._file_system import FileSystem as FileSystem
    from detour.storage._job_table import read_jobs as read_jobs
    from detour.storage._mixes import Mix as Mix
    from detour.storage._model import BurstBuffer as BurstBuffer
    from detour.storage._model import Job as Job
    from detour.storage._model import Platform as Platform
    from detour.storage._periodic import periodic_schedule as periodic_schedule
    from detour.storage._result import Result as Result
    from detour.storage._schedule import Schedule as Schedule
    from detour.storage._simulate import compare as compare
    from detour.storage._simulate import run as run
    from detour.storage._simulate import simulate as simulate
    from detour.storage._study import Study as Study
    from detour.storage._validator import validate as validate
else:
    __all__, __getattr__, __dir__ = lazy_names(
        __name__,
        {
            "_darshan": ("read_darshan",),
            "_file_system": ("FileSystem",),
            "_job_table": ("read_jobs",),
            "_mixes": ("Mix",),
            "_model": ("BurstBuffer", "Job", "Platform"),
            "_periodic": ("periodic_schedule",),
            "_result": ("Result",),
            "_schedule": ("Schedule",),
            "_simulate": ("compare", "run", "simulate"),
            "_study": ("Study",),
            "_validator": ("validate",),
        },
    )
