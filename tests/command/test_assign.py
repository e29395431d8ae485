"""Saving a fit, and labelling new rows with it."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

FIRST_FORMAT = Path(__file__).parents[1] / "data" / "faithful_version_1.fit"


def test_rows_get_their_labels_again_in_any_column_order(posterity, penguins):
    fitted = posterity.answer("cluster", penguins, "--save", "fit")
    new = pd.read_csv(penguins).iloc[::-1, ::-1].rename(columns=str.upper).assign(extra=1)
    answer = posterity.answer("assign", "fit", "-", input=new.to_csv(sep="\t", index=False))
    assert answer["labels"] == fitted["labels"][::-1]
    assert answer["count_posterior"] == fitted["count_posterior"]
    np.testing.assert_allclose(answer["responsibilities"], fitted["responsibilities"][::-1])


def test_a_fit_remembers_what_meant_missing(posterity, faithful):
    table = faithful.read_text() + "2.0,-999\n4.5,lost\n"
    posterity.answer("cluster", "-", "--missing", "lost", "--save", "fit", input=table)
    answer = posterity.answer("assign", "fit", "-", input="eruptions,waiting\n2,-999\n2,lost\n2,\n")
    assert answer["clusters"] == 1
    assert answer["responsibilities"] == [answer["responsibilities"][2]] * 3


def test_the_first_format_still_opens(posterity):
    rows = "waiting,eruptions\n80,4.4\n52,1.9\n900,40\n"
    answer = posterity.answer("assign", FIRST_FORMAT, "-", input=rows)
    assert answer["labels"][:2] == [0, 1]
    assert answer["outliers"] == [False, False, True]


def test_a_column_that_the_new_file_lacks_is_named(posterity):
    assert '"waiting"' in posterity.refusal("assign", FIRST_FORMAT, "-", input="eruptions\n2\n")


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"version": 99}, "version 99"), ({"columns": []}, "0 columns"), ({"fit": 1}, "bad.fit")],
)
def test_a_changed_fit_is_refused(posterity, faithful, tmp_path, change, cause):
    (tmp_path / "bad.fit").write_text(json.dumps(json.loads(FIRST_FORMAT.read_text()) | change))
    assert cause in posterity.refusal("assign", "bad.fit", faithful)


@pytest.mark.parametrize(
    "text", ["", "a,b\n1,2\n", '{"format": "posterity-fit"', "[" * 9999], ids=len
)
def test_what_is_no_fit_is_refused(posterity, faithful, text):
    assert "as a fit" in posterity.refusal("assign", "-", faithful, input=text)
