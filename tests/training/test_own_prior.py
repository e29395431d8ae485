"""From a user's function to a model that the command and the estimators load."""

import itertools
import json
import subprocess
import threading
from functools import partial

import numpy as np
import pandas as pd
import pytest

from posterity import ClusterPFN, InputError, PFNClassifier, PFNRegressor
from posterity.training import sample, train

pytestmark = pytest.mark.filterwarnings("ignore::posterity.PosterityWarning")

# In a short run, compiling kernels for bfloat16 costs more than they save.
QUICK = {"precision": "float32", "threads": 1, "progress": None}


def level(rng):
    """A level near a billion, with sorted inputs that do not matter"""
    return np.linspace(0, 1, 24), 1e9 + 5 * rng.normal() + rng.normal(size=24)


def sides(rng):
    x = rng.normal(size=(rng.integers(20, 40), rng.integers(1, 3)))
    return x, (x[:, 0] * rng.choice([-1, 1]) > 0).astype(int) + (np.abs(x[:, 0]) > 9)


def blobs(rng):
    labels = np.sort(rng.choice([3, 7, 50][: rng.integers(1, 4)], 60))
    return rng.normal(size=(60, 2)) + 10 * np.log(labels)[:, None], labels


def command(*arguments):
    return subprocess.run(["posterity", *map(str, arguments)], capture_output=True, text=True)


@pytest.fixture(scope="module")
def level_model(tmp_path_factory):
    output = tmp_path_factory.mktemp("own") / "level.safetensors"
    return train(level, steps=200, output=output, **QUICK)


def test_a_regression_model_nears_the_closed_form(level_model):
    """Given n values of mean m, the next is N(25 n m / (25 n + 1), 1 + 25 / (25 n + 1))."""
    rng, gaps = np.random.default_rng(1), []
    for _ in range(100):
        x, y = level(rng)
        x = rng.permutation(x)[:, None]
        mean, variance = 1e9 + 250 / 251 * np.mean(y[:10] - 1e9), 1 + 25 / 251
        exact = -((y[10:] - mean) ** 2) / (2 * variance) - np.log(2 * np.pi * variance) / 2
        fit = PFNRegressor(level_model).fit(x[:10], y[:10])
        gaps.append(np.mean(exact - fit.predict_distribution(x[10:]).log_density(y[10:])))
    assert -0.02 < np.mean(gaps) < 0.1  # Ignoring the known rows costs 1.6.


def test_rare_levels_are_predicted_as_sharply_as_usual_ones(level_model):
    """14 above the centre is in the outermost of the equal shares, or next to it."""
    x, noise = np.linspace(0, 1, 16)[:, None], np.random.default_rng(2).normal(size=16)
    widths = [
        np.ptp(PFNRegressor(level_model).fit(x, 1e9 + at + noise).predict_quantiles([[0.5]]))
        for at in (0, 14)
    ]
    assert widths[1] < 1.4 * widths[0]


def test_the_command_evaluates_and_samples_it(level_model, tmp_path):
    found = json.loads(command("evaluate", level_model, "--json").stdout)
    assert (found["model"], found["sets"], found["columns"], found["queries"]) == (
        "level",
        200,
        1,
        3,
    )
    assert command("sample", level_model, "--output", tmp_path / "draw.csv").returncode == 0
    draw = pd.read_csv(tmp_path / "draw.csv")
    np.testing.assert_allclose(np.sort(draw["x1"]), np.linspace(0, 1, 24), atol=1e-12)
    assert 0.5 < draw["y"].std() < 2  # Single precision would leave steps of 64.
    refused = command("evaluate", level_model, "--rows", 100)
    assert refused.returncode == 2
    assert "101 or more rows" in refused.stderr


def test_a_classifier_learns_from_sets_of_any_size(tmp_path):
    model = train(sides, steps=120, classes=3, output=tmp_path / "m", **QUICK)
    x = np.linspace(-2, 2, 30)[:, None]
    for labels in (x[:, 0] > 0, x[:, 0] < 0):
        fit = PFNClassifier(model).fit(x, labels)
        assert fit.predict([[-1.0], [1.0]]).tolist() == [labels[0], labels[-1]]
        assert "classes 0 to 2, and the known rows have 2" in fit.warnings_[0]


def test_labels_keep_the_priors_numbers_when_some_are_absent(tmp_path):
    def grades(rng):
        x = rng.normal(size=12)
        return x, np.digitize(x, [-0.5, 0.5])

    model = train(grades, steps=60, output=tmp_path / "m", **QUICK)
    fit = PFNClassifier(model).fit([[0.0], [1.5]], [1, 2])
    assert fit.predict([[-1.5], [0.0], [1.5]]).tolist() == [0, 1, 2]
    (tmp_path / "known.csv").write_text("x,y\n0.0,1\n1.5,2\n")
    (tmp_path / "new.csv").write_text("x\n0.0\n")
    files = tmp_path / "known.csv", tmp_path / "new.csv"
    found = json.loads(command("predict", *files, "-t", "y", "--model", model, "--json").stdout)
    np.testing.assert_allclose(found["probabilities"], fit.predict_proba([[0.0]]), atol=1e-5)


