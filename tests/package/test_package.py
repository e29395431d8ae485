"""The installed C++ package."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
FAITHFUL = ROOT / "examples/faithful.csv"


def test_the_consumer_finds_old_faithfuls_two_groups(build_against_prefix):
    consumer = build_against_prefix(ROOT / "examples/consumer") / "consumer"
    assert subprocess.check_output([consumer, FAITHFUL], text=True).startswith("2 clusters\n")


def test_the_installed_command_answers_as_the_built_one(prefix):
    installed, built = (
        json.loads(subprocess.check_output([place / "posterity", "cluster", FAITHFUL, "--json"]))
        for place in (prefix / "bin", ROOT / "build/bin")
    )
    assert installed["responsibilities"] == built["responsibilities"]


@pytest.mark.skipif(
    not (Path(sys.prefix, "lib/libiconv.so").exists() and Path("/usr/bin/cmake").exists()),
    reason="needs a conda environment, and the system's CMake, which does not look into it",
)
def test_an_activated_conda_environment_gives_its_iconv_with_its_headers(tmp_path):
    activated = {"PATH": f"{sys.prefix}/bin:/usr/bin:/bin", "CXX": "/usr/bin/g++"}
    offline = ["-G", "Ninja", "-DFETCHCONTENT_FULLY_DISCONNECTED=ON"]
    subprocess.run(["/usr/bin/cmake", "-S", ROOT, "-B", tmp_path, *offline], env=activated)
    cache = (tmp_path / "CMakeCache.txt").read_text()
    assert f"hwy_DIR:PATH={sys.prefix}" in cache
    assert f"POSTERITY_ICONV:FILEPATH={sys.prefix}/lib/libiconv.so" in cache
