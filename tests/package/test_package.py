"""The installed C++ package, and the code that the manual shows.

On each of PAGES, the `python` blocks run in order as one script, and each `cpp` block is a whole
program. Of the `sh` blocks, the lines run that call `posterity` or `scripts/run`, except to train.
All start in an empty folder that has the checkout's examples/ and models/.
"""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = ["README.md", "docs/python.md", "docs/predict.md", "docs/install.md"]


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def blocks(page, language):
    text = (ROOT / page).read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """An installation that has been moved, so that it cannot rely on where it was put."""
    folder = tmp_path_factory.mktemp("installed")
    run("cmake", "--install", ROOT / "build", "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture
def folder(tmp_path):
    for name in ("examples", "models"):
        shutil.copytree(ROOT / name, tmp_path / name)
    return tmp_path


def build_consumer(folder, prefix):
    source, build = folder / "examples/consumer", folder / "consumer"
    run("cmake", "-S", source, "-B", build, "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
    subprocess.run(["cmake", "--build", build], check=True)
    return build / "consumer"


def test_the_consumer_finds_old_faithfuls_two_groups(folder, prefix):
    output = run(build_consumer(folder, prefix), "examples/faithful.csv", cwd=folder)
    assert output.startswith("2 clusters\n")


def test_the_installed_command_answers_as_the_built_one(prefix):
    installed, built = (
        json.loads(
            run(place / "bin/posterity", "cluster", ROOT / "examples/faithful.csv", "--json")
        )
        for place in (prefix, ROOT / "build")
    )
    assert installed["responsibilities"] == built["responsibilities"]


def test_a_consumer_can_link_the_torch_half(folder, prefix):
    project = folder / "examples/consumer/CMakeLists.txt"
    project.write_text(project.read_text().replace("posterity::core", "posterity::torch"))
    project.with_name("main.cpp").write_text("""
        #include <posterity/train.h>
        #include <cstdio>
        int main() {
          try {
            posterity::train("absent.toml");
          } catch (const posterity::InputError& error) {
            std::puts(error.what());
          }
        }
    """)
    assert "absent.toml" in run(build_consumer(folder, prefix), cwd=folder)


@pytest.mark.parametrize("page", PAGES)
def test_the_code_on_a_page_runs(page, folder, prefix):
    commands = [
        f"posterity {match[1]}"
        for block in blocks(page, "sh")
        for match in re.finditer(r"^(?:posterity|scripts/run) (?!train)(.*)", block, re.MULTILINE)
    ]
    script, programs = "".join(blocks(page, "python")), blocks(page, "cpp")
    assert commands or script or programs

    for command in commands:
        run("bash", "-c", command, cwd=folder)
    run(sys.executable, "-c", script, cwd=folder)
    for program in programs:
        (folder / "examples/consumer/main.cpp").write_text(program, encoding="utf-8")
        run(build_consumer(folder, prefix), cwd=folder)
