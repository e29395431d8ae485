"""Outputs for each token, and one logit for two classes, against plain autograd."""

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from posterity import InputError
from posterity.posthoc import ELLA, Laplace


def tagger():
    block = nn.TransformerEncoderLayer(4, 2, 3, batch_first=True)
    return nn.Sequential(nn.Embedding(5, 4), block, nn.PReLU(), nn.Linear(4, 3)).eval()


def jacobian(model, x):
    """Tokens of all rows, by classes, by parameters."""
    with nn.attention.sdpa_kernel(nn.attention.SDPBackend.MATH):
        outputs = model(x).flatten()
    rows = [torch.autograd.grad(f, list(model.parameters()), retain_graph=True) for f in outputs]
    return torch.stack([nn.utils.parameters_to_vector(row) for row in rows]).unflatten(0, (-1, 3))


@pytest.fixture
def tagged():
    model, x, y = tagger(), torch.randint(5, (4, 3)), torch.randint(3, (4, 3))
    y[0, 1:] = y[2] = -100
    kept = y.flatten() != -100
    p, j = model(x).detach().flatten(0, 1).softmax(1)[kept], jacobian(model, x)[kept]
    hessians = p.diag_embed() - p[:, :, None] * p[:, None]
    return model, x, y, torch.einsum("ncp,ncd,ndq->pq", j, hessians, j)


def test_the_curvature_sums_over_the_labelled_tokens(tagged):
    model, x, y, ggn = tagged
    data, new = list(zip(x.split(1), y.split(1), strict=True)), torch.randint(5, (2, 4))
    j, identity = jacobian(model, new).flatten(0, 1), torch.eye(len(ggn))
    loss = nn.functional.cross_entropy(model(x).flatten(0, 1), y.flatten(), reduction="sum")
    for structure, curvature in [("full", ggn), ("diag", ggn * identity)]:
        laplace = Laplace(model, "classification", "all", structure, prior_precision=1.0)
        laplace.fit(data)
        joint = j @ torch.linalg.solve(curvature + identity, j.T)
        assert_close(laplace.predict(new, joint=True)[1], joint)
        assert_close(laplace.predict(new, diagonal_output=True)[1], joint.diag().view(2, 4, 3))
        assert_close(laplace.log_likelihood, -loss)
        assert laplace.n_data == 7

    ella = ELLA(model, "classification", 8, 4, prior_precision=1.0)
    ella.fit((x, y))
    w = ella.directions
    joint = j @ w @ torch.linalg.solve(w.T @ ggn @ w + torch.eye(4), w.T @ j.T)
    assert_close(ella.predict(new, joint=True)[1], joint)


@pytest.mark.parametrize("curvature", ["ggn", "empirical_fisher"])
@pytest.mark.parametrize("structure", ["kron", "full"])
def test_the_last_layer_takes_each_token_as_a_row(tagged, structure, curvature):
    model, x, y, _ = tagged
    options = {"hessian_structure": structure, "curvature": curvature, "prior_precision": 2.0}
    tokens, rows = (Laplace(each, "classification", **options) for each in (model, model[-1]))
    features = model[:-1](x).detach()
    tokens.fit((x, y))
    rows.fit((features[y != -100], y[y != -100]))
    assert_close(tokens(x).flatten(0, 1), rows(features.flatten(0, 1)))
    assert tokens(x[:, :1]).shape == (4, 1, 3)
    assert tokens(x, "nn", n_samples=2).shape == (4, 3, 3)


def test_the_hessian_goes_through_attention(tagged):
    model, x, y, _ = tagged
    laplace = Laplace(model, "classification", "all", "diag", curvature="hessian")
    laplace.fit((x, y))
    with nn.attention.sdpa_kernel(nn.attention.SDPBackend.MATH):
        loss = nn.functional.cross_entropy(model(x).flatten(0, 1), y.flatten(), reduction="sum")
    slopes = torch.autograd.grad(loss, model[0].weight, create_graph=True)[0].flatten()
    rows = [torch.autograd.grad(each, model[0].weight, retain_graph=True)[0] for each in slopes]
    assert_close(laplace.H[:20], torch.stack(rows).flatten(1).diag())


def test_labels_that_do_not_match_the_tokens_are_refused(tagged):
    model, x, y, _ = tagged
    for labels, message in [(y[:, :2], "8 labels, .* 12 rows or tokens"), (0 * y - 100, "Every")]:
        with pytest.raises(InputError, match=message):
            Laplace(model, "classification").fit((x, labels))


def test_one_logit_gives_bayesian_logistic_regression():
    model, x, y = nn.Linear(3, 1, bias=False), torch.randn(20, 3), torch.randint(2, (20,))
    laplace = Laplace(model, "classification", hessian_structure="full", prior_precision=2.0)
    laplace.fit((x, y))
    z = model(x).detach()
    precision = x.T @ (x * z.sigmoid() * (-z).sigmoid()) + 2 * torch.eye(3)
    variance = (x @ precision.inverse() * x).sum(1)
    expected = (z[:, 0] / (1 + torch.pi / 8 * variance).sqrt()).sigmoid()
    assert_close(laplace(x)[:, 1], expected)
    assert_close(laplace(x, link_approx="centred_probit")[:, 1], expected)
