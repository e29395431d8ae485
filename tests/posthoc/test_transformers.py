"""All six methods on what a transformer takes and returns."""

import pickle
from types import SimpleNamespace

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from posterity import posthoc

METHODS = {
    "Laplace": ({"subset_of_weights": "all"}, {}),
    "ELLA": ({"subsample_size": 20}, {}),
    "VaLLA": ({"num_inducing": 4}, {"iterations": 2}),
    "FMGP": ({"num_inducing": 4}, {"iterations": 2}),
    "MFVI": ({"n_samples": 4}, {"iterations": 2}),
    "SNGP": ({"n_random_features": 64}, {"iterations": 2}),
}


class Encoder(nn.Module):
    """Takes and returns what Hugging Face's models do."""

    def __init__(self, outputs=3, pooled=True):
        super().__init__()
        self.pooled, self.embed, self.head = pooled, nn.Embedding(7, 4), nn.Linear(4, outputs)
        self.block = nn.TransformerEncoderLayer(4, 2, 6, batch_first=True)

    def forward(self, input_ids=None, attention_mask=None, labels=None):
        assert labels is None
        states = self.block(self.embed(input_ids), src_key_padding_mask=~attention_mask.bool())
        return SimpleNamespace(logits=self.head(states[:, 0] if self.pooled else states))


def batch_of(length, pooled=True, classes=3):
    mask = torch.arange(length) < torch.randint(1, length + 1, (6, 1))
    labels = torch.randint(classes, (6, length)).masked_fill(~mask, -100)
    return {
        "input_ids": torch.randint(7, (6, length), dtype=torch.int32),
        "attention_mask": mask,
        "labels": labels[:, 0] if pooled else labels,
    }


def logits_of(model, batch):
    return model.eval()(batch["input_ids"], batch["attention_mask"]).logits.detach()


@pytest.fixture(params=METHODS)
def fit(request):
    torch.manual_seed(0)
    sizes, schedule = METHODS[request.param]

    def fitted(model, data, likelihood="classification"):
        method = getattr(posthoc, request.param)(model, likelihood=likelihood, **sizes)
        method.fit(data, **schedule)
        return method

    return fitted


def assert_follows(method, x, logits):
    """The mean is the network's, or after so few steps near it. SNGP's is a new layer's."""
    mean, variance = method.predict_latent(x, diagonal_output=True)
    assert mean.shape == variance.shape == logits.shape
    assert variance.min() >= 0
    assert variance.max() > 0
    if not isinstance(method, posthoc.SNGP):
        assert_close(mean, logits, atol=0.05 if isinstance(method, posthoc.MFVI) else 1e-5, rtol=0)


@pytest.mark.parametrize("pooled", [True, False])
def test_dictionary_batches_of_several_lengths(fit, pooled, tmp_path):
    model, data = Encoder(pooled=pooled), [batch_of(length, pooled) for length in (3, 5, 2)]
    method, new = fit(model, data), batch_of(4, pooled)
    assert_follows(method, new, logits_of(model, new))
    method.save(tmp_path / "fit")
    assert_close(posthoc.load(tmp_path / "fit", model).predict(new), method.predict(new))
    assert method.sample(new, 2).shape == (2, *logits_of(model, new).shape)

    probabilities = method.predict_proba(data, "probit")
    assert probabilities.shape == ((18, 3) if pooled else (18, 5, 3))
    given = [method.predict_proba(each, "probit").flatten(0, -2) for each in data]
    labels = torch.cat([each["labels"].flatten() for each in data])
    nll = nn.functional.nll_loss(torch.cat(given).log(), labels).item()
    assert posthoc.score(method, data, "probit").nll == pytest.approx(nll, rel=1e-5)


def test_stock_attention_on_real_inputs(fit):
    block = nn.TransformerEncoderLayer(4, 2, 6, batch_first=True)
    model, x = nn.Sequential(block, nn.Flatten(), nn.Linear(12, 1)).eval(), torch.randn(20, 3, 4)
    method = fit(model, (x, model(x).detach() + torch.randn(20, 1)), "regression")
    assert_follows(method, x, model(x).detach())
    assert torch.backends.mha.get_fastpath_enabled()
    assert torch.backends.cuda.flash_sdp_enabled()


