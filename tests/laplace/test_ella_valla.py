"""ELLA and VaLLA against full linearised Laplace."""

import pytest
import torch
from torch import nn
from torch.distributions import MultivariateNormal
from torch.testing import assert_close

from posterity.posthoc import ELLA, VaLLA


def noise_of(problem):
    return 0.5 if problem.likelihood == "regression" else 1.0


def full_laplace(problem, prior=2.0):
    ggn = problem.ggn() / noise_of(problem) ** 2
    return problem.joint(ggn + prior * torch.eye(len(ggn)))


def ella_of(problem, rows, directions, **options):
    ella = ELLA(
        problem.model,
        problem.likelihood,
        rows,
        directions,
        prior_precision=2.0,
        sigma_noise=noise_of(problem),
    )
    return ella, ella.fit(problem.batches(), **options)


def test_ella_is_laplace_within_orthonormal_directions(problem):
    ella, rows = ella_of(problem, 12, 5)
    w = ella.directions
    assert rows == 20
    assert_close(w.T @ w, torch.eye(5))
    features = problem.jacobian(problem.new).flatten(0, 1) @ w
    inner = w.T @ problem.ggn() @ w / noise_of(problem) ** 2 + 2 * torch.eye(5)
    expected = features @ inner.inverse() @ features.T
    problem.assert_covariance(ella, expected)
    assert torch.linalg.eigvalsh(full_laplace(problem) - expected).min() > -1e-12


def test_ella_with_every_row_lacks_only_the_prior_outside_their_span(problem):
    problem.x, problem.y = problem.x[:5], problem.y[:5]
    count = 5 * problem.model[-1].out_features
    ella, _ = ella_of(problem, count, count)
    w, j = ella.directions, problem.jacobian(problem.new).flatten(0, 1)
    outside = j @ (torch.eye(len(w)) - w @ w.T) @ j.T / 2
    problem.assert_covariance(ella, full_laplace(problem) - outside)

    leading = torch.linalg.svd(problem.jacobian(problem.x).flatten(0, 1)).Vh[:3]
    assert_close((leading @ ella_of(problem, count, 3)[0].directions).abs(), torch.eye(3))


def test_ella_keeps_no_more_directions_than_the_rank(make_problem):
    problem = make_problem(model=nn.Linear(3, 2))
    ella, _ = ella_of(problem, 40, 20)
    assert ella.directions.shape == (8, 8)
    problem.assert_covariance(ella, full_laplace(problem))


def test_ella_draws_by_its_seed_and_can_balance_the_classes(make_problem):
    problem = make_problem("classification", nn.Linear(3, 2, bias=False))
    problem.y = torch.tensor([0] * 19 + [1])
    problem.x[:19, 2], problem.x[19, :2] = 0, 0

    def reaches_the_rare_row(seed, balanced):
        ella = ELLA(problem.model, "classification", 2, 2, seed=seed)
        ella.fit(problem.batches(), balanced=balanced)
        return bool(ella.directions[[2, 5]].abs().max() > 0.5)

    assert all(reaches_the_rare_row(seed, True) for seed in range(20))
    plain = [reaches_the_rare_row(seed, False) for seed in range(20)]
    assert sum(plain) < 10
    assert plain == [reaches_the_rare_row(seed, False) for seed in range(20)]


def test_ella_stops_early_at_its_best_state(make_problem):
    problem = make_problem(rows=70)
    far = (problem.new, problem.model(problem.new).detach() + 3)  # Less variance is worse here.
    options = {
        "val_loader": far,
        "val_steps": 2,
        "update_prior_precision": True,
        "weight_decay": 0.1,
    }
    ella, rows = ella_of(problem, 30, 6, **options)
    assert (rows, ella.stopped_early) == (7, True)
    assert ella.prior_precision == pytest.approx(0.7)
    _, scores = ella_of(problem, 30, 6, metrics_cls=True, **options)
    nll = -MultivariateNormal(*ella.predict(far[0])).log_prob(far[1]).mean()
    assert scores[1]["nll"] > scores[0]["nll"] == pytest.approx(float(nll))

    near = (problem.new, problem.model(problem.new).detach())
    ella, rows = ella_of(problem, 30, 6, val_loader=near, val_steps=4)
    assert (rows, ella.stopped_early) == (70, False)


