"""The built manual holds every public name, leads nowhere dead, and loads nothing from outside."""

import importlib
import re
import subprocess
import sys
from pathlib import Path

import pytest

import detour

ROOT = Path(__file__).parents[2]
MODULES = ["detour", *(f"detour.{name}" for name in detour._SUBMODULES)]


def public(module):
    found = importlib.import_module(module)
    names = set(found.__all__) - (
        {"__version__", *detour._SUBMODULES} if found is detour else set()
    )
    return {name: getattr(found, name) for name in names}


@pytest.mark.parametrize("module", MODULES)
def test_every_public_name_has_a_docstring_of_its_own(module):
    # A dataclass without one gets its signature instead.
    things = public(module).items()
    assert [n for n, thing in things if (thing.__doc__ or f"{n}(").startswith(f"{n}(")] == []


def test_the_built_site(tmp_path):
    pytest.importorskip("mkdocstrings", reason="make docs installs it")
    build = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True)
    for module in MODULES:
        page = (tmp_path / f"api/{module.split('.')[-1]}.html").read_text()
        words = " ".join(re.findall(r"[A-Za-z]+", re.sub(r"<[^>]*>|&[#\w]+;", " ", page)))
        for name, thing in public(module).items():
            assert f'id="{module}.{name}"' in page
            assert " ".join(re.findall(r"[A-Za-z]+", thing.__doc__.splitlines()[0])) in words, name
    for page in set(tmp_path.rglob("*.html")) - {tmp_path / "404.html"}:
        for tag, target in re.findall(r'<(\w+) [^>]*?(?:href|src)="([^"#]+)', page.read_text()):
            if re.match(r"\w+:|//", target):
                assert tag == "a", (page.name, target)
            else:
                assert (page.parent / target).exists(), (page.name, target)
    assert "utilization" in (tmp_path / "source/examples/study.toml.html").read_text()
