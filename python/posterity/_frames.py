"""Takes pandas and polars frames apart, without importing either library."""

import sys
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

# Numbers with NaN for a missing cell, or text with "" for one.
Cells: TypeAlias = NDArray[np.float64] | list[str]


def named_columns(X: Any, *, mark_codes: bool = True) -> list[tuple[str, Cells]] | None:
    """The columns of a frame that has names. None for anything else, which counts as an array.

    `mark_codes` puts the numbers of a declared category in brackets, so that they are not taken
    for measurements.
    """
    if _is_frame(X, "pandas") and any(isinstance(name, str) for name in X.columns):
        return [(str(name), _pandas_cells(column, mark_codes)) for name, column in X.items()]
    if _is_frame(X, "polars") and X.width > 0:
        return [(column.name, _polars_cells(column)) for column in X.get_columns()]
    return None


def declared_categories(X: Any) -> list[str]:
    """The columns of a frame whose type is that of a category."""
    if _is_frame(X, "pandas"):
        return [str(name) for name, dtype in X.dtypes.items() if dtype.name == "category"]
    kinds = (sys.modules["polars"].Categorical, sys.modules["polars"].Enum)
    return [name for name, dtype in X.schema.items() if isinstance(dtype, kinds)]


def _is_frame(X: Any, library: str) -> bool:
    return library in sys.modules and isinstance(X, sys.modules[library].DataFrame)


def _pandas_cells(column: Any, mark_codes: bool) -> Cells:
    if column.dtype.kind in "iuf":
        return np.asarray(column.to_numpy(np.float64, na_value=np.nan))
    is_coded = column.dtype.name == "category" and column.cat.categories.dtype.kind in "iuf"
    text = "[{}]" if is_coded and mark_codes else "{}"
    cells = zip(column.tolist(), column.isna().tolist(), strict=True)
    return ["" if is_missing else text.format(value) for value, is_missing in cells]


def _polars_cells(column: Any) -> Cells:
    if column.dtype.is_numeric():
        return np.asarray(column.cast(float).to_numpy())
    return ["" if value is None else str(value) for value in column.to_list()]
