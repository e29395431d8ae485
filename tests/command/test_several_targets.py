"""`predict` with several targets."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

BOTH = ("predict", "known.csv", "new.csv", "--target", "a,b")


@pytest.fixture
def known(tmp_path):
    """Given x, a + b is about x, and the kind "up" adds 5 to b."""
    rng = np.random.default_rng(0)
    a, b = rng.standard_normal((2, 800))
    kind = rng.choice(["up", "level"], 800)
    table = pd.DataFrame({"a": a, "b": b + 5 * (kind == "up"), "kind": kind})
    table["x"] = a + b + 0.1 * rng.standard_normal(800)
    table.to_csv(tmp_path / "known.csv", index=False)
    (tmp_path / "new.csv").write_text("x,kind\n1,up\n-1,level\n0,other\n")
    return table


def test_draws_are_by_rows_by_targets_and_keep_their_relation(posterity, known):
    answer = posterity.answer(*BOTH, "--joint", "500")
    draws = np.array(answer["draws"])
    assert draws.shape == (500, 3, 2)
    assert answer["targets"] == ["a", "b"]
    assert_allclose(answer["mean"][:2], [[0.5, 5.5], [-0.5, -0.5]], atol=0.2)
    assert_allclose(np.median(draws[:, :2].sum(axis=2), axis=0), [6, -1], atol=0.1)
    assert np.corrcoef(draws[:, 0].T)[0, 1] < -0.9
    # A level that was never seen may be either.
    assert 0.3 < np.mean(draws[:, 2].sum(axis=1) > 2.5) < 0.7


def test_a_saved_fit_and_the_output_give_the_same_answers(posterity, known, tmp_path):
    first = posterity.answer(*BOTH, "--joint", "2", "--save", "fit", "--output", "out.csv")
    again = posterity.answer("predict", "fit", "new.csv", "--joint", "2")
    assert {**first, "seconds": 0} == {**again, "seconds": 0}
    written = pd.read_csv(tmp_path / "out.csv")
    assert_allclose(written[["a_mean", "b_mean"]], first["mean"])
    assert_allclose(written[["a_quantile_0.95", "b_quantile_0.95"]], first["quantiles"]["0.95"])
    assert_allclose(written[["a_draw_2", "b_draw_2"]], first["draws"][1])
    assert 'predicts "a,b", not "a"' in posterity.refusal("predict", "fit", "new.csv", "-t", "a")


def test_the_summary_and_the_page_check_the_calibration(posterity, known, tmp_path):
    known.rename(columns={"a": "<a>"}).to_csv(tmp_path / "known.csv", index=False)
    done = posterity.run(*BOTH[:-1], "<a>,b", "--report", "page.html")
    assert "2 targets together, from 800 known rows" in done.stdout
    assert done.stdout.count(" even") == 3
    page = (tmp_path / "page.html").read_text()
    assert page.count("<svg") == 3 + 3
    assert "<a>" not in page


def test_a_name_with_a_comma_is_one_target(posterity, known, tmp_path):
    known.rename(columns={"a": "a, in m"}).to_csv(tmp_path / "known.csv", index=False)
    for name in ("a, in m", "A, in M"):
        assert posterity.answer("predict", "known.csv", "-t", name)["target"] == "a, in m"
    assert posterity.answer(*BOTH[:-1], "a, in m,b")["targets"] == ["a, in m", "b"]
    chosen = posterity.answer("cluster", "known.csv", "--columns", "a, in m,b")
    assert chosen["columns"] == ["a, in m", "b"]


def test_rows_without_every_target_or_without_weight_are_left_out(posterity, known, tmp_path):
    known.loc[:9, "b"] = np.nan
    known.assign(w=np.arange(800) % 2).to_csv(tmp_path / "known.csv", index=False)
    answer = posterity.answer(*BOTH, "--weights", "w")
    assert (answer["known_rows"], answer["columns"]) == (395, ["kind", "x"])
    assert "Left out 10 rows" in answer["warnings"][0]


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["a,kind"], "must all be numbers"),
        (["a,a"], "named twice"),
        (["a,c"], '"c"'),
        (["a,b", "--explain"], "--explain is for one target"),
        (["a,b", "--model", "gp"], "--model is for one target"),
        (["a,b", "--group", "kind"], "cannot be predicted with --group"),
        (["a,b", "--joint", "2000000000"], "drawn values"),
    ],
)
def test_what_is_not_supported_is_refused(posterity, known, flags, said):
    assert said in posterity.refusal(*BOTH[:-1], *flags)
