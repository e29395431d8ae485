"""The installed C++ package."""

import json
import subprocess
from pathlib import Path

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
