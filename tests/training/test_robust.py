"""Training under a kill, a full disk, several processes and a lost worker."""

import json
import os
import resource
import runpy
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from posterity.training import train

WORKER = str(Path(__file__).with_name("worker.py"))
line = runpy.run_path(WORKER)["line"]
ALONE = {"name": "line", "threads": 1, "precision": "float32", "progress": None}
RECIPE = """
[model]
name = "line"
description = "A test"
architecture = "pfn"
prior = "own"
max_rows = 20
max_columns = 1
queries = 4
width = 16
heads = 2
hidden = 16
blocks = 2
buckets = 32

[training]
seed = 5
weight_decay = 0
checkpoint_every = 3
validation_sets = 2

[[stage]]
steps = STEPS
warmup_steps = 0
batch = 8
learning_rate = 0.01
"""


def recipe_of(folder, steps):
    path = folder / "line.toml"
    path.write_text(RECIPE.replace("STEPS", str(steps)))
    return path


def tensors(path):
    data = Path(path).read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    return {
        name: np.frombuffer(data[start:][slice(*entry["data_offsets"])], np.float32)
        for name, entry in json.loads(data[8:start]).items()
        if name != "__metadata__"
    }


def start_team(*arguments, **variables):
    """Two processes on loopback, with the environment that torchrun gives them."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    shared = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port), "WORLD_SIZE": "2"}
    shared |= {"GLOO_SOCKET_IFNAME": "lo", **variables}
    return [
        subprocess.Popen(
            [sys.executable, WORKER, *map(str, arguments)],
            env=os.environ | shared | {"RANK": str(rank)},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        for rank in range(2)
    ]


def test_a_killed_run_resumes_to_the_same_bytes(tmp_path):
    recipe = recipe_of(tmp_path, 250)
    unbroken = train(line, recipe=recipe, output=tmp_path / "unbroken", **ALONE)
    output = tmp_path / "killed"
    # A checkpoint is written every third step, so kills fall before, during and after writes.
    for last in (1, 20, 47):
        command = [sys.executable, WORKER, output, "0", recipe]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            next(text for text in process.stdout if int(text.split()[0]) >= last)
            process.kill()
        assert not output.exists()
    steps = []
    options = ALONE | {"progress": lambda state: steps.append(state.step)}
    train(line, recipe=recipe, output=output, resume=True, **options)
    assert steps[0] > 45
    assert output.read_bytes() == unbroken.read_bytes()


def test_a_full_disk_leaves_the_last_checkpoint_whole(tmp_path):
    recipe = recipe_of(tmp_path, 12)
    unbroken = train(line, recipe=recipe, output=tmp_path / "unbroken", **ALONE).read_bytes()
    checkpoint, limits, saved = (
        tmp_path / "checkpoint",
        resource.getrlimit(resource.RLIMIT_FSIZE),
        [],
    )

    def fill_the_disk(state):
        if state.step == 7:
            saved.append(checkpoint.read_bytes())
            resource.setrlimit(resource.RLIMIT_FSIZE, (len(saved[0]) // 2, limits[1]))

    paths = {"recipe": recipe, "output": tmp_path / "model", "checkpoint": checkpoint}
    with pytest.raises(RuntimeError, match="checkpoint: cannot write it"):
        try:
            train(line, **paths, **ALONE | {"progress": fill_the_disk})
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert checkpoint.read_bytes() == saved[0]
    assert not list(tmp_path.glob("*.partial"))
    assert train(line, resume=True, **paths, **ALONE).read_bytes() == unbroken


def test_two_processes_have_the_gradients_of_one_with_both_their_batches(tmp_path):
    """Each of the two takes four sets a step, and the one takes eight. AdamW's first moment in the
    checkpoint is a weighted sum of the gradients so far."""
    recipe = recipe_of(tmp_path, 10_000)

    def stop(state):
        if state.step == 3:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        train(line, recipe=recipe, output=tmp_path / "one", **ALONE | {"progress": stop})
    team = start_team(tmp_path / "two", 0, recipe, STOP="3")
    for process in team:
        process.communicate(timeout=120)

    one, two = tensors(tmp_path / "one.checkpoint"), tensors(tmp_path / "two.checkpoint")
    moments = [name for name in one if name.startswith("adam.first.")]
    assert all(np.any(one[name]) for name in moments)
    largest = max(np.abs(one[name]).max() for name in moments)
    for name in moments:
        np.testing.assert_allclose(two[name], one[name], atol=1e-4 * largest, err_msg=name)


def test_a_lost_worker_ends_the_run_and_the_team_resumes(tmp_path):
    output = tmp_path / "model"
    first, second = start_team(output, 30, DIE="1")
    _, error = first.communicate(timeout=120)
    second.communicate(timeout=120)
    assert (first.returncode, second.returncode) == (1, 9)
    assert "Process 0 of 2 lost another worker" in error
    assert not output.exists()

    team = start_team(output, 30, AGAIN="1")
    said = [process.communicate(timeout=120)[0] for process in team]
    assert [process.returncode for process in team] == [0, 0]
    assert said[0].startswith("11 ")
    assert said[1] == ""
    assert b"batch = 32" in output.read_bytes()
    assert (tmp_path / "model.again").exists()


def test_torchrun_trains_by_a_recipe(tmp_path):
    recipe = recipe_of(tmp_path, 4)
    recipe.write_text(recipe.read_text().replace('"own"', '"gp"'))
    launch = ["--nproc-per-node=2", "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0"]
    launch += ["--local-addr=127.0.0.1", "-m", "posterity.training", recipe]
    done = subprocess.run(
        [sys.executable, "-m", "torch.distributed.run", *launch],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
        capture_output=True,
        text=True,
        timeout=120,
        check=True,
    )
    assert done.stderr.count("step 4 of 4") == 1
    assert "head.weight" in tensors(tmp_path / "line.safetensors")
