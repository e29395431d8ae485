"""Small problems, and the dense formulas that the factored code must agree with."""

from dataclasses import dataclass

import pytest
import torch
from torch import nn


@dataclass
class Problem:
    model: nn.Module
    likelihood: str
    x: torch.Tensor
    y: torch.Tensor
    new: torch.Tensor

    def batches(self, size=7):
        return list(zip(self.x.split(size), self.y.split(size), strict=True))

    def weights(self):
        return nn.utils.parameters_to_vector(self.model.parameters()).detach()

    def outputs(self, weights, x):
        named = dict(self.model.named_parameters())
        parts = weights.split([each.numel() for each in named.values()])
        given = {name: part.view_as(named[name]) for name, part in zip(named, parts, strict=True)}
        return torch.func.functional_call(self.model.eval(), given, (x,))

    def jacobian(self, x):
        """Rows by outputs by parameters, by plain autograd."""
        return torch.autograd.functional.jacobian(lambda w: self.outputs(w, x), self.weights())

    def output_hessians(self):
        f = self.outputs(self.weights(), self.x)
        if self.likelihood == "regression":
            return torch.ones_like(f).diag_embed()
        p = f.softmax(1)
        return p.diag_embed() - p[:, :, None] * p[:, None, :]

    def ggn(self):
        j = self.jacobian(self.x)
        return torch.einsum("ncp,ncd,ndq->pq", j, self.output_hessians(), j)

    def loss(self, weights, rows=slice(None)):
        f, y = self.outputs(weights, self.x[rows]), self.y[rows]
        if self.likelihood == "regression":
            return (f - y).square().sum() / 2
        return nn.functional.cross_entropy(f, y, reduction="sum")

    def joint(self, precision):
        j = self.jacobian(self.new).flatten(0, 1)
        return j @ torch.linalg.solve(precision, j.T)

    def assert_covariance(self, posterior, joint, tolerance=1e-9):
        """All three forms of the latent covariance agree with this joint one."""
        rows = len(self.new)
        blocks = joint.unflatten(0, (rows, -1)).unflatten(2, (rows, -1))
        full = blocks.diagonal(0, 0, 2).permute(2, 0, 1)
        for form, expected in [
            ({"joint": True}, joint),
            ({}, full),
            ({"diagonal_output": True}, full.diagonal(0, 1, 2)),
        ]:
            mean, found = posterior.predict_latent(self.new, **form)
            scale = float(expected.abs().max())
            torch.testing.assert_close(found, expected, rtol=0, atol=tolerance * scale)
            torch.testing.assert_close(mean, self.outputs(self.weights(), self.new))


@pytest.fixture(autouse=True)
def seeded_doubles():
    torch.manual_seed(0)
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)


@pytest.fixture
def make_problem():
    def make(likelihood="regression", model=None, draw=None, outputs=2, rows=20):
        if model is None:
            model = nn.Sequential(nn.Linear(3, 5), nn.Tanh(), nn.Linear(5, outputs))
        draw = draw or (lambda count: torch.randn(count, 3))
        x = draw(rows)
        f = model.eval()(x).detach()
        noisy = f + 0.5 * torch.randn_like(f)
        y = noisy if likelihood == "regression" else noisy.argmax(1)
        return Problem(model, likelihood, x, y, draw(4))

    return make


@pytest.fixture(params=["regression", "classification"])
def problem(request, make_problem):
    return make_problem(request.param, outputs=2 if request.param == "regression" else 3)
