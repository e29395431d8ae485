"""The command's engines and metrics against scikit-learn's, from the same start."""

import itertools
import json
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import gammaln, logsumexp, multigammaln, softmax
from scipy.stats import multivariate_normal
from sklearn import metrics
from sklearn.cluster import KMeans
from sklearn.impute import SimpleImputer
from sklearn.mixture import BayesianGaussianMixture, GaussianMixture
from sklearn.preprocessing import StandardScaler

COMMAND = Path(__file__).parents[2] / "build/bin/posterity"
SHAPES = [(100, 1, 2), (300, 2, 4), (500, 5, 6), (700, 9, 3)]  # Rows, columns, clusters.


@pytest.fixture
def run(tmp_path):
    def attempt(points, flags, **labels):
        table = pd.DataFrame(points).add_prefix("x").assign(**labels)
        table.to_csv(tmp_path / "table.csv", index=False)
        command = [COMMAND, "cluster", tmp_path / "table.csv", *flags.split()]
        return subprocess.run(command, capture_output=True, text=True, timeout=60)

    return attempt


@pytest.fixture
def ask(run):
    def answer(points, flags, **labels):
        done = run(points, f"{flags} --json", **labels)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return answer


def overlapping(rows, columns, count):
    """Groups in unequal units, their true labels, and a start with a fifth of those redrawn."""
    rng = np.random.default_rng(rows)
    truth = rng.integers(count, size=rows)
    centres = rng.normal(size=(count, columns)) * 3 / columns**0.5
    centres[:, 0] += 3 * np.arange(count)
    points = (centres[truth] + rng.normal(size=(rows, columns))) * rng.uniform(0.5, 3, columns) + 2
    start = np.where(rng.random(rows) < 0.2, rng.integers(count, size=rows), truth)
    return points, truth, start


def fit_from(start, estimator, points):
    # scikit-learn has no public way to start a mixture from responsibilities.
    one_hot = np.eye(estimator.n_components)[start]
    estimator._initialize_parameters = lambda x, *_, **__: estimator._initialize(x, one_hot)
    return estimator.fit(points)


def assert_same_responsibilities(answer, expected):
    ours = np.array(answer["responsibilities"])
    np.testing.assert_allclose(ours, expected[:, (ours.T @ expected).argmax(1)], rtol=0, atol=1e-6)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("tolerance", [1e-3, 1e-5])
def test_em_takes_the_same_steps(ask, shape, tolerance):
    points, _, start = overlapping(*shape)
    answer = ask(points, f"--engine em --start start --tolerance {tolerance}", start=start)
    scaled = StandardScaler().fit_transform(points)
    peer = fit_from(start, GaussianMixture(shape[2], tol=tolerance), scaled)
    assert_same_responsibilities(answer, peer.predict_proba(scaled))
    assert answer["engine"]["iterations"] == peer.n_iter_
    bic = peer.bic(scaled) + 2 * len(points) * np.log(points.std(0)).sum()
    assert answer["engine"]["count_scores"][shape[2] - 1] == pytest.approx(bic, abs=1e-6)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("beta", [0.01, 0.1])
def test_vi_takes_the_same_steps(ask, shape, beta):
    rows, columns, count = shape
    points, _, start = overlapping(*shape)
    flags = f"--engine vi --beta {beta} --start start --max-iterations 1000"
    answer = ask(points, flags, start=start)
    peer = BayesianGaussianMixture(
        n_components=count,
        weight_concentration_prior_type="dirichlet_distribution",
        weight_concentration_prior=1,
        mean_prior=np.zeros(columns),
        mean_precision_prior=beta,
        covariance_prior=np.eye(columns),
        reg_covar=0,
        max_iter=1000,
    )
    fit_from(start, peer, points)
    assert_same_responsibilities(answer, peer.predict_proba(points))
    assert answer["engine"]["iterations"] == peer.n_iter_
    # scikit-learn drops the normalisers of the priors and of the Gaussian density.
    wishart = columns**2 / 2 * np.log(2) + gammaln((columns - np.arange(columns)) / 2).sum()
    bound = peer.lower_bound_ + gammaln(count) + count * (columns / 2 * np.log(beta) - wishart)
    bound -= rows * columns / 2 * np.log(2 * np.pi)
    score = answer["engine"]["count_scores"][count - 1]
    assert score == pytest.approx(bound - gammaln(count + 1), abs=1e-6)


