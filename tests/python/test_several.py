"""PFNRegressor with several targets."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from posterity import InputError, PFNRegressor, PosterityWarning


@pytest.fixture(scope="module")
def simulations():
    rng = np.random.default_rng(0)
    theta = rng.standard_normal((600, 3))
    return theta + rng.standard_normal((600, 3)), theta


def test_each_result_gains_an_axis_of_targets(simulations):
    fit = PFNRegressor().fit(*simulations)
    new = np.array([[1.0, 0, -1], [0, 1, 0]])
    mean, sd = fit.predict(new, return_std=True)
    assert_allclose(mean, new / 2, atol=0.2)
    assert_allclose(sd, 0.5**0.5, atol=0.1)
    assert_allclose(fit.predict_quantiles(new, [0.16, 0.5, 0.84, 0.9])[:, 2], mean + sd, atol=0.15)
    assert_allclose(fit.sample(new, 2000).mean(axis=0), mean, atol=0.1)
    assert fit.cross_validate()["together"]["calibrated"]
    assert "3 targets together" in fit.summary(new)
    with pytest.warns(PosterityWarning, match="unlike every known row"):
        fit.sample(20 * new)


def test_frames_pipelines_pickles_and_files(simulations, tmp_path):
    X, Y = (pd.DataFrame(part).add_prefix(p) for part, p in zip(simulations, "st", strict=True))
    pipeline = make_pipeline(StandardScaler(), PFNRegressor()).fit(X, Y)
    assert pipeline.score(X[:100], Y[:100]) > 0.35
    fit = PFNRegressor().fit(X, Y)
    fit.save(tmp_path / "fit")
    for copy in pickle.loads(pickle.dumps(fit)), PFNRegressor.load(tmp_path / "fit"):
        assert_array_equal(copy.sample(X.iloc[:2, ::-1], 5), fit.sample(X[:2], 5))
        assert "t2" in copy.summary(X[:1], folds=0)
    assert fit.fit(X, Y["t0"]).predict(X[:2]).shape == (2,)


def test_what_is_for_one_target_is_refused(simulations):
    X, Y = simulations
    fit = PFNRegressor().fit(X, Y)
    for call in (
        lambda: fit.explain(X),
        lambda: fit.predict_distribution(X),
        lambda: fit.summary(X, Y),
        lambda: PFNRegressor("gp").fit(X, Y),
        lambda: PFNRegressor().fit(X, Y, groups=np.arange(600)),
    ):
        with pytest.raises(InputError, match="is for one target"):
            call()
