"""Times clustering of long, wide and categorical tables beside the fastest peer for each.

Run it as `scripts/peers bench/cluster_peers.py`. Times are processor time on one thread.
"""

import resource
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import faiss
import numpy as np
import pandas as pd
import pyarrow
import pyarrow.csv
from common import BUILD, Points, show
from numpy.typing import NDArray
from sklearn.metrics import adjusted_rand_score
from stepmix.stepmix import StepMix
from threadpoolctl import threadpool_limits

from posterity import ClusterPFN

Labels = NDArray[np.int64]
GROUPS = 8


def k_means(points: Points) -> Labels:
    """With faiss's defaults: 25 steps on 256 rows for each cluster, and then every row."""
    singles = points.astype(np.float32)
    fit = faiss.Kmeans(points.shape[1], GROUPS, seed=0)
    fit.train(singles)
    return np.asarray(fit.assign(singles)[1])


def latent_classes(codes: Points) -> Labels:
    fit = StepMix(GROUPS, measurement="categorical", random_state=0, verbose=0, progress_bar=0)
    return np.asarray(fit.fit(codes).predict(codes))


def numbers(rng: np.random.Generator, rows: int, columns: int) -> tuple[Points, Labels]:
    """Unit Gaussians whose centres lie about 12 apart."""
    truth = rng.integers(GROUPS, size=rows)
    centres = 12 / np.sqrt(2 * columns) * rng.standard_normal((GROUPS, columns))
    return centres[truth] + rng.standard_normal((rows, columns)), truth


def categories(rng: np.random.Generator, rows: int, columns: int) -> tuple[Points, Labels]:
    """Four levels, of which each group gives its own in 60% of the cells, and else any."""
    truth = rng.integers(GROUPS, size=rows)
    usual = rng.integers(4, size=(GROUPS, columns))[truth]
    codes = np.where(rng.random(usual.shape) < 0.6, usual, rng.integers(4, size=usual.shape))
    return codes.astype(float), truth


def cells(method: Callable[[Points], Labels], points: Points, truth: Labels) -> list[str]:
    start = time.process_time()
    labels = method(points)
    return [f"{time.process_time() - start:.2f}", f"{adjusted_rand_score(truth, labels):.2f}"]


def fitting(rng: np.random.Generator) -> None:
    def ours(points: Points) -> Labels:
        return np.asarray(ClusterPFN(n_jobs=1).fit(points).labels_)

    def ours_on_codes(codes: Points) -> Labels:
        fit = ClusterPFN(n_jobs=1, categories=list(range(codes.shape[1]))).fit(codes)
        return np.asarray(fit.labels_)

    cases = [
        ("1,000,000 by 10 numbers", numbers(rng, 1_000_000, 10), ours, "faiss", k_means),
        ("2,000 by 5,000 numbers", numbers(rng, 2000, 5000), ours, "faiss", k_means),
        (
            "5,000 by 20 categories",
            categories(rng, 5000, 20),
            ours_on_codes,
            "StepMix",
            latent_classes,
        ),
    ]
    show(
        "Beside the fastest peers",
        f"Each table has {GROUPS} groups. The peer is told so, and Posterity is not.",
        ["Table", "Seconds", "ARI", "Peer", "Its seconds", "Its ARI"],
        (
            [name, *cells(own, *table), peer_name, *cells(peer, *table)]
            for name, table, own, peer_name, peer in cases
        ),
    )


def reading(rng: np.random.Generator, path: Path) -> None:
    """`assign` with a fit of one cluster does little else than read."""
    table = pd.DataFrame(rng.standard_normal((1_000_000, 5)).round(5)).add_prefix("x")
    table.to_csv(path, index=False)
    posterity, fit = BUILD / "bin/posterity", path.with_suffix(".fit")
    subprocess.run(
        [posterity, "cluster", path, "-k", "1", "--save", fit], check=True, capture_output=True
    )

    def ours() -> float:
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run(
            [posterity, "assign", fit, path, "--threads", "1"], check=True, capture_output=True
        )
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    def peer() -> float:
        start = time.process_time()
        pyarrow.csv.read_csv(path, pyarrow.csv.ReadOptions(use_threads=False))
        return time.process_time() - start

    timers = {"`posterity assign`: read, labelled and profiled": ours, "pyarrow: read": peer}
    show(
        "Reading",
        "A million rows of five numbers; the best of three.",
        ["Step", "Seconds"],
        ([name, f"{min(timer() for _ in range(3)):.2f}"] for name, timer in timers.items()),
    )


if __name__ == "__main__":
    faiss.omp_set_num_threads(1)
    with threadpool_limits(1), tempfile.TemporaryDirectory() as folder:
        fitting(np.random.default_rng(0))
        reading(np.random.default_rng(1), Path(folder) / "long.csv")
