"""Bad usage, failing outputs and interruptions leave a message and no partial file."""

import os
import resource
import shutil
import signal
import subprocess

import pytest


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--clusters", "0"], "--clusters"),
        (["--clusters", "2.5"], "2.5"),
        (["--clusters", "500"], "500"),
        (["--seed", "-1"], "--seed"),
        (["--threads", "0"], "--threads"),
        (["--columns", "wingspan"], "wingspan"),
        (["--columns", "label"], "Adelie"),
        (["--model", "absent"], "absent"),
        (["--decimal", "dot"], "point"),
        (["--header", "--no-header"], "--header"),
        (["--frobnicate"], "--frobnicate"),
        (["--impute"], "--output"),
        (["--json", "--output", "-"], "standard output"),
        (["--output", "same", "--report", "./same"], "same"),
        (["--output", "fine.csv", "--report", "absent/out.html"], "absent/out.html"),
        (["--output", "."], "cannot write"),
    ],
)
def test_bad_usage_is_refused(posterity, penguins, flags, cause):
    assert cause in posterity.refusal("cluster", penguins, *flags)


def test_no_subcommand_and_no_file_are_refused(posterity):
    assert "assign" in posterity.refusal()
    assert "absent.csv" in posterity.refusal("cluster", "absent.csv")


def test_the_input_is_never_overwritten(posterity, faithful, tmp_path):
    shutil.copy(faithful, tmp_path / "in.csv")
    assert "in.csv" in posterity.refusal("cluster", "in.csv", "--report", "in.csv")


def test_when_one_output_fails_none_is_written(posterity, faithful, tmp_path):
    def fit_the_table_but_not_the_page():
        resource.setrlimit(resource.RLIMIT_FSIZE, (15_000, 15_000))

    (tmp_path / "out.csv").write_text("old")
    flags = ["--output", "out.csv", "--report", "out.html"]
    done = posterity.run("cluster", faithful, *flags, preexec_fn=fit_the_table_but_not_the_page)
    assert (done.returncode, done.stdout) == (1, "")
    assert "out.html" in done.stderr
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out.csv", "old")]


def test_a_closed_pipe_is_quiet_and_the_files_are_written(posterity, faithful, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    done = posterity.run("cluster", faithful, "--json", "--output", "out.csv", stdout=writer)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, "")
    assert (tmp_path / "out.csv").exists()


def test_ctrl_c_while_writing_leaves_nothing(posterity, faithful, tmp_path):
    header, rows = faithful.read_text().split("\n", 1)
    (tmp_path / "in.csv").write_text(f"{header}\n{rows * 100}")
    # The JSON overfills the pipe, so the command waits there with out.csv not yet renamed.
    with subprocess.Popen(
        [posterity.path, "cluster", "in.csv", "--json", "--output", "out.csv"],
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stdout.read(1)
        process.send_signal(signal.SIGINT)
        assert process.wait() == -signal.SIGINT
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]


def test_train_is_handed_to_the_sibling_executable(posterity, tmp_path):
    posterity.path = shutil.copy(posterity.path, tmp_path)
    done = posterity.run("train", "recipe.toml")
    assert done.returncode == 1
    assert "scripts/run train" in done.stderr

    sibling = tmp_path / "posterity-torch"
    sibling.write_text('#!/bin/sh\nprintf "%s|" "$@"\n')
    sibling.chmod(0o755)
    assert posterity.run("train", "my recipe", "--resume").stdout == "train|my recipe|--resume|"
