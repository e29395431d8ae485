"""Training under a kill, a full disk, several processes and a lost worker."""

import importlib
import json
import multiprocessing
import os
import re
import resource
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from torch.distributed import TCPStore

from posterity.training import train

# Workers are forks of one fresh process, since importing torch takes longer than their work. They
# find their module by this process's path.
sys.path.append(str(Path(__file__).parent))
worker = importlib.import_module("training_worker")
line, ALONE = worker.line, worker.ALONE
FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(["posterity.training"])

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


def header(data):
    return json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])


def tensors(path):
    data = Path(path).read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    return {
        name: np.frombuffer(data[start:][slice(*entry["data_offsets"])], np.float32)
        for name, entry in header(data).items()
        if name != "__metadata__"
    }


def start(output, plan, environment=(), **behaviour):
    """A worker, and the pipe that it writes to."""
    ours, theirs = FORKS.Pipe(duplex=False)
    arguments = theirs, environment, output, plan
    process = FORKS.Process(target=worker.work, args=arguments, kwargs=behaviour, daemon=True)
    with theirs:
        process.start()
    return process, ours


def messages(pipe):
    while pipe.poll(120):  # The limit only turns a hang into a failure.
        try:
            yield pipe.recv()
        except EOFError:
            return


def run_team(output, plan, first, second):
    """The exit statuses and messages of two workers, which meet as under torchrun: at a store that
    their parent keeps on a free port."""
    store = TCPStore("127.0.0.1", 0, is_master=True, wait_for_workers=False)
    shared = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(store.port), "WORLD_SIZE": "2"}
    shared |= {"TORCHELASTIC_USE_AGENT_STORE": "True", "TORCHELASTIC_RESTART_COUNT": "0"}
    team = [
        start(output, plan, shared | {"GLOO_SOCKET_IFNAME": "lo", "RANK": str(rank)}, **behaviour)
        for rank, behaviour in enumerate([first, second])
    ]
    said = [list(messages(pipe)) for _, pipe in team]
    for process, _ in team:
        process.join(120)
    return [process.exitcode for process, _ in team], said


def test_a_killed_run_resumes_to_the_same_bytes(tmp_path):
    recipe = recipe_of(tmp_path, 60)
    unbroken = train(line, recipe=recipe, output=tmp_path / "unbroken", **ALONE)
    output = tmp_path / "killed"
    # A checkpoint is written every third step, so kills fall before, during and after writes.
    for last in (1, 20, 47):
        process, pipe = start(output, {"recipe": recipe}, last_step=last + 10)
        next(step for step in messages(pipe) if step >= last)
        process.kill()
        process.join()
        assert not output.exists()
    steps = []
    options = ALONE | {"progress": lambda state: steps.append(state.step)}
    train(line, recipe=recipe, output=output, resume=True, **options)
    assert steps[0] > 45
    assert output.read_bytes() == unbroken.read_bytes()


def test_another_seed_gives_the_model_of_the_recipe_that_it_keeps(tmp_path):
    recipe = recipe_of(tmp_path, 2)
    usual = train(line, recipe=recipe, output=tmp_path / "usual", **ALONE)
    other = train(line, recipe=recipe, output=tmp_path / "other", seed=6, **ALONE)
    assert not np.array_equal(tensors(other)["head.weight"], tensors(usual)["head.weight"])

    recipe.write_text(header(other.read_bytes())["__metadata__"]["recipe"])
    again = train(line, recipe=recipe, output=tmp_path / "again", **ALONE)
    assert again.read_bytes() == other.read_bytes()


def test_ctrl_c_ends_a_validation_and_keeps_its_checkpoint(tmp_path, interrupt):
    text = (Path(__file__).parents[2] / "models/paper/small.toml").read_text()
    for key, value in {"validation_sets": 10**6, "checkpoint_every": 1, "batch": 1}.items():
        text = re.sub(rf"(?m)^{key} = .*", f"{key} = {value}", text)
    recipe, checkpoint = tmp_path / "recipe.toml", tmp_path / "checkpoint"
    recipe.write_text(text)
    interrupt(lambda: train(recipe, checkpoint=checkpoint, threads=1), ready=checkpoint.exists)
    assert "head.weight" in tensors(checkpoint)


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
    with pytest.raises(OSError, match="checkpoint: cannot write it"):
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
    run_team(tmp_path / "two", {"recipe": recipe}, {"last_step": 3}, {})

    one, two = tensors(tmp_path / "one.checkpoint"), tensors(tmp_path / "two.checkpoint")
    moments = [name for name in one if name.startswith("adam.first.")]
    assert all(np.any(one[name]) for name in moments)
    largest = max(np.abs(one[name]).max() for name in moments)
    for name in moments:
        np.testing.assert_allclose(two[name], one[name], atol=1e-4 * largest, err_msg=name)


def test_another_failure_to_sum_gives_its_own_cause():
    import torch
    import torch.distributed as dist

    from posterity_torch._team import sum_over_processes

    dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    try:
        with pytest.raises(RuntimeError, match=r"(?s)could not sum.*The cause: Invalid scalar"):
            sum_over_processes(torch.zeros(2, dtype=torch.uint16))
    finally:
        dist.destroy_process_group()


def test_a_lost_worker_ends_the_run_and_the_team_resumes(tmp_path):
    output = tmp_path / "model"
    # The second process dies in its 13th step, after 2,000 draws for the survey.
    statuses, said = run_team(output, {"steps": 20}, {}, {"last_draw": 2000 + 12 * 16})
    assert statuses == [1, 9]
    assert "Process 0 of 2 lost another worker" in said[0][-1]
    assert not output.exists()

    statuses, said = run_team(output, {"steps": 20}, {"again": True}, {"again": True})
    assert statuses == [0, 0]
    assert said == [list(range(11, 21)), []]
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