@pytest.mark.parametrize("outlier", [0, 5000])
def test_counts_lie_in_the_middle_of_their_buckets(outlier, tmp_path):
    """With outliers, there are more whole numbers in the range than buckets."""

    def counts(rng):
        return rng.random(12), rng.poisson(1, 12) + outlier * (rng.random(12) < 0.001)

    model = train(counts, steps=5, task="regression", output=tmp_path / "m", progress=None)
    x, y = np.linspace(0, 1, 8)[:, None], [0, 1, 0, 2, 1, 0, 3, 1]
    answer = PFNRegressor(model).fit(x, y).predict_distribution([[0.5]])
    for k in range(4):
        below, at, above = (answer.cdf(k + step)[0] for step in (-0.5, 0, 0.5))
        assert at - below == pytest.approx(above - at, rel=1e-4)
        assert answer.log_density(k - 0.45)[0] == answer.log_density(k + 0.45)[0]
        assert answer.log_density(k + 0.45)[0] != answer.log_density(k + 0.55)[0]


def test_a_width_too_rare_for_the_survey_is_drawn_again(tmp_path):
    calls = itertools.count()

    def mostly_narrow(rng):
        return rng.random((6, 2 if next(calls) == 2010 else 1)), rng.random(6)

    assert train(mostly_narrow, steps=3, output=tmp_path / "m", progress=None).exists()
    assert next(calls) == 1 + 2000 + 3 * 16 + 1


def test_resuming_refuses_another_prior_or_plan(tmp_path):
    def sign(rng, way=1):
        x = rng.normal(size=8)
        return x, (way * x > 0).astype(int)

    def stop(state):
        if state.step == 11:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        train(sign, steps=20, output=tmp_path / "m", progress=stop)
    for prior, steps in ((partial(sign, way=-1), 20), (sign, 40)):
        with pytest.raises(InputError, match="another recipe or prior"):
            train(prior, steps=steps, output=tmp_path / "m", resume=True, progress=None)


def test_a_clustering_model_is_timed_loaded_and_evaluated(tmp_path):
    steps = []
    model = train(blobs, 0.02, task="clustering", output=tmp_path / "m", progress=steps.append)
    assert "ARI" in steps[-1].validation
    x, labels = blobs(np.random.default_rng(0))
    assert ClusterPFN(model=model).fit(x).n_clusters_ == len(set(labels))
    found = json.loads(command("evaluate", model, "--sets", 20, "--json").stdout)
    assert (found["model"], found["sets"], found["columns"]) == ("blobs", 20, 2)


def test_the_sampler_runs_on_another_thread_and_changes_nothing(tmp_path):
    seen = set()

    def watched(rng):
        seen.add(threading.get_ident())
        return level(rng)

    runs = [
        train(watched, steps=5, threads=2, output=tmp_path / name, progress=None).read_bytes()
        for name in "ab"
    ]
    assert len(seen) > 1
    assert runs[0] == runs[1]


@pytest.mark.parametrize(
    ("prior", "words"),
    [
        (lambda rng: (np.full((5, 2), np.nan), rng.random(5)), "NaN as input 1 of row 1"),
        (lambda rng: (rng.random(3), [0.0, np.inf, 1.0]), "inf as the target of row 2"),
        (lambda rng: (rng.random((5, 2)), rng.random(4)), "5 rows of inputs and 4 targets"),
        (lambda rng: (rng.random((5, 2, 2)), rng.random(5)), r"inputs of shape \(5, 2, 2\)"),
        (lambda rng: (rng.random(5), rng.random((5, 2))), r"targets of shape \(5, 2\)"),
        (lambda rng: rng.random((2, 5)), "expected a pair"),
        (lambda rng: (rng.random(2), ["a", "b"]), "targets of type <U1"),
        (lambda rng: ([[1], [1, 2]], rng.random(2)), "rows of different lengths"),
        (lambda rng: (rng.random(3), [1, -1, 1]), "-1 as the label of row 2"),
        (lambda rng: (rng.random((5, 65)), rng.random(5)), "65 columns"),
        (lambda _: level(np.random.default_rng(0)), "the same data set each time"),
    ],
)
def test_a_bad_draw_is_named_before_any_step(prior, words, tmp_path):
    with pytest.raises(InputError, match=f'The prior "lambda" returned.*{words}'):
        train(prior, output=tmp_path / "m", progress=pytest.fail)
    assert not list(tmp_path.iterdir())


def test_an_exception_from_the_sampler_arrives_with_its_seed(tmp_path):
    calls = []

    def failing(rng):
        calls.append(rng.random())
        if len(calls) == 2040:  # In a step, on the thread that draws ahead.
            raise ZeroDivisionError
        return level(rng)

    with pytest.raises(ZeroDivisionError) as caught:
        train(failing, steps=50, threads=2, output=tmp_path / "m", progress=None)
    seed = int(caught.value.__notes__[0].split("(")[1].rstrip(")."))
    assert np.random.default_rng(seed).random() == calls[-1]


def test_draws_are_written_and_plotted_before_training(tmp_path):
    sample(level, sets=3, output=tmp_path / "draws.csv", report=tmp_path / "draws.html")
    assert pd.read_csv(tmp_path / "draws.csv").groupby("set").size().tolist() == [24] * 3
    assert (tmp_path / "draws.html").read_text().count("<svg") == 3


def test_the_page_of_draws_claims_no_common_size_where_there_is_none(tmp_path):
    sample(lambda rng: (x := rng.random(rng.integers(5, 50)), x), report=tmp_path / "draws.html")
    assert "The first has" in (tmp_path / "draws.html").read_text()


def test_more_draws_than_the_memory_should_hold_are_refused(tmp_path):
    with pytest.raises(InputError, match="Draw fewer"):
        sample(level, sets=10**9, output=tmp_path / "draws.csv")