def test_vi_bound_is_the_exact_evidence_of_one_cluster(ask):
    points, _, _ = overlapping(50, 3, 1)
    total = points.sum(0)
    scatter = np.eye(3) + points.T @ points - np.outer(total, total) / 50.1
    evidence = multigammaln(53 / 2, 3) - multigammaln(3 / 2, 3) - 75 * np.log(np.pi)
    evidence += 1.5 * np.log(0.1 / 50.1) - 53 / 2 * np.linalg.slogdet(scatter)[1]
    answer = ask(points, "--engine vi --beta 0.1 --clusters 1")
    assert answer["engine"]["objective"] == pytest.approx(evidence, abs=1e-8)


@pytest.mark.parametrize("shape", SHAPES)
def test_kmeans_ends_in_the_same_place(ask, shape):
    points, _, start = overlapping(*shape)
    answer = ask(points, "--engine kmeans --start start", start=start)
    scaled = StandardScaler().fit_transform(points)
    centres = pd.DataFrame(scaled).groupby(start).mean().to_numpy()
    peer = KMeans(shape[2], init=centres, n_init=1).fit(scaled)
    assert metrics.adjusted_rand_score(peer.labels_, answer["labels"]) == 1
    assert answer["engine"]["objective"] == pytest.approx(peer.inertia_, abs=1e-6)


def test_criteria_score_the_chosen_fit_as_scikit_learn_does(ask):
    points, _, _ = overlapping(300, 2, 4)
    answer = ask(points, "--engine em --criterion silhouette")
    expected = metrics.silhouette_score(StandardScaler().fit_transform(points), answer["labels"])
    assert max(answer["engine"]["count_scores"][1:]) == pytest.approx(expected, abs=1e-10)
    engine = ask(points, "--engine em --criterion aic --max-clusters 4")["engine"]
    scaled = StandardScaler().fit_transform(points)
    aic = GaussianMixture(1).fit(scaled).aic(scaled) + 600 * np.log(points.std(0)).sum()
    assert engine["count_scores"][0] == pytest.approx(aic, abs=1e-6)


def with_blanks(points):
    blank = np.random.default_rng(0).random(points.shape) < 0.3
    blank[blank.all(1), 0] = False
    return np.where(blank, np.nan, points)


@pytest.mark.parametrize("fill", ["mean", "median"])
def test_filling_is_simple_imputation(ask, fill):
    points, _, start = overlapping(300, 4, 3)
    points = with_blanks(points)
    answer = ask(points, f"--engine em --fill {fill} --start start", start=start)
    scaled = StandardScaler().fit_transform(SimpleImputer(strategy=fill).fit_transform(points))
    peer = fit_from(start, GaussianMixture(3), scaled)
    assert_same_responsibilities(answer, peer.predict_proba(scaled))


def textbook_em_step(points, weights, means, covariances):
    """One step with missing cells. Also returns the responsibilities and log likelihood before."""
    count, blank = len(weights), np.isnan(points)
    scores = np.zeros((len(points), count))
    filled = np.stack([points] * count)
    unknown = np.zeros((count, len(points), *covariances[0].shape))
    for gone, c in itertools.product(np.unique(blank, axis=0), range(count)):
        rows, seen = (blank == gone).all(1), ~gone
        mean, covariance = means[c], covariances[c]
        known, across = covariance[np.ix_(seen, seen)], covariance[np.ix_(gone, seen)]
        gaps = points[np.ix_(rows, seen)] - mean[seen]
        scores[rows, c] = np.log(weights[c]) + multivariate_normal(cov=known).logpdf(gaps)
        slopes = across @ np.linalg.inv(known)
        filled[c][np.ix_(rows, gone)] = mean[gone] + gaps @ slopes.T
        unknown[c][np.ix_(rows, gone, gone)] = covariance[np.ix_(gone, gone)] - slopes @ across.T
    shares = softmax(scores, axis=1)
    means = [np.average(filled[c], 0, shares[:, c]) for c in range(count)]
    covariances = [
        np.cov(filled[c].T, aweights=shares[:, c], bias=True)
        + np.average(unknown[c], 0, shares[:, c])
        + 1e-6 * np.eye(points.shape[1])
        for c in range(count)
    ]
    return (shares.mean(0), means, covariances), shares, logsumexp(scores, axis=1).sum()