def test_ellas_grid_search_finds_the_noise(make_problem):
    problem = make_problem(rows=200)
    ella, _ = ella_of(problem, 30, 6)
    grid = [(prior, sigma) for prior in (1, 10) for sigma in (0.1, 0.5, 2)]
    scores = ella.optimize_hyperparameters(problem.batches(), grid)
    assert ella.sigma_noise == 0.5
    nll = -MultivariateNormal(*ella.predict(problem.x)).log_prob(problem.y).mean()
    assert min(scores) == pytest.approx(float(nll))


def valla_at_the_data(problem):
    outputs = problem.output_hessians().shape[1]
    valla = VaLLA(
        problem.model,
        problem.likelihood,
        prior_precision=2.0,
        noise_variance=1.0,
        inducing_locations=problem.x.repeat_interleave(outputs, 0),
        inducing_classes=torch.arange(outputs).repeat(len(problem.x)),
    )
    valla.fit(0, 0.1, problem.batches())
    return valla


@pytest.mark.parametrize("convolutional", [False, True])
def test_valla_at_the_data_is_full_laplace(problem, make_problem, convolutional):
    if convolutional:
        model = nn.Sequential(nn.Conv1d(1, 2, 2), nn.Tanh(), nn.Flatten(), nn.Linear(4, 3))
        problem = make_problem(problem.likelihood, model, lambda rows: torch.randn(rows, 1, 3))
    valla = valla_at_the_data(problem)
    hessian = torch.block_diag(*problem.output_hessians()) / noise_of(problem) ** 2
    valla.factor = torch.linalg.cholesky(hessian + 1e-13 * torch.eye(len(hessian)))
    problem.assert_covariance(valla, full_laplace(problem))


def test_valla_with_a_zero_factor_is_the_prior_and_has_no_divergence(make_problem):
    problem = make_problem()
    valla = valla_at_the_data(problem)
    valla.factor = torch.zeros(40, 40)
    problem.assert_covariance(valla, problem.joint(2 * torch.eye(32)))
    nll = -MultivariateNormal(*valla.predict(problem.x)).log_prob(problem.y).sum()
    assert valla.loss(problem.x, problem.y) == pytest.approx(float(nll))


def test_valla_moves_its_points_down_the_true_gradient(problem):
    z, classes = torch.randn(4, 3), torch.tensor([0, 1, 0, 1])

    def after(steps, points):
        valla = VaLLA(problem.model, problem.likelihood, None, 1.0, points, classes)
        valla.fit(steps, 0.01, problem.batches(20))
        return valla

    # Adam's first step goes against the sign of each slope.
    moved = after(1, z).inducing_locations - z
    for step in 1e-5 * torch.eye(12).view(12, 4, 3):
        high, low = (after(0, each).loss(problem.x, problem.y) for each in (z + step, z - step))
        assert (moved * step).sum() * (high - low) < 0


def test_valla_learns_the_noise_and_is_less_sure_far_from_the_data(make_problem):
    problem = make_problem(outputs=1, rows=200)
    valla = VaLLA(problem.model, "regression", 1.0, 1.0, "kmeans", num_inducing=10)
    losses = valla.fit(100, 0.05, problem.batches(200))
    assert losses[-1] < losses[0]
    assert valla.noise_variance == pytest.approx(0.25, rel=0.3)
    assert valla.prior_precision != 1
    assert valla(10 * problem.x)[1].mean() > 2 * valla(problem.x)[1].mean()
    assert torch.equal(valla(problem.x)[0], problem.model(problem.x))


def test_valla_stops_early_at_its_best_state(make_problem):
    problem = make_problem(outputs=1)
    far = (problem.new, problem.model(problem.new).detach() + 5)
    valla = VaLLA(problem.model, "regression", inducing_locations="random", num_inducing=5)
    losses, scores = valla.fit(100, 0.05, problem.batches(), val_loader=far, val_steps=5)
    assert valla.stopped_early
    assert len(losses) < 100
    nll = -MultivariateNormal(*valla.predict(far[0])).log_prob(far[1]).mean()
    assert float(nll) == pytest.approx(min(each["nll"] for each in scores))
