"""Takes pandas and polars frames apart, without importing either library."""

import sys
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

# A name, core's type, the values with NaN for a gap, and the levels that they may point to.
Column: TypeAlias = tuple[str, int, NDArray[np.float64], list[str]]
_NUMBER, _CATEGORY, _TIME, _TEXT = range(4)


def named_columns(X: Any) -> list[Column] | None:
    """The columns of a frame that has names. None for anything else, which counts as an array."""
    if _is_frame(X, "pandas") and any(isinstance(name, str) for name in X.columns):
        return [_pandas_column(str(name), column) for name, column in X.items()]
    if _is_frame(X, "polars") and X.width > 0:
        return [_polars_column(column) for column in X.get_columns()]
    return None


def number_columns(names: Iterable[str], values: NDArray[np.float64]) -> list[Column]:
    return [(name, _NUMBER, column, []) for name, column in zip(names, values.T, strict=True)]


def _is_frame(X: Any, library: str) -> bool:
    return library in sys.modules and isinstance(X, sys.modules[library].DataFrame)


def _levels(name: str, kind: int, cells: Iterable[Any]) -> Column:
    codes: dict[str, int] = {}
    values = [np.nan if cell is None else codes.setdefault(str(cell), len(codes)) for cell in cells]
    return name, kind, np.array(values, np.float64), list(codes)


def _pandas_column(name: str, column: Any) -> Column:
    if column.dtype.kind in "iuf":
        return name, _NUMBER, column.to_numpy(np.float64, na_value=np.nan), []
    cells = zip(column.tolist(), column.isna().tolist(), strict=True)
    kind = _CATEGORY if column.dtype.name == "category" else _TEXT
    return _levels(name, kind, (None if is_missing else cell for cell, is_missing in cells))


def _polars_column(column: Any) -> Column:
    if column.dtype.is_numeric():
        return column.name, _NUMBER, column.cast(float).to_numpy(), []
    declared = (sys.modules["polars"].Categorical, sys.modules["polars"].Enum)
    kind = _CATEGORY if isinstance(column.dtype, declared) else _TEXT
    return _levels(column.name, kind, column.to_list())
