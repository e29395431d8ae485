"""Data sets for bench/pfn.py, drawn in NumPy so that they owe nothing to the library's priors."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist
from scipy.special import softmax

Array = NDArray[np.float64]
NOISE_VARIANCE = 1e-4
LENGTH = 0.6
LENGTH_PRIOR = (3.0, 6.0)  # Gamma's shape and rate.
VARIANCE_PRIOR = (2.0, 0.15)
HIDDEN = 5
SVI_DRAWS = 256
SEEDS = count()  # One for each run, so that Monte Carlo errors are independent.


@dataclass(frozen=True)
class Task:
    x: Array
    y: Array
    new_x: Array
    new_y: Array


# A method reads known rows, and returns what gives the log density of new rows' targets.
Score = Callable[[Array, Array], Array]
Method = Callable[[Array, Array], Score]


def split(x: Array, y: Array, rows: int) -> Task:
    return Task(x[:rows], y[:rows], x[rows:], y[rows:])


def draw_targets(rng: np.random.Generator, covariance: Array) -> Array:
    root = np.linalg.cholesky(covariance + NOISE_VARIANCE * np.eye(len(covariance)))
    return np.asarray(root @ rng.standard_normal(len(root)))


def draw_gp(rng: np.random.Generator, rows: int) -> Task:
    x = rng.random((rows + 50, 5))
    return split(x, draw_targets(rng, np.exp(-((cdist(x, x) / LENGTH) ** 2) / 2)), rows)


def draw_gp_hyper(rng: np.random.Generator, rows: int) -> Task:
    x = rng.random((rows + 50, 5))
    scaled = x / rng.gamma(LENGTH_PRIOR[0], 1 / LENGTH_PRIOR[1], 5)
    variance = rng.gamma(VARIANCE_PRIOR[0], 1 / VARIANCE_PRIOR[1])
    s = np.sqrt(5) * cdist(scaled, scaled)
    return split(x, draw_targets(rng, variance * (1 + s + s**2 / 3) * np.exp(-s)), rows)


def draw_bnn(rng: np.random.Generator, rows: int) -> Task:
    x = rng.standard_normal((rows + 200, 3))
    units = np.tanh(x @ rng.standard_normal((3, HIDDEN)) + rng.standard_normal(HIDDEN))
    logits = units @ rng.standard_normal((HIDDEN, 2)) + rng.standard_normal(2)
    return split(x, (rng.random(len(x)) < softmax(logits, axis=1)[:, 1]).astype(float), rows)
