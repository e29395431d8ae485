"""Saving, progress and refusals, which the three linearised methods share."""

import copy
import pickle
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from posterity import InputError, _torch, posthoc
from posterity.posthoc import ELLA, Laplace, VaLLA

METHODS = {
    **{
        each: lambda *given, each=each: Laplace(*given, "all", each, prior_precision=2.0)
        for each in ("kron", "full", "diag", "lowrank")
    },
    "last layer": lambda *given: Laplace(*given, y_mean=1, y_std=2, temperature=0.5),
    "gp": lambda *given: Laplace(*given, "all", "gp", n_subset=8),
    "subnetwork": lambda *given: Laplace(*given, "subnetwork", "full", subnetwork_indices=[21, 3]),
    "ella": lambda *given: ELLA(*given, 10, 4),
    "valla": lambda *given: VaLLA(*given, num_inducing=6),
}


def fit(posterior, data, **options):
    posterior.fit(*([2, 0.1] if isinstance(posterior, VaLLA) else []), data, **options)
    return posterior


@pytest.fixture(params=METHODS)
def method(request):
    return METHODS[request.param]


def test_a_fit_survives_saving_copying_and_pickling(problem, method, tmp_path):
    posterior = fit(method(problem.model, problem.likelihood), problem.batches())
    posterior.save(tmp_path / "fit")
    other = method(problem.model, problem.likelihood)
    other.load_state_dict(posterior.state_dict())
    for again in [
        other,
        type(posterior).load(tmp_path / "fit", copy.deepcopy(problem.model)),
        posthoc.load(tmp_path / "fit", problem.model),
        pickle.loads(pickle.dumps(posterior)),
    ]:
        assert_close(again.predict(problem.new), posterior.predict(problem.new), rtol=0, atol=1e-14)
        if isinstance(posterior, Laplace):
            assert_close(again.log_marginal_likelihood(), posterior.log_marginal_likelihood())


def test_a_file_that_does_not_belong_is_refused(problem, tmp_path):
    path = tmp_path / "fit"
    laplace = fit(Laplace(problem.model, problem.likelihood), problem.batches())
    laplace.save(path)
    with pytest.raises(InputError, match='"laplace", not "ella"'):
        ELLA.load(path, problem.model)
    with pytest.raises(InputError, match="other weights"):
        Laplace.load(path, copy.deepcopy(problem.model).float())
    with pytest.raises(InputError, match="format version is 3"):
        laplace.load_state_dict(laplace.state_dict() | {"version": "3"})
    with pytest.raises(InputError, match=r"kron\.0\.A.* has shape"):
        laplace.load_state_dict(laplace.state_dict() | {"tensor.kron.0.A": torch.eye(2)})
    saved = path.read_bytes()
    for damaged, message in [(saved[:-9], "cut short"), (saved[:-1] + b"!", "checksum")]:
        path.write_bytes(damaged)
        with pytest.raises(InputError, match=message):
            Laplace.load(path, problem.model)


def test_nan_is_an_error_and_the_last_fit_stays(make_problem, method):
    problem = make_problem()
    posterior = fit(method(problem.model, "regression"), problem.batches())
    before = posterior.predict(problem.new)
    for tensor, place in [
        (problem.x, "inputs"),
        (problem.y, "targets"),
        (problem.model[0].bias.data, '"0.bias"'),
    ]:
        kept = tensor.clone()
        tensor[-1] = torch.nan
        with pytest.raises(InputError, match=f"NaN in .*{place}"):
            fit(posterior, problem.batches())
        tensor.copy_(kept)
    with pytest.raises(InputError, match="infinite value in the inputs"):
        posterior.predict(problem.new / 0)
    assert_close(posterior.predict(problem.new), before)


def test_a_wrong_label_late_in_the_data_leaves_the_last_fit(make_problem, method):
    problem = make_problem("classification")
    posterior = fit(method(problem.model, "classification"), problem.batches())
    before = posterior.predict(problem.new)
    problem.y[7:] = 2
    with pytest.raises(InputError, match="label 2"):
        fit(posterior, problem.batches())
    assert_close(posterior.predict(problem.new), before)


def test_a_model_whose_tensors_were_replaced_is_not_fitted_with_the_old_ones(problem, method):
    posterior = method(problem.model, problem.likelihood)
    problem.model.load_state_dict(copy.deepcopy(problem.model.state_dict()), assign=True)
    with pytest.raises(InputError, match="tensors replaced"):
        fit(posterior, problem.batches())


