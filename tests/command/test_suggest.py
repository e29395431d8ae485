"""`posterity suggest`."""

import shutil
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

LOWER = ["--target", "y", "--minimize"]
HIGHER = ["--target", "yield", "--maximize"]


@pytest.fixture
def reaction(penguins, tmp_path):
    return shutil.copy(penguins.with_name("reaction.csv"), tmp_path)


@pytest.fixture
def bowl(tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).random((20, 2)), columns=["a", "b"])
    table["y"] = (table.a - 0.3) ** 2 + (table.b - 0.6) ** 2
    table.to_csv(tmp_path / "bowl.csv", index=False)
    return table


@pytest.mark.parametrize("engine", ["gp", "pfn"])
def test_it_suggests_the_bottom_of_a_bowl_and_forecasts_it(posterity, bowl, engine):
    answer = posterity.answer("suggest", "bowl.csv", *LOWER, "--engine", engine)
    (trial,), (forecast,) = answer["suggestions"], answer["forecasts"]
    # The nearest trial is 0.18 away.
    assert trial == pytest.approx({"a": 0.3, "b": 0.6}, abs=0.03 if engine == "gp" else 0.15)
    assert forecast["low"] < (trial["a"] - 0.3) ** 2 + (trial["b"] - 0.6) ** 2 < forecast["high"]
    assert answer["best"]["row"] == bowl.y.argmin()


def test_the_trials_settle_the_kinds_unless_they_are_stated(posterity, reaction):
    def kinds(*flags):
        answer = posterity.answer("suggest", reaction, *HIGHER, *flags)
        assert (answer["finished"], answer["running"]) == (16, 1)
        return {r["name"]: r.get("levels") or (r["log"], r["whole"]) for r in answer["ranges"]}

    assert kinds() == {
        "temperature": (False, False),
        "minutes": (False, True),
        "catalyst": (True, False),
        "solvent": ["ethanol", "toluene", "water"],
    }
    stated = ["minutes=5:60:real:log", "catalyst=0.01:10:linear", "solvent=Water,acetone"]
    assert kinds(*(f"--range={text}" for text in stated)) == {
        "temperature": (False, False),
        "minutes": (True, False),
        "catalyst": (False, False),
        "solvent": ["Water", "acetone"],
    }


def test_whole_numbers_at_the_ends_or_with_decimals_are_no_evidence(posterity, tmp_path):
    (tmp_path / "t.csv").write_text("a,b,y\n0,1.0,3\n9,2.0,1\n0,4.0,2\n")
    answer = posterity.answer("suggest", "t.csv", *LOWER, "--range", "a=0:9")
    assert [r["whole"] for r in answer["ranges"]] == [False, False]


def test_a_numbering_is_no_input_and_a_constant_is_held(posterity, bowl, tmp_path):
    bowl.assign(id=range(1, 21), load=2.5).to_csv(tmp_path / "t.csv", index=False)
    answer = posterity.answer("suggest", "t.csv", *LOWER, "--range", "a=0:1", "--range", "b=0:1")
    assert answer["suggestions"] == [pytest.approx({"a": 0.3, "b": 0.6, "load": 2.5}, abs=0.03)]


def test_its_output_becomes_the_trials_from_no_file_at_all(posterity, tmp_path):
    ranges = ["--range", "x=-3:3", "--range", "kind=p,q", "--count", "4", "--output", "next.csv"]
    tables, files = [], []
    for _ in range(5):
        posterity.answer("suggest", *files, *LOWER, *ranges)
        batch = pd.read_csv(tmp_path / "next.csv")
        assert list(batch) == ["x", "kind", "y", "y_median", "y_low", "y_high", "chance_of_best"]
        tables.append(batch.assign(y=(batch.x - 1) ** 2 + (batch.kind == "p")))
        pd.concat(tables).to_csv(tmp_path / "trials.csv", index=False)
        files = ["trials.csv"]
    assert pd.concat(tables).y.min() < 1e-3


def test_a_header_alone_starts_a_design(posterity, tmp_path):
    (tmp_path / "t.csv").write_text("x,y\n")
    assert posterity.answer("suggest", "t.csv", *LOWER, "--range", "x=0:1")["engine"] == "design"
    assert "no rows" in posterity.refusal("suggest", "t.csv", *LOWER)


def test_decimal_commas_come_back_as_they_went_in(posterity, bowl, tmp_path):
    bowl.to_csv(tmp_path / "t.csv", index=False, sep=";", decimal=",")
    answer = posterity.answer("suggest", "t.csv", *LOWER, "--output", "next.csv")
    written = pd.read_csv(tmp_path / "next.csv", sep=";", decimal=",")
    assert written[["a", "b"]].to_dict("records") == answer["suggestions"]


