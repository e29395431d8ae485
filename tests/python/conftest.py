import json
import subprocess
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture
def examples():
    return Path(__file__).parents[2] / "examples"


@pytest.fixture
def blobs():
    """Groups of 90, 60 and 30 rows, ten standard deviations apart, and their labels."""
    labels = np.repeat([0, 1, 2], [90, 60, 30])
    centres = np.array([[0, 0, 0], [10, 10, 0], [0, 10, 10]])
    return centres[labels] + np.random.default_rng(0).normal(size=(180, 3)), labels


@pytest.fixture
def command():
    """Runs the `posterity` command, and returns its JSON."""

    def run(*arguments):
        return json.loads(subprocess.check_output(["posterity", *map(str, arguments), "--json"]))

    return run
