"""Takes frames apart into typed columns, without importing the libraries that made them."""

import datetime
import sys
from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from posterity import _core

# A name, core's type, the values with NaN for a gap, and the levels that they may point to.
Column: TypeAlias = tuple[str, int, NDArray[np.float64], list[str]]
_NUMBER, _CATEGORY, _TIME, _TEXT = range(4)
_EXACT = 2**53  # Up to here a double holds every whole number.
_SECOND = np.timedelta64(1, "s")


def named_columns(X: Any, fitted: Iterable[str] | None = None) -> list[Column] | None:
    """The columns of a frame that has names. None for anything else, which counts as an array.

    pandas' default of 0, 1, 2 is no names, unless the `fitted` names are all among those.
    """
    if "pandas" in sys.modules and isinstance(X, sys.modules["pandas"].DataFrame):
        names = [str(name) for name in X.columns]
        is_default = list(X.columns) == list(range(len(names)))
        if is_default and (fitted is None or not set(fitted) <= set(names)):
            return None
        return [_pandas_column(str(name), column) for name, column in X.items()]
    # A single series has a stream too, but no columns.
    if hasattr(X, "__arrow_c_stream__") and (
        hasattr(type(X), "schema") or hasattr(type(X), "columns")
    ):
        return _core.stream_columns(X.__arrow_c_stream__()) or None
    return None


def number_columns(names: Iterable[str], values: NDArray[np.float64]) -> list[Column]:
    return [(name, _NUMBER, column, []) for name, column in zip(names, values.T, strict=True)]


def with_names_as_text(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """`columns` and `ignore` may name columns as the frame does, by integers or tuples."""
    spelled = dict(parameters)
    for key in ("columns", "ignore"):
        if isinstance(names := parameters.get(key), Iterable) and not isinstance(names, str):
            spelled[key] = [str(n) if isinstance(n, Integral | tuple) else n for n in names]
    return spelled


def _zone_name(zone: Any) -> str:
    """Of zoneinfo's, pytz's, dateutil's or a fixed offset."""
    if (offset := zone.utcoffset(None)) is not None:
        return str(datetime.timezone(offset))
    return str(getattr(zone, "_filename", zone)).rpartition("zoneinfo/")[2]


def _level(value: Any) -> str:
    """As core spells the entries of Arrow's dictionaries."""
    if isinstance(value, bool):
        return str(value).lower()
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _pandas_column(name: str, column: Any) -> Column:
    """What pandas keeps in Arrow's arrays comes by Arrow's stream. The rest lies in NumPy's, where
    pandas needs no pyarrow and a column may mix types."""
    pandas = sys.modules["pandas"]
    if isinstance(column.array, pandas.arrays.ArrowExtensionArray):
        table = sys.modules["pyarrow"].table({name: column.array.__arrow_array__()})
        return _core.stream_columns(table.__arrow_c_stream__())[0]
    if column.dtype.name == "category":
        codes = column.array.codes
        levels = [_level(value) for value in column.array.categories.tolist()]
        return name, _CATEGORY, np.where(codes < 0, np.nan, codes), levels
    if column.dtype == object and pandas.api.types.infer_dtype(column) != "string":
        column = column.infer_objects()
    kind = column.dtype.kind
    if kind == "m":
        return name, _NUMBER, column.to_numpy() / _SECOND, []
    if kind == "M":
        zone = [_zone_name(column.dt.tz)] if column.dt.tz else []
        utc = column.dt.tz_convert(None) if column.dt.tz else column
        return name, _TIME, (utc.to_numpy() - np.datetime64(0, "s")) / _SECOND, zone
    if kind in "biuf":
        values = column.to_numpy(np.float64, na_value=np.nan)
        if kind == "b":
            return name, _CATEGORY, values, ["false", "true"]
        if kind == "f" or not (np.abs(values) >= _EXACT).any():
            return name, _NUMBER, values, []
    places: dict[str, int] = {}
    cells = zip(column.tolist(), column.isna().tolist(), strict=True)
    codes = [np.nan if gap else places.setdefault(str(cell), len(places)) for cell, gap in cells]
    return name, _TEXT, np.array(codes, np.float64), list(places)