def test_a_computed_last_layer_is_not_passed_over(problem):
    nn.utils.parametrizations.weight_norm(problem.model[-1])
    with pytest.raises(InputError, match="weight is computed"):
        Laplace(problem.model, problem.likelihood).fit(problem.batches())


def test_threads_may_share_a_fit(problem):
    laplace = fit(Laplace(problem.model, problem.likelihood, "all"), problem.batches())
    own, expected = list(map(id, problem.model.parameters())), laplace.predict(problem.new)
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(laplace.predict, [problem.new] * 100):
            assert_close(found, expected)
    assert list(map(id, problem.model.parameters())) == own


@pytest.mark.usefixtures("ctrl_c_raises")
def test_progress_is_reported_and_ctrl_c_ends_a_fit(problem, method, capsys):
    fit(method(problem.model, problem.likelihood), problem.batches(), progress_bar=True)
    assert " of " in capsys.readouterr().err
    with pytest.raises(KeyboardInterrupt):
        fit(
            method(problem.model, problem.likelihood),
            problem.batches(),
            progress_bar=lambda *_: signal.raise_signal(signal.SIGINT),
        )


def test_laplace_torchs_spellings(make_problem):
    problem = make_problem()
    data, new = problem.batches(), problem.new
    laplace = Laplace(
        problem.model,
        posthoc.Likelihood.REGRESSION,
        posthoc.SubsetOfWeights.ALL,
        posthoc.HessianStructure.DIAG,
    )
    laplace.fit(data)
    assert_close(laplace.H, problem.ggn().diag())
    assert_close(*(laplace.sample(3, torch.Generator().manual_seed(1)) for _ in range(2)))

    ella = ELLA(problem.model, "regression", 10, 4)
    ella.fit(data)
    scores = ella.optimize_hyperparameters(data, [0.01, 1, 100], link_approx="probit")
    search = {"val_loader": data, "log_prior_prec_min": -2, "log_prior_prec_max": 2, "grid_size": 3}
    ella.optimize_prior_precision(loss=lambda mean, covariance, y: -covariance.sum(), **search)
    assert ella.prior_precision == pytest.approx(0.01)
    ella.optimize_prior_precision(**search)
    assert ella.prior_precision == pytest.approx([0.01, 1, 100][scores.index(min(scores))])

    valla = VaLLA(problem.model, "regression", num_inducing=4, sigma_noise=0.5)
    other = VaLLA(problem.model, "regression", num_inducing=4, noise_variance=0.25)
    assert valla.fit(data, iterations=3, lr=0.1, val_steps=None) == other.fit(3, 0.1, data)
    for each in (ella, valla):
        mean, covariance = each(new, pred_type="gp", joint=True)
        assert_close(mean, problem.model(new).flatten())
        assert_close(covariance, each.predict_latent(new, joint=True)[1])
        assert each.functional_samples(new, n_samples=5).shape == (5, 4, 2)
        with pytest.raises(InputError, match="no weights to draw"):
            each(new, "nn")


def test_what_cannot_fit_in_memory_is_refused_before_a_second_batch():
    model = nn.Sequential(nn.Linear(2, 1000), nn.Linear(1000, 1000))
    batches = [(torch.ones(2, 2), torch.zeros(2)), "never read"]
    with pytest.raises(InputError, match=r"1004000 parameters needs 32\.3 TB .* 'kron'"):
        Laplace(model, "classification", "all", "full").fit(batches)
    with pytest.raises(InputError, match=r"TB .* Lower n_subset"):
        Laplace(model, "classification", "all", "gp", n_subset=5000).fit(batches)
    with pytest.raises(InputError, match=r"ELLA .* TB"):
        wide = [(torch.ones(500, 2), torch.zeros(500)), "never read"]
        ELLA(model, "classification", 10**6, 10**5).fit(wide)
    with pytest.raises(InputError, match=r"VaLLA .* TB"):
        VaLLA(model, "classification", num_inducing=10**8).fit(1, 0.1, batches)
    with pytest.raises(InputError, match=r"TB .* Lower mc_samples"):
        Laplace(model, "classification", curvature="mc_fisher", mc_samples=10**10).fit(batches)


