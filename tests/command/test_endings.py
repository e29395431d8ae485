"""A closed pipe, a full disk and a signal end each command cleanly, and keep older files whole."""

import os
import select
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
FAITHFUL = EXAMPLES / "faithful.csv"
COMMANDS = {
    "cluster": ["cluster", FAITHFUL],
    "assign": ["assign", "fit", FAITHFUL],
    "predict": [
        "predict",
        EXAMPLES / "mcycle.csv",
        EXAMPLES / "mcycle_new.csv",
        "-t",
        "accel",
        "--folds",
        "0",
    ],
    "sample": ["sample", "gp", "--sets", "1", "--json"],
    "evaluate": ["evaluate", "gp", "--sets", "2", "--rows", "2,3,4,5,6,7,8,9,10,11"],
    "wrap": [
        "wrap",
        "--train",
        "fitted.csv",
        "--predict",
        "fitted.csv",
        "--target",
        "y",
        "--predictions",
        "p",
        "--iterations",
        "1",
        "--inducing",
        "2",
    ],
}
ENDING_SIGNALS = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP]


@pytest.fixture(params=COMMANDS)
def command(request, posterity, tmp_path):
    """The arguments of each command that would replace the older out.csv."""
    rows = "".join(f"{i}.5,{2 * i}.{i % 7},{2 * i}.3\n" for i in range(40))
    (tmp_path / "fitted.csv").write_text(f"x,y,p\n{rows}")
    if request.param == "assign":
        posterity.answer("cluster", FAITHFUL, "--save", "fit")
    (tmp_path / "out.csv").write_text("old")
    return [*COMMANDS[request.param], "--threads", "1", "--output", "out.csv"]


@contextmanager
def unchanged(folder):
    def contents():
        return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()}

    before = contents()
    yield
    assert contents() == before


@contextmanager
def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


@contextmanager
def full_pipe():
    """Whoever prints to it waits for ever."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    with suppress(BlockingIOError):
        while os.write(writer, bytes(4096)):
            pass
    os.set_blocking(writer, True)
    yield writer
    os.close(reader)
    os.close(writer)


def test_a_closed_pipe_is_quiet_and_the_files_are_written(posterity, command, tmp_path):
    with closed_pipe() as pipe, closed_pipe() as out:
        done = posterity.run(*command, "--report", f"/dev/fd/{pipe}", stdout=out, pass_fds=[pipe])
    assert done.returncode == 0, done.stderr
    assert "posterity:" not in done.stderr
    assert "," in (tmp_path / "out.csv").read_text()


def test_a_full_disk_under_a_file_keeps_the_older_one(posterity, command, tmp_path):
    with unchanged(tmp_path):
        done = posterity.run_on_full_disk(*command)
    assert (done.returncode, done.stdout) == (1, "")
    assert "out.csv: cannot write it" in done.stderr


def test_a_full_disk_under_standard_output_writes_no_file(posterity, command, tmp_path):
    with unchanged(tmp_path), open("/dev/full", "w") as full:
        done = posterity.run(*command, stdout=full)
    assert done.returncode == 1
    assert "standard output: No space left" in done.stderr


@pytest.mark.parametrize("arguments", [["models"], ["--help"], ["--version"]])
def test_printing_alone_ends_in_the_same_ways(posterity, arguments):
    with closed_pipe() as pipe, open("/dev/full", "w") as full:
        assert posterity.run(*arguments, stdout=pipe).returncode == 0
        assert posterity.run(*arguments, stdout=full).returncode == 1


def test_when_one_output_fails_none_is_written(posterity, faithful, tmp_path):
    (tmp_path / "out.csv").write_text("old")
    flags = ["--output", "out.csv", "--report", "out.html"]
    done = posterity.run_on_full_disk("cluster", faithful, *flags, room=15_000)  # The table fits.
    assert (done.returncode, done.stdout) == (1, "")
    assert "out.html" in done.stderr
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out.csv", "old")]


def test_a_signal_while_writing_leaves_nothing(posterity, command, tmp_path):
    os.mkfifo(tmp_path / "page")
    for ending in ENDING_SIGNALS:
        page = os.open(tmp_path / "page", os.O_RDONLY | os.O_NONBLOCK)
        with (
            unchanged(tmp_path),
            full_pipe() as pipe,
            posterity.started(*command, "--report", "page", stdout=pipe) as process,
        ):
            # The page comes after the table's bytes, which get their name only after the printing.
            assert select.select([page], [], [], 120)[0]
            process.send_signal(ending)
            assert process.wait(120) == -ending
        os.close(page)


def test_ctrl_c_while_reading_leaves_nothing_but_nohup_holds(posterity, tmp_path):
    def as_nohup():
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)

    options = {"stdin": subprocess.PIPE, "bufsize": 0, "preexec_fn": as_nohup}
    with unchanged(tmp_path), posterity.started("cluster", "-", "-o", "o", **options) as process:
        for ending in (signal.SIGHUP, signal.SIGINT):
            process.stdin.write(b"1,2\n" * 500_000)  # More than a pipe holds, so it is being read.
            process.send_signal(ending)
        assert process.wait(120) == -signal.SIGINT


def test_no_file_takes_the_place_of_a_closed_stream(posterity, tmp_path):
    with unchanged(tmp_path):
        done = posterity.run("cluster", FAITHFUL, "-o", "out.csv", preexec_fn=lambda: os.close(1))
    assert done.returncode == 1


def test_the_file_behind_dev_stdout_is_added_to(posterity, tmp_path):
    (tmp_path / "log").write_text("old\n")
    with (tmp_path / "log").open("a") as log:
        posterity.run("cluster", FAITHFUL, "--output", "/dev/stdout", stdout=log, check=True)
    table = posterity.run("cluster", FAITHFUL, "--output", "-").stdout
    assert (tmp_path / "log").read_text() == "old\n" + table


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("slots-1", ["cluster", FAITHFUL]),
        ("pfn-1", ["predict", FAITHFUL, FAITHFUL, "--target", "waiting"]),
    ],
)
def test_an_output_may_not_replace_the_model(posterity, tmp_path, name, arguments):
    shutil.copy(Path(__file__).parents[1] / f"formats/files/{name}.safetensors", tmp_path / "mine")
    with unchanged(tmp_path):
        assert "already read" in posterity.refusal(*arguments, "--model", "mine", "-o", "mine")


@pytest.mark.parametrize("is_killed", [False, True])
def test_saving_from_python_keeps_the_older_file(tmp_path, is_killed):
    """Unless it is ignored, the signal for a file past its limit kills in the middle of a write."""
    try:
        os.close(os.open(tmp_path, os.O_TMPFILE | os.O_WRONLY))
    except OSError:
        if is_killed:
            pytest.skip("this file system has no unnamed files")
    program = f"""
import resource, signal
from posterity import ClusterPFN
fit = ClusterPFN().fit([[i % 2 * 9 + i / 50] for i in range(50)])
signal.signal(signal.SIGXFSZ, signal.SIG_DFL if {is_killed} else signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
fit.report({str(tmp_path / "page")!r})
"""
    (tmp_path / "page").write_text("<html>old")
    with unchanged(tmp_path):
        done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == (-signal.SIGXFSZ if is_killed else 1)
    assert is_killed or "cannot write it" in done.stderr
