"""Takes pandas and polars frames apart, without importing either library."""

import sys
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

# Numbers with NaN for a missing cell, or text with "" for one.
Cells: TypeAlias = NDArray[np.float64] | list[str]


def named_columns(X: Any) -> list[tuple[str, Cells]] | None:
    """The columns of a frame that has names. None for anything else, which counts as an array."""
    if _is_frame(X, "pandas") and any(isinstance(name, str) for name in X.columns):
        return [(str(name), _pandas_cells(column)) for name, column in X.items()]
    if _is_frame(X, "polars") and X.width > 0:
        return [(column.name, _polars_cells(column)) for column in X.get_columns()]
    return None


def _is_frame(X: Any, library: str) -> bool:
    return library in sys.modules and isinstance(X, sys.modules[library].DataFrame)


def _pandas_cells(column: Any) -> Cells:
    if column.dtype.kind in "iuf":
        return np.asarray(column.to_numpy(np.float64, na_value=np.nan))
    # In brackets, the numbers of a declared category are not taken for measurements.
    is_coded = column.dtype.name == "category" and column.cat.categories.dtype.kind in "iuf"
    text = "[{}]" if is_coded else "{}"
    cells = zip(column.tolist(), column.isna().tolist(), strict=True)
    return ["" if is_missing else text.format(value) for value, is_missing in cells]


def _polars_cells(column: Any) -> Cells:
    if column.dtype.is_numeric():
        return np.asarray(column.cast(float).to_numpy())
    return ["" if value is None else str(value) for value in column.to_list()]
