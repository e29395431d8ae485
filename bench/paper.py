"""Reruns the Cluster-PFN paper, and prints our figures beside its own as Markdown.

Run it as `scripts/python bench/paper.py`. A set has 100 to 500 rows from the prior of `gaussian`,
and every method sees the same sets. `vi` and `gibbs` are given the true prior, with its origin and
units, and the network is not. Times are processor time on one thread. Unlike the paper:

- Weights are Dirichlet(1), as in its code. At its text's 0.1 most sets have an empty component.
- One network serves all four settings, and 5D sets have exactly five columns.
- AIC, BIC and VI choose from 1 cluster, and not from 2, since a tenth of the sets have one.
- A known count is that of the components with rows, since a given count leaves no cluster empty.
- Baselines are compiled and standardise the columns, and slow runs use fewer sets.
- Scores within 1e-9 tie, as do two infinite NLLs: a cluster that was not found has no probability.

In the missingness curves each level keeps the blanks of the one before, and every row keeps a cell.
"""

import argparse
import io
import os
import platform
import subprocess
import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import sklearn
from common import BUILD, fit_by_bic, fit_variational, show
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

BETAS = {"2D Easy": 0.01, "5D Easy": 0.01, "2D Hard": 0.1, "5D Hard": 0.1}
SETTINGS = list(BETAS)
METRICS = ["AMI", "ARI", "Purity", "NLL"]
VI, VI_10 = "vi (1 init)", "vi (10 init)"
TIE = 1e-9

# The paper's figures. Lists by setting are in the order of SETTINGS.
PAPER_COUNTS = {
    "pfn": [64, 72, 44, 52],
    "em (AIC)": [36, 41, 29, 31],
    "em (BIC)": [42, 41, 29, 28],
    "em (silhouette)": [21, 25, 12, 14],
    VI: [42, 30, 32, 26],
}
PAPER_RESTARTS = {  # Percent right, seconds.
    "pfn": (64, 0.02),
    VI: (42, 1.06),
    VI_10: (51, 10.39),
    "vi (50 init)": (54, 52.19),
    "vi (100 init)": (54, 103.66),
}
PAPER_WINS = {  # By setting: the network's wins in each of METRICS, and then VI's.
    ("known", VI): [
        [39.1, 40.0, 37.2, 59.5, 22.8, 20.4, 18.2, 49.5],
        [38.7, 39.6, 35.4, 48.0, 18.6, 15.2, 14.0, 52.0],
        [36.4, 41.4, 39.4, 59.1, 40.9, 34.7, 32.9, 40.9],
        [34.8, 39.6, 37.1, 58.3, 39.6, 33.6, 32.0, 41.7],
    ],
    ("known", VI_10): [
        [25.8, 25.9, 23.6, 38.6, 32.3, 29.4, 26.4, 61.4],
        [24.3, 24.2, 20.7, 33.3, 26.5, 22.7, 21.4, 66.7],
        [23.8, 29.3, 28.1, 49.9, 52.4, 45.4, 42.9, 51.1],
        [20.3, 24.6, 22.4, 47.3, 51.8, 46.3, 44.1, 52.7],
    ],
    ("unknown", VI): [
        [27.2, 28.1, 15.5, 40.0, 30.3, 26.8, 29.4, 60.0],
        [41.9, 42.4, 11.0, 53.6, 25.0, 22.5, 25.0, 46.4],
        [21.4, 25.9, 22.9, 53.8, 53.1, 47.2, 44.7, 46.2],
        [26.1, 30.2, 15.0, 54.2, 51.7, 46.2, 49.1, 45.8],
    ],
    ("unknown", VI_10): [
        [18.5, 17.6, 8.3, 30.8, 36.1, 33.3, 34.5, 69.2],
        [34.9, 34.5, 5.9, 42.2, 29.1, 26.3, 28.2, 57.8],
        [14.9, 19.2, 18.4, 49.9, 59.7, 53.8, 49.9, 50.1],
        [18.2, 21.6, 9.9, 45.1, 58.6, 54.0, 54.7, 54.9],
    ],
}
RANKED = ["pfn", "em", "kmeans"]
PAPER_RANKS = {  # By method of RANKED, then by setting.
    "AMI": [[1.57, 1.57, 1.60, 1.56], [1.96, 2.02, 1.75, 1.72], [2.47, 2.41, 2.65, 2.72]],
    "ARI": [[1.54, 1.54, 1.50, 1.49], [1.99, 2.05, 1.82, 1.79], [2.47, 2.41, 2.68, 2.72]],
    "Purity": [[1.71, 1.70, 1.70, 1.66], [1.93, 1.99, 1.72, 1.70], [2.36, 2.31, 2.58, 2.64]],
}
PAPER_GROWTH = {100: (0.03, 4), 5000: (4, 134), 20000: (60, 410)}  # Network's and VI's seconds.

Rows = Iterator[list[object]]


