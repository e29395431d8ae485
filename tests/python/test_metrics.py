"""The scores of predictions, against scikit-learn, SciPy and their definitions."""

from xml.etree import ElementTree

import numpy as np
import pytest
from scipy import integrate, special, stats
from sklearn import metrics as reference
from sklearn.calibration import calibration_curve

from posterity import metrics


@pytest.fixture
def random():
    return np.random.default_rng(0)


def test_regression_scores_match_their_definitions(random):
    y, mean = random.normal(size=(2, 40))
    sd = random.uniform(0.3, 3, 40)
    scores = metrics.score_regression(y, mean, sd)

    def crps(y, mean, sd):
        below = integrate.quad(lambda t: special.ndtr((t - mean) / sd) ** 2, -np.inf, y)
        above = integrate.quad(lambda t: special.ndtr((mean - t) / sd) ** 2, y, np.inf)
        return below[0] + above[0]

    levels = np.arange(1, 10) / 10
    intervals = [stats.norm.interval(level, mean, sd) for level in levels]
    coverage = np.array([np.mean((low < y) & (y < high)) for low, high in intervals])
    assert scores.nll == pytest.approx(-stats.norm.logpdf(y, mean, sd).mean())
    assert scores.rmse == pytest.approx(reference.root_mean_squared_error(y, mean))
    assert scores.crps == pytest.approx(np.mean(list(map(crps, y, mean, sd))))
    assert scores.observed == pytest.approx(coverage)
    assert scores.cqm == pytest.approx(
        integrate.trapezoid(np.pad(abs(coverage - levels), 1), dx=0.1)
    )


@pytest.mark.parametrize("sd", [1e-100, 1e100])
def test_a_vanishing_or_endless_spread_has_the_worst_cqm(sd):
    assert metrics.score_regression([1, -2], [0, 0], sd).cqm == pytest.approx(0.45)


def test_classification_scores_match_scikit_learn(random):
    probabilities = random.dirichlet([0.5] * 4, 500)
    y = random.integers(4, size=500)
    scores = metrics.score_classification(y, probabilities)
    confidence, predicted = probabilities.max(1), probabilities.argmax(1)
    accuracy, promised = calibration_curve(predicted == y, confidence, n_bins=15)
    counts = np.histogram(confidence, 15, (0, 1))[0]
    assert scores.nll == pytest.approx(reference.log_loss(y, probabilities))
    assert scores.accuracy == reference.accuracy_score(y, predicted)
    assert scores.brier == pytest.approx(np.square(probabilities - np.eye(4)[y]).sum(1).mean())
    assert scores.observed == pytest.approx(accuracy)
    assert scores.promised == pytest.approx(promised)
    assert scores.ece == pytest.approx(counts[counts > 0] @ abs(accuracy - promised) / 500)


def test_a_confidence_on_a_border_belongs_to_the_bin_below():
    scores = metrics.score_classification([0, 0, 1], [[0.5, 0.5], [0.75, 0.25], [1, 0]], n_bins=2)
    assert list(scores.promised) == [0.5, 0.875]
    assert scores.nll == np.inf


def test_ood_auc_matches_scikit_learn_with_ties(random):
    rows = random.dirichlet([1] * 3, 12)
    familiar, unfamiliar = rows[random.integers(9, size=60)], rows[random.integers(3, 12, 40)]
    entropy = stats.entropy(np.vstack([familiar, unfamiliar]), axis=1)
    expected = reference.roc_auc_score(np.arange(100) >= 60, entropy)
    assert metrics.ood_auc(familiar, unfamiliar) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("score", "arguments", "message"),
    [
        (metrics.score_regression, ([1, np.nan], [0, 0], 1), "row 1"),
        (metrics.score_regression, ([1, 2], [0, 0], [1, 0]), "positive sd"),
        (metrics.score_regression, (np.ones((2, 3)), np.ones((3, 2)), 1), "shapes"),
        (metrics.score_regression, ([], [], []), "at least 1"),
        (metrics.score_classification, ([2], [[0.5, 0.5]]), "class from 0 to 1"),
        (metrics.score_classification, ([0.5], [[0.5, 0.5]]), "whole number"),
        (metrics.score_classification, ([0], [[2.0, -1.0]]), "expected probabilities"),
        (metrics.score_classification, ([0], [[0.5, 0.2]]), "sum to 0.7"),
        (metrics.score_classification, ([0], [[0.5, 0.5]], 2 * 10**9), "n_bins"),
        (metrics.ood_auc, ([[1.0]], [[0.5, 0.5]]), "same classes"),
    ],
)
def test_bad_input_is_refused(score, arguments, message):
    with pytest.raises(ValueError, match=message):
        score(*arguments)


def test_the_plot_has_a_curve_for_each_name_and_keeps_names_as_text():
    scores = metrics.score_regression([1, 2], [0, 0], 2)
    plot = ElementTree.fromstring(metrics.reliability_plot({"a": scores, "<b>": scores}).svg)
    assert len(plot.findall(".//{*}polyline")) == 2
    assert "<b>" in [text.text for text in plot.findall(".//{*}text")]
