"""What the benchmarks share: the command, scikit-learn's fits and Markdown tables."""

import json
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.mixture import BayesianGaussianMixture, GaussianMixture

BUILD = Path(__file__).resolve().parent.parent / "build"
COUNTS = range(1, 11)
Points = NDArray[np.float64]


def cluster(path: Path, *flags: str) -> dict[str, Any]:
    """The command's JSON answer."""
    command = [str(BUILD / "bin/posterity"), "cluster", str(path), "--json", *flags]
    answer: dict[str, Any] = json.loads(
        subprocess.run(command, check=True, capture_output=True).stdout
    )
    return answer


def fit_variational(points: Points, beta: float) -> None:
    """One variational fit for each count, under the paper's prior."""
    columns = points.shape[1]
    for count in COUNTS:
        BayesianGaussianMixture(
            n_components=count,
            weight_concentration_prior_type="dirichlet_distribution",
            weight_concentration_prior=1,
            mean_prior=np.zeros(columns),
            mean_precision_prior=beta,
            covariance_prior=np.eye(columns),
            random_state=0,
        ).fit(points)


def fit_by_bic(points: Points) -> GaussianMixture:
    """The best of one EM fit for each count."""
    fits = (GaussianMixture(count, random_state=0).fit(points) for count in COUNTS)
    return min(fits, key=lambda fit: fit.bic(points))


def show(title: str, note: str, header: list[str], rows: Iterable[list[object]]) -> None:
    print(f"\n### {title}\n\n{note}\n")
    print("|", " | ".join(header), "|\n|" + "---|" * len(header))
    for row in rows:
        print("|", " | ".join(map(str, row)), "|")