def select(fits: pd.DataFrame, **wanted: object) -> pd.DataFrame:
    return fits[(fits[list(wanted)] == pd.Series(wanted)).all(axis=1)]


def percent_right(fits: pd.DataFrame) -> float:
    return float(100 * (fits["count"] == fits.target).mean())


def by_method(fits: pd.DataFrame, column: str) -> pd.DataFrame:
    return fits.pivot(index="trial", columns="method", values=column)


def count_rows(fits: pd.DataFrame) -> Rows:
    for method in [*PAPER_COUNTS, VI_10, "gibbs"]:
        chosen = select(fits, experiment="unknown", method=method)
        cells = [f"{percent_right(select(chosen, setting=name)):.1f}" for name in SETTINGS]
        for position, paper in enumerate(PAPER_COUNTS.get(method, [])):
            cells[position] += f" ({paper})"
        yield [method, chosen.trial.nunique(), *cells]
    sampled = select(fits, experiment="unknown", method="gibbs").trial
    same = select(fits[fits.trial.isin(sampled)], experiment="unknown", method="pfn")
    cells = [f"{percent_right(select(same, setting=name)):.1f}" for name in SETTINGS]
    yield ["pfn, on the sets of gibbs", sampled.nunique(), *cells]


def restart_rows(fits: pd.DataFrame) -> Rows:
    fits = select(fits, experiment="unknown", setting="2D Easy")
    times = by_method(fits, "seconds")
    for method, (right, seconds) in PAPER_RESTARTS.items():
        chosen = select(fits, method=method)
        network = times["pfn"][times[method].notna()].mean()
        yield [
            method,
            len(chosen),
            f"{percent_right(chosen):.1f} ({right})",
            f"{1000 * chosen.seconds.mean():.1f} ({1000 * seconds:,.0f})",
            f"{chosen.seconds.mean() / network:.1f} ({seconds / PAPER_RESTARTS['pfn'][1]:,.0f})",
        ]


def win_rows(fits: pd.DataFrame, experiment: str) -> Rows:
    for rival in (VI, VI_10):
        for setting, paper in zip(SETTINGS, PAPER_WINS[experiment, rival], strict=True):
            cells = []
            for position, metric in enumerate(METRICS):
                values = by_method(select(fits, experiment=experiment, setting=setting), metric)
                lead = (values["pfn"] - values[rival]) * (-1 if metric == "NLL" else 1)
                ours = f"{100 * (lead > TIE).mean():.0f} : {100 * (lead < -TIE).mean():.0f}"
                cells.append(f"{ours} ({paper[position]:.0f} : {paper[position + 4]:.0f})")
            yield [rival, setting, *cells]


def rank_rows(fits: pd.DataFrame) -> Rows:
    for metric, papers in PAPER_RANKS.items():
        scores = [by_method(select(fits, experiment="known", setting=s), metric) for s in SETTINGS]
        ranks = [table[RANKED].round(9).rank(axis=1, ascending=False).mean() for table in scores]
        for method, paper in zip(RANKED, papers, strict=True):
            pairs = zip(ranks, paper, strict=True)
            yield [metric, method, *(f"{ours[method]:.2f} ({rank:.2f})" for ours, rank in pairs)]


def long_rows(fits: pd.DataFrame) -> Rows:
    for experiment, rows in (("unknown", "100 to 500"), ("long", "10,000")):
        for method in ("pfn", VI_10):
            chosen = select(fits, experiment=experiment, setting="2D Hard", method=method)
            finite = np.isfinite(chosen.NLL)
            yield [
                rows,
                method,
                len(chosen),
                f"{percent_right(chosen):.0f}",
                *(f"{chosen[metric].mean():.3f}" for metric in METRICS[:3]),
                f"{chosen.NLL[finite].mean():.3f}",
                f"{100 * (~finite).mean():.0f}",
            ]


def growth_rows(fits: pd.DataFrame) -> Rows:
    for rows, (network, rival) in PAPER_GROWTH.items():
        seconds = by_method(select(fits, experiment="growth", level=rows), "seconds")
        ours = seconds.mean()
        yield [
            f"{rows:,}",
            len(seconds),
            f"{ours['pfn']:.4f} ({network})",
            f"{ours[VI_10]:.3f} ({rival})",
            f"{ours[VI_10] / ours['pfn']:.0f} ({rival / network:.0f})",
        ]


def adherence_rows(fits: pd.DataFrame) -> Rows:
    for experiment, asked, paper in (
        ("random_count", "Any of 1 to 10", "exact in just under 60% at best"),
        ("nearby_count", "One more or fewer than found", "100% only within 2"),
    ):
        chosen = select(fits, experiment=experiment)
        miss = (chosen.clusters - chosen.target).abs()
        yield [asked, *(f"{100 * (miss <= slack).mean():.1f}" for slack in range(3)), paper]


