"""Runs clang-tidy on the sources named, leaving out those that have passed as they are now.

A pass is remembered under a digest of all that decides it: the checks, the installed tools and
libraries, the compile command, and the text of the source and of our headers that it reaches.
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
INCLUDE_FOLDERS = [Path(name) for name in ("include", "src", "tests", "bench")]


@cache
def included_by(file: Path) -> set[Path]:
    """Every file of ours that an include line could mean, whatever #if it stands under."""
    names = INCLUDE.findall(file.read_text())
    folders = [file.parent, *INCLUDE_FOLDERS]
    return {
        Path(os.path.normpath(folder / name))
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
        Path(entry["file"]): entry["command"].replace(str(Path.cwd()), "")
        for entry in json.loads(Path("build/compile_commands.json").read_text())
    }

    def check(source: Path) -> bool:
        texts = {str(file): file.read_text() for file in reached_from(source)}
        inputs = json.dumps([setting, commands.get(source.resolve()), texts])
        mark = passes / hashlib.sha256(inputs.encode()).hexdigest()
        if not mark.exists():
            # conda-forge's GCC searches the environment's headers unasked, so no command names them.
            headers = f"--extra-arg=-isystem{options.prefix}/include"
            if subprocess.run(["clang-tidy", "-p", "build", "--quiet", headers, source]).returncode:
                return False
            mark.touch()
        return True

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return 0 if all(list(pool.map(check, options.sources))) else 1


if __name__ == "__main__":
    sys.exit(main())
