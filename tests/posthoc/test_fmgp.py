"""FMGP and the sparse process beneath it, against dense formulas."""

import copy
import pickle

import numpy as np
import pytest
import torch
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor
from torch import nn
from torch.distributions import MultivariateNormal, Normal, kl_divergence
from torch.testing import assert_close

from posterity import metrics
from posterity.posthoc import FMGP


def problem(outputs=1, likelihood="regression", rows=24):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(2, 4), nn.Tanh(), nn.Linear(4, outputs)).double()
    x = torch.randn(rows, 2, dtype=torch.float64)
    if likelihood == "classification":
        return model, x, torch.arange(rows) % outputs
    return model, x, model(x).detach() + 0.3 * torch.randn(rows, outputs)


def rbf(a, b, length):
    return torch.exp(-0.5 * ((a[:, None] - b) / length).square().sum(2))


def dense_kernel(model, kernel, a, b, length):
    """The starting kernel between all outputs of all rows, each row's outputs together."""
    outputs = model[2].out_features
    eye = torch.eye(outputs, dtype=torch.float64)
    factor = eye + np.exp(-1) * torch.ones_like(eye).tril(-1)
    values = torch.kron(rbf(a, b, length), factor @ factor.T)
    if kernel == "RBF":
        return values
    products = (model[:2](a) @ model[:2](b).T).detach()
    ones = torch.ones_like
    return values * (torch.kron(products, ones(eye)) + torch.kron(ones(products), eye))


def started(model, data, likelihood="regression", **options):
    fmgp = FMGP(model, likelihood, **{"amplitude": 1.0, "noise_variance": 1.0} | options)
    fmgp.fit(0, 0.01, data)
    return fmgp


@pytest.mark.parametrize(("outputs", "kernel"), [(1, "RBF"), (3, "RBF"), (3, "RBFxNTK")])
def test_inducing_at_the_data_gives_the_exact_process(outputs, kernel):
    model, x, y = problem(outputs)
    fmgp = started(
        model,
        (x, y),
        kernel=kernel,
        length_scale=0.8,
        noise_variance=0.09,
        inducing_locations=x.repeat_interleave(outputs, 0),
        inducing_classes=torch.arange(outputs).repeat(len(x)),
    )
    eye = torch.eye(y.numel(), dtype=torch.float64)
    fmgp.factor = eye / 0.3
    new = torch.randn(5, 2, dtype=torch.float64)
    cross = dense_kernel(model, kernel, new, x, 0.8)
    among = dense_kernel(model, kernel, x, x, 0.8) + 0.09 * eye
    exact = dense_kernel(model, kernel, new, new, 0.8) - cross @ torch.linalg.solve(among, cross.T)
    blocks = exact.view(5, outputs, 5, outputs).diagonal(0, 0, 2).permute(2, 0, 1)
    assert_close(fmgp.predict_latent(new, joint=True)[1], exact)
    assert_close(fmgp.predict_latent(new, diagonal_output=True)[1].flatten(), exact.diag())
    assert_close(fmgp.predict(new)[1], blocks + 0.09 * eye[:outputs, :outputs])


@pytest.mark.parametrize("surrogate", [False, True])
@pytest.mark.parametrize(("outputs", "likelihood"), [(2, "regression"), (3, "classification")])
def test_the_loss_is_the_predictive_density_and_the_divergence(outputs, likelihood, surrogate):
    model, x, y = problem(outputs, likelihood)
    options = {"length_scale": 0.8, "num_inducing": 5, "subrogate_regularizer": surrogate}
    fmgp = started(model, (x, y), likelihood, **options)
    fmgp.factor = factor = torch.randn(5, 5, dtype=torch.float64).tril()
    z, chosen = fmgp.inducing_locations, outputs * torch.arange(5) + fmgp.inducing_classes
    prior = dense_kernel(model, "RBF", z, z, 0.8)[chosen][:, chosen]
    zero = torch.zeros(5, dtype=torch.float64)
    posterior = MultivariateNormal(zero, precision_matrix=prior.inverse() + factor @ factor.T)
    divergence = kl_divergence(posterior, MultivariateNormal(zero, prior))
    mean, covariance = fmgp.predict(x)

    def loss(mean):
        if likelihood == "regression":
            return divergence - 3 * MultivariateNormal(mean, covariance).log_prob(y).sum()
        logits = mean / torch.sqrt(1 + torch.pi / 8 * covariance.diagonal(0, 1, 2))
        return divergence + 3 * nn.functional.cross_entropy(logits, y, reduction="sum")

    expected = loss(mean) + (loss(0 * mean) if surrogate else 0)
    assert fmgp.loss(x, y, 3 * len(x)) == pytest.approx(expected.item())


