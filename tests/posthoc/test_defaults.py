"""A network, its likelihood and its data are enough in any units, and the usual slips are named."""

import copy
import pickle

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from posterity import InputError, posthoc

# Only the sizes are set, for speed.
METHODS = {
    "Laplace": ({}, {}),
    "ELLA": ({"subsample_size": 60}, {}),
    "VaLLA": ({"num_inducing": 12}, {"iterations": 5}),
    "FMGP": ({"num_inducing": 12}, {"iterations": 40}),
    "MFVI": ({}, {"iterations": 40, "scale_lr": 0.08}),
    "SNGP": ({"n_random_features": 96}, {"iterations": 10}),
}


def fitted(name, model, likelihood, data, **options):
    sizes, schedule = METHODS[name]
    method = getattr(posthoc, name)(model, likelihood=likelihood, **sizes | options)
    method.fit(data, **schedule)
    return method


def trained(model, x, y, loss, steps=200):
    free = [each for each in model.parameters() if each.requires_grad]
    optimiser = torch.optim.Adam(free, 0.03)
    for _ in range(steps):
        optimiser.zero_grad()
        loss(model(x), y).backward()
        optimiser.step()
    return model.eval()


@pytest.fixture(scope="module")
def curves():
    """Two outputs with noises of 0.05 and 0.5. The first 600 rows are known."""
    torch.manual_seed(0)
    x = 4 * torch.rand(2600, 1) - 2
    y = torch.cat([x.sin(), x.cos()], 1) + torch.tensor([0.05, 0.5]) * torch.randn(2600, 2)
    model = nn.Sequential(nn.Linear(1, 12), nn.Tanh(), nn.Linear(12, 2))
    return trained(model, x[:600], y[:600], nn.functional.mse_loss), x, y


def in_other_units(curves, scale, shift=0.0, of_x=1.0):
    model, x, y = copy.deepcopy(curves)
    scale = torch.tensor(scale)
    with torch.no_grad():
        model[0].weight /= of_x
        model[-1].weight *= scale[:, None]
        model[-1].bias.mul_(scale).add_(shift)
    return model, x * of_x, y * scale + shift


def assert_calibrated(method, x, y):
    mean, variance = method.predict(x[600:], diagonal_output=True)
    covered = ((y[600:] - mean).abs() < 1.645 * variance.sqrt()).double().mean(0)
    # A noise from 600 rows and a share of 2,000 have a standard error of 0.012 together, and a
    # default may widen the intervals to 0.94.
    assert covered.min() > 0.86
    assert covered.max() < 0.96


UNITS = [([1.0, 1.0],), ([1e5, 1e5], 4e5, 1e3), ([1e-4, 10.0], 0.0, 1e-3)]


@pytest.mark.parametrize("units", UNITS)
@pytest.mark.parametrize("name", METHODS)
def test_each_output_s_intervals_cover_in_any_units(curves, name, units):
    model, x, y = in_other_units(curves, *units)
    method = fitted(name, model, "regression", (x[:600], y[:600]))
    assert_calibrated(method, x, y)
    assert_close(pickle.loads(pickle.dumps(method)).predict(x[:9]), method.predict(x[:9]))


@pytest.mark.parametrize("structure", ["kron", "full", "diag", "lowrank", "gp"])
def test_every_structure_over_all_weights_covers(curves, structure):
    model, x, y = in_other_units(curves, *UNITS[1])
    rows = 60 if structure == "gp" else None
    laplace = posthoc.Laplace(model, "regression", "all", structure, n_subset=rows)
    laplace.fit((x[:600], y[:600]))
    assert_calibrated(laplace, x, y)


@pytest.mark.parametrize("name", ["Laplace", "ELLA", "VaLLA"])
def test_validation_rows_choose_the_noise(curves, name):
    model, x, y = curves
    noisier = model(x).detach() + 3 * (y - model(x).detach())
    method = getattr(posthoc, name)(model, "regression", **METHODS[name][0])
    method.fit((x[:600], y[:600]), val_loader=(x[:600], noisier[:600]), **METHODS[name][1])
    assert_calibrated(method, x, noisier)


@pytest.mark.parametrize("unit", [1e-5, 1e5])
def test_the_evidence_finds_the_noise_in_any_units(curves, unit):
    model, x, y = in_other_units(curves, [unit, unit])
    y = model(x).detach() + 0.3 * unit * torch.randn_like(y)
    laplace = posthoc.Laplace(model, "regression", sigma_noise=1.0, prior_precision=1.0)
    laplace.fit((x, y))
    laplace.optimize_prior_precision(tune_noise=True)
    assert float(laplace.sigma_noise) == pytest.approx(0.3 * unit, rel=0.04)  # 4 standard errors.


