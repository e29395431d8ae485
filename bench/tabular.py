"""The tabular model beside scikit-learn's forest, linear models and gradient boosting.

    scripts/python bench/tabular.py accuracy [CSV...]   held-out losses on real tables
    scripts/python bench/tabular.py prior               the network beside its fits, on prior draws
    scripts/python bench/tabular.py speed

Each CSV has classes in a column `label`, or numbers in a column `target`. Without any, the tables
that come with scikit-learn are used.
"""

import argparse
import io
import math
import subprocess
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from common import BUILD, Points, show
from scipy.stats import norm
from sklearn import datasets, ensemble, linear_model
from sklearn.base import clone
from sklearn.model_selection import KFold
from sklearn.preprocessing import StandardScaler

from posterity import PFNClassifier, PFNRegressor

LEVELS = np.array([[0.05], [0.1], [0.25], [0.5], [0.75], [0.9], [0.95]])
NAMES = {
    "network": "`tabular`",
    "blend": "Its fits, weighted by their left-out errors",
    "average": "Its fits, plainly averaged",
    "process": "Its Gaussian process alone",
    "forest": "Random forest",
    "baseline": "Logistic or Bayesian ridge regression",
    "pair": "Those two, averaged",
    "boosting": "Gradient boosting",
}
Scores = dict[str, list[float]]  # NLL, pinball loss and coverage, by method


def read_tables(paths: list[Path]) -> Iterator[tuple[str, pd.DataFrame, pd.Series]]:
    for path in paths:
        table = pd.read_csv(path)
        truth = table.pop("label" if "label" in table else "target")
        yield path.stem, table, truth
    for name in () if paths else ("iris", "wine", "breast_cancer", "digits", "diabetes"):
        table, truth = getattr(datasets, f"load_{name}")(return_X_y=True, as_frame=True)
        yield name, table, truth.rename("target" if name == "diabetes" else "label")


def run_fits(model: str, *arguments: str, tables: bytes = b"") -> pd.DataFrame:
    command = [str(BUILD / "bin/tabular_fits"), model, *arguments]
    done = subprocess.run(command, input=tables, stdout=subprocess.PIPE, check=True)
    return pd.read_csv(io.BytesIO(done.stdout))


def our_scores(model: str, table: pd.DataFrame, y: Points, known: int, classes: int) -> Scores:
    is_category = [not pd.api.types.is_numeric_dtype(table[name]) for name in table]
    columns = [
        np.where(table[name].isna(), np.nan, pd.factorize(table[name])[0]) if text else table[name]
        for name, text in zip(table, is_category, strict=True)
    ]
    sizes = [known, len(y) - known, table.shape[1], classes]
    values = np.concatenate([sizes, is_category, np.column_stack([*columns, y]).ravel()])
    found = run_fits(model, tables=values.astype(float).tobytes())
    return {row.method: [row.nll, row.pinball, row.covered] for row in found.itertuples()}


def boost(x: Points, y: Points, classes: int) -> tuple[Any, float]:
    """Boosting with its rounds chosen by three-fold cross-validation, and its loss there."""
    kind = (
        ensemble.HistGradientBoostingClassifier
        if classes
        else ensemble.HistGradientBoostingRegressor
    )
    rounds = 80 if classes else 200
    model = kind(max_iter=rounds, max_leaf_nodes=8, min_samples_leaf=5, l2_regularization=1)
    losses = np.zeros(rounds)
    for fitted, held in KFold(3).split(x):
        fit = clone(model).fit(x[fitted], y[fitted])
        if classes:
            own = y[held, None] == fit.classes_
            stages = (
                np.log((p * own).sum(1).clip(1e-3)) for p in fit.staged_predict_proba(x[held])
            )
            losses -= [stage.sum() for stage in stages]
        else:
            losses += [np.sum((mean - y[held]) ** 2) for mean in fit.staged_predict(x[held])]
    return model.set_params(max_iter=int(losses.argmin()) + 1).fit(x, y), losses.min() / len(y)


def peer_scores(table: pd.DataFrame, y: Points, known: int, classes: int) -> Scores:
    """Each numeric peer predicts a normal distribution, with the spread of its left-out errors."""
    coded = pd.get_dummies(table, dtype=float).astype(float)
    coded = coded.fillna(coded[:known].median()).fillna(0)
    x, new = np.split(StandardScaler().fit(coded[:known]).transform(coded), [known])
    y, truth = y[:known], y[known:]
    boosted, loss = boost(x, y, classes)
    if classes:
        fits = {
            "forest": ensemble.RandomForestClassifier(random_state=0).fit(x, y),
            "baseline": linear_model.LogisticRegression().fit(x, y),
            "boosting": boosted,
        }
        chances = {
            name: fit.predict_proba(new)[truth[:, None] == fit.classes_]
            for name, fit in fits.items()
        }
        chances["pair"] = (chances["forest"] + chances["baseline"]) / 2
        return {name: [-np.log(p.clip(1e-3)).mean(), 0, 0] for name, p in chances.items()}

    forest = ensemble.RandomForestRegressor(oob_score=True, random_state=0).fit(x, y)
    normals = {
        "forest": (forest.predict(new), np.std(forest.oob_prediction_ - y)),
        "baseline": linear_model.BayesianRidge().fit(x, y).predict(new, return_std=True),
        "boosting": (boosted.predict(new), math.sqrt(loss)),
    }
    answers = {
        name: (norm.logpdf(truth, *normal), norm.ppf(LEVELS, *normal))
        for name, normal in normals.items()
    }
    densities, quantiles = zip(answers["forest"], answers["baseline"], strict=True)
    answers["pair"] = np.logaddexp(*densities) - math.log(2), np.mean(quantiles, axis=0)
    scores = {}
    for name, (density, quantile) in answers.items():
        miss = (truth - quantile) / y.std()
        pinball = np.maximum(LEVELS * miss, (LEVELS - 1) * miss).mean()
        covered = np.mean((miss[0] >= 0) & (miss[-1] <= 0))
        scores[name] = [-density.mean() - math.log(y.std()), pinball, covered]
    return scores


