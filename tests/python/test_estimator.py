"""ClusterPFN on arrays, and among scikit-learn's tools."""

import pickle
import subprocess
import sys

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from posterity import ClusterPFN, InputError

ENGINES = ["pfn", "gibbs", "vi", "em", "kmeans"]
# The checks that fit with weights, which only the network takes.
WEIGHED = "check_sample_weight"


@pytest.mark.filterwarnings("ignore::posterity.PosterityWarning")
@parametrize_with_checks([ClusterPFN(), ClusterPFN(engine="kmeans", restarts=1)])
def test_estimator_checks(estimator, check):
    if estimator.engine == "pfn" or not getattr(check, "func", check).__name__.startswith(WEIGHED):
        check(estimator)
    else:
        with pytest.raises(ValueError, match=r"does not use `sample_weight`|pandas\.Series"):
            check(estimator)


@pytest.mark.parametrize("engine", ENGINES)
def test_every_engine_finds_three_distant_groups(blobs, engine):
    X, truth = blobs
    fit = ClusterPFN(engine=engine).fit(X)

    assert fit.n_clusters_ == 3
    assert fit.count_posterior_.argmax() == 2
    assert_array_equal(fit.labels_, truth)
    assert_array_equal(fit.predict(X), truth)
    assert_array_equal(fit.predict_proba(X).argmax(axis=1), truth)
    assert_allclose(fit.responsibilities_.sum(axis=1), 1, atol=1e-6)
    assert (fit.diagnostics_ is None) == (engine == "pfn")


@pytest.mark.filterwarnings("ignore::posterity.PosterityWarning")
@pytest.mark.parametrize(
    ("parameters", "flags"),
    [
        ({}, ""),
        ({"n_clusters": 4, "model": "gaussian"}, "--clusters 4 --model gaussian"),
        (
            {"engine": "gibbs", "chains": 2, "sweeps": 30, "dirichlet_process": 0.5},
            "--engine gibbs --chains 2 --sweeps 30 --dirichlet-process 0.5",
        ),
        (
            {"engine": "vi", "beta": 0.1, "restarts": 2, "tolerance": 0.5, "max_clusters": 4},
            "--engine vi --beta 0.1 --restarts 2 --tolerance 0.5 --max-clusters 4",
        ),
        (
            {"engine": "em", "criterion": "aic", "max_iterations": 3, "fill": "median"},
            "--engine em --criterion aic --max-iterations 3 --fill median",
        ),
    ],
)
def test_parameters_mean_what_the_commands_flags_mean(examples, command, parameters, flags):
    X = np.loadtxt(examples / "faithful.csv", delimiter=",", skiprows=1)
    fit = ClusterPFN(random_state=7, **parameters).fit(X)
    expected = command("cluster", examples / "faithful.csv", "--seed", 7, *flags.split())

    assert_array_equal(fit.labels_, expected["labels"])
    # The command rounds probabilities to six decimals.
    assert_allclose(fit.count_posterior_, expected["count_posterior"], atol=1e-6)
    assert_allclose(fit.responsibilities_, expected["responsibilities"], atol=1e-6)


def test_start_labels_fix_the_count(blobs):
    X, truth = blobs
    fit = ClusterPFN(engine="em", start_labels=truth.clip(max=1)).fit(X)
    assert fit.n_clusters_ == 2


def test_new_rows_are_filled_in_as_the_fitted_ones_were(blobs):
    X = blobs[0].copy()
    X[::4, 0] = np.nan
    fit = pickle.loads(pickle.dumps(ClusterPFN(3, engine="em", fill="median").fit(X)))
    assert_allclose(fit.predict_proba(X), fit.responsibilities_, atol=1e-3)


def test_gibbs_reports_which_rows_share_a_cluster(blobs):
    X, truth = blobs
    run = ClusterPFN(engine="gibbs", start_from_network=True, co_clustering=True).fit(X)
    shared = run.diagnostics_["co_clustering"]
    assert_array_equal(shared > 0.5, truth[:, None] == truth)


def test_rows_with_missing_cells_are_labelled(blobs):
    X, truth = blobs
    X[np.arange(0, 180, 4), np.arange(45) % 3] = np.nan  # any two columns tell the groups apart
    fit = ClusterPFN().fit(X)
    assert_array_equal(fit.labels_, truth)
    assert_array_equal(fit.predict([[np.nan, 10, 10], [10, np.nan, 0]]), [2, 1])