def missing_rows(fits: pd.DataFrame) -> Rows:
    fits = select(fits, experiment="missing")
    for (table, method), chosen in fits.groupby(["setting", "method"], sort=False):
        yield [table, method, *(f"{ari:.2f}" for ari in chosen.groupby("level").ARI.mean())]


def scikit_learn_seconds(path: Path, beta: float) -> tuple[float, float]:
    """CPU seconds of the variational fits for k = 1..10, and of the EM fits with their BIC."""
    points = np.loadtxt(path)
    start = time.process_time()
    fit_variational(points, beta)
    middle = time.process_time()
    fit_by_bic(points)
    return middle - start, time.process_time() - middle


def speed_rows(fits: pd.DataFrame, folder: Path) -> Rows:
    for setting, beta in BETAS.items():
        ours = by_method(select(fits, experiment="speed", setting=setting), "seconds").mean()
        paths = sorted(folder.glob(f"{setting} *"))
        scikit_learn_seconds(paths[0], beta)  # Its first call loads code.
        peers = np.mean([scikit_learn_seconds(path, beta) for path in paths], axis=0)
        for method, peer in zip((VI, "em (BIC)"), peers, strict=True):
            times = [f"{1000 * seconds:.2f}" for seconds in (peer, ours[method], ours["pfn"])]
            gains = [f"{peer / ours[method]:.0f}", f"{ours[method] / ours['pfn']:.1f}"]
            yield [setting, method, *times, *gains]


def report(fits: pd.DataFrame, folder: Path) -> None:
    show(
        "Table 1: counts right",
        "Percent of sets whose number of components was found.",
        ["Method", "Sets", *SETTINGS],
        count_rows(fits),
    )
    show(
        "Table 2: restarts",
        "2D Easy, with the count unknown.",
        ["Method", "Sets", "Counts right, %", "Milliseconds", "Times the network's"],
        restart_rows(fits),
    )
    for number, experiment in ((3, "known"), (4, "unknown")):
        show(
            f"Table {number}: wins with the count {experiment}",
            "Percent of sets won by the network : by VI. The rest are ties.",
            ["Rival", "Setting", *METRICS],
            win_rows(fits, experiment),
        )
    show(
        "Tables 5 to 7: mean ranks",
        "With the count known; 1 is best, and ties share their ranks.",
        ["Metric", "Method", *SETTINGS],
        rank_rows(fits),
    )
    show(
        "10,000 rows",
        "Means on 2D Hard. The paper plots these, and finds the two methods comparable.",
        ["Rows", "Method", "Sets", "Counts right, %", *METRICS[:3], "Finite NLL", "Infinite, %"],
        long_rows(fits),
    )
    show(
        "Time by rows",
        "Seconds on 5D Hard.",
        ["Rows", "Sets", "pfn", VI_10, "Ratio"],
        growth_rows(fits),
    )
    show(
        "Adherence to a given count",
        "Percent of the network's answers with that many clusters, over all four settings.",
        ["Count asked for", "Exact", "Within 1", "Within 2", "Paper"],
        adherence_rows(fits),
    )
    show(
        "Missing cells",
        f"Mean ARI over {select(fits, experiment='missing').trial.nunique()} masks, by the share of"
        " cells blanked. The paper plots these, and finds its network ahead of imputation from"
        " 20 to 30% on.",
        ["Table", "Method", *(f"{level}%" for level in range(0, 81, 10))],
        missing_rows(fits),
    )
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        show(
            "Speed",
            f"Mean milliseconds to fit k = 1 to 10 from one start each, on the same"
            f" {select(fits, experiment='speed').trial.nunique()} sets a setting.",
            [
                "Setting",
                "Engine",
                "scikit-learn",
                "Ours",
                "Network",
                "Our gain over scikit-learn",
                "Network's gain over ours",
            ],
            speed_rows(fits, folder),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    size = parser.add_mutually_exclusive_group()
    size.add_argument("--sets", type=int, default=1000, help="sets a setting (default 1000)")
    size.add_argument("--quick", action="store_const", dest="sets", const=20, help="20 sets")
    parser.add_argument(
        "--tables",
        nargs="+",
        default=[],
        metavar="CSV",
        help="tables with a column `label`, for more missingness curves",
    )
    options = parser.parse_args()
    if options.sets < 2:
        parser.error("--sets must be at least 2")

    subprocess.run(["cmake", "--build", BUILD, "--target", "paper_trials"], check=True, stdout=2)
    with tempfile.TemporaryDirectory() as folder:
        command = [BUILD / "bin/paper_trials", str(options.sets), folder, *options.tables]
        lines = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
        print(
            f"## Results\n\n{options.sets:,} sets a setting, on {os.cpu_count()}"
            f" {platform.machine()} cores, with scikit-learn {sklearn.__version__}."
            " The paper's figures are in brackets."
        )
        report(pd.read_csv(io.StringIO(lines)), Path(folder))


if __name__ == "__main__":
    main()
