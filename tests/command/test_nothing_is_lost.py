"""An output replaces only its own kind of file, and no cell can control a terminal."""

import itertools
import os
import pty
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from posterity import ClusterPFN

FILES = Path(__file__).parents[1] / "formats/files"
FLAGS = ["--output", "--report", "--save"]
CONTROLS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u061c\u200e\u200f\u202a-\u202e\u2066]")
TRAP = "\x1b[2J\x07\x9b\u202e\u2066"


@pytest.mark.parametrize(("first", "second"), list(itertools.product(FLAGS, FLAGS)))
def test_an_output_replaces_only_its_own_kind(posterity, faithful, first, second):
    path = posterity.folder / "result"
    path.touch()
    posterity.answer("cluster", faithful, first, path)
    old = path.read_bytes()
    if first == second:
        posterity.answer("cluster", faithful, second, path, "--clusters", "3")
    else:
        assert "is not replaced by" in posterity.refusal("cluster", faithful, second, path)
    assert (path.read_bytes() != old) == (first == second)


@pytest.mark.parametrize("flag", FLAGS)
@pytest.mark.parametrize(
    "source",
    ["slots-1.safetensors", "network.pt2", "recipe-1.toml", "../answers.json", "../conftest.py"],
)
def test_other_files_are_never_replaced(posterity, faithful, flag, source):
    shutil.copy(FILES / source, posterity.folder / "mine")
    assert "is not replaced by" in posterity.refusal("cluster", faithful, flag, "mine")
    assert (posterity.folder / "mine").read_bytes() == (FILES / source).read_bytes()


@pytest.mark.parametrize("text", ['a b;c\n"x;\ny";1\nmore words;2\n', "1 2\n3 4\n", "x\n1\n"])
def test_a_table_is_known_by_its_columns(posterity, faithful, text):
    (posterity.folder / "old.txt").write_text(text)
    assert "holds a table" in posterity.refusal("cluster", faithful, "--save", "old.txt")
    posterity.answer("cluster", faithful, "-o", "old.txt")


def test_redirected_files_count_as_inputs_and_outputs(posterity, faithful):
    path = Path(shutil.copy(faithful, posterity.folder / "mine.csv"))
    with path.open() as redirected:
        assert "already read" in posterity.refusal("cluster", "-", "-o", path, stdin=redirected)
    for arguments in (
        [path],
        [path, "-o", "-"],
        [path, "-o", "/dev/stdout"],
        [faithful, "-o", path],
    ):
        with path.open("a") as redirected:
            done = posterity.run("cluster", *arguments, stdout=redirected)
        assert (done.returncode, "takes standard output" in done.stderr) == (2, True)
    assert path.read_bytes() == faithful.read_bytes()


def test_python_replaces_only_a_page_by_a_page(faithful, tmp_path):
    fit = ClusterPFN().fit(np.loadtxt(faithful, delimiter=",", skiprows=1))
    table = Path(shutil.copy(faithful, tmp_path))
    for save, name in ((fit.report, "page"), (fit.plot().save, "plot")):
        save(tmp_path / name)
        save(tmp_path / name)
        with pytest.raises(ValueError, match=f"holds a table, and is not replaced by a {name}"):
            save(table)
    with pytest.raises(ValueError, match="holds a plot"):
        fit.report(tmp_path / "plot")
    assert table.read_bytes() == faithful.read_bytes()


@pytest.fixture
def trapped(tmp_path):
    """A table with control characters in its name, its header, a unit, levels and classes."""
    rng = np.random.default_rng(0)
    lines = [",".join(name + TRAP for name in ("a", "b", "kind", "note", "y"))]
    for i in range(60):
        a, b = rng.normal(8 * (i % 2), 1, 2)
        lines.append(f"{a:.2f},{b:.2f},k{i % 2}{TRAP},n{i}{TRAP}z,c{i % 2}{TRAP}")
    path = tmp_path / f"rows{TRAP}.csv"
    path.write_text("\n".join(lines))
    return path


def test_no_summary_or_message_shows_a_control_character(posterity, trapped):
    target = ["--target", "y" + TRAP]
    for status, *arguments in (
        (0, "cluster", trapped, "--truth", "y" + TRAP, "--save", "fit"),
        (0, "cluster", trapped, "--json"),
        (0, "assign", "fit", trapped),
        (0, "predict", trapped, trapped, *target),
        (0, "predict", trapped, trapped, *target, "--json"),
        (0, "predict", trapped, trapped, "--target", "a" + TRAP),
        (2, "predict", trapped, trapped, *target, "--task", "regression"),
        (0, "cluster", trapped, "--columns", "note" + TRAP),
        (2, "cluster", trapped, "--weights", "note" + TRAP),
        (2, "cluster", trapped, "--columns", "other" + TRAP),
        (2, "cluster", "absent" + TRAP),
    ):
        done = posterity.run(*arguments)
        assert (done.returncode, CONTROLS.findall(done.stdout + done.stderr)) == (status, [])


def test_a_table_keeps_its_characters_except_on_a_terminal(posterity, trapped):
    assert f"n0{TRAP}z" in posterity.run("cluster", trapped, "-o", "-").stdout
    screen, terminal = pty.openpty()
    with (
        posterity.started("cluster", trapped, "-o", "-", stdout=terminal),
        open(screen, encoding="utf-8") as shown,
    ):
        os.close(terminal)
        start = shown.readline() + shown.readline()
    assert "n0 [2J    z" in start
    assert not CONTROLS.search(start)