def summarise(title: str, note: str, results: pd.DataFrame) -> None:
    tables = results.groupby(["method", "task", "table"]).mean()
    means = tables.groupby(["method", "task"]).mean()
    losses = tables.pinball.where(tables.pinball > 0, tables.nll)
    rows: list[list[object]] = []
    for method in (method for method in NAMES if method in means.index):
        own = means.loc[method].reindex(["classify", "regress"])
        figures = [*own.nll.map("{:.3f}".format), f"{own.pinball['regress']:.4f}"]
        wins = f"{(losses['network'] < losses[method]).sum()} of {len(losses[method])}"
        coverage = f"{own.covered['regress']:.1%}"
        rows.append([NAMES[method], *figures, coverage, "" if method == "network" else wins])
    header = ["Method", "NLL, classes", "NLL, numbers", "Pinball", "90% cover", "`tabular` wins"]
    show(title, note, header, rows)


def accuracy(options: argparse.Namespace) -> None:
    rng = np.random.default_rng(0)
    splits = 1 if options.quick else options.splits
    rows = []
    for name, table, truth in read_tables(options.tables):
        labels, names = pd.factorize(truth)
        task, classes = ("classify", len(names)) if truth.name == "label" else ("regress", 0)
        y = (labels if classes else truth.to_numpy()).astype(float)
        for _ in range(splits):
            order = rng.permutation(len(y))[: 150 if options.quick else None]
            known = len(order) * 2 // 3
            if classes:
                order = order[np.isin(y[order], y[order[:known]])]
            problem = table.iloc[order], y[order], known, classes
            scores = our_scores(options.model, *problem) | peer_scores(*problem)
            rows += [[name, task, method, *figures] for method, figures in scores.items()]
    results = pd.DataFrame(rows, columns=["table", "task", "method", "nll", "pinball", "covered"])
    results["loss"] = results.pinball.where(results.task == "regress", results.nll)
    methods = ["network", "forest", "baseline", "boosting"]
    each = results.pivot_table("loss", ["task", "table"], "method")[methods].round(3)
    show(
        "Each table",
        "NLL for classes, and pinball loss for numbers.",
        ["Task", "Table", *(NAMES[method] for method in methods)],
        each.reset_index().to_numpy().tolist(),
    )
    summarise("Real tables", f"Two thirds of the rows are known. Splits: {splits}.", results)


def prior(options: argparse.Namespace) -> None:
    count = 20 if options.quick else 400
    note = f"{count} tables of 50 to 1,000 known rows and 2 to 30 columns."
    summarise("The prior", note, run_fits(options.model, str(count)))


def speed(options: argparse.Namespace) -> None:
    def best_time(model: Any, x: Points, y: Points, known: int, repeats: int) -> float:
        times = []
        for _ in range(repeats):
            start = options.clock()
            fit = clone(model).fit(x[:known], y[:known])
            getattr(fit, "predict_proba", fit.predict)(x[known:])
            times.append(options.clock() - start)
        return 1000 * float(min(times))

    rows: list[list[object]] = []
    sizes = [(500, 10, 9), (2000, 30, 2), (10_000, 100, 1)]
    for known, columns, repeats in sizes[: 1 if options.quick else None]:
        x, y = datasets.make_friedman1(known + 250, columns, noise=1, random_state=0)
        for task, target, ours, forest in [
            ("Numbers", y, PFNRegressor, ensemble.RandomForestRegressor),
            ("Two classes", y > np.median(y), PFNClassifier, ensemble.RandomForestClassifier),
        ]:
            one, every = (
                best_time(ours(model=options.model, n_jobs=jobs), x, target, known, repeats)
                for jobs in (1, None)
            )
            # On the largest table the forest takes minutes.
            peer = best_time(forest(), x, target, known, repeats) if known <= 2000 else None
            figures = [f"{peer:.0f}", f"{peer / every:.1f}"] if peer else ["", ""]
            rows.append([task, f"{known:,} x {columns}", f"{one:.0f}", f"{every:.0f}", *figures])
    show(
        "Speed",
        "Milliseconds to fit and to answer 250 rows of Friedman's first function.",
        ["Target", "Known", "One thread", "All cores", "Default forest", "Times faster"],
        rows,
    )


def main() -> None:
    parts = {part.__name__: part for part in (accuracy, prior, speed)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("part", choices=parts)
    parser.add_argument("tables", nargs="*", type=Path, metavar="CSV")
    parser.add_argument("--model", default="tabular")
    parser.add_argument("--splits", type=int, default=2, help="of each table")
    parser.add_argument("--quick", action="store_true", help="fewer and smaller tables")
    parser.add_argument(
        "--cpu-time",
        dest="clock",
        action="store_const",
        const=time.process_time,
        default=time.perf_counter,
        help="time the processor, not the clock",
    )
    options = parser.parse_args()
    subprocess.run(["cmake", "--build", BUILD, "--target", "tabular_fits"], check=True, stdout=2)
    parts[options.part](options)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main()
