"""`assign` and `predict FIT` in parts, against the same commands on a table that is read whole."""

import gzip
import os
import resource
import shutil
import sys

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

ROWS = 40_000
ONE = ("--threads", "1")


@pytest.fixture(scope="module")
def long_file(tmp_path_factory):
    """Long notes make few rows a long file. Only its last rows have y."""
    rng = np.random.default_rng(0)
    side = rng.integers(0, 2, ROWS)
    table = pd.DataFrame(
        {
            "a": (rng.standard_normal(ROWS) + 6 * side).round(2),
            "b": np.where(np.arange(ROWS) > ROWS / 2, np.nan, rng.standard_normal(ROWS).round(2)),
            "kind": np.array(["left", "right"])[side],
            "note": [rng.bytes(250).hex() for _ in range(ROWS)],
        }
    )
    table["y"] = table["a"].where(table.index > ROWS - 100) * 2
    folder = tmp_path_factory.mktemp("long")
    table.to_csv(folder / "long.csv", index=False)
    table.to_parquet(folder / "long.parquet", row_group_size=15_000)
    (folder / "long.csv.gz").write_bytes(gzip.compress((folder / "long.csv").read_bytes(), 1))
    table[:60].drop(columns="note").eval("y = 2 * a").to_csv(folder / "known.csv", index=False)
    return folder


@pytest.fixture
def fit(posterity, long_file):
    posterity.answer("cluster", long_file / "known.csv", "--ignore", "y", "--save", "fit")


def compare(posterity, arguments, name, **options):
    """--json needs all rows at once."""
    in_parts = posterity.run(*arguments, "-o", name, *ONE, **options)
    whole = posterity.run(*arguments, "-o", f"whole-{name}", "--json", *ONE)
    assert "A sample of them" in in_parts.stdout, in_parts.stderr
    first, second = posterity.folder / name, posterity.folder / f"whole-{name}"
    if name.endswith("parquet"):
        assert pq.read_table(first).equals(pq.read_table(second))
    else:
        unpack = gzip.decompress if name.endswith("gz") else bytes
        assert unpack(first.read_bytes()) == unpack(second.read_bytes())
    assert [line[:40] for line in in_parts.stderr.splitlines()] == [
        line[:40] for line in whole.stderr.splitlines()
    ]
    return in_parts.stdout


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("long.csv", "out.csv"),
        ("long.csv.gz", "out.tsv.gz"),
        ("long.parquet", "out.csv"),
        ("long.parquet", "out.parquet"),
    ],
)
def test_assign_writes_the_same(posterity, long_file, fit, source, name):
    assert "40,000 rows assigned" in compare(posterity, ["assign", "fit", long_file / source], name)


def test_the_parquet_program_of_the_wheel_does_too(posterity, long_file, fit, tmp_path):
    posterity.path = shutil.copy(posterity.path, tmp_path)
    script = tmp_path / "posterity-parquet"
    script.write_text(f'#!/bin/sh\nexec {sys.executable} -m posterity._parquet "$@"\n')
    os.chmod(script, 0o755)
    compare(posterity, ["assign", "fit", long_file / "long.parquet"], "out.parquet")


def test_predict_writes_the_same(posterity, long_file):
    posterity.answer("predict", long_file / "known.csv", "-t", "y", "--save", "fit")
    said = compare(posterity, ["predict", "fit", long_file / "long.csv"], "out.csv")
    assert "40,000 rows predicted" in said


def test_memory_holds_less_than_the_file(posterity, long_file, fit, tmp_path):
    header, rows = (long_file / "long.csv").read_bytes().split(b"\n", 1)
    (tmp_path / "longer.csv").write_bytes(header + b"\n" + rows * 6)
    cap = len(rows) * 5
    options = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))}
    arguments = ("assign", "fit", "longer.csv", *ONE)
    assert "240,000 rows" in posterity.run(*arguments, "-o", "/dev/null", **options).stdout
    assert "out of memory" in posterity.run(*arguments, "--json", **options).stderr


def test_a_late_fault_leaves_no_output(posterity, long_file, fit, tmp_path):
    text = (long_file / "long.csv").read_text()
    (tmp_path / "bad.csv").write_text(text + "oops,1,left,x,\n" + "1,1,left,x,\n" * 50)
    for output in ("out.csv", "-"):
        said = posterity.refusal("assign", "fit", "bad.csv", "-o", output)
        assert said == posterity.refusal("assign", "fit", "bad.csv", "--json")
        assert "line 40002" in said