def test_a_distant_row_is_an_outlier(blobs):
    fit = ClusterPFN().fit(blobs[0])
    assert_array_equal(fit.predict_outliers([[0, 0, 0], [500, -500, 0]]), [False, True])


def test_memory_layout_and_threads_do_not_matter(blobs):
    X, _ = blobs
    expected = ClusterPFN(n_jobs=1).fit(X).responsibilities_
    for same in (np.asfortranarray(X), np.repeat(X, 2, axis=1)[:, ::2], X.astype(">f8")):
        assert_array_equal(ClusterPFN(n_jobs=10**12).fit(same).responsibilities_, expected)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"n_clusters": 2.5}, "n_clusters must be an integer, found 2.5"),
        ({"n_clusters": 0}, "at least 1"),
        ({"engine": "dbscan"}, "engine must be one of 'pfn', .*, found 'dbscan'"),
        ({"sweeps": 10}, r"does not use `sweeps`\."),
        ({"engine": "em", "n_clusters": 10**9}, "^`n_clusters` must be"),
        ({"engine": "gibbs", "dirichlet_process": -1}, "^`dirichlet_process` must be"),
        ({"random_state": -1}, "random_state"),
        ({"columns": ["x0"]}, "needs a frame"),
        ({"model": "absent.safetensors"}, "absent.safetensors"),
    ],
)
def test_a_bad_parameter_is_named(blobs, parameters, message):
    with pytest.raises(InputError, match=message):
        ClusterPFN(**parameters).fit(blobs[0])


def test_a_failed_fit_leaves_no_earlier_answer(blobs):
    X, _ = blobs
    estimator = ClusterPFN().fit(X)
    with pytest.raises(InputError):
        estimator.fit(np.full((20, 2), np.nan))
    with pytest.raises(NotFittedError):
        estimator.predict(X[:, :2])


def test_works_in_a_pipeline_under_a_search(blobs):
    X, truth = blobs
    search = GridSearchCV(
        make_pipeline(StandardScaler(), ClusterPFN()),
        {"clusterpfn__n_clusters": [1, 2, 3]},
        scoring="adjusted_rand_score",
        cv=KFold(3, shuffle=True, random_state=0),
    ).fit(X, truth)
    assert search.best_params_ == {"clusterpfn__n_clusters": 3}
    assert_array_equal(search.predict(X), truth)


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_fits_under_joblib_equal_fits_in_turn(blobs, backend):
    tables = [blobs[0][start::2] for start in range(4)]
    fits = joblib.Parallel(2, backend=backend)(joblib.delayed(ClusterPFN().fit)(X) for X in tables)
    for X, fit in zip(tables, fits, strict=True):
        assert_array_equal(fit.predict_proba(X), ClusterPFN().fit(X).predict_proba(X))


@pytest.mark.filterwarnings("ignore:Column .* has drifted")
def test_a_pickle_keeps_everything(blobs):
    X, _ = blobs
    fit = ClusterPFN().fit(X)
    copy = pickle.loads(pickle.dumps(fit))
    assert_array_equal(copy.predict_proba(X + 4), fit.predict_proba(X + 4))
    assert copy.plot() == fit.plot()


def test_a_pickle_of_a_later_format_is_refused(blobs):
    state = ClusterPFN().fit(blobs[0]).__getstate__()
    state["_format"] += 1
    with pytest.raises(InputError, match="Upgrade posterity"):
        ClusterPFN().__setstate__(state)


def test_import_loads_no_torch_and_no_polars():
    code = "import posterity, sys; assert not {'torch', 'polars'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.filterwarnings("ignore::posterity.PosterityWarning")
def test_ctrl_c_ends_a_fit_and_leaves_nothing_of_the_last(blobs, interrupt):
    estimator = ClusterPFN(engine="gibbs", sweeps=4, n_jobs=2).fit(blobs[0])
    X = np.random.default_rng(0).normal(size=(20_000, 3))
    interrupt(lambda: estimator.set_params(sweeps=1_000_000).fit(X))
    assert not hasattr(estimator, "labels_")
    with pytest.raises(NotFittedError):
        estimator.predict(X)
    assert estimator.set_params(sweeps=4).fit(blobs[0]).labels_.shape == (180,)
