"""Fitted to the rows that a network has overfitted, the defaults still hold on new rows."""

import copy

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from posterity import posthoc

# Only the sizes are set, for speed.
METHODS = {
    "Laplace": ({}, {}),
    "ELLA": ({}, {}),
    "VaLLA": ({"num_inducing": 12}, {"iterations": 30}),
    "FMGP": ({"num_inducing": 12}, {"iterations": 40}),
    "MFVI": ({}, {"iterations": 40, "scale_lr": 0.08}),
    "SNGP": ({}, {"iterations": 10}),
}


def fitted(name, model, likelihood, data, **options):
    sizes, schedule = METHODS[name]
    method = getattr(posthoc, name)(model, likelihood=likelihood, **sizes | options)
    method.fit(data, **schedule)
    return method


def trained(model, x, y, loss=nn.functional.mse_loss, steps=400):
    optimiser = torch.optim.Adam(model.parameters(), 0.01)
    for _ in range(steps):
        optimiser.zero_grad()
        loss(model(x), y).backward()
        optimiser.step()
    return model.eval()


def mlp(inputs, outputs):
    layers = nn.Linear(inputs, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU()
    return nn.Sequential(*layers, nn.Linear(64, outputs))


def assert_covers(method, model, x, y, known=100):
    errors = (y - model(x)).square()
    assert (errors[known:].mean(0) > 10 * errors[:known].mean(0)).all()
    mean, variance = method.predict(x[known:], diagonal_output=True)
    covered = ((y[known:] - mean).abs() < 1.645 * variance.sqrt()).double().mean(0)
    assert covered.min() > 0.8
    # The estimate errs on the wide side, but not by twice the width.
    assert (variance.mean(0) < 4 * errors[known:].mean(0)).all()


@pytest.fixture(scope="module")
def memorised():
    """The first 100 rows are reproduced, with their noises of 0.3 and 0.6."""
    torch.manual_seed(0)
    x = torch.randn(2100, 4)
    y = torch.cat([x[:, :1].sin(), x[:, 1:2]], 1) + torch.tensor([0.3, 0.6]) * torch.randn(2100, 2)
    return trained(mlp(4, 2), x[:100], y[:100]), x, y


@pytest.mark.parametrize("name", METHODS)
def test_intervals_cover_new_targets(memorised, name):
    model, x, y = memorised
    assert_covers(fitted(name, model, "regression", (x[:100], y[:100])), model, x, y)


def test_copies_of_the_rows_hide_nothing(memorised):
    model, x, y = memorised
    batches = [(x[rows], y[rows]) for rows in (torch.randperm(300) % 100).split(7)]
    assert_covers(fitted("Laplace", model, "regression", batches), model, x, y)


def test_rows_that_chance_repeats_are_no_copies():
    torch.manual_seed(0)
    x = torch.randint(2, (900, 4)).float()
    y = (x[:, :3].sum(1, keepdim=True) + 0.35 * torch.randn(900, 1)).round()
    model = trained(mlp(4, 1), x, y, steps=100)
    noise = fitted("Laplace", model, "regression", (x, y)).sigma_noise
    assert float(noise) == pytest.approx((y - model(x)).std().item(), rel=0.15)


class Grouped(nn.Module):
    def __init__(self, body):
        super().__init__()
        self.body = body

    def forward(self, group, x):
        return self.body(x) + 0 * group


def test_fmgp_looks_through_an_embedding(memorised):
    model, x, y = memorised
    fmgp = posthoc.FMGP(embedding=model[:-1], classifier=model[-1], likelihood="regression")
    fmgp.fit((x[:100], y[:100]), iterations=20)
    assert_covers(fmgp, model, x, y)


def test_the_noise_follows_the_units_and_not_the_order_of_the_rows(memorised):
    model, x, y = copy.deepcopy(memorised)
    noise = fitted("Laplace", model, "regression", (x[:100], y[:100])).sigma_noise
    shuffled = [(x[rows], y[rows]) for rows in torch.randperm(100).split(7)]
    again = fitted("Laplace", model, "regression", shuffled).sigma_noise
    assert_close(again, noise, rtol=1e-4, atol=0)
    units = torch.tensor([1e-3, 1e3])
    with torch.no_grad():
        model[0].weight /= 100
        model[-1].weight *= units[:, None]
        model[-1].bias *= units
    scaled = fitted("Laplace", model, "regression", (100 * x[:100], y[:100] * units)).sigma_noise
    assert_close(scaled / units, noise, rtol=0.1, atol=0)


def test_a_noise_that_is_given_stays(memorised):
    model, x, y = memorised
    laplace = fitted("Laplace", model, "regression", (x[:100], y[:100]), sigma_noise=0.01)
    assert float(laplace.sigma_noise) == pytest.approx(0.01)


def test_a_linear_model_s_noise_is_that_of_refitting_without_each_row():
    torch.manual_seed(0)
    x = torch.randn(30, 15, dtype=torch.float64)
    y = x @ (100 * torch.randn(15, 1, dtype=x.dtype)) + torch.randn(30, 1, dtype=x.dtype)
    design = torch.cat([x, torch.ones_like(y)], 1)

    def solved(rows):
        return torch.linalg.lstsq(design[rows], y[rows]).solution.flatten()

    rows = torch.arange(30)
    left_out = torch.cat([y[i] - design[i] @ solved(rows != i) for i in rows]).square().mean()
    model = nn.Linear(15, 1).double()
    nn.utils.vector_to_parameters(solved(rows), model.parameters())
    assert left_out > 3 * (y - model(x)).square().mean()
    ella = posthoc.ELLA(model, "regression", subsample_size=30, n_eigenvalues=5)
    ella.fit((x, y))
    # The ridge gains a little, and moving 30 targets at random has a standard error of 0.15.
    assert float(ella.sigma_noise) ** 2 == pytest.approx(float(left_out), rel=0.3)


def test_a_convolution_too_wide_to_keep_is_sketched():
    torch.manual_seed(0)
    x = torch.randn(1100, 2, 6)
    y = x[:, 0, :1] + 0.5 * torch.randn(1100, 1)
    layers = nn.Conv1d(2, 32, 3), nn.Tanh(), nn.Conv1d(32, 32, 3), nn.Tanh(), nn.Flatten()
    model = trained(nn.Sequential(*layers, nn.Linear(64, 1)), x[:100], y[:100], steps=150)
    assert_covers(fitted("Laplace", model, "regression", (x[:100], y[:100])), model, x, y)


def test_outputs_for_each_token(memorised):
    model, x, y = memorised
    laplace = fitted(
        "Laplace", model, "regression", (x[:100].view(50, 2, 4), y[:100].view(50, 2, 2))
    )
    error = (y[100:] - model(x[100:])).square().mean(0).sqrt()
    assert (laplace.sigma_noise > 0.7 * error).all()


def test_a_body_without_derivatives_leaves_the_last_layer_s_fit_possible(memorised):
    class Zeta(nn.Module):
        def forward(self, x):
            return x + 0 * torch.special.zeta(x.abs() + 2, 1.0)

    model, x, y = memorised
    model = nn.Sequential(model[0], Zeta(), model[1:])
    assert fitted("Laplace", model, "regression", (x[:100], y[:100])).sigma_noise.isfinite().all()


def confidence_over_accuracy(probabilities, y):
    right = probabilities.argmax(1) == y
    return (probabilities.amax(1).mean() - right.double().mean()).item()


@pytest.mark.parametrize(("name", "copies"), [("Laplace", 1), ("ELLA", 1), ("Laplace", 11)])
def test_a_classifier_that_has_learnt_noisy_labels_is_doubted(name, copies):
    torch.manual_seed(0)
    x = torch.randn(2100, 6)
    y = torch.distributions.Categorical(logits=2 * x[:, :3]).sample()
    model = trained(mlp(6, 3), x[:100], y[:100], nn.functional.cross_entropy, 200)
    assert confidence_over_accuracy(model(x[100:]).softmax(1), y[100:]) > 0.25
    method = fitted(name, model, "classification", [(x[:100], y[:100])] * copies)
    assert abs(confidence_over_accuracy(method.predict_proba(x[100:]), y[100:])) < 0.15

    # Rows that differ only in a further input are no copies.
    group = torch.zeros(2100, 1)
    method = fitted(name, Grouped(model), "classification", [(group[:100], x[:100], y[:100])])
    probabilities = method.predict_proba((group[100:], x[100:]))
    assert abs(confidence_over_accuracy(probabilities, y[100:])) < 0.15


def test_a_good_classifier_is_not_doubted_on_a_few_rows_that_it_has_not_seen():
    torch.manual_seed(0)
    y = torch.randint(10, (1500,))
    x = 1.3 * torch.randn(10, 20)[y] + torch.randn(1500, 20)
    model = trained(mlp(20, 10), x[:1000], y[:1000], nn.functional.cross_entropy, 40)
    laplace = fitted("Laplace", model, "classification", (x[1000:1040], y[1000:1040]))
    assert confidence_over_accuracy(laplace.predict_proba(x[1040:]), y[1040:]) > -0.05