def test_candidates_are_ranked_and_keep_their_other_columns(posterity, bowl, tmp_path):
    (tmp_path / "c.csv").write_text("name,b,a\nfar,0.05,0.95\nbest,0.6,0.3\nout,0.6,7\n")
    flags = ["--candidates", "c.csv", "--count", "3", "--range", "a=0:1", "--output", "next.csv"]
    answer = posterity.answer("suggest", "bowl.csv", *LOWER, *flags)
    assert answer["candidates"] == [1, 0]
    assert list(pd.read_csv(tmp_path / "next.csv")["name"]) == ["best", "far"]
    assert "Left out 1 candidate" in answer["warnings"][0]


def test_a_constant_target_gets_a_design_and_a_warning(posterity, bowl, tmp_path):
    bowl.assign(y=4).to_csv(tmp_path / "t.csv", index=False)
    answer = posterity.answer("suggest", "t.csv", *LOWER)
    assert answer["forecasts"][0]["median"] is None
    assert "Every result is 4" in answer["warnings"][0]


def test_a_range_without_a_trial_or_with_one_value_is_kept_to(posterity, bowl):
    answer = posterity.answer("suggest", "bowl.csv", *LOWER, "--range=a=5:6", "--range=b=0.5:0.5")
    assert 5 <= answer["suggestions"][0]["a"] <= 6
    assert answer["suggestions"][0]["b"] == 0.5
    assert "No trial lies within" in answer["warnings"][0]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--target", "yield"], "--minimize or --maximize"),
        ([*HIGHER, "--minimize"], "excludes"),
        (["--target", "solvent", "--maximize"], 'expected a number to improve, found "ethanol"'),
        ([*HIGHER, "--range", "minutes=9:3"], "which is empty"),
        ([*HIGHER, "--range", "minutes="], "cannot be read"),
        ([*HIGHER, "--range", "minutes=0,5:1,5"], "decimal points"),
        ([*HIGHER, "--range", "minutes=1:9:log:linear"], "cannot be read"),
        ([*HIGHER, "--range", "minutes=0:9:log"], "above 0"),
        ([*HIGHER, "--range", "pressure=1:2"], '"pressure"'),
        ([*HIGHER, "--range", "yield=1:2"], "it is the target"),
        ([*HIGHER, "--range", "solvent=1:2"], '"ethanol"'),
        ([*HIGHER, "--range", "minutes=1:9", "--range", "Minutes=1:5"], "twice"),
        ([*HIGHER, "--range", "minutes=70:80", "--candidates", "reaction.csv"], "no candidate"),
        ([*HIGHER, "--output", "reaction.csv"], "reaction.csv"),
        (
            [*HIGHER, "--engine=pfn", "--range=solvent=" + ",".join("abcdefghijklmnop")],
            "--engine gp",
        ),
    ],
)
def test_what_cannot_be_used_is_refused_by_name(posterity, reaction, flags, words):
    assert words in posterity.refusal("suggest", reaction, *flags)


def test_blank_rows_are_no_trials(posterity, reaction, tmp_path):
    lines = (tmp_path / "reaction.csv").read_text().splitlines(keepends=True)
    (tmp_path / "t.csv").write_text("".join([*lines[:9], ",,,,\n", *lines[9:], ",,,,\n"]))
    flags = [*HIGHER, "--count", "2", "--candidates"]
    expected = posterity.answer("suggest", reaction, *flags, reaction)
    assert posterity.answer("suggest", "t.csv", *flags, "t.csv") == expected


def test_a_trial_without_an_input_is_refused_at_its_line(posterity, tmp_path):
    (tmp_path / "t.csv").write_text("a,b,y\n0.1,0.2,3\n0.3,,1\n0.5,0.9,2\n")
    assert 'line 3, column "b"' in posterity.refusal("suggest", "t.csv", *LOWER)


def test_the_report_plots_each_input_and_keeps_names_as_text(posterity, reaction, tmp_path):
    table = pd.read_csv(reaction).replace("water", "<b>x").rename(columns={"minutes": "<script>"})
    table.to_csv(reaction, index=False)
    answer = posterity.answer("suggest", reaction, *HIGHER, "--report", "r.html")
    page = (tmp_path / "r.html").read_text()
    assert "<script>" not in page and "<b>x" not in page and "nan" not in page
    plots = [
        ElementTree.fromstring("<svg" + p.split("</svg>")[0] + "</svg>")
        for p in page.split("<svg")[1:]
    ]
    assert len(plots) == 1 + 4
    assert sum(answer["effects"].values()) == pytest.approx(1)