def test_a_value_that_is_set_outlasts_a_fit_and_one_that_was_chosen_does_not(curves):
    model, x, y = curves
    laplace = posthoc.Laplace(model, "regression", prior_precision=3.0)
    laplace.fit((x, y))
    first = laplace.sigma_noise
    laplace.fit((x, model(x).detach() + 2 * (y - model(x).detach())))
    assert_close(laplace.sigma_noise, 2 * first, rtol=0.01, atol=0)
    laplace.sigma_noise = 0.7
    given = posthoc.Laplace(model, "regression", prior_precision=3.0, sigma_noise=0.7)
    given.fit((x, y))
    assert_close(laplace.predict(x[:5]), given.predict(x[:5]))
    laplace.fit((x, y))
    assert (float(laplace.prior_precision), float(laplace.sigma_noise)) == pytest.approx((3, 0.7))


@pytest.fixture(scope="module")
def blobs():
    """A classifier that is sure and right, with few rows for its 33 features."""
    torch.manual_seed(0)
    y = torch.randint(4, (900,))
    x = 2 * torch.randn(4, 10)[y] + torch.randn(900, 10)
    model = nn.Sequential(nn.Linear(10, 32), nn.Tanh(), nn.Linear(32, 4))
    return trained(model, x[:150], y[:150], nn.functional.cross_entropy, 60), x, y


def excess_nll(method, model, x, y):
    own = nn.functional.nll_loss(method.predict_proba(x).log(), y)
    return (own - nn.functional.cross_entropy(model(x), y)).item()


@pytest.mark.parametrize("name", METHODS)
def test_a_good_classifier_is_not_made_worse(blobs, name):
    model, x, y = blobs
    method = fitted(name, model, "classification", (x[:150], y[:150]))
    assert excess_nll(method, model, x[150:], y[150:]) < 0.03


def test_the_default_still_doubts_strange_rows_where_a_unit_prior_doubts_all(blobs):
    model, x, y = blobs
    chosen = fitted("Laplace", model, "classification", (x[:150], y[:150]))
    unit = fitted("Laplace", model, "classification", (x[:150], y[:150]), prior_precision=1.0)
    assert excess_nll(unit, model, x[150:], y[150:]) > 0.05
    strange = 3 * torch.randn(300, 10)
    assert chosen(strange).amax(1).mean() < model(strange).softmax(1).amax(1).mean() - 0.03


@pytest.mark.parametrize("name", ["MFVI", "SNGP"])
def test_frozen_layers_keep_their_weights_and_their_statistics(blobs, name):
    _, x, y = blobs
    torch.manual_seed(0)
    body = nn.Sequential(nn.Linear(10, 8), nn.BatchNorm1d(8), nn.Linear(8, 8))
    layers = body.requires_grad_(False), nn.BatchNorm1d(8, affine=False)
    model = nn.Sequential(*layers, nn.Linear(8, 8), nn.BatchNorm1d(8), nn.Linear(8, 4))
    options = {"MFVI": {"prior_precision": 1.0}, "SNGP": {"spectral_bound": 0.1}}[name]
    state = fitted(name, model, "classification", (x, y), **options).state_dict()
    touched = {
        key.split(".")[2] for key in state if key.split(".")[1:2] in (["tuned"], ["log_scale"])
    }
    assert {"2", "3"} <= touched <= {"2", "3", "4"}
    assert "tensor.tuned.3.running_mean" in state


@pytest.mark.parametrize("name", METHODS)
def test_probabilities_in_place_of_logits_are_refused(blobs, name):
    model, x, y = blobs
    with pytest.raises(InputError, match="Leave out the softmax"):
        fitted(name, nn.Sequential(model, nn.Softmax(1)), "classification", (x, y))
    with pytest.raises(InputError, match="Leave out the sigmoid"):
        fitted(
            name, nn.Sequential(nn.Linear(10, 1), nn.Sigmoid()), "classification", (3 * x, y % 2)
        )


@pytest.mark.parametrize("name", METHODS)
def test_targets_in_the_wrong_units_are_refused(curves, name):
    model, x, y = curves
    for mean, sd in [(500.0, 80.0), (0.0, 0.01)]:
        with pytest.raises(InputError, match="are in the units of y, and the network's"):
            fitted(name, model, "regression", (x, mean + sd * y), y_mean=mean, y_std=sd)
    with pytest.raises(InputError, match="but in other units"):
        fitted(name, model, "regression", (x, 500 + 80 * y))
    model, x, y = in_other_units(curves, [80.0, 80.0], 500.0)
    with pytest.raises(InputError, match="if the network gives y itself"):
        fitted(name, model, "regression", (x, y), y_mean=y.mean(0), y_std=y.std(0))


def test_standardised_validation_targets_are_refused(curves):
    model, x, y = curves
    laplace = posthoc.Laplace(model, "regression", y_mean=500, y_std=80)
    with pytest.raises(InputError, match="validation targets are standardised"):
        laplace.fit((x, y), val_loader=(x, y))
    laplace.fit((x[:600], y[:600]), val_loader=(x, 500 + 80 * y))
    assert_calibrated(laplace, x, 500 + 80 * y)
