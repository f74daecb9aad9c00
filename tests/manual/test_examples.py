"""The examples run, and the manual's code prints what the manual says."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.command import detour

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
GUIDES = [*sorted(ROOT.glob("docs/tutorial/*.md")), *sorted(ROOT.glob("docs/how-to/*.md"))]
SHELL = re.compile(
    r"(?<!-->\n)^```sh\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.DOTALL | re.MULTILINE
)


def case(value, text, name):
    return pytest.param(value, id=name, marks=[pytest.mark.sst] if "Merlin" in text else [])


@pytest.mark.parametrize(
    "code",
    [
        case(code, code, f"{page.stem}-{number}")
        for page in PAGES
        for number, code in enumerate(
            re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)
        )
    ],
)
def test_the_manuals_code_prints_what_it_says(tmp_path, code):
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert printed.splitlines() == re.findall(r"print\(.*\)  # (.*)", code)


@pytest.mark.parametrize(
    "page",
    [case(page, page.read_text(), page.stem) for page in GUIDES if "```sh" in page.read_text()],
)
def test_a_guides_commands_work_in_order(tmp_path, page):
    """A text block right after a shell block holds lines of its output."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    blocks = SHELL.findall(page.read_text())
    assert blocks
    for commands, shown in blocks:
        done = subprocess.run(
            ["bash", "-euc", commands],
            cwd=tmp_path,
            env=os.environ | {"PATH": path, "COLUMNS": "100"},
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == 0, commands + done.stderr
        printed = [line.split() for line in done.stdout.splitlines()]
        assert [line for line in shown.splitlines() if line.split() not in printed] == []


@pytest.mark.parametrize("page", ["README.md", "docs/how-to/your-sst-configuration.md"])
def test_the_lines_for_sst_are_those_of_the_example(page):
    """They run only inside SST, where the example is tested."""
    (lines,) = re.findall(r"```py\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    example = (ROOT / "examples/plain_sst.py").read_text()
    assert set(lines.splitlines()) <= set(example.splitlines())


def test_the_manuals_cpp_compiles(tmp_path):
    text = "".join(page.read_text() for page in PAGES)
    blocks = re.findall(r"```cpp\n(.*?)```", text, re.DOTALL)
    assert blocks
    # The build would list the parts by the names of their files.
    (tmp_path / "kinds").mkdir()
    for family in ("schedulers", "sources"):
        calls = " ".join(
            f"X({name})" for name in re.findall(rf"`[\w/-]*{family}/(\w+).cpp`:", text)
        )
        (tmp_path / f"kinds/{family}.hpp").write_text(
            f"#define DETOUR_{family.upper()}(X) {calls}\n"
        )
    flags = ["-std=c++20", "-fsyntax-only", f"-I{ROOT}", f"-I{tmp_path}", "-xc++", "-"]
    subprocess.run(
        [os.environ.get("CXX", "c++"), *flags], input="".join(blocks), text=True, check=True
    )


@pytest.mark.parametrize(
    "page", [*PAGES, ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md"], ids=lambda page: page.stem
)
def test_the_manuals_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        path = page.parent / target if target else page
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


@pytest.mark.parametrize(
    "path",
    [case(path, path.read_text(), path.stem) for path in sorted(ROOT.glob("examples/*.toml"))],
)
def test_each_study_runs(tmp_path, path):
    assert detour("run", path, cwd=tmp_path).stdout.startswith("slowdown     1.0")


def test_the_demo_ranks_the_schedulers_at_every_scale(tmp_path):
    table = subprocess.check_output(
        [sys.executable, ROOT / "examples/demo.py"], cwd=tmp_path, text=True
    )
    rows = [
        [float(cell.rstrip("%")) for cell in line.split()[1:]] for line in table.splitlines()[2:]
    ]
    assert len(rows) == 6
    assert all(best_effort > shared > edf > gang > 2 for best_effort, edf, shared, gang in rows)
    assert (tmp_path / "demo.png").read_bytes().startswith(b"\x89PNG")
