"""The shape that docs/architecture.md describes. import-linter holds Python's layers."""

import re
from pathlib import Path

import pytest

from detour._model.schedulers import Scheduler

ROOT = Path(__file__).parents[2]
LAYERS = [
    *re.search(r"set\(layers (.*)\)", (ROOT / "CMakeLists.txt").read_text())[1].split(),
    "sst-components",
]


def files(folders, *suffixes):
    return [
        path for each in folders for path in (ROOT / each).rglob("*") if path.suffix in suffixes
    ]


@pytest.mark.parametrize("layer", LAYERS)
def test_no_include_points_up(layer):
    above = set(LAYERS[LAYERS.index(layer) + 1 :])
    sources = files([layer], ".cpp", ".hpp")
    assert sources
    for path in sources:
        assert not above & set(re.findall(r'#include "([\w-]+)/', path.read_text())), path


@pytest.mark.parametrize(
    "kind", [k for k in Scheduler._kinds() if k.__module__.startswith("detour.")]
)
def test_a_scheduler_is_named_in_at_most_four_source_files(kind):
    words = re.findall(r"[A-Z]+[a-z]*", kind.__name__)
    name = re.compile(rf"\b({kind.__name__}|{'_'.join(words).lower()})\b")
    sources = files([*LAYERS, "python-configs", "analysis"], ".cpp", ".hpp", ".py", ".pyi")
    # The file system has a fair policy of its own.
    sources = [path for path in sources if "storage" not in str(path.relative_to(ROOT))]
    naming = [path.name for path in sources if name.search(path.read_text())]
    assert 2 <= len(naming) <= 4, naming


def test_the_package_has_at_most_eight_loose_modules():
    assert len([*(ROOT / "python-configs/detour").glob("*.py*")]) <= 8
