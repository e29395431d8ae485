"""Runs the built command as a user would."""

import json
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


class Command:
    """`posterity`, run in an empty folder."""

    path = ROOT / "build" / "bin" / "posterity"

    def __init__(self, folder):
        self.folder = folder

    def run(self, *arguments, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        return subprocess.run([self.path, *arguments], cwd=self.folder, text=True, **options)

    def answer(self, *arguments, **options):
        done = self.run(*arguments, "--json", **options)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def refusal(self, *arguments, **options):
        """The message, after checking the status and that nothing was printed or written."""
        before = set(self.folder.iterdir())
        done = self.run(*arguments, **options)
        assert (done.returncode, done.stdout) == (2, ""), done.stderr
        assert set(self.folder.iterdir()) == before
        return done.stderr


@pytest.fixture
def posterity(tmp_path):
    return Command(tmp_path)


@pytest.fixture
def penguins():
    return ROOT / "examples" / "penguins.csv"


@pytest.fixture
def mcycle():
    return ROOT / "examples" / "mcycle.csv"


@pytest.fixture
def faithful():
    return ROOT / "examples" / "faithful.csv"
