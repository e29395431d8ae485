"""`compare`, what FMGP, MFVI and SNGP share with the rest, and the calls of BayesiPy."""

import copy
import pickle

import pytest
import torch
from torch import nn
from torch.distributions import Normal
from torch.testing import assert_close
from torch.utils.data import DataLoader, TensorDataset

from posterity import metrics
from posterity.posthoc import FMGP, MFVI, SNGP, Laplace, compare, load

LIKELIHOODS = ["regression", "classification"]


def problem(likelihood, outputs=3):
    torch.manual_seed(0)
    layers = [nn.Linear(2, 6), nn.BatchNorm1d(6), nn.ReLU(inplace=True), nn.Linear(6, outputs)]
    model, x = nn.Sequential(*layers).eval(), torch.randn(40, 2)
    y = model(x).detach() + 0.3 * torch.randn(40, outputs)
    return model, x, y if likelihood == "regression" else y.argmax(1)


def fitted(method, model, likelihood, data, **options):
    if method is FMGP:
        fit = FMGP(model, likelihood, "RBFxNTK", num_inducing=4)
        fit.fit(3, 0.01, data, **options)
    else:
        fit = MFVI(model, likelihood) if method is MFVI else SNGP(model, likelihood, 16)
        fit.fit(data, 3, **options)
    return fit


@pytest.mark.parametrize("likelihood", LIKELIHOODS)
@pytest.mark.parametrize("method", [FMGP, MFVI, SNGP])
def test_a_method_leaves_the_network_alone_and_survives_saving(method, likelihood, tmp_path):
    model, x, y = problem(likelihood)
    before, steps = copy.deepcopy(model.train().state_dict()), []
    with torch.no_grad():
        fit = fitted(method, model, likelihood, (x, y), progress_bar=lambda *s: steps.append(s[:3]))
    mean, covariance = fit.predict(x)
    assert covariance.shape == (40, 3, 3)
    assert fit.sample(x, 5).shape == (5, 40, 3)
    assert ("training", 3, 3) in steps
    assert_close(model.state_dict(), before, atol=0, rtol=0)
    assert model.training
    assert all(
        parameter.grad is None and parameter.requires_grad for parameter in model.parameters()
    )
    assert_close(fit.predict(x[:7]), (mean[:7], covariance[:7]))
    assert_close(fitted(method, model, likelihood, (x, y)).predict(x), (mean, covariance))

    fit.save(tmp_path / "fit")
    for again in (load(tmp_path / "fit", model), pickle.loads(pickle.dumps(fit))):
        assert_close(again.predict(x), (mean, covariance))
    model[0].bias.data += 1
    assert_close(fit.predict(x), (mean, covariance))
    with pytest.raises(ValueError, match="other weights"):
        load(tmp_path / "fit", model)


@pytest.mark.parametrize("method", [FMGP, MFVI, SNGP])
def test_nan_is_an_error(method):
    model, x, y = problem("regression")
    spoilt = x.index_fill(0, torch.tensor(9), torch.nan)
    with pytest.raises(ValueError, match="NaN in the inputs"):
        fitted(method, model, "regression", [(x, y), (spoilt, y), (x, y)])
    with pytest.raises(ValueError, match="NaN in the inputs"):
        fitted(method, model, "regression", (x, y)).predict(spoilt)
    model[3].bias.data[0] = torch.nan
    with pytest.raises(ValueError, match=r'NaN in the parameter "3\.bias"'):
        fitted(method, model, "regression", (x, y))


@pytest.mark.parametrize("method", [FMGP, MFVI, SNGP, "embedding"])
def test_a_model_whose_tensors_were_replaced_is_not_fitted_with_the_old_ones(method):
    model, x, y = problem("regression")
    if method == "embedding":
        posterior = FMGP(embedding=model[:3], classifier=model[3])
    else:
        posterior = method(model, "regression")
    model[0].bias = nn.Parameter(model[0].bias + 1)
    with pytest.raises(ValueError, match="tensors replaced"):
        posterior.fit(*([1, 0.1] if isinstance(posterior, FMGP) else []), (x, y))


def test_a_refused_fit_of_fmgp_leaves_the_last_one():
    model, x, y = problem("regression")
    fmgp = fitted(FMGP, model, "regression", (x, y))
    before = fmgp.predict(x)
    for rate, targets in [(-1, y), (0.1, y[:, :2])]:
        with pytest.raises(ValueError, match=r"lr must be|same shape"):
            fmgp.fit(3, rate, (x, targets))
        assert_close(fmgp.predict(x), before, atol=0, rtol=0)


def test_too_many_inducing_points_are_refused_before_they_are_placed():
    x = torch.randn(2000, 1)
    with pytest.raises(ValueError, match=r"TB .* Lower num_inducing"):
        FMGP(nn.Linear(1, 500), num_inducing=10**9).fit(1, 0.1, (x, x.expand(-1, 500)))