def test_regression_for_each_token(fit):
    model, x = nn.Sequential(nn.Linear(2, 4), nn.Tanh(), nn.Linear(4, 2)), torch.randn(9, 3, 2)
    method = fit(model, (x, model(x).detach() + torch.randn(9, 3, 2)), "regression")
    assert_follows(method, x, model(x).detach())
    joint, variance = method.predict(x, joint=True)[1], method.predict(x, diagonal_output=True)[1]
    assert_close(joint.diag(), variance.flatten())


class Decoder(nn.Module):
    """Scores every token and then pools, as the classifiers on language models do."""

    def __init__(self, pool, early):
        super().__init__()
        self.pool, self.early, self.head = pool, early, nn.Linear(4, 3)

    def forward(self, x):
        return self.head(self.pool(x)) if self.early else self.pool(self.head(x))


@pytest.mark.parametrize("pool", [lambda h: h[:, -1], lambda h: h.mean(1)])
@pytest.mark.parametrize("name", ["FMGP", "SNGP"])
def test_pooling_after_the_last_layer_is_as_pooling_before_it(name, pool):
    x, y, found = torch.randn(12, 3, 4).double(), torch.arange(12) % 3, []
    options, schedule = METHODS[name]
    options = options | ({"kernel": "RBF-features"} if name == "FMGP" else {})
    for early in (True, False):
        torch.manual_seed(0)
        model = Decoder(pool, early).double()
        method = getattr(posthoc, name)(model, likelihood="classification", **options)
        method.fit((x, y), **schedule)
        found.append(method.predict(x))
    assert_close(*found)


class TwoInputs(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.head = nn.Embedding(5, 2), nn.Linear(5, 3)

    def forward(self, numbers, codes):
        return self.head(torch.cat([numbers, self.embed(codes)], 1))


def test_several_inputs_in_each_form_of_batch(fit):
    model, x, y = TwoInputs(), (torch.randn(12, 3), torch.randint(5, (12,))), torch.arange(12) % 3
    method = fit(model, [(x, y)])
    assert_follows(method, x, model(*x).detach())
    loader = torch.utils.data.DataLoader(torch.utils.data.TensorDataset(*x, y), 12)
    assert_close(fit(model, loader).predict(loader), method.predict(x))
    assert_close(pickle.loads(pickle.dumps(method)).predict(x), method.predict(x))


def test_one_logit_stands_for_two_classes(fit):
    model, data = Encoder(outputs=1), batch_of(4, classes=2)
    method = fit(model, [data | {"labels": data["labels"].float()[:, None]}])
    assert_follows(method, data, nn.functional.pad(logits_of(model, data), (1, 0)))
    assert_close(method.predict_proba(data).sum(1), torch.ones(6))


class Saving(nn.Module):
    def __init__(self, guard, whole):
        super().__init__()
        self.guard, self.whole, self.body, self.head = (
            guard,
            whole,
            nn.Linear(3, 4),
            nn.Linear(4, 3),
        )

    def forward(self, x):
        with self.guard():
            states = self.body(x).tanh()
            if self.whole:
                return self.head(states)
        return self.head(states.clone())


@pytest.mark.parametrize(
    ("guard", "whole"),
    [(torch.no_grad, False), (torch.inference_mode, False), (torch.no_grad, True)],
)
def test_no_grad_freezes_a_part_of_a_network_and_not_the_whole(fit, guard, whole):
    model, x, y = Saving(guard, whole), torch.randn(12, 3), torch.arange(12) % 3
    method = fit(model, (x, y))
    assert_follows(method, x, model(x).detach())
    if isinstance(method, posthoc.MFVI):
        assert ("body.weight" in method.distributions) == whole
    if whole:
        model.guard = torch.enable_grad
        assert_close(fit(model, (x, y)).predict(x), method.predict(x))
