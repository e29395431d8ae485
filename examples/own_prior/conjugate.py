"""Trains a PFN on Bayesian linear regression, and checks it against the closed form.

Usage: conjugate.py [MINUTES]
"""

import sys
import warnings

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from posterity import PFNRegressor
from posterity.training import train

Floats = NDArray[np.float64]
SHAPE, SCALE = 3.0, 0.5  # Of the noise variance's inverse gamma prior.
SPREAD = 2.0  # The coefficients' standard deviation, in units of the noise's.


def linear(rng: np.random.Generator) -> tuple[Floats, Floats]:
    """A line in three inputs, with unknown coefficients and an unknown noise variance"""
    noise = np.sqrt(SCALE / rng.gamma(SHAPE))
    coefficients = rng.normal(0, SPREAD * noise, 4)
    x = rng.normal(size=(80, 3))
    return x, coefficients[0] + x @ coefficients[1:] + rng.normal(0, noise, 80)


def exact_log_density(x: Floats, y: Floats, new_x: Floats, new_y: Floats) -> Floats:
    """The predictive distribution under the normal-inverse-gamma prior is a Student-t."""
    x, new_x = (np.column_stack([np.ones(len(rows)), rows]) for rows in (x, new_x))
    covariance = np.linalg.inv(x.T @ x + np.eye(4) / SPREAD**2)
    mean = covariance @ x.T @ y
    shape = SHAPE + len(y) / 2
    scale = SCALE + y @ (y - x @ mean) / 2
    variance = scale / shape * (1 + ((new_x @ covariance) * new_x).sum(1))
    return np.asarray(stats.t.logpdf(new_y, 2 * shape, new_x @ mean, np.sqrt(variance)))


def main() -> None:
    minutes = float(sys.argv[1]) if sys.argv[1:] else 10
    model = train(linear, minutes=minutes, threads=1, overwrite=True)
    warnings.simplefilter("ignore")  # A few draws lie outside the range seen in training.
    rng = np.random.default_rng(1)
    for known in (2, 5, 10, 20, 50):
        gaps = []
        for _ in range(1000):
            x, y = linear(rng)
            fit = PFNRegressor(model).fit(x[:known], y[:known])
            ours = fit.predict_distribution(x[50:]).log_density(y[50:])
            gaps.append(np.mean(exact_log_density(x[:known], y[:known], x[50:], y[50:]) - ours))
        print(
            f"{known} rows: {np.mean(gaps):.4f} ± {stats.sem(gaps):.4f} nats above the closed form"
        )


if __name__ == "__main__":
    main()
