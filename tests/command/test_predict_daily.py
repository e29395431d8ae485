"""`posterity predict` with dates, weights, subjects, saved fits, explanations and joint draws."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

ASKED = ["predict", "known.csv", "new.csv", "--target", "y"]


@pytest.fixture
def split(tmp_path):
    def write(table, known):
        table[:known].to_csv(tmp_path / "known.csv", index=False)
        table[known:].to_csv(tmp_path / "new.csv", index=False)

    return write


@pytest.fixture
def line(split):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(130, 2)).round(3), columns=["a", "<b>"])
    table["y"] = (3 * table.a + 0.3 * rng.normal(size=130)).round(3)
    split(table, 120)
    return table


def sales(form, start="2023-03-01", days=130, step="D"):
    dates = pd.date_range(start, periods=days, freq=step)
    noise = np.random.default_rng(0).normal(size=days)
    return pd.DataFrame({"date": dates.strftime(form), "y": (np.arange(days) + noise).round(2)})


@pytest.mark.parametrize("form", ["%d/%m/%Y", "%m/%d/%y", "%d %b %Y", "%Y%m%d"])
def test_dates_in_any_form_give_one_answer(posterity, split, form):
    split(sales("%Y-%m-%d"), 123)
    expected = posterity.answer(*ASKED, "--folds", "2")
    assert expected["times"] == ["date"] and expected["validation"]["by_time"]
    assert_allclose(expected["mean"], np.arange(123, 130), atol=1)
    split(sales(form), 123)  # The new rows alone, 2 to 8 July, could be read either way.
    assert posterity.answer(*ASKED)["mean"] == expected["mean"]


def test_dates_that_can_be_read_two_ways_need_a_flag(posterity, split):
    split(sales("%d/%m/%Y", days=12), 11)
    assert "--day-first" in posterity.refusal(*ASKED)
    assert posterity.answer(*ASKED, "--day-first")["times"] == ["date"]
    split(sales("%d/%m/%Y", days=40, step="MS"), 36)
    assert_allclose(posterity.answer(*ASKED)["mean"], np.arange(36, 40), atol=1.5)


def test_a_saved_fit_answers_alike_and_needs_no_new_rows_to_be_made(posterity, line):
    expected = posterity.answer(*ASKED)
    assert posterity.answer(*ASKED[:2], *ASKED[3:], "--save", "kept.fit")["known_rows"] == 120
    found = posterity.answer("predict", "kept.fit", "new.csv")
    assert {**found, "seconds": 0} == {**expected, "seconds": 0}
    assert "--weights" in posterity.refusal("predict", "kept.fit", "new.csv", "--weights", "a")
    assert "--target" in posterity.refusal(*ASKED[:3])
    assert "new rows" in posterity.refusal("predict", "kept.fit", "--explain")


def test_weights_and_subjects_are_no_inputs(posterity, split, line):
    table = line.assign(w=1 + np.arange(130) % 2, who=np.arange(130) // 3)
    split(table, 120)
    flags = ["--weights", "w", "--group", "who"]
    assert posterity.answer(*ASKED, *flags)["columns"] == ["a", "<b>"]
    assert "120 weighted known rows of 40 subjects" in posterity.run(*ASKED, *flags).stdout
    split(table.assign(w=table.w.mask(table.index == 3, -1)), 120)
    assert 'line 5, column "w"' in posterity.refusal(*ASKED, *flags)


def test_contributions_and_draws_reach_every_output(posterity, line, tmp_path):
    flags = [*ASKED, "--explain", "--joint", "20"]
    found = posterity.answer(*flags, "--output", "out.csv", "--report", "page.html")
    assert_allclose(np.sum(found["contributions"], axis=1) + found["baseline"], found["mean"])
    written = pd.read_csv(tmp_path / "out.csv")
    assert_allclose(written[["contribution_a", "contribution_<b>"]], found["contributions"])
    assert_allclose(written.filter(like="draw_").T, found["draws"])
    page = (tmp_path / "page.html").read_text()
    assert "Which inputs matter" in page and "<td>&#60;b&#62;" in page
    summary = posterity.run(*flags).stdout
    assert all(words in summary for words in ("mean contribution", "total of", "constant guess"))


def test_two_classes_get_an_auc_beside_a_constant_guess(posterity, split, line):
    split(line.assign(y=np.where(line.y > 0, "yes", "no")), 100)
    scores = posterity.answer(*ASKED)["scores"]
    assert scores["auc"] > 0.95 and scores["constant"]["auc"] == 0.5
    assert scores["constant"]["nll"] == pytest.approx(np.log(2), abs=0.05)
