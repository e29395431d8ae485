"""`posterity train`: what it prints, and how it ends."""

import os
import pty
import signal

import pytest

RECIPE = """
[model]
name = "tiny"
description = "A test"
architecture = "pfn"
prior = "gp"
max_rows = 10
max_columns = 1
queries = 4
width = 16
heads = 2
hidden = 16
blocks = 1
buckets = 16

[training]
seed = 5
weight_decay = 0
checkpoint_every = 2
validation_sets = 2

[[stage]]
steps = 4
warmup_steps = 0
batch = 2
learning_rate = 0.01
"""
TRAIN = ["train", "tiny.toml", "--threads", "1", "--output", "model"]


@pytest.fixture(autouse=True)
def recipe(tmp_path):
    (tmp_path / "tiny.toml").write_text(RECIPE)


def weights_of(path):
    data = path.read_bytes()
    return data[8 + int.from_bytes(data[:8], "little") :]


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def test_the_result_is_printed_and_progress_is_not(posterity, tmp_path):
    done = posterity.run(*TRAIN)
    last, wrote = done.stdout.splitlines()
    assert (last[:11], wrote, done.stderr) == ("step 4 of 4", "Wrote model", "")
    usual = weights_of(tmp_path / "model")

    answer = posterity.answer(*TRAIN, "--seed", "6", "--overwrite")
    assert (answer["model"], [c["step"] for c in answer["checkpoints"]]) == ("model", [2, 4])
    reseeded = weights_of(tmp_path / "model")
    (tmp_path / "tiny.toml").write_text(RECIPE.replace("seed = 5", "seed = 6"))
    reader, writer = os.pipe()
    os.close(reader)
    (tmp_path / "model").unlink()
    assert posterity.run(*TRAIN, stdout=writer).returncode == 0
    os.close(writer)
    assert weights_of(tmp_path / "model") == reseeded != usual


def test_a_model_is_not_sent_to_standard_output(posterity):
    assert "need files" in posterity.refusal("train", "tiny.toml", "--output", "-")


def test_weights_are_replaced_only_when_asked_and_nothing_else_ever(posterity, tmp_path):
    posterity.answer(*TRAIN, "--snapshots", "stages")
    for more in ([], ["--resume"]):
        assert "pass --overwrite" in posterity.refusal(*TRAIN, *more)
    (tmp_path / "model").write_text("a,b\n1,2\n")
    assert "holds a table" in posterity.refusal(*TRAIN, "--overwrite")
    (tmp_path / "model").unlink()
    assert "step000000004.safetensors" in posterity.refusal(*TRAIN, "--snapshots", "stages")


def test_a_full_disk_keeps_the_older_model(posterity, tmp_path):
    posterity.answer(*TRAIN, "--seed", "6")
    old = (tmp_path / "model").read_bytes()
    done = posterity.run_on_full_disk(*TRAIN, "--overwrite")
    assert (done.returncode, done.stdout) == (1, "")
    assert "model.checkpoint: cannot write it" in done.stderr
    assert names_in(tmp_path) == ["model", "tiny.toml"]
    assert (tmp_path / "model").read_bytes() == old


def test_a_terminal_shows_checkpoints_and_ctrl_c_leaves_the_last_whole(posterity, tmp_path):
    (tmp_path / "tiny.toml").write_text(RECIPE.replace("steps = 4", "steps = 100000000"))
    screen, terminal = pty.openpty()
    with posterity.started(*TRAIN, stderr=terminal) as process, open(screen, "rb") as shown:
        os.close(terminal)
        assert b"step 2 of 100000000" in shown.readline()
        process.send_signal(signal.SIGINT)
        assert process.wait(120) == -signal.SIGINT
    assert names_in(tmp_path) == ["model.checkpoint", "tiny.toml"]
    assert posterity.answer("evaluate", "model.checkpoint", "--sets", "2")["model"] == "tiny"
