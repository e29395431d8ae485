"""What the estimators share: models, arrays, seeds, threads, pickles and the notebook display."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any, ClassVar, TypeAlias, TypeVar

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import validate_data

from posterity._core import ClusterModel, InputError, PredictModel, __version__
from posterity._frames import Column

RandomState: TypeAlias = int | np.random.RandomState | None
_Model = TypeVar("_Model", ClusterModel, PredictModel)

_MOST_THREADS = 1024
_shipped: dict[tuple[type, str], Any] = {}


def load_model(kind: type[_Model], name: str) -> _Model:
    """A shipped model is read once. A file is read anew, since training may have rewritten it."""
    if name not in kind.shipped():
        return kind(name)
    if (kind, name) not in _shipped:
        _shipped[kind, name] = kind(name)
    model: _Model = _shipped[kind, name]
    return model


def seed_of(random_state: RandomState) -> int:
    if not isinstance(random_state, Integral):
        return int(check_random_state(random_state).randint(2**31))
    if not 0 <= int(random_state) < 2**64:
        raise InputError(f"random_state must be in [0, 2**64), found {random_state}.")
    return int(random_state)


class Estimator(BaseEstimator):  # type: ignore[misc]
    _pickle_format: ClassVar[int]
    _fit_state: ClassVar[tuple[str, ...]]
    """What a fit sets besides the attributes that end in an underscore."""
    random_state: RandomState
    n_jobs: int | None
    categories: Sequence[str | int] | None

    def _seed(self) -> int:
        return seed_of(self.random_state)

    def _threads(self) -> int | None:
        if self.n_jobs is None or self.n_jobs == 1:  # joblib takes longer than a small fit.
            return self.n_jobs
        return min(int(effective_n_jobs(self.n_jobs)), _MOST_THREADS)

    def _forget_fit(self) -> None:
        """If a fit fails or is interrupted, nothing of the last one may answer in its place."""
        for name in list(vars(self)):
            if name in self._fit_state or (name.endswith("_") and not name.startswith("_")):
                delattr(self, name)

    def _keep_names(self, frame: list[Column]) -> None:
        """scikit-learn would keep only names that are strings, and only of frames that it knows."""
        self.n_features_in_: int = len(frame)
        self.feature_names_in_ = np.array([column[0] for column in frame], dtype=object)

    def _refuse_options_for_frames(self) -> None:
        for name in ("columns", "ignore", "missing"):
            if getattr(self, name) is not None:
                raise InputError(f"`{name}` needs a frame with named columns, and X is not one.")

    def _category_names(self, frame: list[Column]) -> list[str]:
        if isinstance(self.categories, str | Integral):
            raise InputError(f"categories must be a list, found {self.categories!r}.")
        names = []
        for column in () if self.categories is None else self.categories:
            is_whole = isinstance(column, Integral) and not isinstance(column, bool)
            if is_whole and 0 <= int(column) < len(frame):
                names.append(frame[int(column)][0])
            elif isinstance(column, str) or any(str(column) == name for name, *_ in frame):
                names.append(str(column))
            else:
                raise InputError(
                    f"categories must be names, or positions from 0 to {len(frame) - 1}, "
                    f"found {column!r}."
                )
        return names

    def _check_array(self, X: Any, takes_nan: bool, **checks: Any) -> NDArray[np.float64]:
        finite = "allow-nan" if takes_nan else True
        return np.asarray(
            validate_data(self, X, dtype=np.float64, order="C", ensure_all_finite=finite, **checks)
        )

    def _summary_html(self) -> str:
        raise NotImplementedError

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_format": self._pickle_format}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        if (found := state.pop("_format")) > self._pickle_format:
            raise InputError(
                f"This pickle has format {found}, and posterity {__version__} reads up to "
                f"{self._pickle_format}. Upgrade posterity."
            )
        super().__setstate__(state)

    # In a notebook, the findings take the place of scikit-learn's diagram once there are any.
    @property
    def _repr_html_(self) -> Callable[[], str]:
        if self.__sklearn_is_fitted__():
            return self._summary_html
        return super()._repr_html_  # type: ignore[no-any-return]

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        if self.__sklearn_is_fitted__():
            return {"text/plain": repr(self), "text/html": self._repr_html_()}
        return dict(super()._repr_mimebundle_(**options))
