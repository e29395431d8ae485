"""MFVI against linear models, where the answer is known."""

import pytest
import torch
from torch import nn
from torch.distributions import Normal, kl_divergence
from torch.testing import assert_close

from posterity.posthoc import MFVI


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def with_scales(model, x, log_scale, **options):
    """An untrained fit, whose log standard deviations are `log_scale` plus a spread of 1."""
    mfvi = MFVI(model, "regression", prior_precision=1, noise_std=0.5, **options)
    mfvi.fit((x, model(x).detach()), 0)
    state = mfvi.state_dict()
    mfvi.load_state_dict(
        state | {key: state[key] + 6 + log_scale for key in state if "log_scale" in key}
    )
    return mfvi


@pytest.mark.parametrize(("optimizer", "rate"), [("adam", 0.02), ("sgd", 0.01)])
def test_a_linear_model_reaches_the_ridge_solution_and_the_diagonal_precision(optimizer, rate):
    x = torch.randn(20, 3) @ torch.tensor([[1, 0.7, 0], [0, 1, 0], [0, 0, 2]])
    y = x @ torch.tensor([1, -1, 0.5]) + torch.randn(20)
    mfvi = MFVI(nn.Linear(3, 1, bias=False), "regression", prior_precision=10, noise_std=1)
    rates = {"lr": rate / 4, "scale_lr": rate * 1.5, "noise_lr": 1e-12, "optimizer": optimizer}
    mfvi.fit([(x, y)], 900, **rates)
    precision = x.T @ x + 10 * torch.eye(3)
    mean, sd = mfvi.distributions["weight"]
    # The last step is still noisy.
    assert_close(mean[0], torch.linalg.solve(precision, x.T @ y), atol=0.08, rtol=0)
    assert_close(sd[0], precision.diag().rsqrt(), atol=0, rtol=0.25)


LAYERS = {
    "dense": lambda: (nn.Linear(4, 2), (4,)),
    "tokens": lambda: (nn.Sequential(nn.Linear(2, 2), nn.Flatten()), (3, 2)),
    "convolution": lambda: (nn.Sequential(nn.Conv1d(2, 4, 2, groups=2), nn.Flatten()), (2, 3)),
    "batch norm": lambda: (nn.Sequential(nn.BatchNorm1d(2), nn.Flatten()).eval(), (2, 2)),
}


@pytest.mark.parametrize("layer", LAYERS)
def test_one_layer_s_draws_have_its_mean_and_covariance(layer):
    model, shape = LAYERS[layer]()
    row = torch.randn(1, *shape)
    mfvi = with_scales(model, row, -1, n_samples=1500)
    jacobians = torch.func.jacrev(lambda p: torch.func.functional_call(model, p, row)[0])(
        dict(model.named_parameters())
    )
    root = torch.cat(
        [(jacobians[n] * sd).flatten(1) for n, (_, sd) in mfvi.distributions.items()], 1
    )
    expected = (root @ root.T).detach()
    # A covariance from 1,500 draws has a standard error of 4% of the largest variance.
    tolerance = {"atol": 0.15 * expected.max().item(), "rtol": 0}
    mean, covariance = mfvi.predict_latent(row)
    assert_close(mean, model(row), atol=0.1 * expected.max().sqrt().item(), rtol=0)
    assert_close(covariance[0], expected, **tolerance)

    flipout = mfvi.sample_latent(row.expand(2, *shape), 1500)
    assert_close(flipout[:, 0].T.cov(), expected, **tolerance)
    assert abs(flipout[:, :, 0].T.corrcoef()[0, 1]) < 0.12
    coherent = mfvi.sample_latent(row.expand(2, *shape), 3, joint=True)
    assert_close(coherent[:, 0], coherent[:, 1])


def deep():
    layers = [nn.Conv1d(1, 3, 2), nn.BatchNorm1d(3), nn.ReLU(inplace=True), nn.Dropout(0.2)]
    return nn.Sequential(*layers, nn.Flatten(), nn.LayerNorm(9), nn.Linear(9, 2)).eval()


def test_without_spread_the_network_is_recovered_and_only_noise_remains():
    model, x = deep(), torch.randn(6, 1, 4)
    mfvi = with_scales(model, x, -40, y_mean=1, y_std=3)
    mean, covariance = mfvi.predict(x)
    assert_close(mean, 1 + 3 * model(x))
    assert_close(covariance, (3 * 0.5) ** 2 * torch.eye(2).expand(6, 2, 2))
    assert_close(mfvi.sample_latent(x, 1)[0], model(x))


def test_the_loss_is_the_mean_nll_plus_the_divergence_over_n():
    model, x, y = deep(), torch.randn(6, 1, 4), torch.arange(6) % 2
    options = {"prior_precision": 3, "fixed_means": True}
    start = MFVI(model, "classification", **options)
    start.fit((x, y), 0)
    found = start.distributions
    assert sorted(found) == [f"{i}.{kind}" for i in (0, 1, 6) for kind in ("bias", "weight")]
    assert all(((sd.log() > -6) & (sd.log() < -5)).all() for _, sd in found.values())
    assert not torch.equal(found["0.bias"][1], found["1.bias"][1])
    divergence = sum(kl_divergence(Normal(*q), Normal(0, 3**-0.5)).sum() for q in found.values())
    expected = nn.functional.cross_entropy(model(x), y) + divergence / 6
    # The weights' spread of 0.004 moves the NLL by less than the tolerance.
    assert start.fit((x, y), 1)[0] == pytest.approx(expected.item(), abs=0.02)


@pytest.mark.parametrize("fixed", [False, True])
def test_means_move_unless_fixed_or_frozen(fixed):
    model, x, y = deep(), torch.randn(6, 1, 4), torch.arange(6) % 2
    model[0].requires_grad_(False)
    mfvi = MFVI(model, "classification", fixed_means=fixed)
    mfvi.fit((x, y), 3)
    assert "0.weight" not in mfvi.distributions
    assert torch.equal(mfvi.distributions["6.weight"][0], model[6].weight) == fixed
    assert ("tensor.tuned.1.running_mean" in mfvi.state_dict()) != fixed


def test_flipout_reaches_inside_a_transformer():
    block = nn.TransformerEncoderLayer(4, 2, 4, dropout=0, batch_first=True)
    model, x = nn.Sequential(block, nn.Flatten()).eval(), torch.randn(2, 3, 4)
    mfvi = with_scales(model, x, -4, n_samples=300)
    assert "0.self_attn.in_proj_weight" in mfvi.distributions
    variance = mfvi.predict_latent(x, diagonal_output=True)[1].mean()
    assert mfvi.sample_latent(x, 300).var(0).mean() == pytest.approx(variance.item(), rel=0.2)
