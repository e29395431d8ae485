import json
import resource
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent
COMMAND = HERE.parents[1] / "build" / "bin" / "posterity"


@pytest.fixture(scope="session")
def files():
    return HERE / "files"


@pytest.fixture(scope="session")
def recorded():
    return json.loads((HERE / "answers.json").read_text())


@pytest.fixture
def run(tmp_path):
    """Runs the command in an empty folder, with 512 MiB for its data."""

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (512 << 20, 512 << 20))

    def run(*arguments):
        return subprocess.run(
            [COMMAND, *arguments],
            cwd=tmp_path,
            capture_output=True,
            text=True,
            preexec_fn=cap,
            env={"OMP_NUM_THREADS": "1"},
        )

    return run
