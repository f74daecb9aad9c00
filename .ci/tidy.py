"""Runs clang-tidy on C++ files: tidy.py BUILD_FOLDER FILE...

Parsing SST's, nanobind's and the standard headers takes most of the time, so the files of a
folder are checked together, as one translation unit.
"""

import collections
import concurrent.futures
import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# The build compiles these folders elsewhere or not at all, and they need another's flags.
FLAGS_OF = {"benchmarks": "engine", "examples": "sst-components", "tests": "engine"}


def folder_of(source: Path) -> str:
    """The top one, unless the file belongs to a program or a module of its own."""
    return str(source.parent) if source.parent.name in ("probe", "binding") else source.parts[0]


def compile_flags(build: Path) -> dict[str, list[str]]:
    """By source folder."""
    flags = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = Path(entry["file"])
        if not source.is_relative_to(ROOT):
            continue
        folder = "sst-components" if "unity" in source.name else folder_of(source.relative_to(ROOT))
        words = shlex.split(entry["command"])[1:]
        kept = [
            word
            for word, before in zip(words, ["", *words], strict=False)
            if word.startswith(("-I", "-D", "-std", "-isystem")) or before == "-isystem"
        ]
        flags[folder] = kept
    return flags


def check(unit: Path, flags: list[str]) -> bool:
    command = ["clang-tidy", "--quiet", f"--config-file={ROOT / '.clang-tidy'}", str(unit), "--"]
    done = subprocess.run([*command, *flags], capture_output=True, text=True, check=False)
    print(done.stdout + (done.stderr if done.returncode else ""), end="", flush=True)
    return done.returncode == 0


def main(build: Path, files: list[str]) -> int:
    flags = compile_flags(build)
    by_folder = collections.defaultdict(list)
    for name in files:
        by_folder[folder_of(Path(name))].append(ROOT / name)
    with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as pool:
        checks = []
        for folder, sources in sorted(by_folder.items(), reverse=True):
            if FLAGS_OF.get(folder, folder) not in flags:
                print(f"clang-tidy skips {folder}, which needs SST")
                continue
            unit = build / f"tidy-{folder.replace('/', '-')}.cpp"
            unit.write_text("".join(f'#include "{path}"  // NOLINT\n' for path in sorted(sources)))
            checks.append(pool.submit(check, unit, flags[FLAGS_OF.get(folder, folder)]))
        return 0 if all([future.result() for future in checks]) else 1  # noqa: C419


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2:]))
