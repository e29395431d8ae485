"""What users of laplace-torch expect besides a fit and a call, against dense formulas."""

import copy
import pickle

import pytest
import torch
from torch import nn
from torch.distributions import Normal
from torch.testing import assert_close

from posterity import InputError, posthoc
from posterity.posthoc import Laplace


class Rewards(nn.Module):
    """Two rewards for a pair (B, 2, 3), and one for an item (B, 3)."""

    def __init__(self):
        super().__init__()
        self.net = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1))

    def forward(self, x):
        return self.net(x).flatten(1)


@pytest.mark.parametrize(("subset", "size"), [("all", 21), ("last_layer", 5)])
def test_rewards_are_fitted_on_pairs_and_predicted_for_items(make_problem, subset, size):
    problem = make_problem("classification", Rewards(), lambda rows: torch.randn(rows, 2, 3))
    laplace = Laplace(problem.model, "reward_modeling", subset, "full", prior_precision=1.0)
    laplace.fit(problem.batches())
    precision, items = problem.ggn()[-size:, -size:] + torch.eye(size), torch.randn(4, 3)
    j = problem.jacobian(items)[..., -size:]
    for each in (laplace, pickle.loads(pickle.dumps(laplace))):
        assert_close(each(items), (problem.model(items).detach(), j @ precision.inverse() @ j.mT))
    assert_close(laplace(problem.new, fitting=True).sum(1), torch.ones(4))
    assert laplace.predictive_samples(items, n_samples=3).std() > 0

    chosen = Laplace(problem.model, "reward_modeling", subset)
    chosen.fit(problem.batches())
    assert chosen(items)[1].shape == (4, 1, 1)


@pytest.mark.parametrize("structure", ["kron", "full", "diag", "lowrank"])
def test_before_a_fit_the_posterior_is_the_prior(problem, structure):
    laplace = Laplace(
        problem.model, problem.likelihood, "all", structure, prior_precision=4.0, prior_mean=0.1
    )
    size = len(problem.weights())
    assert (laplace.n_params, laplace.n_layers, laplace.n_data) == (size, 4, 0)
    weights = problem.weights().requires_grad_()
    density = laplace.log_prob(weights)
    assert_close(density, Normal(0.1, 0.5).log_prob(weights).sum())
    assert_close(torch.autograd.grad(density, weights)[0], -4 * (weights - 0.1))
    assert laplace.log_marginal_likelihood() == 0
    assert laplace.sample(200).std() == pytest.approx(0.5, rel=0.05)  # Five standard errors.
    problem.assert_covariance(laplace, problem.joint(4 * torch.eye(size)))


def test_the_kronecker_precision_is_its_dense_twin(problem):
    laplace = Laplace(problem.model, problem.likelihood, "all", prior_precision=2.0, sigma_noise=1)
    laplace.fit(problem.batches())
    dense = torch.block_diag(*[torch.kron(*f) if len(f) == 2 else f[0] for f in laplace.H])
    dense += 2 * torch.eye(len(dense))
    precision, j = laplace.posterior_precision, problem.jacobian(problem.new)
    assert_close(precision.to_matrix(), dense)
    assert_close(precision.diag(-1), dense.inverse().diag())
    assert_close(laplace.posterior_variance, dense.inverse().diag())
    assert_close(precision.logdet(), dense.logdet())
    assert_close(precision.bmm(j, exponent=1), j @ dense)
    assert_close(precision.inv_square_form(j), laplace.predict_latent(problem.new)[1])


def test_a_temperature_divides_the_whole_log_likelihood(make_problem):
    problem = make_problem()
    laplace = Laplace(problem.model, "regression", sigma_noise=0.4, temperature=3.0)
    laplace.fit(problem.batches())
    expected = Normal(problem.model(problem.x), 0.4).log_prob(problem.y).sum()
    assert_close(laplace.log_likelihood, expected / 3)


