"""The predictive distributions of some rows."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from posterity import _core
from posterity._checks import check_answer_size, whole_number
from posterity._core import InputError
from posterity._estimator import RandomState, seed_of

Floats: TypeAlias = NDArray[np.float64]


class Distributions:
    """One distribution for each row, from `PFNRegressor.predict_distribution`.

    As in `scipy.stats`, an argument is broadcast against the rows, which lie along the last axis.
    So it may be one number, one for each row, or a column such as `grid[:, None]`, which gives an
    array of grid points by rows. The rows are independent: there is no joint distribution.
    """

    def __init__(self, body: _core.Distributions) -> None:
        self._body = body

    def __len__(self) -> int:
        return len(self._body)

    def __repr__(self) -> str:
        return f"<Distributions of {len(self)} rows>"

    def mean(self) -> Floats:
        return self._body.mean()

    def var(self) -> Floats:
        return self._body.variance()

    def std(self) -> Floats:
        return np.sqrt(self.var())

    def median(self) -> Floats:
        return self.quantile(0.5)

    def mode(self) -> Floats:
        """A point of highest density."""
        return self._body.mode()

    def log_density(self, y: ArrayLike) -> Floats:
        """In the target's own units."""
        return self._at(self._body.log_density, y)

    def cdf(self, y: ArrayLike) -> Floats:
        """P(Y <= y)."""
        return self._at(self._body.cdf, y)

    def quantile(self, level: ArrayLike) -> Floats:
        """The inverse of `cdf`, for levels strictly between 0 and 1."""
        return self._at(self._body.quantile, level)

    def interval(self, level: float = 0.9) -> tuple[Floats, Floats]:
        """The ends of the central interval that holds the target with probability `level`."""
        if not 0 < level < 1:
            raise InputError(f"level must lie between 0 and 1, found {level}.")
        return self.quantile((1 - level) / 2), self.quantile((1 + level) / 2)

    def expected_improvement(self, best: ArrayLike, *, minimize: bool = False) -> Floats:
        """E[max(Y - best, 0)], or with `minimize` E[max(best - Y, 0)]."""
        gain = self._at(self._body.expected_improvement, best)
        return np.maximum(gain - (self.mean() - np.asarray(best)), 0) if minimize else gain

    def sample(self, size: int | None = None, random_state: RandomState = None) -> Floats:
        """One draw for each row, or with `size` an array of that many draws by rows."""
        count = 1 if size is None else whole_number(size, "size", 0, 10**9)
        check_answer_size(len(self), count)
        draws = self._body.sample(count, seed_of(random_state))
        return draws[:, 0] if size is None else draws.T

    def _at(self, question: Callable[[Floats], Floats], argument: ArrayLike) -> Floats:
        values = np.asarray(argument, dtype=np.float64)
        rows = len(self)
        if values.shape[-1:] != (rows,):
            if values.shape[-1:] not in ((), (1,)):
                raise InputError(
                    f"Expected one value, or {rows} along the last axis, found the shape "
                    f"{values.shape}. For all rows at several values, pass values[:, None]."
                )
            values = np.broadcast_to(values, (*values.shape[:-1], rows))
        check_answer_size(rows, values.size // rows)
        by_row = np.ascontiguousarray(values.reshape(-1, rows).T)
        return question(by_row).T.reshape(values.shape)
