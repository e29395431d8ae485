"""The clustering estimator."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClusterMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from posterity import _core
from posterity._estimator import Estimator, RandomState, load_model
from posterity._frames import Column, named_columns, number_columns, with_names_as_text
from posterity._messages import warn
from posterity._results import Imputation, Plot, Profiles


def _per_row(name: str, values: NDArray[Any], rows: int) -> NDArray[Any]:
    if values.shape != (rows,):
        raise _core.InputError(f"{name} must have the shape ({rows},), found {values.shape}.")
    return values


def _weights(sample_weight: ArrayLike | None, rows: int) -> NDArray[np.float64]:
    if sample_weight is None:
        return np.empty(0)
    weights = _per_row("sample_weight", np.asarray(sample_weight, np.float64).copy(), rows)
    if not weights.any():
        raise _core.InputError("Every weight in sample_weight is zero.")
    return weights


def _label(cell: object) -> str:
    """Empty for a row without a label."""
    text = str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)
    return "" if cell is None or text in ("-1", "nan", "<NA>", "NaT") else text


def _known_labels(known: ArrayLike, rows: int) -> _core._Category:
    labels = [_label(cell) for cell in _per_row("known", np.asarray(known, object), rows)]
    codes = {level: code for code, level in enumerate(sorted(set(labels) - {""}))}
    return "known", list(codes), np.array([codes.get(label, -1) for label in labels], np.int32)


class ClusterPFN(ClusterMixin, Estimator):  # type: ignore[misc]
    """Bayesian clustering: how many groups there are, and which row is in which.

    NaN marks a missing cell. Every column of an array is used. A pandas, polars or pyarrow frame is
    read as the `posterity` command reads a file: identifiers, dates and text are left out with a
    warning, numbers and categories are fitted, and new rows are matched by column name.

    Parameters
    ----------
    n_clusters : int, optional
        The number of clusters. By default it is inferred.
    model : str or path, optional
        The name of a shipped model, or a file from `posterity train`. By default, the first that
        `posterity models` lists.
    engine : {"pfn", "gibbs", "vi", "em", "kmeans"}, default="pfn"
        The network, or a slower and well-understood method to check it by.
    random_state : int, RandomState or None, default=0
        An integer gives the same answer as the command's `--seed`.
    n_jobs : int, optional
        The most threads to use: by default, every core. The answer does not depend on it.
    columns, ignore : list of str, optional
        For a frame: the only columns to use, and columns to leave out.
    categories : list of str or int, optional
        The names or positions of columns that are categories though they hold numbers.
    missing : list of str, optional
        For a frame: spellings of missing beyond the usual ones, such as "n.a." or "-1".
    keep_codes : bool, default=False
        For a frame: take -999 and its like as measurements, even where they look like codes.
    max_clusters : int, optional
        Every engine but "pfn": consider the counts from 1 to this, 10 by default.
    fill : {"mean", "median"}, optional
        Every engine but "pfn": fill missing cells in first. "vi" and "kmeans" need it for NaN.
    start_labels : array-like of int, optional
        Every engine but "pfn": a label from 0 for each row, to start from.
    start_from_network : bool, default=False
        Every engine but "pfn": start from the network's answer.
    beta : float, optional
        "gibbs" and "vi": use the Cluster-PFN paper's prior in the table's own units.
    restarts, max_iterations : int, optional
        "vi", "em" and "kmeans": the starts for each count, and the most iterations of each.
    tolerance : float, optional
        "vi" and "em": stop when an iteration gains less than this.
    criterion : {"bic", "aic", "silhouette"}, optional
        "em": what chooses the count, BIC by default.
    chains, sweeps : int, optional
        "gibbs": the number of chains, and the passes over the rows that each records.
    dirichlet_process : float, optional
        "gibbs": use a Dirichlet process with this concentration, so that the count has no bound.
    co_clustering : bool, default=False
        "gibbs": put in `diagnostics_` how often each pair of rows shares a cluster.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        From 0, with the largest cluster first.
    n_clusters_ : int
        The number of distinct labels.
    count_posterior_ : ndarray
        Entry k - 1 is the probability of k clusters.
    responsibilities_ : ndarray of shape (n_samples, n_clusters_)
        The probability of each cluster for each row.
    outliers_ : ndarray of shape (n_samples,)
        True where a row lies far from every cluster.
    columns_ : list of str
        The columns that were used. An array's are "x0", "x1" and so on.
    categories_ : dict
        The levels of each of those that is a category.
    warnings_ : list of str
        The warnings that the fit issued.
    diagnostics_ : dict or None
        How the run of an engine other than "pfn" went.
    n_features_in_ : int
        The number of columns given, used or not.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, for a frame.
    """

    _pickle_format = 2
    _fit_state = ("_data", "_fit")

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        model: str | os.PathLike[str] | None = None,
        engine: Literal["pfn", "gibbs", "vi", "em", "kmeans"] = "pfn",
        random_state: RandomState = 0,
        n_jobs: int | None = None,
        columns: Sequence[str] | None = None,
        ignore: Sequence[str] | None = None,
        categories: Sequence[str | int] | None = None,
        missing: Sequence[str] | None = None,
        keep_codes: bool = False,
        max_clusters: int | None = None,
        fill: Literal["mean", "median"] | None = None,
        start_labels: ArrayLike | None = None,
        start_from_network: bool = False,
        beta: float | None = None,
        restarts: int | None = None,
        max_iterations: int | None = None,
        tolerance: float | None = None,
        criterion: Literal["bic", "aic", "silhouette"] | None = None,
        chains: int | None = None,
        sweeps: int | None = None,
        dirichlet_process: float | None = None,
        co_clustering: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.model = model
        self.engine = engine
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.columns = columns
        self.ignore = ignore
        self.categories = categories
        self.missing = missing
        self.keep_codes = keep_codes
        self.max_clusters = max_clusters
        self.fill = fill
        self.start_labels = start_labels
        self.start_from_network = start_from_network
        self.beta = beta
        self.restarts = restarts
        self.max_iterations = max_iterations
        self.tolerance = tolerance
        self.criterion = criterion
        self.chains = chains
        self.sweeps = sweeps
        self.dirichlet_process = dirichlet_process
        self.co_clustering = co_clustering

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: ArrayLike | None = None,
        known: ArrayLike | None = None,
    ) -> Self:
        """Cluster the rows of `X`, an array or a frame. `y` is ignored.

        `sample_weight` holds relative weights, as a survey's: scaling them all changes nothing.
        `known` holds labels for some rows, and None, NaN, "" or -1 for the others. Rows share a
        cluster if they share a label, and only then; further clusters may exist. Both are for the
        engine "pfn".
        """
        self._forget_fit()
        model = self._load_model()
        read = self._measure(X, model)
        rows, labels = len(read["values"]), np.empty(0, np.int32)
        if known is not None:
            read["categories"].append(_known_labels(known, rows))
            labels = read["categories"][-1][2]
        data: _core._FittedRows = {
            **read,
            "weights": _weights(sample_weight, rows),
            "known": labels,
        }
        found = _core.cluster(model, data, self.__dict__, self._seed(), self._threads())

        self.labels_: NDArray[np.int32] = found["labels"]
        self.responsibilities_: NDArray[np.float64] = found["responsibilities"]
        self.n_clusters_: int = self.responsibilities_.shape[1]
        self.count_posterior_: NDArray[np.float64] = found["count_posterior"]
        self.outliers_: NDArray[np.bool_] = found["outliers"]
        self.columns_: list[str] = [name for name, *_ in data["columns"]]
        self.warnings_: list[str] = data["warnings"] + found["warnings"]
        self.diagnostics_: dict[str, Any] | None = found["diagnostics"]
        self.categories_: dict[str, list[str]] = {c[0]: c[5] for c in data["columns"] if c[5]}
        self._data = data
        self._fit = found["fit"]
        warn(self.warnings_, stacklevel=2)
        return self

    def fit_predict(
        self,
        X: Any,
        y: Any = None,
        sample_weight: ArrayLike | None = None,
        known: ArrayLike | None = None,
    ) -> NDArray[np.int32]:
        """Cluster the rows of `X` as `fit` does, and return `labels_`."""
        return self.fit(X, sample_weight=sample_weight, known=known).labels_

    def predict(self, X: Any) -> NDArray[np.int32]:
        """The most probable of the fitted clusters for each row of `X`.

        A warning names any column that has drifted since the fit.
        """
        return self._assign(X)["labels"]

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """The probability of each fitted cluster for each row of `X`."""
        return self._assign(X)["responsibilities"]

    def predict_outliers(self, X: Any) -> NDArray[np.bool_]:
        """True for each row of `X` that lies far from every fitted cluster."""
        return self._assign(X)["outliers"]

    def profiles(self) -> Profiles:
        """Each cluster's size, centre and spread, and the columns that tell them apart."""
        described = self._findings().profiles()
        return Profiles(columns=self.columns_, **described)

    def stability(self, resamples: int = 20) -> NDArray[np.float64]:
        """How well each cluster comes back when the rows are resampled and clustered again.

        This is its mean Jaccard index with its best match: 0.75 and over is stable, and 0.5 and
        under is no pattern. Each resample costs a fit.
        """
        return self._measure_stability(self._findings(), resamples)

    def impute(self, level: float = 0.9) -> Imputation:
        """The fitted table's `columns_`, with a value for each missing cell, and an interval that
        holds the true one with probability `level`."""
        return Imputation(**self._findings().impute(level, self._seed(), self._threads()))

    def summary(self) -> str:
        """The text that the command prints: P(k), then each cluster's size and centre."""
        return self._findings().summary_text()

    def plot(self) -> Plot:
        """The fitted rows, coloured by cluster, with uncertain rows and outliers marked."""
        return Plot(self._findings().plot_svg())

    def report(
        self, path: str | os.PathLike[str], title: str = "", stability: bool | None = None
    ) -> None:
        """Write one self-contained HTML page with P(k), the plots and the profiles.

        By default it has the clusters' `stability` if the table is small.
        """
        findings = self._findings()
        if findings.has_cheap_stability(self.__dict__) if stability is None else stability:
            self._measure_stability(findings)
        _core.write_file(path, findings.report_html(title))

    def _load_model(self) -> _core.ClusterModel:
        name = _core.ClusterModel.shipped()[0] if self.model is None else os.fspath(self.model)
        return load_model(_core.ClusterModel, name)

    def _measure_stability(
        self, findings: _core.Findings, resamples: int = 20
    ) -> NDArray[np.float64]:
        return findings.measure_stability(
            self._load_model(), self.__dict__, resamples, self._seed(), self._threads()
        )

    def _measure(self, X: Any, model: _core.ClusterModel) -> _core._Measurements:
        frame = named_columns(X)
        if frame is not None:
            self._keep_names(frame)
            return self._read(frame, None, model, categories=self._category_names(frame))
        self._refuse_options_for_frames()
        # The plots and profiles need the rows later, by when the caller may have changed X.
        values = self._check_array(
            X, self._takes_nan(), reset=True, ensure_min_samples=2, copy=True
        )
        names = getattr(self, "feature_names_in_", (f"x{j}" for j in range(values.shape[1])))
        if self.categories is not None:
            frame = number_columns(names, values)
            choice = {"columns": [c[0] for c in frame], "categories": self._category_names(frame)}
            return self._read(frame, None, keep_codes=True, **choice)
        columns: list[_core._Variable] = [(n, "", [], np.nan, np.nan, [], False) for n in names]
        return {"values": values, "columns": columns, "categories": [], "warnings": []}

    def _read(
        self,
        frame: list[Column],
        fitted: list[_core._Variable] | None,
        fitter: _core.ClusterModel | None = None,
        /,
        **settled: Any,
    ) -> _core._Measurements:
        parameters = {**with_names_as_text(self.__dict__), "categories": None, **settled}
        return _core.read_frame(frame, fitted, parameters, self._threads(), fitter)

    def _assign(self, X: Any) -> _core._Assignment:
        check_is_fitted(self)
        points, said = self._match(X)
        found = self._fit.assign(points, self._threads())
        warn(said + _core.drift(self._data["values"], points, self._data["columns"]), stacklevel=3)
        return found

    def _match(self, X: Any) -> tuple[NDArray[np.float64], list[str]]:
        """New rows as core takes them, and the warnings about them."""
        names = getattr(self, "feature_names_in_", None)
        frame = None if names is None else named_columns(X, self.columns_)
        settled = {}
        if frame is None:
            values = self._check_array(X, self._takes_nan(), reset=False)
            if names is None and not self.categories_ and values.shape[1] == len(self.columns_):
                return values, []
            if names is None:
                names, settled = [f"x{j}" for j in range(values.shape[1])], {"keep_codes": True}
            frame = number_columns(names, values)
        data = self._read(frame, self._data["columns"], **settled)
        return data["values"], data["warnings"]

    def _findings(self) -> _core.Findings:
        check_is_fitted(self)
        return _core.Findings(
            data=self._data,
            labels=self.labels_,
            responsibilities=self.responsibilities_,
            outliers=self.outliers_,
            count_posterior=self.count_posterior_,
            warnings=self.warnings_,
        )

    def _takes_nan(self) -> bool:
        return self.engine not in ("vi", "kmeans") or self.fill is not None

    def _summary_html(self) -> str:
        return self._findings().summary_html()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self._takes_nan()
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fit")

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if "_fit" in state:
            state["_fit"] = self._fit.to_json()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({"categories": None, **state})
        if "_fit" in state:
            self._fit = _core.ClusterFit(state["_fit"])
        if "_fit" in state and state["_format"] == 1:
            self._data["columns"] = [(*column, [], False) for column in state["_data"]["columns"]]
            self._data.update({"weights": _weights(None, 0), "known": np.empty(0, np.int32)})
            self.categories_ = {}
