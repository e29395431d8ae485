"""`posterity predict` with the models whose priors have exact answers."""

import re
import xml.etree.ElementTree as ET

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel
from sklearn.metrics import accuracy_score, log_loss, r2_score

GP = ["predict", "known.csv", "new.csv", "--target", "y", "--model", "gp"]
BNN = [*GP[:-1], "bnn"]
EXACT = [*GP, "--engine", "exact"]


def exact_gp(known, new):
    process = GaussianProcessRegressor(RBF(0.6) + WhiteKernel(1e-4), alpha=0, optimizer=None)
    return norm(*process.fit(known[["a", "b"]], known.y).predict(new[["a", "b"]], return_std=True))


@pytest.fixture
def save(tmp_path):
    def write(**tables):
        for name, table in tables.items():
            table.to_csv(tmp_path / f"{name}.csv", index=False)

    return write


@pytest.fixture
def surface(save):
    """A smooth function of two inputs: 20 known rows, and 15 new ones with the target first."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.random((35, 2)), columns=["a", "b"])
    table["y"] = np.sin(3 * table.a) - table.b + 0.01 * rng.standard_normal(35)
    known, new = table[:20], table[20:][["y", "b", "a"]]
    save(known=known, new=new)
    return known, new


@pytest.fixture
def two_classes(save):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(120, 2)), columns=["a", "b"])
    table["y"] = np.where(table.a > table.b, "yes, surely", "=no")
    save(known=table[:80], new=table[80:])
    return table[80:]


def test_the_exact_engine_gives_scikit_learns_answers(posterity, surface):
    known, new = surface
    answer, expected = posterity.answer(*EXACT), exact_gp(known, new)

    assert_allclose(answer["mean"], expected.mean(), atol=1e-8)
    assert_allclose(answer["sd"], expected.std(), atol=1e-8)
    assert_allclose(answer["log_density"], expected.logpdf(new.y), atol=1e-6)
    assert list(answer["quantiles"]) == ["0.05", "0.1", "0.25", "0.5", "0.75", "0.9", "0.95"]
    for level, values in answer["quantiles"].items():
        assert_allclose(values, expected.ppf(float(level)), atol=1e-7)
    low, high = expected.interval(0.9)
    assert answer["scores"]["coverage"] == pytest.approx(new.y.between(low, high).mean())
    assert answer["scores"]["r2"] == pytest.approx(r2_score(new.y, expected.mean()))
    assert (answer["task"], answer["engine"]["name"]) == ("regression", "exact")
    assert "validation" not in answer


def test_the_network_is_near_the_exact_answer(posterity, surface):
    answer, expected = posterity.answer(*GP), exact_gp(*surface)
    assert np.abs((answer["mean"] - expected.mean()) / expected.std()).max() < 1
    assert (answer["warnings"], "engine" in answer) == ([], False)


def test_cross_validation_leaves_each_row_out(posterity, surface):
    known, _ = surface
    left_out = [exact_gp(known.drop(i), known.loc[[i]]).logpdf(known.y[i]) for i in known.index]
    validation = posterity.answer(*EXACT, "--folds", "20")["validation"]
    assert (validation["rows"], validation["folds"]) == (20, 20)
    assert validation["nll"] == pytest.approx(-np.mean(left_out))
    assert "20 known rows, cross-validated" in posterity.run(*GP).stdout
    assert "cross-validated" not in posterity.run(*GP, "--folds", "0").stdout


def test_the_target_of_a_new_row_changes_only_its_score(posterity, surface, save):
    _, new = surface
    whole = posterity.answer(*GP)
    save(new=new.assign(y=new.y.mask(np.arange(15) < 5)))
    some = posterity.answer(*GP)
    save(new=new[["a", "b"]][-1:])
    last = posterity.answer(*GP)

    assert some["mean"] == whole["mean"]
    assert some["log_density"] == [None] * 5 + whole["log_density"][5:]
    assert some["scores"]["rows"] == 10
    assert last["mean"] == pytest.approx(whole["mean"][-1:], abs=1e-5)
    assert not {"log_density", "scores"} & set(last)


def test_a_long_file_is_answered_in_order_and_warned_of_once(posterity, surface, save):
    known, _ = surface
    new = pd.DataFrame(np.random.default_rng(1).random((5000, 3)), columns=["a", "b", "y"])
    new.loc[[100, 4500], "b"] = 3
    save(new=new)
    answer, expected = posterity.answer(*EXACT), exact_gp(known, new)
    assert_allclose(answer["mean"], expected.mean(), atol=1e-8)
    assert_allclose(answer["log_density"], expected.logpdf(new.y), rtol=1e-6, atol=1e-6)
    [warning] = posterity.answer(*GP)["warnings"]
    assert warning.startswith('new.csv, column "b": some values lie outside')


def test_output_repeats_the_new_rows_with_the_answers(posterity, surface, tmp_path):
    answer = posterity.answer(*GP, "--output", "out.csv")
    written = pd.read_csv(tmp_path / "out.csv", float_precision="round_trip")
    assert written.iloc[:, :3].equals(surface[1].reset_index(drop=True))
    assert written["mean"].tolist() == answer["mean"]
    assert written["quantile_0.95"].tolist() == answer["quantiles"]["0.95"]
    assert written["log_density"].tolist() == answer["log_density"]


def test_classes_are_strings_and_stay_text(posterity, two_classes, tmp_path):
    answer = posterity.answer(*BNN, "--output", "out.csv")
    chosen = np.array(answer["classes"])[answer["labels"]]
    assert answer["classes"] == ["=no", "yes, surely"]
    assert answer["scores"]["accuracy"] == accuracy_score(two_classes.y, chosen) > 0.85
    assert answer["scores"]["nll"] == pytest.approx(
        log_loss(two_classes.y, answer["probabilities"])
    )

    written = pd.read_csv(tmp_path / "out.csv")
    assert written.predicted.tolist() == [name.replace("=", "'=") for name in chosen]
    assert_allclose(written.iloc[:, -2:], answer["probabilities"], atol=1e-6)


def test_a_sampler_takes_its_options_and_reports_its_run(posterity, two_classes):
    flags = [*BNN, "--engine", "nuts", "--chains", "2", "--draws", "30", "--warmup", "40"]
    run = posterity.answer(*flags)["engine"]
    assert (run["iterations"], run["r_hat"] > 0.9) == (30, True)
    summary = posterity.run(*flags).stdout
    assert f"R-hat {run['r_hat']:.2f}" in summary
    assert "cross-validated" not in summary


def plots_in(page):
    return [ET.fromstring(svg) for svg in re.findall(r"<svg.*?</svg>", page, re.DOTALL)]


def test_the_reports_band_holds_the_known_rows(posterity, save, tmp_path):
    x = np.linspace(0, 1, 12)
    name = "<b>x</b>"
    save(known=pd.DataFrame({name: x, "y": np.sin(3 * x)}), new=pd.DataFrame({name: [0.5]}))
    posterity.answer(*EXACT, "--report", "out.html")
    page = (tmp_path / "out.html").read_text()
    assert name not in page
    assert "90% intervals cover" in page

    plot = plots_in(page)[0]
    corners = np.array(
        re.findall(r"([\d.]+),([\d.]+)", plot.find("{*}polygon").get("points")), float
    )
    low, high = corners[: len(corners) // 2], corners[len(corners) // 2 :][::-1]
    dots = np.array([(c.get("cx"), c.get("cy")) for c in plot.findall("{*}circle")], float)[-12:]
    # Pixels count downwards.
    assert (np.interp(dots[:, 0], *high.T) < dots[:, 1]).all()
    assert (np.interp(dots[:, 0], *low.T) > dots[:, 1]).all()


def test_the_report_puts_the_input_that_matters_first(posterity, two_classes, save, tmp_path):
    save(known=two_classes.assign(y=two_classes.b > 0))
    posterity.answer(*BNN, "--report", "out.html")
    labels = [plot.get("aria-label") for plot in plots_in((tmp_path / "out.html").read_text())]
    assert labels[:2] == ["The prediction along b", "The prediction along a"]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--task", "classification"], "regression only"),
        (["--task", "ranking"], "ranking"),
        (["--columns", "wingspan"], "wingspan"),
        (["--ignore", "a,b"], "no column to predict from"),
        (["--categories", "a"], "only numbers"),
        (["--engine", "svi"], "svi"),
        (["--chains", "2"], "nuts"),
        (["--folds", "1"], "--folds"),
        (["--output", "known.csv"], "known.csv"),
    ],
)
def test_bad_usage_is_refused(posterity, surface, flags, cause):
    assert cause in posterity.refusal(*GP, *flags)


def test_a_model_of_the_other_job_and_an_absent_target_are_refused(posterity, surface):
    assert "does not predict" in posterity.refusal(*GP[:-1], "general")
    assert 'no column "z"' in posterity.refusal(*GP[:4], "z")


def test_nameless_columns_are_never_shifted(posterity, tmp_path):
    (tmp_path / "known.csv").write_text("0.5,0.1,0.7\n0.6,0.2,0.3\n0.2,0.9,0.4\n")
    (tmp_path / "new.csv").write_text("0.1,0.7\n")
    flags = [*GP[:3], "--model", "gp", "--no-header", "--target"]
    assert len(posterity.answer(*flags, "column3")["mean"]) == 1
    assert "header" in posterity.refusal(*flags, "column1", "--ignore", "column3")
