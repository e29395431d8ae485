"""Tables by their extensions: gzip against Python's, and Parquet against pyarrow."""

import datetime
import decimal
import gzip
import os
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

NAMES = ["t.csv.gz", "t.TSV.GZ", "t.xlsx", "t.XLSX", "t.parquet"]


def frame_in(path):
    name = path.name.lower()
    if name.endswith("xlsx"):
        return pd.read_excel(path, engine="openpyxl")
    if name.endswith("parquet"):
        return pd.read_parquet(path)
    return pd.read_csv(path, sep="\t" if ".tsv" in name else ",", float_precision="round_trip")


@pytest.mark.parametrize("name", NAMES)
def test_each_format_gives_what_text_gives(posterity, penguins, name):
    plain = posterity.answer("cluster", penguins, "-o", "plain.csv", "--save", "fit")
    posterity.answer("cluster", penguins, "-o", name)
    posterity.answer("cluster", penguins, "-o", name)  # It replaces its own kind.
    written, expected = (frame_in(posterity.folder / each) for each in (name, "plain.csv"))
    pd.testing.assert_frame_equal(written, expected, check_dtype=False, atol=1e-6)
    assert posterity.answer("assign", "fit", name)["labels"] == plain["labels"]
    assert "holds a table" in posterity.refusal("cluster", penguins, "--save", name)


@pytest.mark.parametrize("name", ["t.tsv.gz", "t.xlsx", "t.parquet"])
@pytest.mark.parametrize("job", ["predict", "sample", "evaluate"])
def test_the_other_commands_write_them_too(posterity, mcycle, job, name):
    arguments = {
        "predict": [mcycle, mcycle, "--target", "accel", "--folds", "0"],
        "sample": ["gp", "--sets", "2"],
        "evaluate": ["gaussian", "--sets", "2"],
    }[job]
    for output in ("plain.csv", name):
        assert posterity.run(job, *arguments, "-o", output).returncode == 0
    written, expected = (frame_in(posterity.folder / each) for each in (name, "plain.csv"))
    timeless = [column for column in expected if "second" not in column and "ms" not in column]
    pd.testing.assert_frame_equal(written[timeless], expected[timeless], check_dtype=False)


@pytest.mark.parametrize(
    "name",
    ["t.xls", "t.ods", "t.JSON", "t.feather", "t.csv.zip", "t.tar.gz", "t.xlsx.gz", "t.xlsm"],
)
def test_a_format_that_cannot_be_written_is_refused_before_the_input_is_opened(posterity, name):
    assert "End the name with" in posterity.refusal("cluster", "absent.csv", "-o", name)


@pytest.mark.parametrize("name", ["t", "t.txt", "t.2024", "tmp.Xy3kQ9aLm2", ".hidden"])
def test_other_names_get_text(posterity, faithful, name):
    posterity.answer("cluster", faithful, "-o", name)
    assert (posterity.folder / name).read_text().startswith("eruptions,waiting,cluster,")


def test_gzip_members_are_joined_and_damage_is_refused(posterity, faithful):
    text, path = faithful.read_bytes(), posterity.folder / "t.csv.gz"
    whole = gzip.compress(text[:999]) + gzip.compress(b"") + gzip.compress(text[999:])
    path.write_bytes(whole + bytes(9))
    assert (
        posterity.answer("cluster", path)["labels"]
        == posterity.answer("cluster", faithful)["labels"]
    )
    for damaged in (whole[:-1], whole[:-8] + bytes(8), whole + b"more", text, b""):
        path.write_bytes(damaged)
        assert "damaged, cut short, or no gzip file" in posterity.refusal("cluster", path)


def test_gzip_that_packs_very_well_is_read_whole_or_refused(posterity):
    path, note = posterity.folder / "t.csv.gz", "n" * 100_000
    rows = "".join(f"{i % 2 * 9 + i / 999},{note}\n" for i in range(300))
    path.write_bytes(gzip.compress(f"x,note\n{rows}".encode()))
    assert len(posterity.answer("cluster", path)["labels"]) == 300
    path.write_bytes(gzip.compress(b"1" * (1 << 20)) * 100_000)
    assert "16 MiB in one row" in posterity.refusal("cluster", path)


