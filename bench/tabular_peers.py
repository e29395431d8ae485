"""The tabular model beside CatBoost and LightGBM with their defaults, on one thread each.

    scripts/peers bench/tabular_peers.py CSV...

Each CSV has numbers or classes in a column `target`, with its rows in random order. Every third row
is held out. The time is the processor's, for the fit and the answers.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import catboost
import lightgbm
import numpy as np
import pandas as pd
from common import show
from scipy.stats import gmean
from sklearn.metrics import log_loss, roc_auc_score, root_mean_squared_error

from posterity import PFNClassifier, PFNRegressor

Method = Callable[[pd.DataFrame, bool], tuple[Any, pd.DataFrame]]


def without_dates(table: pd.DataFrame) -> pd.DataFrame:
    """Each date becomes a day number, a weekday and a day of the year, and text a category."""
    columns = {}
    for name, column in table.items():
        if pd.api.types.is_numeric_dtype(column):
            columns[name] = column
        elif (days := pd.to_datetime(column, format="ISO8601", errors="coerce")).notna().all():
            columns[name] = (days - days.min()).dt.days
            columns[f"{name}_weekday"] = days.dt.weekday
            columns[f"{name}_season"] = days.dt.dayofyear
        else:
            columns[name] = column.fillna("").astype(str).astype("category")
    return pd.DataFrame(columns)


def ours(table: pd.DataFrame, numeric: bool) -> tuple[Any, pd.DataFrame]:
    return (PFNRegressor if numeric else PFNClassifier)(n_jobs=1), table


def cat_boost(table: pd.DataFrame, numeric: bool) -> tuple[Any, pd.DataFrame]:
    table = without_dates(table)
    kind = catboost.CatBoostRegressor if numeric else catboost.CatBoostClassifier
    categories = list(table.select_dtypes("category"))
    return kind(
        cat_features=categories, thread_count=1, verbose=0, allow_writing_files=False
    ), table


def light_gbm(table: pd.DataFrame, numeric: bool) -> tuple[Any, pd.DataFrame]:
    table = without_dates(table)
    table.columns = [f"x{j}" for j in range(table.shape[1])]  # It refuses some characters.
    kind = lightgbm.LGBMRegressor if numeric else lightgbm.LGBMClassifier
    return kind(n_jobs=1, verbose=-1), table


def error_and_time(method: Method, table: pd.DataFrame, truth: pd.Series) -> tuple[float, float]:
    """The error is the RMSE of a number, 1 - AUC for two classes, and the log loss for more."""
    numeric = pd.api.types.is_numeric_dtype(truth)
    model, inputs = method(table, numeric)
    new = np.arange(len(table)) % 3 == 0
    start = time.process_time()
    model.fit(inputs[~new], truth[~new])
    answers = (model.predict if numeric else model.predict_proba)(inputs[new])
    seconds = time.process_time() - start
    if numeric:
        return root_mean_squared_error(truth[new], answers), seconds
    if len(model.classes_) == 2:
        return 1 - roc_auc_score(truth[new] == model.classes_[1], answers[:, 1]), seconds
    return log_loss(truth[new], answers, labels=model.classes_), seconds


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("tables", nargs="+", type=Path, metavar="CSV")
    rows: list[list[object]] = []
    figures = []
    for path in parser.parse_args().tables:
        table = pd.read_csv(path)
        truth = table.pop("target")
        errors, seconds = np.transpose(
            [error_and_time(method, table, truth) for method in (ours, light_gbm, cat_boost)]
        )
        figures.append([*errors[:2] / errors[2], *seconds, seconds[2] / seconds[0]])
        rows.append([path.name.partition(".")[0], *(f"{x:.3g}" for x in figures[-1])])
    rows.append(["Geometric mean", *(f"{x:.3g}" for x in gmean(figures))])
    header = ["Table", "Our error", "LightGBM's", "Our time", "LightGBM's", "CatBoost's", "Ratio"]
    show("Beside boosting", "Errors are over CatBoost's, and times in seconds.", header, rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main()
