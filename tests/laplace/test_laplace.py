"""The identities that linearised Laplace must satisfy, and each of its options."""

import math

import pytest
import torch
from torch import nn
from torch.distributions import MultivariateNormal
from torch.testing import assert_close
from torch.utils.data import DataLoader, TensorDataset

from posterity import posthoc
from posterity.posthoc import Laplace


def fitted(problem, subset="all", structure="full", batch=7, **options):
    if structure == "gp":
        options.setdefault("n_subset", len(problem.x))
    options = {"prior_precision": 1.0, "sigma_noise": 1.0} | options
    laplace = Laplace(problem.model, problem.likelihood, subset, structure, **options)
    laplace.fit(problem.batches(batch))
    return laplace


def joint(laplace, problem):
    return laplace.predict_latent(problem.new, joint=True)[1]


def dense_curvature(laplace, structure):
    if structure == "kron":
        return torch.block_diag(*[torch.kron(*f) if len(f) == 2 else f[0] for f in laplace.H])
    if structure == "lowrank":
        vectors, values = laplace.H
        return vectors * values @ vectors.T
    return laplace.H if structure == "full" else laplace.H.diag()


@pytest.mark.parametrize("structure", ["full", "gp"])
def test_a_linear_model_gives_bayesian_linear_regression(make_problem, structure):
    problem = make_problem(model=nn.Linear(3, 1, bias=False))
    x, y, sigma, prior = problem.x, problem.y, 0.4, 2.5
    precision = x.T @ x / sigma**2 + prior * torch.eye(3)
    problem.model.weight.data = torch.linalg.solve(precision, x.T @ y / sigma**2).T.contiguous()
    laplace = fitted(problem, "all", structure, sigma_noise=sigma, prior_precision=prior)
    problem.assert_covariance(laplace, problem.new @ precision.inverse() @ problem.new.T)
    marginal = MultivariateNormal(torch.zeros(20), x @ x.T / prior + sigma**2 * torch.eye(20))
    assert_close(laplace.log_marginal_likelihood(), marginal.log_prob(y[:, 0]))


@pytest.mark.parametrize("structure", ["full", "diag"])
def test_subnetworks_equal_the_subsets_they_name(problem, structure):
    everything = torch.randperm(len(problem.weights()))
    last = posthoc.LastLayerSubnetMask(problem.model).select(problem.batches())
    for subset, indices in [("all", everything), ("last_layer", last)]:
        whole = fitted(problem, subset, structure)
        part = fitted(problem, "subnetwork", structure, subnetwork_indices=indices)
        problem.assert_covariance(part, joint(whole, problem))
        assert_close(part.log_marginal_likelihood(), whole.log_marginal_likelihood())
        assert_close(part.mean, problem.weights()[indices])


def test_last_layer_kron_is_full_for_regression_without_a_bias(make_problem):
    problem = make_problem(model=nn.Sequential(nn.Linear(3, 5), nn.Tanh(), nn.Linear(5, 2, False)))
    kron, full = (fitted(problem, "last_layer", each, sigma_noise=0.3) for each in ("kron", "full"))
    problem.assert_covariance(kron, joint(full, problem))
    assert_close(kron.log_marginal_likelihood(), full.log_marginal_likelihood())


@pytest.mark.parametrize("subset", ["all", "last_layer"])
def test_gp_on_all_rows_is_full_for_regression(make_problem, subset):
    problem = make_problem()
    options = {"sigma_noise": 0.3, "prior_precision": 2.0, "temperature": 1.5}
    gp, full = (fitted(problem, subset, each, **options) for each in ("gp", "full"))
    problem.assert_covariance(gp, joint(full, problem))