def test_ctrl_c_ends_a_step_that_never_calls_python_and_leaves_no_fit(interrupt):
    model, x, y = problem("classification")
    sngp = SNGP(model, n_random_features=4, n_power_iterations=10**12)
    interrupt(lambda: sngp.fit((x, y)))
    with pytest.raises(ValueError, match="Call fit first"):
        sngp.predict(x)


def test_ctrl_c_ends_a_prediction_by_an_exported_network(interrupt, tmp_path):
    x, rows = torch.randn(3, 2), ({0: torch.export.Dim.DYNAMIC},)
    exported = torch.export.export(nn.Linear(2, 1), (x,), dynamic_shapes=rows)
    torch.export.save(exported, tmp_path / "net.pt2")
    mfvi = MFVI(tmp_path / "net.pt2", "regression")
    mfvi.fit((x, x[:, :1]), 1)
    before = mfvi.predict(x)
    interrupt(lambda: mfvi.sample_latent(x[:1], 10**8))
    assert_close(mfvi.predict(x), before)


def test_bayesipy_s_call_of_fmgp_runs():
    network, x, y = problem("regression", outputs=1)
    loader = DataLoader(TensorDataset(x, y), batch_size=16, shuffle=True)
    process = FMGP(
        model=copy.deepcopy(network),
        likelihood="regression",
        kernel="RBF",
        inducing_locations="kmeans",
        num_inducing=50,
    )
    process.fit(iterations=30, lr=1e-3, train_loader=loader)
    mean, variance = process.predict(torch.tensor(x.numpy(), dtype=torch.float32))
    assert torch.equal(mean, network(x))
    assert (variance > process.noise_variance).all()


def test_bayesipy_s_call_of_laplace_runs():
    network, x, y = problem("classification")
    loader = DataLoader(TensorDataset(x, y), batch_size=16)
    posterior = Laplace(
        model=network,
        approximation="kron",
        subset_of_weights="last_layer",
        likelihood="classification",
    )
    posterior.fit(loader)
    mean, covariance = posterior.predict(loader)
    assert_close(mean, network(x))
    assert (torch.linalg.eigvalsh(covariance) > 0).all()
    assert_close((mean, covariance), posterior.predict(x.numpy()))


def test_regression_is_compared_in_the_units_of_y():
    model, x, y = problem("regression")
    raw = 7 + 2 * y
    data = (x[:20], y[:20]), (x[30:], raw[30:])
    options = {"val_loader": (x[20:30], raw[20:30]), "y_mean": 7, "y_std": 2, "iterations": 2}
    found = compare(model, "regression", *data, **options)
    assert list(found.scores) == ["network", "laplace", "ella", "valla", "fmgp", "mfvi", "sngp"]
    plain = 7 + 2 * model(x).detach()
    noise = (plain - raw)[20:30].square().mean(0).sqrt()
    expected = -Normal(plain, noise).log_prob(raw)[30:].mean()
    assert found.scores["network"].nll == pytest.approx(expected.item(), rel=1e-5)
    for name, posterior in found.posteriors.items():
        mean, variance = posterior.predict(x[30:], diagonal_output=True)
        expected = -Normal(mean, variance.sqrt()).log_prob(raw[30:]).mean()
        assert found.rows()[name]["nll"] == pytest.approx(expected.item(), rel=1e-5)
    assert repr(found).split()[:6] == ["nll", "rmse", "crps", "cqm", "fit_seconds", "network"]
    assert found.plot().svg.count("<polyline") == 7


def test_classification_is_compared_with_a_fit_of_one_s_own():
    model, x, y = problem("classification")
    own = fitted(FMGP, model, "classification", (x, y))
    loader = DataLoader(TensorDataset(x, y), batch_size=16)
    methods = {"mine": own, "other": "Laplace"}
    found = compare(model, "classification", loader, loader, methods, ood_loader=9 * x)
    plain = nn.functional.cross_entropy(model(x), y).item()
    assert found.scores["network"].nll == pytest.approx(plain)
    probabilities = own.predict_proba(x)
    assert found.scores["mine"].ece == pytest.approx(
        metrics.score_classification(y, probabilities).ece
    )
    assert found.ood_auc["mine"] == metrics.ood_auc(probabilities, own.predict_proba(9 * x))
    assert list(found.fit_seconds) == ["other"]
    listed = compare(model, "classification", loader, list(loader), {"mine": own}, ood_loader=9 * x)
    assert listed.ood_auc["mine"] == found.ood_auc["mine"]
    with pytest.raises(ValueError, match="found 'swag'"):
        compare(model, "classification", loader, loader, ["swag"])
