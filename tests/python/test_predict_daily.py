"""The estimators with times, weights, subjects, saved fits, explanations and joint draws."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from posterity import InputError, PFNClassifier, PFNRegressor


@pytest.fixture
def line():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(120, 2)), columns=["a", "b"])
    return X, 3 * X.a + 0.3 * rng.normal(size=120)


def test_a_column_of_times_carries_its_trend_on_through_a_pickle():
    X = pd.DataFrame({"when": pd.date_range("2024-01-01", periods=110)})
    y = np.arange(110) + np.random.default_rng(0).normal(size=110)
    fit = pickle.loads(pickle.dumps(PFNRegressor().fit(X[:100], y[:100])))
    assert_allclose(fit.predict(X[100:]), np.arange(100, 110), atol=1)
    assert fit.cross_validate(2, X[100:])["by_time"]


def test_rows_of_no_weight_are_left_out(line):
    X, y = line
    weighted = PFNRegressor().fit(X, y, sample_weight=np.arange(120) < 60)
    assert_array_equal(weighted.predict(X), PFNRegressor().fit(X[:60], y[:60]).predict(X))


def test_subjects_may_have_any_labels(line):
    X, y = line
    numbers = np.arange(120) // 4
    named = PFNRegressor().fit(X, y, groups=[f"p{99 - number}" for number in numbers])
    assert_array_equal(named.predict(X), PFNRegressor().fit(X, y, groups=numbers).predict(X))
    with pytest.raises(InputError, match="119 groups"):
        PFNRegressor().fit(X, y, groups=numbers[1:])


def test_a_saved_fit_is_loaded_by_its_own_kind(line, tmp_path):
    X, y = line
    fit = PFNClassifier().fit(X, np.where(y > 0, "yes", "no"))
    fit.save(tmp_path / "kept.fit")
    loaded = PFNClassifier.load(tmp_path / "kept.fit")
    assert_array_equal(loaded.predict_proba(X[["b", "a"]]), fit.predict_proba(X))
    assert_array_equal(loaded.predict(X), fit.predict(X))
    with pytest.raises(InputError, match="predicts classes"):
        PFNRegressor.load(tmp_path / "kept.fit")


def test_a_classifier_explains_and_draws_its_own_labels(line):
    X, y = line
    fit = PFNClassifier().fit(X, np.array(["low", "mid", "top"])[np.digitize(y, [-1, 1])])
    found, chances = fit.explain(X[:4]), fit.predict_proba(X[:4])
    assert_array_equal(found.classes, fit.predict(X[:4]))
    assert_allclose(np.asarray(found).sum(axis=1) + found.baseline, chances.max(axis=1))
    assert found.importance[0] > 5 * found.importance[1]
    # Four standard errors of a share among 1,000 draws.
    assert_allclose((fit.sample(X[:4], 1000) == "mid").mean(axis=0), chances[:, 1], atol=0.065)