@pytest.mark.parametrize("independent", [False, True])
def test_gp_on_some_rows_matches_its_formula(problem, independent):
    # With one row repeated, every subset is the same.
    problem.x, problem.y = problem.x[[0] * 12], problem.y[[0] * 12]
    laplace = fitted(
        problem, "all", "gp", n_subset=3, independent_outputs=independent, prior_precision=0.5
    )
    j = problem.jacobian(torch.cat([problem.x[:3], problem.new]))
    outputs = j.shape[1]
    kernel = (3 / 12) / 0.5 * j.flatten(0, 1) @ j.flatten(0, 1).T
    if independent:
        kernel = kernel * torch.eye(outputs).repeat(7, 7)
    known, new = slice(3 * outputs), slice(3 * outputs, None)
    noise = 1 / problem.output_hessians()[:3].diagonal(0, 1, 2).flatten()
    gain = torch.linalg.solve(kernel[known, known] + noise.diag(), kernel[known, new])
    problem.assert_covariance(laplace, kernel[new, new] - kernel[new, known] @ gain)
    assert_close(
        laplace.log_det_ratio, (kernel[known, known] / noise + torch.eye(len(noise))).logdet()
    )


@pytest.mark.parametrize(
    ("structure", "options"),
    [
        *[(each, {}) for each in ("kron", "full", "diag", "lowrank")],
        ("gp", {"n_subset": 9}),
        ("kron", {"curvature": "mc_fisher"}),
    ],
)
def test_batch_size_and_order_change_nothing(problem, structure, options):
    unset = {"prior_precision": None, "sigma_noise": None}
    whole = fitted(problem, "all", structure, batch=20, **unset, **options)
    shuffled = Laplace(problem.model, problem.likelihood, "all", structure, **options)
    shuffled.fit(DataLoader(TensorDataset(problem.x, problem.y), batch_size=3, shuffle=True))
    problem.assert_covariance(shuffled, joint(whole, problem), 1e-8)
    assert_close(shuffled.log_marginal_likelihood(), whole.log_marginal_likelihood())


@pytest.mark.parametrize(
    ("structure", "curvature"),
    [("full", "ggn"), ("full", "hessian"), ("gp", "ggn"), ("kron", "ggn")],
)
def test_each_output_may_have_its_own_noise(make_problem, structure, curvature):
    problem, sigma = make_problem(model=nn.Linear(3, 2, bias=False)), torch.tensor([0.2, 3.0])
    x, y = problem.x, problem.y
    precisions = x.T @ x / sigma[:, None, None] ** 2 + torch.eye(3)
    problem.model.weight.data = torch.linalg.solve(
        precisions, y.T @ x / sigma[:, None] ** 2
    ).contiguous()
    laplace = fitted(problem, "all", structure, sigma_noise=sigma, curvature=curvature)
    problem.assert_covariance(laplace, problem.joint(torch.block_diag(*precisions)))
    marginal = MultivariateNormal(0 * y.T, x @ x.T + sigma[:, None, None] ** 2 * torch.eye(20))
    assert_close(laplace.log_marginal_likelihood(), marginal.log_prob(y.T).sum())
    assert_close(laplace.predict(x)[1] - laplace(x)[1], sigma.square().diag().expand(20, 2, 2))
    with pytest.raises(ValueError, match="before the fit"):
        laplace.sigma_noise = sigma.flip(0)
    laplace.sigma_noise = 1.0
    problem.assert_covariance(laplace, problem.joint(problem.ggn() + torch.eye(6)))


def test_the_default_for_a_linear_model_is_the_evidence_s_maximum(make_problem):
    problem = make_problem(model=nn.Linear(3, 1, bias=False))
    laplace = fitted(problem, "all", "full", prior_precision=None, sigma_noise=None)
    prior, sigma = laplace.prior_precision, laplace.sigma_noise
    best = laplace.log_marginal_likelihood()
    for factor in (0.95, 1.05):
        assert laplace.log_marginal_likelihood(prior * factor, sigma) < best
        assert laplace.log_marginal_likelihood(prior, sigma * factor) < best


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("subset", ["all", "last_layer"])
@pytest.mark.parametrize("structure", ["kron", "full", "diag", "lowrank", "gp"])
def test_the_centred_probit_takes_each_logit_against_the_rest(
    make_problem, structure, subset, classes
):
    problem = make_problem("classification", outputs=classes)
    laplace = fitted(problem, subset, structure)
    mean, covariance = laplace.predict(problem.new)
    contrasts = torch.eye(classes) - (1 - torch.eye(classes)) / (classes - 1)
    variances = (contrasts @ covariance @ contrasts.T).diagonal(0, 1, 2)
    logits = (mean - mean.mean(1, keepdim=True)) / (1 + math.pi / 8 * variances).sqrt()
    assert_close(laplace(problem.new, link_approx="centred_probit"), logits.softmax(1))


