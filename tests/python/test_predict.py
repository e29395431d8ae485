"""PFNRegressor and PFNClassifier with the models whose priors have exact answers."""

import pickle
import shutil

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import kstest, norm
from sklearn.exceptions import NotFittedError
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel

from posterity import InputError, PFNClassifier, PFNRegressor, PosterityWarning


@pytest.fixture
def surface():
    """Known rows, their targets and new rows."""
    rng = np.random.default_rng(0)
    X = rng.random((15, 2))
    return X, np.sin(3 * X[:, 0]) - X[:, 1], rng.random((6, 2))


def test_every_question_has_the_normals_answer_under_the_exact_engine(surface):
    X, y, new = surface
    process = GaussianProcessRegressor(RBF(0.6) + WhiteKernel(1e-4), alpha=0, optimizer=None)
    mean, sd = process.fit(X, y).predict(new, return_std=True)
    expected = norm(mean, sd)
    fit = PFNRegressor("gp", engine="exact").fit(X, y)
    found = fit.predict_distribution(new)
    grid = np.array([[-0.2], [0.1], [0.3]])

    assert_allclose(fit.predict(new, return_std=True), (mean, sd), atol=1e-8)
    assert_allclose(
        fit.predict_quantiles(new, [0.2, 0.7]).T, expected.ppf([[0.2], [0.7]]), atol=1e-7
    )
    assert_allclose([found.mean(), found.median(), found.mode()], [mean] * 3, atol=1e-6)
    assert_allclose(found.std(), sd, atol=1e-8)
    assert_allclose(found.interval(0.8), expected.interval(0.8), atol=1e-7)
    assert_allclose(found.log_density(mean + 0.05), expected.logpdf(mean + 0.05), atol=1e-5)
    assert_allclose(found.cdf(grid), expected.cdf(grid), atol=1e-6)
    z = (mean - 0.1) / sd
    assert_allclose(
        found.expected_improvement(0.1), sd * (z * norm.cdf(z) + norm.pdf(z)), atol=1e-7
    )
    assert_allclose(
        found.expected_improvement(0.1, minimize=True),
        sd * (norm.pdf(z) - z * norm.cdf(-z)),
        atol=1e-7,
    )
    assert fit.diagnostics_["objective"] == pytest.approx(process.log_marginal_likelihood_value_)


def test_draws_follow_the_networks_distribution(surface):
    X, y, new = surface
    found = PFNRegressor("gp").fit(X, y).predict_distribution(new)
    draws = found.sample(500, random_state=1)
    levels = found.cdf(draws)

    assert draws.shape == (500, 6)
    assert kstest(levels.ravel(), "uniform").pvalue > 1e-4
    assert abs(np.corrcoef(levels.T)[0, 1]) < 4 / 500**0.5
    assert_array_equal(found.sample(random_state=1), draws[0])
    with pytest.raises(InputError, match="last axis"):
        found.cdf([0.1, 0.2])


@pytest.mark.filterwarnings("ignore::posterity.PosterityWarning")
@pytest.mark.parametrize(
    ("parameters", "flags"),
    [
        ({}, ""),
        ({"engine": "mle", "steps": 3}, "--engine mle --steps 3"),
        (
            {"engine": "nuts", "chains": 2, "draws": 10, "warmup": 20},
            "--engine nuts --chains 2 --draws 10 --warmup 20",
        ),
    ],
)
def test_parameters_mean_what_the_commands_flags_mean(
    surface, command, tmp_path, parameters, flags
):
    X, y, _ = surface
    path = tmp_path / "table.csv"
    pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": y}).to_csv(path, index=False)
    flags = f"--target y --model gp-hyper --seed 7 --folds 3 {flags}"
    expected = command("predict", path, path, *flags.split())
    fit = PFNRegressor("gp-hyper", random_state=7, **parameters).fit(X, y)

    assert_array_equal(fit.predict(X), expected["mean"])
    assert fit.cross_validate(3)["nll"] == expected["validation"]["nll"]


def test_the_fast_path_and_scikit_learns_checks_agree(surface):
    X, y, new = surface
    expected = PFNRegressor("gp").fit(X, y).predict(new)
    for change in (np.asfortranarray, np.ndarray.tolist, lambda a: a.astype(">f8")):
        fit = PFNRegressor("gp", n_jobs=-1).fit(change(X), change(y))
        assert_array_equal(fit.predict(change(new)), expected)
    with pytest.raises(ValueError, match="expecting 2 features"):
        fit.predict(new[:, :1])
    with pytest.raises(ValueError, match="NaN"):
        fit.predict(new * np.nan)


def test_labels_keep_their_type_and_absent_classes_can_be_named():
    X = np.random.default_rng(0).normal(size=(60, 2))
    for labels in (np.array([7, -1]), np.array(["up", "down"]), np.array([True, False])):
        fit = PFNClassifier("bnn").fit(X, labels[(X[:, 0] < 0).astype(int)])
        assert_array_equal(fit.predict([[2, 0], [-2, 0]]), labels)
        assert_array_equal(fit.classes_, labels[::-1])

    [[other, seen]] = (
        PFNClassifier("bnn", classes=[0, 1]).fit(X[:3], [1, 1, 1]).predict_proba(X[:1])
    )
    assert 0.01 < other < seen
    with pytest.raises(InputError, match="not among"):
        PFNClassifier("bnn", classes=[0, 1]).fit(X[:3], [1, 2, 1])


