"""Bayesian clustering and prediction in milliseconds."""

from posterity._cluster import ClusterPFN
from posterity._core import InputError, __version__
from posterity._distributions import Distributions
from posterity._messages import PosterityWarning
from posterity._predict import PFNClassifier, PFNRegressor
from posterity._results import Explanation, Imputation, Plot, Profiles
from posterity._suggest import Optimizer, Range, Suggestion

__all__ = [
    "ClusterPFN",
    "Distributions",
    "Explanation",
    "Imputation",
    "InputError",
    "Optimizer",
    "PFNClassifier",
    "PFNRegressor",
    "Plot",
    "PosterityWarning",
    "Profiles",
    "Range",
    "Suggestion",
    "__version__",
]
