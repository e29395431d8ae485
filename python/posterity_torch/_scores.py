"""A fitted method's scores on labelled data."""

import torch
from torch import Tensor

from posterity import InputError, metrics
from posterity_torch import _native
from posterity_torch._inputs import Loader
from posterity_torch._posterior import Posterior

Scores = metrics.RegressionScores | metrics.ClassificationScores


def scores_of(y: Tensor, first: Tensor, sd: Tensor | None = None) -> Scores:
    """Of means with their standard deviations, or else of probabilities."""
    y, first = y.cpu().double(), first.cpu().double()
    if sd is not None:
        return metrics.score_regression(y.reshape(len(y), -1), first, sd.cpu().double())
    return metrics.score_classification(y.argmax(1) if y.shape == first.shape else y, first)


def numbers_in(scores: Scores) -> dict[str, float]:
    """Without the curve."""
    return {name: value for name, value in vars(scores).items() if isinstance(value, float)}


def score(
    posterior: Posterior, loader: Loader, link_approx: str | None = None, n_samples: int = 100
) -> Scores:
    """Score a fitted method. For regression, the targets are in the units of y."""
    core = posterior._core
    link = link_approx or posterior._default_link
    parts = []
    for seed, (inputs, y) in enumerate(posterior._reader.pairs(loader)):
        if posterior.likelihood == "regression":
            mean, variance = core.predict(inputs, "diagonal")
            parts.append([y, mean.detach(), variance.detach().sqrt()])
        else:
            draws = _native.DrawOptions(n_samples, "full", seed)
            parts.append([y, core.probabilities(inputs, link, draws).detach()])
    if not parts:
        raise InputError("The data have no rows.")
    return scores_of(*map(torch.cat, zip(*parts, strict=True)))
