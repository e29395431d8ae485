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
        return metrics.score_regression(y, first, sd.cpu().double())
    return metrics.score_classification(y, first)


def numbers_in(scores: Scores) -> dict[str, float]:
    """Without the curve."""
    return {name: value for name, value in vars(scores).items() if isinstance(value, float)}


def score(
    posterior: Posterior, loader: Loader, link_approx: str | None = None, n_samples: int = 100
) -> Scores:
    """Score a fitted method. For regression, the targets are in the units of y."""
    core = posterior._core
    link = link_approx or core.usual_link
    parts = []
    for seed, (inputs, y) in enumerate(posterior._reader.pairs(loader)):
        if posterior.likelihood == "regression":
            mean, variance = core.predict(inputs, "diagonal")
            mean, targets = _native.labelled(mean.detach().double(), y, "regression")
            parts.append([targets, mean, variance.detach().sqrt().view_as(mean)])
        else:
            draws = _native.DrawOptions(n_samples, "full", seed)
            found = core.probabilities(inputs, link, draws).detach()
            parts.append(_native.labelled(found, y, "classification")[::-1])
    if not parts:
        raise InputError("The data have no rows.")
    return scores_of(*map(torch.cat, zip(*parts, strict=True)))