@pytest.mark.parametrize("sigma", [0.4, torch.tensor([0.2, 0.9], dtype=torch.float64)])
def test_the_empirical_fisher_squares_the_log_likelihood_s_gradients(make_problem, sigma):
    problem = make_problem()
    options = {"curvature": "empirical_fisher", "sigma_noise": sigma, "prior_precision": 1.0}
    laplace = Laplace(problem.model, "regression", "all", "full", **options)
    laplace.fit(problem.batches())
    scores = torch.autograd.functional.jacobian(
        lambda w: Normal(problem.outputs(w, problem.x), sigma).log_prob(problem.y).sum(1),
        problem.weights(),
    )
    assert_close(laplace.posterior_precision, scores.T @ scores + torch.eye(32))


def test_results_have_the_network_s_type(problem):
    laplace = Laplace(problem.model.float(), problem.likelihood, "all", "diag")
    assert laplace.prior_precision.dtype == torch.float32
    laplace.fit(problem.batches())
    names = "log_likelihood scatter log_det_ratio log_det_prior_precision sigma_noise H mean"
    found = [laplace.log_marginal_likelihood(), *(getattr(laplace, name) for name in names.split())]
    assert {each.dtype for each in found} == {torch.float32}


class Metric:
    """Has torchmetrics' protocol, and is best at a prior precision of 10."""

    def __init__(self, laplace, higher_is_better):
        self.laplace, self.higher_is_better = laplace, higher_is_better

    def reset(self):
        self.rows = 0

    def update(self, preds, target):
        assert len(preds) == len(target)
        self.rows += len(target)

    def compute(self):
        assert self.rows == 20
        return (self.laplace.prior_precision - 10).abs() * (-1 if self.higher_is_better else 1)


@pytest.mark.parametrize("higher_is_better", [False, True])
def test_a_metric_object_serves_as_the_loss(problem, higher_is_better):
    laplace, data = Laplace(problem.model, problem.likelihood), problem.batches()
    laplace.fit(data)
    loss = Metric(laplace, higher_is_better)
    laplace.optimize_prior_precision(method="gridsearch", val_loader=data, loss=loss, grid_size=9)
    assert float(laplace.prior_precision) == pytest.approx(10)


def test_swag_s_variances_are_those_of_torch_s_sgd(problem):
    problem.model[0].bias.requires_grad_(False)
    model, data, snapshots = copy.deepcopy(problem.model), problem.batches(), []
    loss = nn.MSELoss() if problem.likelihood == "regression" else nn.CrossEntropyLoss()
    optimiser = torch.optim.SGD(model.parameters(), lr=0.02, momentum=0.9, weight_decay=3e-4)
    for _ in range(7):
        for x, y in data:
            optimiser.zero_grad()
            loss(model(x), y).backward()
            optimiser.step()
        snapshots.append(nn.utils.parameters_to_vector(model.parameters()).detach())
    expected = torch.stack(snapshots[::2]).var(0, correction=0)
    mask = posthoc.LargestVarianceSWAGSubnetMask(problem.model, 6, problem.likelihood, 4, 2, 0.02)
    assert_close(mask.compute_param_scores(data), expected)
    assert torch.equal(mask.select(data), expected.topk(6).indices.sort().values)


def test_a_mask_of_one_s_own(problem):
    class Positive(posthoc.SubnetMask):
        def get_subnet_mask(self, train_loader):
            return self.parameter_vector > 0

    mask = Positive(problem.model)
    assert torch.equal(mask.select(), torch.where(problem.weights() > 0)[0])
    with pytest.raises(InputError, match="a 0 or 1 for each"):
        mask.convert_subnet_mask_to_indices(torch.ones(3))


def test_subnetwork_indices_count_frozen_weights_as_the_masks_do(problem):
    ggn, model = problem.ggn(), problem.model
    model[0].weight.requires_grad_(False)
    diagonal = posthoc.DiagLaplace(model, problem.likelihood, 1.0, 1.0)
    mask = posthoc.LargestVarianceDiagLaplaceSubnetMask(model, 4, diagonal)
    indices = mask.select(problem.batches())
    assert torch.equal(indices, (15 + ggn.diag()[15:].argsort()[:4]).sort().values)
    part = posthoc.FullSubnetLaplace(model, problem.likelihood, indices)
    part.fit(problem.batches())
    assert_close(part.H, ggn[indices][:, indices])
