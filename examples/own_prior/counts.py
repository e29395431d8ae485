"""Trains a Cluster-PFN on mixtures of negative binomial counts, and compares it with `general`.

Usage: counts.py [MINUTES]
"""

import sys
import warnings

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import adjusted_rand_score

from posterity import ClusterPFN
from posterity.training import train


def counts(rng: np.random.Generator) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Overdispersed counts, such as reads of a few genes, in one to six groups"""
    rows, columns, groups = rng.integers(80, 300), rng.integers(2, 7), rng.integers(1, 7)
    labels = rng.choice(groups, rows, p=rng.dirichlet(np.full(groups, 3)))
    means = np.exp(rng.normal(2, 0.7, columns) + rng.normal(0, 1.2, (groups, columns)))
    size = np.exp(rng.uniform(1, 3, columns))  # The variance is mean + mean² / size.
    return rng.negative_binomial(size, size / (size + means[labels])), labels


def main() -> None:
    minutes = float(sys.argv[1]) if sys.argv[1:] else 10
    own = train(counts, minutes=minutes, task="clustering", threads=1, overwrite=True)
    warnings.simplefilter("ignore")
    rng = np.random.default_rng(1)
    draws = [counts(rng) for _ in range(1000)]
    for model in ("general", str(own)):
        right, agreement = [], []
        for x, labels in draws:
            fit = ClusterPFN(model=model).fit(x)
            right.append(fit.n_clusters_ == len(set(labels)))
            agreement.append(adjusted_rand_score(labels, fit.labels_))
        print(f"{model}: count right {np.mean(right):.1%}, ARI {np.mean(agreement):.3f}")


if __name__ == "__main__":
    main()