def test_more_rows_than_one_run_holds(make_problem):
    problem = make_problem(model=nn.Linear(3, 1, bias=False), rows=1500)
    laplace = fitted(problem, "all", "kron", batch=700)
    covariance = (problem.x.T @ problem.x + torch.eye(3)).inverse()
    assert_close(laplace(problem.x)[1][:, 0, 0], (problem.x @ covariance * problem.x).sum(1))


@pytest.mark.parametrize("structure", ["kron", "full", "diag", "lowrank"])
def test_a_tuned_prior_is_a_fixed_point(problem, structure):
    laplace = fitted(problem, "all", structure, prior_mean=0.1, temperature=0.7)
    laplace.optimize_prior_precision(n_steps=300)
    h = torch.linalg.eigvalsh(dense_curvature(laplace, structure)) / 0.7
    prior = laplace.prior_precision[0]
    scatter = prior * (problem.weights() - 0.1).square().sum()
    assert_close(scatter, (h / (h + prior)).sum(), rtol=1e-5, atol=0)


@pytest.mark.parametrize("structure", ["kron", "full", "diag", "lowrank"])
def test_the_weights_distribution(problem, structure):
    laplace = fitted(problem, "all", structure, prior_precision=torch.tensor([0.5, 1, 2, 4]))
    precision = dense_curvature(laplace, structure) + laplace.prior_precision_diag.diag()
    problem.assert_covariance(laplace, problem.joint(precision))
    draws = laplace.sample(20_000)
    exact = MultivariateNormal(problem.weights(), precision_matrix=precision)
    assert_close(laplace.log_prob(draws[:3]), exact.log_prob(draws[:3]))
    assert_close(laplace.log_prob(draws[0]), exact.log_prob(draws[0]))
    # Whitened, each entry of the covariance has a standard error of at most 0.01.
    white = (draws - problem.weights()) @ torch.linalg.cholesky(precision)
    assert (white.T @ white / len(white) - torch.eye(len(precision))).abs().max() < 0.05


@pytest.mark.parametrize("structure", ["kron", "full", "diag", "lowrank", "gp"])
def test_the_evidence_has_the_gradient_of_its_values(make_problem, structure):
    laplace = fitted(make_problem(), "all", structure)
    prior = torch.full([1 if structure == "gp" else 4], 0.7, requires_grad=True)
    sigma = torch.tensor(0.6, requires_grad=True)
    assert torch.autograd.gradcheck(laplace.log_marginal_likelihood, (prior, sigma))


def test_tuning_the_noise_and_richer_priors_raises_the_evidence(make_problem):
    laplace = fitted(make_problem(rows=200), "all", "diag")
    found = []
    for structure, noise in [
        ("scalar", False),
        ("scalar", True),
        ("layerwise", True),
        ("diag", True),
    ]:
        laplace.optimize_prior_precision(prior_structure=structure, tune_noise=noise)
        found.append(float(laplace.log_marginal_likelihood()))
    assert found == sorted(set(found))
    assert len(laplace.prior_precision) == laplace.n_params
    assert float(laplace.sigma_noise) == pytest.approx(0.5, rel=0.15)


