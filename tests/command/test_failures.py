"""Bad usage leaves a message and no file."""

import shutil

import pytest


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--clusters", "0"], "--clusters"),
        (["--clusters", "2.5"], "2.5"),
        (["--clusters", "900"], "900"),
        (["--seed", "-1"], "--seed"),
        (["--threads", "0"], "--threads"),
        (["--threads", "2000000000"], "from 1 to 1024"),
        (["--columns", "wingspan"], "wingspan"),
        (["--columns", "label", "--engine", "kmeans"], "Every column is a category"),
        (["--categories", "wingspan"], "wingspan"),
        (["--weights", "label"], "Adelie"),
        (["--weights", "body_mass_g"], "line 5"),
        (["--known", "label", "--clusters", "2"], "3 known labels"),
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


def test_train_is_handed_to_the_sibling_executable(posterity, tmp_path):
    posterity.path = shutil.copy(posterity.path, tmp_path)
    done = posterity.run("train", "recipe.toml")
    assert done.returncode == 1
    assert "scripts/run train" in done.stderr

    sibling = tmp_path / "posterity-torch"
    sibling.write_text('#!/bin/sh\nprintf "%s|" "$@"\n')
    sibling.chmod(0o755)
    assert posterity.run("train", "my recipe", "--resume").stdout == "train|my recipe|--resume|"
