"""What no change of structure may move: results, the names of stored simulations, SST's names.

These are detour's own answers, and other tests show that they are right. After a correction of a
model, `DETOUR_REPIN=1 pytest tests/pinned` writes them anew.
"""

import dataclasses
import hashlib
import json
import os
import re
from pathlib import Path

import pytest
from support.on_sst import sst_info
from support.pinned_studies import studies
from support.studies import study

import detour as dt
from detour._base.description import Description
from detour._sweep.grid import plan
from detour._sweep.named_fields import named_fields

PINS = Path(__file__).parent
STUDIES = studies()


def hold(file, name, found):
    path = PINS / f"{file}.json"
    pins = json.loads(path.read_text())
    if os.environ.get("DETOUR_REPIN") == "1":
        pins[name] = found
        rows = (f"  {json.dumps(key)}: {json.dumps(pins[key])}" for key in sorted(pins))
        path.write_text("{\n" + ",\n".join(rows) + "\n}\n")
    assert name in pins, "It has no pinned value yet. Run this test once with DETOUR_REPIN=1."
    assert found == pins[name]


def digest(*parts):
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


def picoseconds(times):
    return [round(time * 1e12) for time in times]


def of_file_system(result):
    return [result.makespan, digest(picoseconds(result.slowdowns), round(result.efficiency, 12))]


def of_run(result):
    found = {"runtime": round(result.runtime * 1e12)}
    for name in ("finish_times", "stolen_time", "intervals"):
        found[name] = digest(picoseconds(getattr(result, name)))
    if result.enclaves:
        found["enclaves"] = digest(*map(dataclasses.astuple, result.enclaves.values()))
    return found | ({"storage": of_file_system(result.storage)} if result.storage else {})


@pytest.mark.filterwarnings("ignore::detour.DetourWarning")
@pytest.mark.parametrize(
    "name",
    [pytest.param(x, marks=[pytest.mark.sst] if x.startswith("sst") else []) for x in STUDIES],
)
def test_a_result_stays_the_same_to_the_picosecond(name):
    if isinstance(given := STUDIES[name], dt.Experiment):
        hold("results", name, of_run(dt.run(given, baseline=False, workers=1)))
    else:
        hold("results", name, of_file_system(dt.storage.run(given)))


@pytest.mark.parametrize("name", STUDIES)
def test_a_sweep_still_recognizes_a_stored_simulation(name):
    _, tasks, _ = plan(STUDIES[name], {}, 1, True)
    hold("sweep-names", name, list(tasks))


def kinds_in(data):
    items = data.values() if isinstance(data, dict) else data if isinstance(data, list) else ()
    own = {data.get("kind")} if isinstance(data, dict) else set()
    return own.union(*map(kinds_in, items))


def test_every_kind_of_part_is_in_some_pinned_study():
    families = (cls for cls in Description.__subclasses__() if cls._is_family)
    ours = {k.__name__ for f in families for k in f._kinds() if k.__module__.startswith("detour.")}
    assert ours - kinds_in([each.to_dict() for each in STUDIES.values()]) == set()


def test_a_field_that_is_added_later_counts_only_away_from_its_default():
    stored = study(scheduler=dt.Gang("1ms"))

    def with_later_field(module, **fields):
        body = {"__annotations__": {"grace": int}, "grace": 3, "__module__": module}
        # No family lists a subclass of a part, so other tests never see this one.
        later = type("Gang", (dt.Gang,), body)("1ms", **fields)
        return named_fields(stored.replace(scheduler=later))

    assert with_later_field("detour.later") == named_fields(stored)
    assert with_later_field("detour.later", grace=4)["scheduler"]["grace"] == 4
    assert with_later_field("a_users_module")["scheduler"]["grace"] == 3


@pytest.mark.sst
def test_the_names_in_sst_info_stay():
    _, *parts = re.split(r"^ +(?:Sub)?Component \d+: (\w+)$", sst_info(), flags=re.MULTILINE)
    elements = dict(zip(parts[::2], parts[1::2], strict=True))
    hold("sst-names", "elements", sorted(elements))
    for name, text in elements.items():
        hold("sst-names", name, sorted(re.findall(r"^ {9}([\w%().]+): ", text, re.MULTILINE)))