def test_the_grid_search_takes_the_lowest_validation_nll(problem):
    laplace = fitted(problem, "all", "kron")
    x = 3 * torch.randn(40, 3)
    f = problem.model(x).detach() + torch.randn(40, laplace.n_outputs)
    y = f if problem.likelihood == "regression" else f.argmax(1)

    def nll(precision):
        laplace.prior_precision = precision
        if problem.likelihood == "regression":
            return -float(MultivariateNormal(*laplace.predict(x)).log_prob(y).mean())
        return float(nn.functional.nll_loss(laplace(x).log(), y))

    grid = torch.logspace(-4, 4, 9).tolist()
    expected = [nll(precision) for precision in grid]
    assert laplace.optimize_hyperparameters((x, y), grid) == pytest.approx(expected)
    laplace.optimize_prior_precision(method="gridsearch", val_loader=(x, y), grid_size=9)
    assert float(laplace.prior_precision) == pytest.approx(min(grid, key=nll))

    search = {"method": "gridsearch", "val_loader": (x, y), "grid_size": 9}
    laplace.optimize_prior_precision(loss=lambda *_: abs(laplace.prior_precision - 10), **search)
    assert float(laplace.prior_precision) == pytest.approx(10)
    laplace.optimize_prior_precision("nn", **search)
    assert float(laplace.prior_precision) > 1e-2  # Wider priors wreck the real network.


def test_the_empirical_fisher_sums_the_rows_gradients(problem):
    gradient = torch.func.grad(problem.loss)
    rows = torch.stack([gradient(problem.weights(), [i]) for i in range(len(problem.x))])
    assert_close(fitted(problem, curvature="empirical_fisher").H, rows.T @ rows)
    assert_close(fitted(problem, "all", "diag", backend=posthoc.AsdlEF).H, rows.square().sum(0))


@pytest.mark.parametrize("subset", ["all", "last_layer"])
@pytest.mark.parametrize("structure", ["full", "kron"])
def test_the_monte_carlo_fisher_tends_to_the_ggn(problem, subset, structure):
    exact = dense_curvature(fitted(problem, subset, structure), structure)
    settings = {"stochastic": True, "num_samples": 200}
    drawn = dense_curvature(fitted(problem, subset, structure, backend_kwargs=settings), structure)
    # 4,000 draws in all leave a relative error of about 0.03.
    assert 1e-4 < (drawn - exact).norm() / exact.norm() < 0.1


def test_the_hessian(problem):
    hessian = torch.autograd.functional.hessian(problem.loss, problem.weights())
    assert_close(fitted(problem, curvature="hessian").H, hessian)
    assert_close(fitted(problem, "all", "diag", curvature="hessian").H, hessian.diag())
    indices = torch.tensor([9, 2, 25])
    part = fitted(problem, "subnetwork", curvature="hessian", subnetwork_indices=indices)
    assert_close(part.H, hessian[indices][:, indices])
    with pytest.raises(ValueError, match="not positive definite"):
        fitted(problem, curvature="hessian", prior_precision=1e-6)(problem.new)

    for curvature, matrix in [("hessian", hessian), ("ggn", problem.ggn())]:
        values, vectors = torch.linalg.eigh(matrix)
        leading = vectors[:, -3:] * values[-3:] @ vectors[:, -3:].T
        laplace = fitted(problem, "all", "lowrank", curvature=curvature, low_rank=3)
        assert_close(dense_curvature(laplace, "lowrank"), leading)


def test_damping(problem):
    laplace = fitted(problem, "all", "kron", damping=True, prior_precision=4.0)
    blocks = [
        torch.kron(*[each + 2 * torch.eye(len(each)) for each in factors])
        if len(factors) == 2
        else factors[0] + 4 * torch.eye(len(factors[0]))
        for factors in laplace.H
    ]
    problem.assert_covariance(laplace, problem.joint(torch.block_diag(*blocks)))


def test_reduce_is_exact_for_a_linear_layer_under_mean_pooling(make_problem):
    model = nn.Sequential(nn.Conv1d(3, 2, 1, bias=False), nn.AdaptiveAvgPool1d(1), nn.Flatten())
    problem = make_problem(model=model, draw=lambda rows: torch.randn(rows, 3, 4))
    reduced = fitted(problem, "all", "kron", kfac_approx="reduce")
    assert_close(dense_curvature(reduced, "kron"), problem.ggn())
    assert not torch.allclose(
        dense_curvature(fitted(problem, "all", "kron"), "kron"), problem.ggn()
    )