def test_a_factor_of_zero_leaves_the_prior_and_a_small_alpha_gives_the_expected_log_density():
    model, x, y = problem()
    options = {"noise_variance": 0.5, "amplitude": 2.0, "subrogate_regularizer": False}
    fmgp = started(model, (x, y), num_inducing=4, alpha=1e-6, **options)
    fmgp.factor = torch.zeros(4, 4)
    mean, variance = fmgp.predict_latent(x, diagonal_output=True)
    assert_close(variance, torch.full_like(mean, 2))
    expected = Normal(mean, 0.5**0.5).log_prob(y) - variance / (2 * 0.5)
    assert fmgp.loss(x, y) == pytest.approx(-expected.sum().item(), rel=1e-4)


def test_a_fit_keeps_the_mean_learns_the_noise_and_returns_to_the_prior_far_away():
    model, x, y = problem(rows=200)
    # Inputs this close together give a length scale below 1, whose logarithm is negative.
    model, x, y = model.float(), x.float() / 10, y.float()
    y = model(x).detach() + 0.3 * torch.randn_like(y)
    fmgp = FMGP(model, num_inducing=8)
    losses = fmgp.fit(150, 0.05, (x, y))
    assert losses[-1] < losses[0]
    assert torch.equal(fmgp.predict(x)[0], model(x))
    assert fmgp.predict(x)[1].mean().sqrt() == pytest.approx(0.3, rel=0.2)
    far = fmgp.predict_latent(torch.full((1, 2), 1e6))[1]
    assert far.item() == pytest.approx(fmgp.amplitude)


def test_the_length_scale_starts_from_the_median_distance():
    model, x, y = problem(rows=23)
    fmgp = started(model, (x, y))
    expected = (torch.pdist(x).square().median() / 2).sqrt()
    assert_close(fmgp.length_scales, expected.expand(2))


@pytest.mark.parametrize("likelihood", ["regression", "classification"])
@pytest.mark.parametrize("start", ["kmeans", "random"])
def test_any_number_of_points_can_be_placed(likelihood, start):
    model, x, y = problem(3, likelihood)
    fmgp = started(model, (x, y), likelihood, inducing_locations=start, num_inducing=7)
    assert fmgp.inducing_locations.shape == (7, 2)
    if start == "kmeans":
        assert sorted(fmgp.inducing_classes.bincount().tolist()) == [2, 2, 3]
        return
    distance, row = torch.cdist(fmgp.inducing_locations, x).min(1)
    assert distance.max() == 0
    assert len(row.unique()) == 7
    assert likelihood == "regression" or torch.equal(y[row], fmgp.inducing_classes)


