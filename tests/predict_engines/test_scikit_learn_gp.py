"""The exact GP and MLE-II against scikit-learn's Gaussian processes."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.stats import gamma
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Matern, WhiteKernel

from posterity import PFNRegressor

pytestmark = pytest.mark.filterwarnings("ignore::posterity.PosterityWarning")
NOISE = WhiteKernel(1e-4, "fixed")


def draw(kernel, rows, columns):
    rng = np.random.default_rng(rows)
    x = rng.random((rows, columns))
    y = np.linalg.cholesky(kernel(x)) @ rng.standard_normal(rows)
    return x, y, rng.random((70, columns))


def assert_same_predictions(ours, theirs, queries, tolerance):
    np.testing.assert_allclose(
        ours.predict(queries, return_std=True),
        theirs.predict(queries, return_std=True),
        rtol=0,
        atol=tolerance,
    )


@pytest.mark.parametrize(("rows", "columns"), [(1, 1), (9, 2), (100, 5), (200, 1), (501, 3)])
def test_exact_gp_agrees_to_1e_8(rows, columns):
    kernel = RBF(0.6, "fixed") + NOISE
    x, y, queries = draw(kernel, rows, columns)
    ours = PFNRegressor(model="gp", engine="exact").fit(x, y)
    theirs = GaussianProcessRegressor(kernel, alpha=0).fit(x, y)
    assert_same_predictions(ours, theirs, queries, 1e-8)
    evidence = theirs.log_marginal_likelihood_value_
    assert ours.diagnostics_["objective"] == pytest.approx(evidence, abs=1e-8)


def test_mle_finds_the_maximum_of_the_evidence_times_the_prior():
    kernel = ConstantKernel(10) * Matern([0.3, 0.5, 0.8], nu=2.5) + NOISE
    x, y, queries = draw(kernel, 40, 3)
    process = GaussianProcessRegressor(kernel, alpha=0, optimizer=None).fit(x, y)

    def loss(logs):
        variance, *lengths = np.exp(logs)
        prior = (
            gamma.logpdf(variance, 2, scale=1 / 0.15) + gamma.logpdf(lengths, 3, scale=1 / 6).sum()
        )
        return -process.log_marginal_likelihood(logs) - prior

    best = minimize(loss, kernel.theta, method="BFGS", jac="3-point")
    ours = PFNRegressor(model="gp-hyper", engine="mle").fit(x, y)
    assert ours.diagnostics_["objective"] == pytest.approx(-best.fun, abs=1e-7)
    theirs = process.set_params(kernel=kernel.clone_with_theta(best.x)).fit(x, y)
    assert_same_predictions(ours, theirs, queries, 1e-4)