def test_a_fit_refuses_more_than_the_memory_holds(problem):
    laplace = fit(Laplace(problem.model, problem.likelihood), problem.batches())
    with pytest.raises(InputError, match=r"TB .* fewer draws"):
        laplace.functional_samples(problem.new, "nn", 10**12)
    with pytest.raises(InputError, match=r"TB .* fewer draws"):  # Each run of rows would fit.
        laplace.sample(problem.new[:1].expand(10**7, -1), 10**4)
    with pytest.raises(InputError, match="grid_size"):
        laplace.optimize_prior_precision("glm", "gridsearch", val_loader=[], grid_size=10**12)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"likelihood": "poisson"}, "must be one of 'regression'"),
        ({"hessian_structure": "block"}, "must be one of 'kron'"),
        ({"hessian_structure": "diag", "approximation": "full"}, "only one"),
        ({"hessian_structure": "gp"}, "needs n_subset"),
        ({"hessian_structure": "gp", "n_subset": 21}, "only 20 rows"),
        ({"curvature": "hessian"}, "no Kronecker factors"),
        ({"prior_precision": -1}, "above zero"),
        ({"prior_precision": torch.ones(12)}, "Expected 1, or 2"),
        ({"prior_mean": torch.ones(3)}, "prior_mean has 3"),
        ({"sigma_noise": 2}, "for regression"),
        ({"temperature": "hot"}, "must be a number"),
        ({"last_layer_name": "1"}, "no dense layer named"),
        ({"backend_kwargs": {"speed": 1}}, "backend_kwargs may hold"),
        ({"subset_of_weights": "subnetwork", "subnetwork_indices": [1]}, "'full' or 'diag'"),
        *[
            (
                {
                    "subset_of_weights": "subnetwork",
                    "approximation": "full",
                    "subnetwork_indices": i,
                },
                message,
            )
            for i, message in [([1, 1], "twice"), ([32], "from 0 to 31"), ([0.5], "integers")]
        ],
    ],
)
def test_bad_options_are_named(make_problem, options, message):
    problem = make_problem("classification")
    with pytest.raises(InputError, match=message):
        Laplace(problem.model, **{"likelihood": "classification"} | options).fit(problem.batches())


def test_bad_data_and_calls_are_named(make_problem):
    problem = make_problem("classification")
    x, y, laplace = problem.x, problem.y, Laplace(problem.model, "classification")
    for call, message in [
        (lambda: laplace(x), "Call fit first"),
        (lambda: laplace.fit([]), "no rows"),
        (lambda: laplace.fit(iter([(x, y)])), "more than once"),
        (lambda: laplace.fit([x]), "must be a pair"),
        (lambda: laplace.fit([{"x": x}]), "dict_key_x"),
        (lambda: laplace.fit((x, y[1:])), "20 rows of inputs and 19"),
        (lambda: laplace.fit((x, y + 1)), "label 2"),
        (lambda: laplace.fit((x, y / 2)), "label 0.5"),
        (lambda: Laplace(problem.model, "regression").fit((x, y)), "same shape"),
        (lambda: Laplace(nn.Linear(3, 1), "reward_modeling").fit((x, y)), "on pairs"),
        (lambda: ELLA(problem.model, "classification", 3, 4), "may not exceed"),
    ]:
        with pytest.raises(InputError, match=message):
            call()


def test_a_networks_own_error_comes_through(make_problem):
    problem = make_problem()
    laplace = fit(Laplace(problem.model, "regression", "all"), problem.batches())
    with pytest.raises(RuntimeError, match="cannot be multiplied"):
        laplace(torch.ones(2, 4))
    assert_close(laplace(problem.new)[0], problem.model(problem.new))


def test_a_missing_or_stale_torch_half_gives_the_command(tmp_path, monkeypatch):
    (tmp_path / "torch_version.txt").write_text("1.0.0\n")
    with pytest.raises(ImportError, match=r"(?s)built for torch 1\.0\.0.*--no-build-isolation"):
        _torch.require_matching_torch(str(tmp_path))
    (tmp_path / "source_id.txt").write_text("of another checkout\n")
    with pytest.raises(ImportError, match="built from different sources"):
        _torch.require_matching_torch(str(tmp_path))
    monkeypatch.setitem(sys.modules, "posterity_torch", None)
    monkeypatch.delitem(sys.modules, "posterity.posthoc")
    with pytest.raises(ImportError, match=r"pip install --no-build-isolation .*packaging/torch"):
        __import__("posterity.posthoc")