def test_kmeans_finds_each_class_s_groups_with_their_own_embeddings():
    model, noise, _ = problem(2, rows=40)
    group = torch.arange(40) % 4
    x = torch.tensor([[0, 0], [0, 9], [9, 0], [9, 9]])[group] + 0.01 * noise
    fmgp = started(model, (x, group // 2), "classification", kernel="RBFxNTK", num_inducing=4)
    found = torch.cdist(fmgp.inducing_locations, x[:4]).argmin(1)
    assert sorted(found.tolist()) == [0, 1, 2, 3]
    assert torch.equal(fmgp.inducing_classes, found // 2)
    assert_close(fmgp.inducing_locations, torch.stack([x[group == g].mean(0) for g in found]))
    embeddings = torch.stack([model[:2](x[group == g]).mean(0) for g in found])
    assert_close(fmgp.state_dict()["tensor.inducing.extra.embedding"], embeddings)


def test_a_network_its_two_halves_and_its_table_give_one_fit():
    model, x, y = problem(3, "classification")
    table = (x, model[:2](x).detach(), model(x).detach())
    options = {"likelihood": "classification", "kernel": "RBFxNTK", "num_inducing": 5}
    whole, tabled = FMGP(model, **options), FMGP(**options)
    halves = FMGP(embedding=model[:2], classifier=model[2], **options)
    for fmgp, inputs in [(whole, x), (halves, x), (tabled, table)]:
        fmgp.fit(5, 0.05, [(inputs, y)])
    assert_close(halves.predict(x), whole.predict(x))
    assert_close(tabled.predict(table), whole.predict(x))
    assert_close(tabled.predict((x.tolist(), *table[1:])), whole.predict(x))
    assert_close(pickle.loads(pickle.dumps(halves)).predict(x), whole.predict(x))
    with pytest.raises(ValueError, match="must come with the model's outputs"):
        tabled.predict(x)


class OwnRbf(nn.Module):
    def __init__(self):
        super().__init__()
        self.log_amplitude = nn.Parameter(torch.zeros((), dtype=torch.float64))
        self.log_length = nn.Parameter(torch.zeros(2, dtype=torch.float64))

    def forward(self, a, b):
        return self.log_amplitude.exp() * rbf(a, b, self.log_length.exp())


def test_a_copy_of_the_user_s_kernel_is_trained_and_saved(tmp_path):
    model, x, y = problem(2)
    kernel = OwnRbf()
    own = FMGP(model, kernel=kernel, num_inducing=5)
    builtin = FMGP(model, amplitude=1.0, length_scale=1.0, num_inducing=5)
    assert own.fit(10, 0.05, (x, y)) == pytest.approx(builtin.fit(10, 0.05, (x, y)))
    assert not kernel.log_length.any()
    own.save(tmp_path / "fit")
    assert_close(FMGP.load(tmp_path / "fit", model, kernel=kernel).predict(x), builtin.predict(x))
    with pytest.raises(ValueError, match="kernel of your own"):
        FMGP.load(tmp_path / "fit", model)


@pytest.mark.parametrize("form", [{}, {"joint": True}, {"diagonal_output": True}])
def test_a_kernel_may_give_a_block_for_each_pair(form):
    model, x, y = problem(3)

    def blocks(a, b):
        return dense_kernel(model, "RBF", a, b, 0.8).view(len(a), 3, len(b), 3).transpose(1, 2)

    own = started(model, (x, y), kernel=blocks, num_inducing=5)
    builtin = started(model, (x, y), length_scale=0.8, num_inducing=5)
    assert_close(own.predict(x, **form), builtin.predict(x, **form))


def test_validation_is_recorded_the_rate_decays_and_a_fit_resumes():
    model, x, y = problem()
    fmgp = FMGP(model, num_inducing=4, y_mean=10, y_std=2)
    losses, scores = fmgp.fit(
        5, 0.05, (x, y), val_loader=(x, 10 + 2 * y), val_steps=2, metrics_cls=True
    )
    mean, variance = fmgp.predict(x)
    expected = metrics.score_regression(10 + 2 * y, mean, variance.sqrt())
    assert (len(losses), len(scores)) == (5, 4)
    assert (scores[-1]["nll"], scores[-1]["crps"]) == pytest.approx((expected.nll, expected.crps))
    reached = fmgp.loss(x, y)
    resumed = copy.deepcopy(fmgp).fit(4, 0.05, (x, y), override=False, scheduler_gamma=1e-12)
    assert resumed[0] == pytest.approx(reached)
    assert resumed[1] < resumed[0]
    assert resumed[3] == pytest.approx(resumed[1])
    assert fmgp.fit(1, 0.05, (x, y))[0] == pytest.approx(losses[0])


def test_a_boosted_tree_gets_calibrated_intervals_in_its_own_units(tmp_path):
    random = np.random.default_rng(0)
    x = random.uniform(-1, 1, (1200, 2))
    y = 5000 + 300 * np.sin(3 * x[:, 0]) + 40 * random.normal(size=1200)
    x = x * [1e-3, 1e4] + [0, 1e6]
    tree = GradientBoostingRegressor(n_estimators=30, learning_rate=0.2).fit(x[:400], y[:400])
    predictions = tree.predict(x)
    held_out = slice(400, 650)
    fmgp = FMGP.from_predictions(
        x[held_out], predictions[held_out], y[held_out], num_inducing=10, iterations=150, lr=0.05
    )
    fmgp.save(tmp_path / "fit")
    mean, variance = FMGP.load(tmp_path / "fit").predict((x[650:], predictions[650:]))
    assert mean.flatten().numpy() == pytest.approx(predictions[650:], rel=1e-12)
    assert metrics.score_regression(y[650:], mean, variance.sqrt()).cqm < 0.05

    table = x[held_out], predictions[held_out], y[held_out]
    options = {"num_inducing": 10, "iterations": 150, "lr": 0.05, "subrogate_regularizer": True}
    far = np.array([[1.0, 0.0]]), np.ones(1)
    assert FMGP.from_predictions(*table, **options).predict(far)[1] > 4 * variance.mean()


def test_a_very_accurate_model_gets_intervals_that_follow_its_errors():
    random = np.random.default_rng(0)
    x = random.uniform(0, 1, (1400, 1))
    predictions, sd = 300 * np.sin(5 * x), 0.3 + 1.4 * x
    y = predictions + sd * random.normal(size=x.shape)
    table = x[:400], predictions[:400], y[:400]
    fmgp = FMGP.from_predictions(*table, num_inducing=10, iterations=150, lr=0.03)
    mean, variance = fmgp.predict((x[400:], predictions[400:]))
    found = metrics.score_regression(y[400:], mean, variance.sqrt())
    constant = metrics.score_regression(y[400:], mean, np.full(1000, (y - predictions).std()))
    assert found.nll < constant.nll


def test_an_overfitted_tree_s_probabilities_are_softened():
    random = np.random.default_rng(0)
    x = random.normal(size=(900, 2))
    y = (x[:, 0] + random.normal(size=900) > 0).astype(int)
    tree = GradientBoostingClassifier(n_estimators=40, learning_rate=1).fit(x[:200], y[:200])
    p = tree.predict_proba(x)
    fmgp = FMGP.from_predictions(
        x[200:450], p[200:450], y[200:450], "classification", num_inducing=6, iterations=100, lr=0.1
    )
    softened = fmgp.predict_proba((x[450:], p[450:]))
    plain = metrics.score_classification(y[450:], p[450:])
    assert metrics.score_classification(y[450:], softened).nll < 0.7 * plain.nll
    assert_close(fmgp.predict_proba((x[450:], p[450:, 1])), softened)
    with pytest.raises(ValueError, match="must be class probabilities"):
        fmgp.predict_proba((x, np.log(p)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kernel": "Matern"}, "RBFxNTK"),
        ({"kernel": lambda a, b: a.sum(1)}, "kernel gave the shape"),
        ({"kernel": lambda a, b: -9 * rbf(a, b, 1)}, "not positive definite"),
        ({"kernel": lambda a, b: torch.nan * rbf(a, b, 1)}, "NaN in the kernel"),
        ({"num_inducing": 0}, "num_inducing"),
        ({"inducing_locations": np.zeros((3, 5))}, "shaped like the inputs"),
        ({"inducing_locations": np.zeros((3, 2))}, "inducing_classes"),
        ({"inducing_locations": np.zeros((1, 2)), "inducing_classes": [2]}, "from 0 to 1"),
        ({"inducing_locations": np.zeros((10**6, 2)), "inducing_classes": np.zeros(10**6)}, "TB"),
    ],
)
def test_bad_options_are_refused(options, message):
    model, x, y = problem(2)
    with pytest.raises(ValueError, match=message):
        FMGP(model, **options).fit(1, 0.01, (x, y))
