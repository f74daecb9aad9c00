"""Simulates an Ember run again when Firefly's queues have stalled it."""

import contextlib
import dataclasses
import json
from collections.abc import Callable

from detour._engines.sst.records import StallError
from detour._model.ember.app import Ember
from detour._model.experiment import Experiment
from detour._results.result import Measured


def _noting_queues(found: Measured, given: Ember, simulated: Ember) -> Measured:
    added = {k: v for k, v in simulated.parameters if k not in dict(given.parameters)}
    if not added:
        return found
    remark = (
        "app: a simulation stalled with Firefly's usual queues, so it ran again with wider ones. "
        "To save that time, and to be sure that the run and its baseline have the same queues, "
        f"give Ember the parameters {json.dumps(added)}."
    )
    return dataclasses.replace(found, warnings=(*found.warnings, remark))


def widening_queues(
    study: Experiment, simulate: Callable[[Experiment, bool], Measured]
) -> Measured:
    """The queues start at emberLoad.py's sizes, which its times depend on.

    Args:
        simulate: Takes a study, and whether that is the last attempt.
    """
    if not isinstance(app := study.app, Ember):
        return simulate(study, True)
    *earlier, last = [app, *app._after_stalls()]
    for each in earlier:
        with contextlib.suppress(StallError):
            return _noting_queues(simulate(study.replace(app=each), False), app, each)
    return _noting_queues(simulate(study.replace(app=last), True), app, last)