def test_a_warning_names_the_input_and_the_callers_line(surface):
    X, y, new = surface
    with pytest.warns(PosterityWarning, match='column "x1": some values lie outside') as caught:
        PFNRegressor("gp").fit(X * [1, 9], y)
        PFNRegressor("gp").fit(X, y).predict(new * [1, 9])
        PFNRegressor("gp").fit(X, y).predict_distribution(new * [1, 9])
    assert [warning.filename for warning in caught] == [__file__] * 3


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"engine": "gibbs"}, "engine must be one of 'pfn', .*, found 'gibbs'"),
        ({"engine": "exact", "draws": 10}, "does not use `draws`"),
        ({"chains": 1.5}, "chains must be an integer"),
        ({"model": "bnn"}, "classes, not numbers"),
        ({"model": "absent.safetensors"}, "absent.safetensors"),
        ({"columns": ["x0"]}, "needs a frame"),
        ({"categories": [2]}, "positions from 0 to 1"),
    ],
)
def test_a_bad_parameter_is_named_and_leaves_no_earlier_fit(surface, parameters, message):
    X, y, new = surface
    estimator = PFNRegressor("gp").fit(X, y).set_params(**parameters)
    with pytest.raises(InputError, match=message):
        estimator.fit(X, y)
    with pytest.raises(NotFittedError):
        estimator.predict(new)


@pytest.mark.filterwarnings("ignore::posterity.PosterityWarning")
def test_a_pickle_needs_neither_the_models_file_nor_the_callers_arrays(surface, examples, tmp_path):
    X, y, new = surface
    path = shutil.copy(examples.parent / "models/gp-hyper.safetensors", tmp_path / "own")
    fit = PFNRegressor(path, engine="nuts", draws=10, random_state=None).fit(X, y)
    expected = fit.predict(new)
    path.unlink()
    X[:], y[:] = 0, 0
    fit.set_params(engine="mle")
    assert_array_equal(pickle.loads(pickle.dumps(fit)).predict(new), expected)

    with pytest.raises(InputError, match="Upgrade posterity"):
        PFNRegressor().__setstate__({**fit.__getstate__(), "_format": 1000})


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_fits_under_joblib_equal_fits_in_turn(surface, backend):
    X, y, new = surface
    tables = [(X[start:], y[start:]) for start in range(4)]
    calls = (joblib.delayed(PFNRegressor("gp").fit)(*table) for table in tables)
    for table, fit in zip(tables, joblib.Parallel(2, backend=backend)(calls), strict=True):
        assert_array_equal(fit.predict(new), PFNRegressor("gp").fit(*table).predict(new))


def test_the_displays_show_the_scores(surface, tmp_path):
    X, y, new = surface
    fit = PFNRegressor("gp").fit(X, pd.Series(y, name="<yield>"))
    nll = f"{fit.cross_validate()['nll']:.3f}"
    fit.report(tmp_path / "out.html", new, title="Trial")

    assert "<yield> predicted for 6 new rows" in fit.summary(new)
    for text in (fit.summary(), fit._repr_html_(), (tmp_path / "out.html").read_text()):
        assert nll in text
    assert "&#60;yield&#62;" in fit.plot().svg
    assert "<yield>" not in fit._repr_html_()
    with pytest.raises(InputError, match="15 targets for 6 rows"):
        fit.summary(new, y)


def test_ctrl_c_ends_a_fit_and_leaves_nothing_of_the_last(interrupt):
    X = np.random.default_rng(0).normal(size=(5000, 8))
    estimator = PFNClassifier("bnn", n_jobs=2).fit(X[:20], X[:20, 0] > 0)
    interrupt(lambda: estimator.set_params(engine="nuts", warmup=100_000).fit(X, X[:, 0] > 0))
    assert not hasattr(estimator, "columns_")
    with pytest.raises(NotFittedError):
        estimator.predict(X)


def test_answers_that_would_fill_the_memory_are_refused(surface):
    X, y, new = surface
    fit = PFNRegressor("gp").fit(X, y)
    found = fit.predict_distribution(new)
    for call, message in [
        (lambda: found.sample(10**9), "Ask in parts"),
        (lambda: found.sample(2.5), "size must be an integer"),
        (lambda: found.cdf(np.broadcast_to(0.0, (10**9, 1))), "Ask in parts"),
        (lambda: fit.predict_quantiles(new.repeat(10**4, 0), [0.5] * 10**5), "Ask in parts"),
        (lambda: fit.cross_validate(10**12), "folds must be an integer"),
        (lambda: PFNClassifier(classes=range(10**5)).fit(np.ones((10**5, 1)), [7] * 10**5), "1000"),
    ]:
        with pytest.raises(InputError, match=message):
            call()
