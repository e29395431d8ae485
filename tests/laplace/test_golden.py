"""Linearised Laplace against stored answers of laplace-torch."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

from posterity.posthoc import Laplace, LargestMagnitudeSubnetMask

LAYERS = {
    "reg_mlp": lambda: [nn.Linear(3, 8), nn.Tanh(), nn.Linear(8, 6), nn.Tanh(), nn.Linear(6, 2)],
    "cls_mlp": lambda: [nn.Linear(4, 7), nn.ReLU(), nn.Linear(7, 6), nn.Tanh(), nn.Linear(6, 3)],
    "cls_conv": lambda: [
        *[nn.Conv2d(1, 3, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)],
        *[nn.Conv2d(3, 4, 2), nn.Tanh(), nn.Flatten(), nn.Linear(16, 3)],
    ],
}
CASES = [(s, h) for s in ("all", "last_layer") for h in ("full", "kron", "diag")] + [
    ("subnetwork", "full"),
    ("subnetwork", "diag"),
]


def read(name):
    raw = (Path(__file__).parent / "golden" / f"{name}.safetensors").read_bytes()
    start = 8 + int.from_bytes(raw[:8], "little")
    tensors = {}
    for key, entry in json.loads(raw[8:start]).items():
        if key != "__metadata__":
            values = raw[start:][slice(*entry["data_offsets"])]
            array = np.frombuffer(values, {"F64": "f8", "I64": "i8"}[entry["dtype"]])
            tensors[key] = torch.tensor(array).reshape(entry["shape"])
    return tensors


def fit(name, subset, structure):
    golden = read(name)
    model = nn.Sequential(*LAYERS[name]())
    model.load_state_dict({key: golden[f"param.{key}"] for key in model.state_dict()})
    laplace = Laplace(
        model,
        "regression" if name == "reg_mlp" else "classification",
        subset,
        structure,
        prior_precision=golden["prior_precision"],
        sigma_noise=golden["sigma_noise"],
        subnetwork_indices=golden["subnetwork_indices"] if subset == "subnetwork" else None,
    )
    laplace.fit(list(zip(golden["x_train"].split(8), golden["y_train"].split(8), strict=True)))
    return laplace, golden


def assert_matches(found, expected):
    atol = 1e-9 * float(expected.abs().max())
    torch.testing.assert_close(found.squeeze(), expected.squeeze(), rtol=0, atol=atol)


@pytest.mark.parametrize(("subset", "structure"), CASES)
@pytest.mark.parametrize("name", LAYERS)
def test_predictions_and_evidence(name, subset, structure):
    laplace, golden = fit(name, subset, structure)
    x, key = golden["x_test"], f"{subset}.{structure}."
    mean, covariance = laplace.predict_latent(x)
    assert_matches(mean, golden[key + "mean"])
    assert_matches(covariance, golden[key + "cov"])
    assert_matches(laplace.log_likelihood, golden["log_likelihood"])
    assert_matches(laplace.log_marginal_likelihood(), golden[key + "log_marglik"])
    if name == "reg_mlp":
        assert_matches(laplace(x)[1], golden[key + "cov"])
        assert_matches(laplace(x, joint=True)[1], golden[key + "joint_cov"])
    else:
        assert_matches(laplace(x), golden[key + "probit"])
        for link in ("bridge", "bridge_norm"):
            assert_matches(laplace(x, link_approx=link), golden[key + link])

    if subset == "all":
        assert_matches(laplace.functional_variance(golden["jacobian_test"]), golden[key + "cov"])
        evidence = laplace.log_marginal_likelihood(golden["layerwise_prior_precision"])
        assert_matches(evidence, golden[key + "layerwise.log_marglik"])
        assert_matches(laplace.predict_latent(x)[1], golden[key + "layerwise.cov"])

    laplace.optimize_prior_precision(n_steps=300)
    tuned = float(golden[key + "tuned_prior_precision"])
    assert float(laplace.prior_precision) == pytest.approx(tuned, rel=1e-5)


@pytest.mark.parametrize("name", LAYERS)
def test_curvature(name):
    laplace, golden = fit(name, "all", "diag")
    assert_matches(laplace.H, golden["ggn_diag"])
    laplace, _ = fit(name, "all", "kron")
    for (key, _), factors in zip(laplace.model.named_parameters(), laplace.H, strict=True):
        assert_matches(factors[0], golden[f"kfac.{key.replace('bias', 'weight')}.G"])
        if key.endswith("weight"):
            assert_matches(factors[1], golden[f"kfac.{key}.A"])
    indices = golden["subnetwork_indices"]
    assert torch.equal(LargestMagnitudeSubnetMask(laplace.model, len(indices)).select(), indices)
