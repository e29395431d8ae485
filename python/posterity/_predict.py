"""The estimators that predict."""

from __future__ import annotations

import inspect
import os
from collections.abc import Sequence
from typing import Any, Literal, Self, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import assert_all_finite, check_array, column_or_1d

from posterity._core import InputError, PredictModel
from posterity._distributions import Distributions, Floats
from posterity._estimator import RandomState
from posterity._known import is_gap, is_plain
from posterity._messages import warn
from posterity._predictor import Predictor
from posterity._several import has_several_columns, read_several, require_one_target

_SHARED_DOC = inspect.cleandoc(Predictor.__doc__ or "").partition("\n\n")[2]


class PFNRegressor(RegressorMixin, Predictor):  # type: ignore[misc]
    __doc__ = (
        "Bayesian regression: the whole distribution of a number, with nothing to tune.\n\n"
        + _SHARED_DOC
    )

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Read the known rows `X`, an array or a frame, and their targets `y`.

        `sample_weight` is relative, as in a survey. `groups` has each row's subject, and makes
        answers and scores those for new subjects. If `y` has several columns, they are predicted
        together: each result gains a last axis of targets, and `sample` draws them jointly.
        """
        read = read_several if has_several_columns(y) else self._read_targets
        return self._fit_rows(X, y, lambda _: read(y), sample_weight, groups)

    @overload
    def predict(self, X: Any, return_std: Literal[False] = False) -> Floats: ...
    @overload
    def predict(self, X: Any, return_std: Literal[True]) -> tuple[Floats, Floats]: ...
    def predict(self, X: Any, return_std: bool = False) -> Floats | tuple[Floats, Floats]:
        """The mean for each row of `X` and, if asked, the standard deviation, noise included."""
        answers = self._answers(X)
        return (answers["means"], answers["sds"]) if return_std else answers["means"]

    def predict_quantiles(self, X: Any, levels: ArrayLike = (0.05, 0.5, 0.95)) -> Floats:
        """Rows of `X` by `levels`, each strictly between 0 and 1."""
        return self._answers(X, np.asarray(levels, dtype=np.float64).ravel().tolist())["quantiles"]

    def predict_distribution(self, X: Any) -> Distributions:
        """The distribution for each row of `X`: its density, CDF, mode, draws and more.
        Each takes some kilobytes, so ask about millions of rows in parts."""
        queries, said = self._queries(X)
        require_one_target(self._fit, "predict_distribution")
        found, more = self._fit.distributions(queries, self._threads())
        warn(said + more, stacklevel=2)
        return Distributions(found)

    def _read_targets(self, y: ArrayLike) -> tuple[Floats, list[str]]:
        if not is_plain(y, 1):
            checked = check_array(y, dtype=np.float64, ensure_2d=False, input_name="y")
            y = column_or_1d(checked, warn=True)
        return np.array(y), []

    def _code_targets(self, y: ArrayLike) -> Floats:
        checked = check_array(y, dtype=np.float64, ensure_2d=False, ensure_all_finite="allow-nan")
        return np.asarray(column_or_1d(checked))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = self.model is None and self.engine == "pfn"
        return tags


class PFNClassifier(ClassifierMixin, Predictor):  # type: ignore[misc]
    __doc__ = (
        "Bayesian classification: calibrated probabilities, with nothing to tune.\n\n"
        "`classes_` has the labels in `y`, sorted. Where `y` may lack some, the parameter\n"
        "`classes` lists them all.\n\n" + _SHARED_DOC
    )

    def __init__(
        self,
        model: str | os.PathLike[str] | None = None,
        *,
        engine: Literal["pfn", "exact", "mle", "nuts", "svi"] = "pfn",
        random_state: RandomState = 0,
        n_jobs: int | None = None,
        classes: ArrayLike | None = None,
        categories: Sequence[str | int] | None = None,
        columns: Sequence[str] | None = None,
        ignore: Sequence[str] | None = None,
        missing: Sequence[str] | None = None,
        keep_codes: bool = False,
        day_first: bool | None = None,
        chains: int | None = None,
        draws: int | None = None,
        warmup: int | None = None,
        steps: int | None = None,
    ) -> None:
        super().__init__(
            model,
            engine=engine,
            random_state=random_state,
            n_jobs=n_jobs,
            categories=categories,
            columns=columns,
            ignore=ignore,
            missing=missing,
            keep_codes=keep_codes,
            day_first=day_first,
            chains=chains,
            draws=draws,
            warmup=warmup,
            steps=steps,
        )
        self.classes = classes

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Read the known rows `X`, an array or a frame, and their labels `y`.

        `sample_weight` is relative, as in a survey. `groups` has each row's subject, and makes
        answers and scores those for new subjects.
        """
        return self._fit_rows(
            X, y, lambda model: self._read_labels(y, model), sample_weight, groups
        )

    def predict(self, X: Any) -> NDArray[Any]:
        """The most probable class for each row of `X`."""
        best = self._answers(X)["probabilities"].argmax(axis=1)
        return np.asarray(self.classes_[best])

    def predict_proba(self, X: Any) -> Floats:
        """Rows of `X` by `classes_`."""
        return self._answers(X)["probabilities"]

    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self._answers(X)["probabilities"])

    def _read_labels(self, y: Any, model: PredictModel) -> tuple[Floats, list[str]]:
        if not (type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "biu"):
            y = column_or_1d(y, warn=True)
            if y.dtype.kind == "O" and any(map(is_gap, y)):
                raise InputError("y has a missing label. Leave such rows out of the fit.")
            assert_all_finite(y, input_name="y")
            check_classification_targets(y)
        classes = self.classes
        if classes is None and y.dtype.kind in "iuf":
            own = model.own_classes([str(int(label)) for label in np.unique(y)])
            classes = [int(label) for label in own] or None
        self.classes_ = np.unique(y if classes is None else classes)
        if classes is not None and not set(y.tolist()) <= set(self.classes_.tolist()):
            raise InputError("y has a label that is not among `classes`.")
        codes = np.searchsorted(self.classes_, y).astype(np.float64)
        return codes, [str(label) for label in self.classes_.tolist()]

    def _code_targets(self, y: ArrayLike) -> Floats:
        codes = {label: code for code, label in enumerate(self.classes_.tolist())}
        return np.array([codes.get(label, np.nan) for label in column_or_1d(y).tolist()], float)
