"""The known rows of a prediction, as core takes them: inputs, labels, weights and subjects."""

from __future__ import annotations

import functools
import re
import sys
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import column_or_1d

from posterity import _core
from posterity._core import InputError
from posterity._distributions import Floats


class Known(NamedTuple):
    """All that a fit is made from."""

    inputs: Floats
    targets: Floats
    columns: list[_core._Variable]
    target_name: str
    classes: list[str]
    parameters: dict[str, Any]
    seed: int
    times: dict[str, tuple[bool | None, list[float], str]] | None = None
    weights: Floats | None = None
    groups: Floats | None = None
    label_type: str = ""


@functools.cache
def array_columns(count: int) -> list[_core._Variable]:
    return [(f"x{j}", "", [], np.nan, np.nan, [], False) for j in range(count)]


def row_weights(sample_weight: ArrayLike | None) -> Floats | None:
    if sample_weight is None:
        return None
    weights = np.array(sample_weight, dtype=np.float64)
    if weights.ndim != 1 or weights.size == 0:
        raise InputError(f"sample_weight needs one number a row, found the shape {weights.shape}.")
    return weights


def subject_numbers(groups: ArrayLike | None) -> Floats | None:
    """Numbers them. A row with None or NaN is a subject of its own."""
    if groups is None:
        return None
    numbers: dict[Any, int] = {}
    labels = column_or_1d(np.asarray(groups, dtype=object)).tolist()
    keys = [object() if is_gap(label) or label != label else label for label in labels]
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], dtype=np.float64)


def typed_labels(names: list[str], label_type: str) -> NDArray[Any]:
    """The classes that a saved fit has as text. `label_type` is the name of their NumPy type."""
    if label_type == "bool":
        return np.array([name == "True" for name in names])
    if not label_type and all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", name) for name in names):
        label_type = "int64"
    if not re.fullmatch(r"u?int(8|16|32|64)|float(16|32|64)", label_type):
        return np.array(names, dtype=object if label_type == "object" else None)
    try:
        return np.array(names).astype(label_type)
    except (ValueError, OverflowError) as error:
        raise InputError(f"The fit's classes are not of its type {label_type}.") from error


def is_gap(label: Any) -> bool:
    return label is None or label is getattr(sys.modules.get("pandas"), "NA", None)


def is_plain(array: Any, dimensions: int) -> bool:
    """Whether scikit-learn's checks, which take longer than a small fit, would change nothing."""
    return (
        type(array) is np.ndarray
        and array.ndim == dimensions
        and array.dtype == np.float64
        and array.size > 0
        and bool(np.isfinite(array).all())
    )