@pytest.mark.parametrize("structure", ["kron", "full", "diag"])
def test_adding_data_equals_one_fit(problem, structure):
    whole = fitted(problem, "all", structure)
    parts = Laplace(
        problem.model, problem.likelihood, "all", structure, prior_precision=1.0, sigma_noise=1.0
    )
    for batch in problem.batches():
        parts.fit([batch], override=False)
    problem.assert_covariance(parts, joint(whole, problem))
    assert_close(parts.log_marginal_likelihood(), whole.log_marginal_likelihood())


def test_a_named_last_layer(problem):
    named = fitted(problem, "last_layer", last_layer_name="0")
    assert_close(named.H, problem.ggn()[:20, :20])


@pytest.mark.parametrize("subset", ["all", "last_layer", "subnetwork"])
def test_draws_through_the_real_network_match_a_narrow_posterior(make_problem, subset):
    problem = make_problem()
    indices = torch.tensor([30, 1, 22, 31, 7]) if subset == "subnetwork" else None
    laplace = fitted(problem, subset, prior_precision=1e4, subnetwork_indices=indices)
    mean, variance = laplace(problem.new, "nn", n_samples=600)
    exact = laplace(problem.new, diagonal_output=True)
    # Standard errors: 0.04 deviations for the mean, and 6% for the variance.
    assert ((mean - exact[0]) / exact[1].sqrt()).abs().max() < 0.2
    assert_close(variance, exact[1], rtol=0.25, atol=0)


def test_draws_have_the_predicted_moments(make_problem):
    problem = make_problem()
    laplace = fitted(problem, sigma_noise=0.5, y_mean=[3, -1], y_std=[2, 5])
    latent, (mean, covariance) = joint(laplace, problem), laplace.predict(problem.new, joint=True)
    scale = torch.tensor([2.0, 5.0]).repeat(4)
    assert_close(mean, problem.model(problem.new) * scale[:2] + torch.tensor([3, -1]))
    assert_close(covariance, (latent + 0.25 * torch.eye(8)) * scale.outer(scale))
    assert_close(laplace.predict(problem.new)[1][1], covariance[2:4, 2:4])
    assert_close(laplace.predict(problem.new, diagonal_output=True)[1].flatten(), covariance.diag())
    blocks = torch.eye(4).kron(torch.ones(2, 2))
    for draws, expected in [
        (laplace.sample(problem.new, 20_000, joint=True), covariance),
        (laplace.predictive_samples(problem.new, n_samples=20_000), latent * blocks),
    ]:
        deviations = expected.diag().sqrt()
        errors = (draws.flatten(1).T.cov() - expected) / deviations.outer(deviations)
        assert errors.abs().max() < 0.05  # Five standard errors.


def test_the_monte_carlo_link_matches_quadrature_and_follows_the_generator(make_problem):
    problem = make_problem("classification")
    laplace = fitted(problem, prior_precision=0.05)
    mean, covariance = laplace.predict(problem.new)
    contrast = torch.tensor([1.0, -1.0])
    z = torch.linspace(-8, 8, 801)[:, None]
    values = (mean @ contrast + z * (covariance @ contrast @ contrast).sqrt()).sigmoid()
    exact = (values * (-z * z / 2).exp()).sum(0) * 0.02 / math.sqrt(2 * math.pi)

    def call(seed):
        generator = torch.Generator().manual_seed(seed)
        return laplace(problem.new, link_approx="mc", n_samples=40_000, generator=generator)

    assert_close(call(1)[:, 0], exact, rtol=0, atol=0.01)  # Four standard errors at most.
    assert torch.equal(call(1), call(1))
    assert not torch.equal(call(1), call(2))


