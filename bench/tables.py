"""Agreement with known classes, beside scikit-learn's Gaussian mixture with its count by BIC.

Run it as `scripts/python bench/tables.py CSV...`.
Each table has numeric columns and a column `label`.
"""

import argparse
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from common import cluster, fit_by_bic, show
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import scale

SEEDS = 5
SHARES = (0.3, 0.5, 0.7)


def compare(table: pd.DataFrame, truth: pd.Series, path: Path) -> list[float]:
    """Our ARI and count over the seeds, then the peer's on filled, standardised columns."""
    table.to_csv(path, index=False)
    answers = [cluster(path, "--seed", str(seed)) for seed in range(SEEDS)]
    filled = scale(table.fillna(table.median()))
    peer = fit_by_bic(filled)
    return [
        float(np.mean([adjusted_rand_score(truth, answer["labels"]) for answer in answers])),
        float(np.median([answer["clusters"] for answer in answers])),
        adjusted_rand_score(truth, peer.predict(filled)),
        peer.n_components,
    ]


def blank(table: pd.DataFrame, share: float, rng: np.random.Generator) -> pd.DataFrame:
    """Blanks cells at random, but leaves each row one."""
    gone = rng.random(table.shape) < share
    gone[np.arange(len(table)), rng.integers(table.shape[1], size=len(table))] &= ~gone.all(axis=1)
    return table.mask(gone)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", type=Path, metavar="CSV")
    rng = np.random.default_rng(0)
    rows: list[list[object]] = []
    whole, blanked = [], []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        for source in parser.parse_args().tables:
            table = pd.read_csv(source)
            truth = table.pop("label")
            ours, count, peer, peer_count = compare(table, truth, path)
            whole.append([ours, peer])
            size = f"{len(table)} x {table.shape[1]}"
            rows.append(
                [
                    source.stem,
                    size,
                    truth.nunique(),
                    f"{ours:.2f} ({count:.0f})",
                    f"{peer:.2f} ({peer_count})",
                ]
            )
            if 3 <= table.shape[1] <= 8:
                blanked.append(
                    [compare(blank(table, share, rng), truth, path)[::2] for share in SHARES]
                )
    rows.append(["**Mean**", "", "", *(f"**{mean:.3f}**" for mean in np.mean(whole, axis=0))])
    show(
        "Known classes",
        f"ARI, with the count found in brackets. Ours is the mean over {SEEDS} seeds.",
        ["Table", "Size", "Classes", "`general`", "Gaussian mixture, BIC"],
        rows,
    )
    if blanked:
        show(
            "Missing cells",
            f"Mean ARI over the {len(blanked)} tables of 3 to 8 columns, blanked at random.",
            ["Blank", "`general`", "Median filling, then Gaussian mixture, BIC"],
            (
                [f"{share:.0%}", *means.round(3)]
                for share, means in zip(SHARES, np.mean(blanked, axis=0), strict=True)
            ),
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore", ConvergenceWarning)
    main()
