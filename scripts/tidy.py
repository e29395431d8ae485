"""Runs clang-tidy on the units that compile the sources named, but not on those that have passed.

A pass is remembered under a digest of all that decides it: the checks, the installed tools and
libraries, the compile command, and the text of every file of ours that the unit reaches.
scripts/lint runs this from the root of the checkout.
"""

import argparse
import hashlib
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)
INCLUDE_FOLDERS = [Path(name) for name in (".", "include", "src", "tests", "bench")]


@cache
def included_by(file: Path) -> set[Path]:
    """Every file of ours that an include line could mean, whatever #if it stands under."""
    names = INCLUDE.findall(file.read_text())
    folders = [file.parent, *INCLUDE_FOLDERS]
    return {
        Path(os.path.relpath(folder / name))
        for name in names
        for folder in folders
        if (folder / name).is_file()
    }


def reached_from(source: Path) -> list[Path]:
    reached = newest = {source}
    while newest := set().union(*map(included_by, newest)) - reached:
        reached = reached | newest
    return sorted(reached)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prefix", type=Path, required=True, help="the scripts' environment")
    parser.add_argument("sources", type=Path, nargs="+")
    options = parser.parse_args()

    installed = options.prefix / "share/posterity-setup"
    passes = installed / "tidy"
    passes.mkdir(exist_ok=True)
    groups = [installed / f"{name}.txt" for name in ("core", "python", "torch", "test", "lint")]
    setting = "".join(file.read_text() for file in [Path(".clang-tidy"), *groups])
    commands = {
        Path(os.path.relpath(entry["file"])): entry["command"].replace(str(Path.cwd()), "")
        for entry in json.loads(Path("build/compile_commands.json").read_text())
    }

    # A source that this build leaves out is a unit of its own, with a neighbour's compile command.
    unit_of = {
        source: unit for unit in commands if "Unity" in unit.parts for source in included_by(unit)
    }
    units = sorted({unit_of.get(source, source) for source in options.sources})

    # conda-forge's GCC searches the environment's headers unasked, so no command names them.
    headers = f"--extra-arg=-isystem{options.prefix}/include"
    tidy = ["clang-tidy", "-p", "build", "--quiet", headers]

    def check(unit: Path) -> bool:
        texts = {str(file): file.read_text() for file in reached_from(unit)}
        inputs = json.dumps([setting, commands.get(unit), texts])
        mark = passes / hashlib.sha256(inputs.encode()).hexdigest()
        if not mark.exists():
            if subprocess.run([*tidy, unit]).returncode != 0:
                return False
            mark.touch()
        return True

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return 0 if all(list(pool.map(check, units))) else 1


if __name__ == "__main__":
    sys.exit(main())
