"""Scores of probabilistic predictions from any source. Each is a mean over rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike, NDArray

from posterity import _core
from posterity._checks import whole_number
from posterity._core import InputError
from posterity._results import Plot

__all__ = [
    "ClassificationScores",
    "RegressionScores",
    "ood_auc",
    "reliability_plot",
    "score_classification",
    "score_regression",
]


@dataclass(frozen=True, eq=False)
class RegressionScores:
    """Lower is better. `observed` is the coverage of the central intervals of level `promised`."""

    nll: float
    rmse: float
    crps: float
    cqm: float
    promised: NDArray[np.float64] = field(repr=False)
    observed: NDArray[np.float64] = field(repr=False)


@dataclass(frozen=True, eq=False)
class ClassificationScores:
    """`promised` and `observed` are the confidence and accuracy in each bin that has rows."""

    nll: float
    accuracy: float
    brier: float
    ece: float
    promised: NDArray[np.float64] = field(repr=False)
    observed: NDArray[np.float64] = field(repr=False)


def _floats(values: ArrayLike) -> NDArray[np.float64]:
    return np.asarray(values, dtype=np.float64)


def score_regression(y: ArrayLike, mean: ArrayLike, sd: ArrayLike) -> RegressionScores:
    """Score normal predictions, whose `sd` includes the noise and may be one number.

    With several outputs, each score is the mean of the outputs' marginal scores.
    """
    targets, means, sds = (_floats(values).squeeze() for values in (y, mean, sd))
    if sds.ndim == 0:
        sds = np.full_like(means, sds)
    if not targets.shape == means.shape == sds.shape:
        raise InputError(
            f"y, mean and sd have shapes {np.shape(y)}, {np.shape(mean)} and {np.shape(sd)}; "
            "expected one shape."
        )
    return RegressionScores(**_core.score_regression(targets, means, sds))


def score_classification(
    y: ArrayLike, probabilities: ArrayLike, n_bins: int = 15
) -> ClassificationScores:
    """Score rows of probabilities against classes that count from 0."""
    given = _floats(y).squeeze()
    with np.errstate(invalid="ignore"):
        labels = given.astype(np.int32)
    if given.ndim > 1 or not np.array_equal(labels, given):
        raise InputError("y: expected one whole number for each row, the position of its class.")
    bins = whole_number(n_bins, "n_bins", 1, 10**6)
    return ClassificationScores(**_core.score_classification(labels, _floats(probabilities), bins))


def ood_auc(familiar: ArrayLike, unfamiliar: ArrayLike) -> float:
    """How well the entropy of rows of probabilities tells unfamiliar inputs: 0.5 is chance."""
    return _core.ood_auc(_floats(familiar), _floats(unfamiliar))


def reliability_plot(scores: Mapping[str, RegressionScores | ClassificationScores]) -> Plot:
    """One curve for each name. Below the diagonal, predictions are too sure."""
    regression = {isinstance(each, RegressionScores) for each in scores.values()}
    if len(regression) != 1:
        raise InputError("expected one or more scores, all of regression or of classification.")
    titles = (
        ("Level of the interval", "Coverage") if True in regression else ("Confidence", "Accuracy")
    )
    curves = [(name, each.promised, each.observed) for name, each in scores.items()]
    return Plot(_core.reliability_svg(curves, *titles))
