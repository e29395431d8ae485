"""Runs the built command as a user would."""

import json
import resource
import signal
import subprocess
from contextlib import contextmanager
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

    @contextmanager
    def started(self, *arguments, **options):
        """A running process, which does not inherit the signals that the tests' shell ignores."""

        def heed_signals():
            for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                signal.signal(ending, signal.SIG_DFL)

        options = {"preexec_fn": heed_signals, **options}
        with subprocess.Popen([self.path, *arguments], cwd=self.folder, **options) as process:
            try:
                yield process
            finally:
                process.kill()

    def run_on_full_disk(self, *arguments, room=1024):
        """No file may grow past `room` bytes."""
        # LLVM's OpenMP keeps a file of 1,024 bytes in /dev/shm, named by the process's number. With
        # less room it leaves that empty, and a later process of the same number dies of SIGBUS.
        assert room >= 1024
        return self.run(
            *arguments, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
        )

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