@pytest.fixture(params=["libparquet", "pyarrow"])
def with_parquet(request, posterity, tmp_path_factory):
    """The command as it is built, and as a wheel has it."""
    if request.param == "pyarrow":
        folder = tmp_path_factory.mktemp("bin")
        posterity.path = shutil.copy(posterity.path, folder)
        script = folder / "posterity-parquet"
        script.write_text(f'#!/bin/sh\nexec "{sys.executable}" -m posterity._parquet "$@"\n')
        script.chmod(0o755)
    return posterity


def typed_table():
    rng, count = np.random.default_rng(0), 40
    truth = np.arange(count) % 2
    return pa.table(
        {
            "x": pa.array(9 * truth + rng.normal(size=count), pa.float32()),
            "price": [decimal.Decimal(f"{9 * t + rng.random():.2f}") for t in truth],
            "code": pa.array([2**63 + int(t) for t in truth], pa.uint64()),
            "kind": pa.array(np.array(["1.10", "1.1"])[truth]).dictionary_encode(),
            "seen": pa.array(10**18 + np.arange(count), pa.timestamp("ns", "Asia/Tokyo")),
            "tags": [[i, i] for i in range(count)],
        }
    )


def test_parquet_to_parquet_keeps_every_column_and_type(with_parquet):
    folder = with_parquet.folder
    pq.write_table(typed_table(), folder / "in.parquet", row_group_size=7, compression="zstd")
    answer = with_parquet.answer("cluster", "in.parquet", "-o", "out.parquet")
    assert {"x", "price"} <= set(answer["columns"])
    assert not {"seen", "tags"} & set(answer["columns"])
    given, written = (pq.read_table(folder / name) for name in ("in.parquet", "out.parquet"))
    assert written.select(given.column_names).schema.types == given.schema.types
    assert written.select(given.column_names).to_pydict() == given.to_pydict()
    assert written["cluster"].to_pylist() == answer["labels"]
    assert written["cluster"].type == pa.int64()


def test_a_sheet_s_types_reach_parquet(with_parquet):
    day = datetime.datetime(2024, 2, 29)
    frame = pd.DataFrame(
        {
            "x": [0.5, 1.25, None, 9.5] * 3,
            "n": [1, 2, 3, None] * 3,
            "flag": [True, False, None, True] * 3,
            "day": [day, None, day, day] * 3,
            "time": [day.replace(hour=7, second=1), day, None, day] * 3,
            "word": ["a", None, "é", "b"] * 3,
        }
    )
    frame.to_excel(with_parquet.folder / "in.xlsx", index=False)
    with_parquet.answer("cluster", "in.xlsx", "-o", "out.parquet")
    written = pq.read_table(with_parquet.folder / "out.parquet").select(list(frame)).slice(0, 4)
    assert [str(each) for each in written.schema.types] == [
        "double",
        "int64",
        "bool",
        "date32[day]",
        "timestamp[us]",
        "large_string",
    ]
    assert written.to_pydict() == {
        "x": [0.5, 1.25, None, 9.5],
        "n": [1, 2, 3, None],
        "flag": [True, False, None, True],
        "day": [day.date(), None, day.date(), day.date()],
        "time": [day.replace(hour=7, second=1), day, None, day],
        "word": ["a", None, "é", "b"],
    }


def test_bad_parquet_is_refused(with_parquet):
    path = with_parquet.folder / "t.parquet"
    pq.write_table(typed_table(), path)
    for damaged in (path.read_bytes()[:-20], b"a,b\n1,2\n"):
        path.write_bytes(damaged)
        assert "t.parquet: cannot take it as Parquet" in with_parquet.refusal("cluster", path)


def test_the_index_that_pandas_stores_is_not_fitted(posterity, faithful):
    pd.read_csv(faithful).sample(100, random_state=0).to_parquet(posterity.folder / "t.parquet")
    assert posterity.answer("cluster", "t.parquet")["columns"] == ["eruptions", "waiting"]


def test_without_its_program_parquet_is_refused_before_any_work(posterity, tmp_path_factory):
    posterity.path = shutil.copy(posterity.path, tmp_path_factory.mktemp("alone"))
    said = posterity.refusal(
        "cluster", "absent.csv", "-o", "t.parquet", env=os.environ | {"PATH": ""}
    )
    assert "need the program posterity-parquet" in said
    assert "arrow" not in subprocess.check_output(["ldd", posterity.path], text=True)
