"""SNGP against its kernel, Bayesian linear regression and exact singular values."""

import pytest
import torch
from torch import nn
from torch.distributions import MultivariateNormal
from torch.testing import assert_close

from posterity import PosterityWarning
from posterity.posthoc import SNGP, Laplace

HIDDEN = ["body.0.0.weight", "body.2.0.0.weight"]


class Nested(nn.Module):
    """Hidden layers at several depths, and a head that is neither called fc nor defined last."""

    def __init__(self, outputs):
        super().__init__()
        self.top = nn.Linear(5, outputs)
        inner = nn.Sequential(nn.Sequential(nn.Linear(6, 5), nn.Tanh()))
        self.body = nn.Sequential(nn.Sequential(nn.Conv1d(1, 2, 2), nn.ReLU()), nn.Flatten(), inner)

    def forward(self, x):
        return self.top(self.body(x))


def problem(outputs=2, likelihood="regression"):
    torch.manual_seed(0)
    model, x = Nested(outputs).double(), 2 * torch.randn(30, 1, 4, dtype=torch.float64)
    if likelihood == "classification":
        return model, x, model(x).sub(model(x).mean(0)).argmax(1)
    return model, x, model(x).detach() + 0.1 * torch.randn(30, outputs)


def norm(weight):
    return torch.linalg.matrix_norm(weight.flatten(1), 2).item()


def test_the_features_approach_the_kernel_at_the_root_of_their_number():
    model, x, y = problem()
    hidden = model.body(x).detach()
    kernel = 3 * torch.exp(-torch.cdist(hidden, hidden).square() / (2 * 0.4**2))
    options = {"length_scale": 0.2, "gp_kernel_scale": 4, "amplitude": 3, "normalize_input": False}
    for count in (32, 512):
        sngp = SNGP(model, n_random_features=count, likelihood="regression", noise_std=1, **options)
        sngp.fit((x, y), 0)
        features = sngp.features(x)
        # One feature's product has a variance between s^2 / 2 and s^2.
        error = (features @ features.T - kernel).square().mean().sqrt() * count**0.5 / 3
        assert 0.4 < error < 1.4


def test_regression_is_bayesian_linear_regression_on_the_features():
    model, x, y = problem(1)
    y = y + 0.5 * torch.randn_like(y)  # Errors so large that the network cannot have overfitted.
    sngp = SNGP(model, "regression", n_random_features=16, gp_output_bias=0.5)
    sngp.fit([(x[:20], y[:20]), (x[20:], y[20:])], 5, lr=0.01)
    new = torch.randn(4, 1, 4, dtype=torch.float64)
    seen, asked, noise = sngp.features(x), sngp.features(new), sngp.noise_variance
    covariance = torch.linalg.inv(torch.eye(16) + seen.T @ seen / noise)
    mean, joint = sngp.predict_latent(new, joint=True)
    assert_close(mean, 0.5 + asked @ covariance @ seen.T @ (y - 0.5) / noise)
    assert_close(joint, asked @ covariance @ asked.T)
    assert_close(sngp.predict(new)[1], (joint.diag().view(4, 1) + noise).diag_embed())

    head = nn.Linear(16, 1, bias=False).double()
    laplace = Laplace(
        head, "regression", "last_layer", "full", sigma_noise=noise**0.5, prior_precision=1
    )
    laplace.fit((seen, y))
    assert_close(sngp.predict_latent(new)[1], laplace(asked)[1])

    def evidence(noise):
        marginal = MultivariateNormal(0 * y.T + 0.5, seen @ seen.T + noise * torch.eye(30))
        return marginal.log_prob(y.T).sum()

    assert evidence(noise) > max(evidence(0.98 * noise), evidence(1.02 * noise))


@pytest.mark.parametrize("weights", ["shared", "per_class", "ridge"])
def test_classification_sums_the_weighted_features_once(weights):
    model, x, y = problem(3, "classification")
    sngp = SNGP(model, n_random_features=16, gp_cov_weights=weights, gp_cov_ridge_penalty=0.5)
    losses = sngp.fit((x, y), 20, lr=0.02)
    assert losses[-1] < losses[0]
    logits, variances = sngp.predict(x, diagonal_output=True)
    features, p = sngp.features(x), logits.softmax(1)
    for c in range(3):
        chance = p[:, c] if weights == "per_class" else p.amax(1)
        weight = 2 if weights == "ridge" else chance * (1 - chance)
        precision = torch.eye(16) + (features.T * weight) @ features
        assert_close(variances[:, c], (features @ precision.inverse() * features).sum(1))
    model.train()
    assert torch.equal(sngp.predict(x, diagonal_output=True)[1], variances)


@pytest.mark.parametrize("bound", [None, 100.0])
def test_a_bound_that_no_layer_exceeds_leaves_the_body_as_it_is(bound):
    model, x, y = problem()
    sngp = SNGP(model, "regression", n_random_features=8, spectral_bound=bound)
    sngp.fit((x, y), 0)
    assert_close(sngp.tuned_parameters, dict(model.named_parameters()), atol=0, rtol=0)


@pytest.mark.parametrize("bound", [None, 0.3])
def test_every_depth_stays_within_its_bound(bound):
    model, x, y = problem(3, "classification")
    sngp = SNGP(model, n_random_features=16, spectral_bound=bound)
    free = SNGP(model, n_random_features=16, spectral_bound=100)
    for each in (sngp, free):
        each.fit((x, y), 30, lr=0.05)
    for name in HIDDEN:
        limit = bound or norm(model.get_parameter(name))
        assert norm(sngp.tuned_parameters[name]) <= limit * (1 + 1e-5)
        assert norm(free.tuned_parameters[name]) > limit * 1.01
    assert torch.equal(sngp.tuned_parameters["top.weight"], model.top.weight)


def test_tuning_ends_once_the_copy_fits_as_well_as_the_network():
    model, x, y = problem(3, "classification")
    with torch.no_grad():
        model.top.weight *= 20
        model.top.bias -= model(x).mean(0)
    sngp = SNGP(model, n_random_features=16, amplitude=1.0)
    assert 1 < len(sngp.fit((x, y), lr=0.01)) < 1000
    own, plain = (nn.functional.cross_entropy(f, y) for f in (sngp.predict(x)[0], model(x)))
    assert own < plain + 0.02


def test_training_sees_the_bounded_weights():
    model, x, y = problem(3, "classification")
    sngp = SNGP(model, n_random_features=16, spectral_bound=0.3)
    loss = sngp.fit([(x, y)], 1, lr=1e-12)[0]
    prior = sngp.state_dict()["tensor.beta"].square().sum() / (2 * len(x))
    assert loss == pytest.approx(
        (nn.functional.cross_entropy(sngp.predict(x)[0], y) + prior).item()
    )


def test_unusable_options_are_named():
    model, x, y = problem()
    with pytest.warns(PosterityWarning, match="no effect"):
        SNGP(model, gp_cov_momentum=0.9)
    with pytest.raises(ValueError, match=r"TB .* Lower n_random_features"):
        SNGP(model, "regression", n_random_features=10**6).fit((x, y))
    with pytest.raises(ValueError, match='no dense layer named "fc"'):
        SNGP(model, "regression", last_layer_name="fc").fit((x, y))
