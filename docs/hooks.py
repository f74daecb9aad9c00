"""MkDocs hooks: the pages that come from the README, the examples and the docstrings.

The Markdown is written for a forge, where a link may lead out of docs/. In the site, each file
that such a link names becomes a page.
"""

import dataclasses
import importlib
import inspect
import os
import re
import shutil
from inspect import Parameter
from pathlib import Path
from types import ModuleType
from typing import Any

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.plugins import event_priority
from mkdocs.structure.files import File, Files, InclusionLevel

import detour
from detour._base.description import Description

ROOT = Path(__file__).resolve().parents[1]
DOCS = ROOT / "docs"
PAGES = {
    ROOT / "README.md": "index.md",
    ROOT / "CONTRIBUTING.md": "contributing.md",
    ROOT / "CHANGELOG.md": "changelog.md",
}
LINK = re.compile(r"(?<=\]\()(?!\w+:)[^)#\s]+(?=[)#])")
LANGUAGES = {".py": "python", ".toml": "toml", ".cpp": "cpp", ".c": "c", ".cff": "yaml"}


@event_priority(100)
def on_config(config: MkDocsConfig) -> None:
    """mkdocstrings reads sources, and needs the package's two folders joined as in a wheel."""
    package = ROOT / "build/api/detour"
    shutil.rmtree(package, ignore_errors=True)
    shutil.copytree(ROOT / "python-configs/detour", package)
    shutil.copytree(ROOT / "analysis", package / "analysis")


def page_of(path: Path) -> str:
    """Where a file of the repository is in the site."""
    if path.is_relative_to(DOCS):
        return str(path.relative_to(DOCS))
    return PAGES.get(path, f"source/{path.relative_to(ROOT)}.md")


def listing(path: Path) -> str:
    if path.is_dir():
        names = sorted(file.name for file in path.iterdir() if file.suffix in LANGUAGES)
        body = "\n".join(f"- [{name}]({path.name}/{name})" for name in names)
    else:
        body = f"````{LANGUAGES.get(path.suffix, 'text')}\n{path.read_text()}````"
    return f"# {path.relative_to(ROOT)}\n\n{body}\n"


def signature(path: str, thing: Any) -> str:
    """From the object, since a description gets its constructor only at run time."""
    found = inspect.signature(thing).parameters.values()
    parts = [str(parameter.replace(annotation=parameter.empty)) for parameter in found]
    kinds = [parameter.kind for parameter in found]
    if Parameter.KEYWORD_ONLY in kinds and Parameter.VAR_POSITIONAL not in kinds:
        parts.insert(kinds.index(Parameter.KEYWORD_ONLY), "*")
    text = f"{path}({', '.join(parts)})"
    if len(text) > 88:
        text = f"{path}(\n" + "".join(f"    {part},\n" for part in parts) + ")"
    return f"```python\n{text}\n```\n\n"


def entry(module: ModuleType, name: str, thing: Any) -> str:
    path = f"{module.__name__}.{name}"
    text = f"## {name} {{ #{path} }}\n\n"
    if inspect.isfunction(thing) or dataclasses.is_dataclass(thing):
        text += signature(path, thing)
    text += f"::: {thing.__module__}.{name}\n" if name in detour._PARTS else f"::: {path}\n"
    if isinstance(thing, type) and issubclass(thing, Description) and name != "Experiment":
        text += '    options:\n      filters: ["!^_", "!^(replace|from_dict|to_dict)$"]\n'
    return text


def reference(module: ModuleType) -> str:
    things = {name: getattr(module, name) for name in sorted(module.__all__, key=str.lower)}
    entries = [entry(module, name, thing) for name, thing in things.items() if callable(thing)]
    text = f"# {module.__name__}\n\n{module.__doc__}\n\n"
    if module is detour:
        links = ", ".join(f"[{name}]({name}.md)" for name in detour._SUBMODULES)
        text += f"Its modules are {links}. `__version__` is {detour.__version__}.\n\n"
    if any(isinstance(thing, type) and issubclass(thing, Description) for thing in things.values()):
        text += (
            "The parts of a study are frozen, and have `replace`, `to_dict` and `from_dict` as an "
            "[Experiment](detour.md#detour.Experiment) has. Their values take "
            "[units](../reference/experiments.md#units).\n\n"
        )
    return text + "\n".join(entries)


def on_files(files: Files, config: MkDocsConfig) -> None:
    waiting = [*PAGES, *DOCS.rglob("*.md")]
    seen = set(waiting)
    for source in waiting:
        page = page_of(source)

        def relinked(link: re.Match[str], source: Path = source, page: str = page) -> str:
            target = (source.parent / link[0]).resolve()
            if not target.exists() or not target.is_relative_to(ROOT):
                return link[0]  # MkDocs reports it
            if target not in seen and not target.is_relative_to(DOCS):
                seen.add(target)
                waiting.append(target)
            return os.path.relpath(page_of(target), Path(page).parent)

        is_prose = source.suffix == ".md"
        text = source.read_text() if is_prose else listing(source)
        text = LINK.sub(relinked, text) if is_prose or source.is_dir() else text
        if original := files.get_file_from_path(page):
            original.content_string = text
        else:
            shown = InclusionLevel.INCLUDED if source in PAGES else InclusionLevel.NOT_IN_NAV
            files.append(File.generated(config, page, content=text, inclusion=shown))
    for name in ("detour", *(f"detour.{name}" for name in detour._SUBMODULES)):
        text = reference(importlib.import_module(name))
        files.append(File.generated(config, f"api/{name.split('.')[-1]}.md", content=text))