def test_em_with_missing_cells_ends_where_the_textbook_steps_do(ask):
    points, truth, _ = overlapping(400, 4, 2)
    points = with_blanks(points)
    flags = "--engine em --start start --tolerance 0 --max-iterations 300"
    answer = ask(points, flags, start=truth)
    scaler = StandardScaler().fit(points)
    scaled = scaler.transform(points)
    state = [0.5, 0.5], pd.DataFrame(scaled).groupby(truth).mean().to_numpy(), [np.eye(4)] * 2
    for _ in range(150):
        state, shares, likelihood = textbook_em_step(scaled, *state)
    assert_same_responsibilities(answer, shares)
    likelihood -= np.isfinite(points).sum(0) @ np.log(scaler.scale_)
    assert answer["engine"]["objective"] == pytest.approx(likelihood, abs=1e-6)


@pytest.mark.parametrize("shape", [*SHAPES, (20_000, 2, 7)])
@pytest.mark.parametrize("extra", [0, 2])
def test_metrics_agree(ask, shape, extra):
    points, truth, _ = overlapping(*shape)
    answer = ask(points, f"--engine kmeans --clusters {shape[2] + extra} --truth kind", kind=truth)
    assert "kind" not in answer["columns"]
    labels, scores = answer["labels"], answer["truth"]
    purity = metrics.cluster.contingency_matrix(truth, labels).max(0).sum() / len(truth)
    ami = metrics.adjusted_mutual_info_score(truth, labels)
    assert scores["ari"] == pytest.approx(metrics.adjusted_rand_score(truth, labels), abs=1e-10)
    assert scores["ami"] == pytest.approx(ami, abs=1e-10)
    assert scores["purity"] == pytest.approx(purity, abs=1e-10)


def test_nll_is_the_least_log_loss_over_all_matchings(ask):
    points, truth, start = overlapping(300, 2, 4)
    answer = ask(points, "--engine em --start start --truth kind", start=start, kind=truth)
    scaled = StandardScaler().fit_transform(points)
    shares = fit_from(start, GaussianMixture(4), scaled).predict_proba(scaled)
    least = min(metrics.log_loss(truth, shares[:, p]) for p in itertools.permutations(range(4)))
    assert answer["truth"]["nll"] == pytest.approx(least, abs=1e-10)


def test_rows_without_a_class_are_left_out_of_the_scores(ask, run):
    points, truth, _ = overlapping(300, 2, 4)
    kind = np.array(list("abcd"))[truth]
    kind[:100] = ""
    answer = ask(points, "--engine vi --truth kind", kind=kind)
    expected = metrics.adjusted_rand_score(truth[100:], answer["labels"][100:])
    assert answer["truth"]["rows"] == 200
    assert answer["truth"]["ari"] == pytest.approx(expected, abs=1e-10)
    assert f"ARI {expected:.3f}" in run(points, "--engine vi --truth kind", kind=kind).stdout


def test_gibbs_starts_from_the_network_and_reports_its_chains(ask):
    points, _, _ = overlapping(100, 2, 2)
    answer = ask(points, "--engine gibbs --start-from-network --chains 3 --co-clustering")
    sampler = answer["engine"]["sampler"]
    assert sampler["chains"] == 3
    assert len(sampler["count_standard_error"]) == len(answer["count_posterior"])
    assert sampler["co_clustering_rows"] == list(range(100))
    same = np.equal.outer(answer["labels"], answer["labels"])
    together = np.array(sampler["co_clustering"])
    assert together[same].mean() > 0.7 > 0.3 > together[~same].mean()


@pytest.mark.parametrize(
    ("flags", "mention"),
    [
        ("--beta 0.1", "--beta"),
        ("--engine em --sweeps 10", "--sweeps"),
        ("--engine vi --model gaussian", "--model"),
        ("--engine vi --beta 0", "--beta"),
        ("--engine vi --beta much", "--beta"),
        ("--engine spectral", "--engine"),
        ("--engine em --truth absent", "absent"),
    ],
)
def test_a_flag_that_cannot_work_is_named(run, flags, mention):
    points, truth, _ = overlapping(100, 2, 2)
    done = run(points, flags, kind=truth)
    assert (done.returncode, done.stdout) == (2, "")
    assert mention in done.stderr
