"""Bayesian clustering in milliseconds."""

from posterity._cluster import ClusterPFN
from posterity._core import InputError, __version__
from posterity._messages import PosterityWarning
from posterity._results import Imputation, Plot, Profiles

__all__ = [
    "ClusterPFN",
    "Imputation",
    "InputError",
    "Plot",
    "PosterityWarning",
    "Profiles",
    "__version__",
]