@pytest.mark.parametrize("text", ["0-1", "0..1", "0 to 1", "[0,1]", "(0, 1)", "0,1", "0,0.5,1"])
def test_ends_that_are_written_as_levels_are_refused(posterity, bowl, text):
    assert '"a=0:1"' in posterity.refusal("suggest", "bowl.csv", *LOWER, f"--range=a={text}")


def test_ends_are_told_from_levels_without_trials_too(posterity):
    assert '"x=-2:-0.001"' in posterity.refusal("suggest", *LOWER, "--range=x=-2--1e-3")
    answer = posterity.answer("suggest", *LOWER, "--range=x=18-25", "--categories=x")
    assert answer["suggestions"] == [{"x": "18-25"}]


def test_levels_that_the_trials_hold_or_that_are_declared_stay_levels(posterity, bowl, tmp_path):
    table = bowl.assign(age="18-25", size=[16, 32, 16, 32, 64] * 4, depth=[3, 5] * 10)
    table.to_csv(tmp_path / "t.csv", index=False)
    stated = {"age": "18-25", "size": "16,32", "depth": "3,5,none", "a": "0,1"}
    flags = [f"--range={name}={text}" for name, text in stated.items()]
    ranges = posterity.answer("suggest", "t.csv", *LOWER, *flags, "--categories=a")["ranges"]
    assert {r["name"]: ",".join(r["levels"]) for r in ranges if "levels" in r} == stated


@pytest.mark.parametrize(("goal", "poor"), [("--minimize", 9999), ("--maximize", -999)])
def test_a_poor_code_is_a_failure_and_a_good_one_is_refused(posterity, bowl, tmp_path, goal, poor):
    def with_result(result):
        bowl.assign(y=[result, *bowl.y[1:]]).to_csv(tmp_path / "t.csv", index=False)
        return "suggest", "t.csv", "--target=y", goal

    answer = posterity.answer(*with_result(poor))
    assert (answer["finished"], answer["running"]) == (20, 0)
    assert f"1 trial with a result of {poor} to have failed" in answer["warnings"][0]
    assert "looks like a code" in posterity.refusal(*with_result(-poor))
    assert posterity.answer(*with_result(-poor), "--keep-codes")["best"]["result"] == -poor
    for word in ("failed", "inf"):
        refusal = posterity.refusal(*with_result(word))
        assert "a poor result" in refusal and "--missing" not in refusal


@pytest.mark.parametrize(
    ("name", "cells", "is_input"),
    [
        ("trial", range(1, 13), False),
        ("Iteration", [*range(11), None], False),
        ("run_no", [7, 2, 9, 1, 3, 12, 5, 4, 8, 14, 10, 6], False),
        ("round", [1] * 4 + [2] * 4 + [3] * 4, False),
        ("replicate", [1, 2, 3] * 4, False),
        ("layers", [1, 2, 3] * 4, True),
        ("iteration", [50, 10, 200] * 4, True),
    ],
)
def test_a_counter_needs_its_cells_and_a_range_overrules_it(
    posterity, tmp_path, name, cells, is_input
):
    x = np.repeat([0.1, 0.4, 0.6, 0.9], 3)
    table = pd.DataFrame({name: pd.array(cells, "Int64"), "x": x, "y": np.cos(range(12))})
    table.to_csv(tmp_path / "t.csv", index=False)
    assert (name in posterity.answer("suggest", "t.csv", *LOWER)["suggestions"][0]) == is_input
    table.dropna().to_csv(tmp_path / "t.csv", index=False)
    answer = posterity.answer("suggest", "t.csv", *LOWER, f"--range={name}=0:200")
    assert name in answer["suggestions"][0]


def test_a_column_that_may_count_or_be_swept_is_asked_about(posterity, bowl, tmp_path):
    bowl[:8].assign(layers=range(1, 9)).to_csv(tmp_path / "t.csv", index=False)
    refusal = posterity.refusal("suggest", "t.csv", *LOWER)
    assert '--ignore "layers"' in refusal and '--range "layers=1:8"' in refusal
    answer = posterity.answer("suggest", "t.csv", *LOWER, "--range=layers=1:8")
    assert "layers" in answer["suggestions"][0]


def test_the_summary_and_the_report_name_the_candidates(posterity, bowl, tmp_path):
    (tmp_path / "c.csv").write_text("code,b,a\nK-17,0.05,0.95\n<i>K-42,0.6,0.3\n")
    flags = ["suggest", "bowl.csv", *LOWER, "--candidates=c.csv"]
    summary = posterity.run(*flags).stdout
    assert "<i>K-42" in summary and "K-17" not in summary
    posterity.answer(*flags, "--report=r.html")
    page = (tmp_path / "r.html").read_text()
    assert "K-42" in page and "<i>" not in page