@pytest.mark.parametrize("structure", ["kron", "full", "diag", "lowrank", "gp"])
def test_predictions_can_be_differentiated_in_the_inputs(make_problem, structure):
    layers = (
        nn.Conv1d(1, 2, 2),
        nn.Tanh(),
        nn.Flatten(),
        nn.LayerNorm(4),
        nn.PReLU(),
        nn.Linear(4, 2),
    )
    problem = make_problem(
        model=nn.Sequential(*layers), draw=lambda n: torch.randn(n, 1, 3), rows=5
    )
    x = problem.new[:2].clone().requires_grad_()
    assert not fitted(problem, "all", structure)(x)[1].requires_grad
    laplace = fitted(problem, "all", structure, enable_backprop=True)
    assert laplace(x)[1].requires_grad
    assert torch.autograd.gradcheck(laplace, (x,), fast_mode=True)


def test_subnetwork_masks(problem):
    model, data = problem.model, problem.batches()
    assert posthoc.ParamNameSubnetMask(model, ["0.bias"]).select().tolist() == list(range(15, 20))
    assert posthoc.ModuleNameSubnetMask(model, ["0"]).select().tolist() == list(range(20))
    assert len(posthoc.RandomSubnetMask(model, 6).select().unique()) == 6
    diagonal = posthoc.DiagLaplace(model, problem.likelihood, 1.0, 1.0)
    mask = posthoc.LargestVarianceDiagLaplaceSubnetMask(model, 5, diagonal)
    assert set(mask.select(data).tolist()) == set(problem.ggn().diag().argsort()[:5].tolist())
    part = posthoc.FullSubnetLaplace(model, problem.likelihood, mask.indices)
    part.fit(data)
    assert_close(part.H, problem.ggn()[mask.indices][:, mask.indices])


def test_training_by_the_evidence_finds_the_ridge_solution_and_the_noise():
    x = torch.randn(60, 4)
    y = x @ torch.randn(4, 1) + 0.3 * torch.randn(60, 1)
    model = nn.Linear(4, 1, bias=False)
    start = model.weight.clone()
    laplace, trained, margliks, losses = posthoc.marglik_training(
        model,
        [(x, y)],
        "regression",
        optimizer_cls=torch.optim.SGD,
        optimizer_kwargs={"lr": 0.3},
        scheduler_cls=torch.optim.lr_scheduler.ExponentialLR,
        scheduler_kwargs={"gamma": 0.999},
        n_epochs=60,
        marglik_frequency=2,
    )
    assert torch.equal(model.weight, start)
    assert (len(margliks), len(losses)) == (300, 60)
    prior, noise = laplace.prior_precision, laplace.sigma_noise**2
    ridge = torch.linalg.solve(x.T @ x + prior * noise * torch.eye(4), x.T @ y)
    assert_close(trained.weight.detach(), ridge.T, rtol=0, atol=1e-4)
    assert_close(laplace(x)[0], trained(x))

    def exact(prior, noise):
        covariance = x @ x.T / prior + noise * torch.eye(60)
        return MultivariateNormal(torch.zeros(60), covariance).log_prob(y[:, 0])

    assert_close(laplace.log_marginal_likelihood(), exact(prior, noise), rtol=0, atol=1e-4)
    for factor in (0.9, 1.1):
        assert exact(prior, noise) > max(exact(prior * factor, noise), exact(prior, noise * factor))


def test_training_by_the_evidence_carries_batch_norm_along(make_problem):
    model = nn.Sequential(nn.Linear(3, 5), nn.BatchNorm1d(5), nn.Tanh(), nn.Linear(5, 3))
    problem = make_problem("classification", model)
    laplace, trained, margliks, _ = posthoc.marglik_training(model, problem.batches(), n_epochs=3)
    assert margliks[-1] < margliks[0]
    assert model[1].num_batches_tracked == 0 < trained[1].num_batches_tracked
    assert_close(laplace.predict(problem.new)[0], trained.eval()(problem.new))
