"""What PFNRegressor does differently for several targets."""

from __future__ import annotations

import os
from typing import Any

import numpy as np
from sklearn.utils.validation import check_array

from posterity import _core
from posterity._core import InputError
from posterity._distributions import Floats


def has_several_columns(y: Any) -> bool:
    shape = y.shape if hasattr(y, "shape") else np.shape(np.asarray(y))
    return len(shape) == 2 and shape[1] > 1


def read_several(y: Any) -> tuple[Floats, list[str]]:
    """The targets in an array of their own, and no classes."""
    return np.array(check_array(y, dtype=np.float64, input_name="y")), []


def fit_several(known: dict[str, Any], y: Any, model: Any, threads: int | None) -> _core.JointFit:
    """`known` has the fields of `Known`."""
    settings = known["parameters"]
    given = {name: settings[name] for name in ("chains", "draws", "warmup", "steps")}
    given["engine"] = None if settings["engine"] == "pfn" else settings["engine"]
    given["model"] = None if model == _core.PredictModel.shipped()[0] else model
    given["groups"] = known["groups"]
    for name, value in given.items():
        if value is not None:
            raise InputError(f"`{name}` is for one target, and y has several.")
    names = [str(name) for name in getattr(y, "columns", ())]
    return _core.JointFit(known, names, threads)


def require_one_target(fit: _core.PredictFit, what: str) -> None:
    if isinstance(fit, _core.JointFit):
        raise InputError(f"{what} is for one target, and this fit has several.")


def load_fit(path: str | os.PathLike[str]) -> _core.PredictFit:
    return (_core.JointFit if _core.JointFit.is_saved_in(path) else _core.PredictFit).load(path)


def fit_from_bytes(stored: bytes) -> _core.PredictFit:
    is_joint = _core.JointFit.is_start_of_fit(stored)
    return (_core.JointFit if is_joint else _core.PredictFit).from_bytes(stored)
