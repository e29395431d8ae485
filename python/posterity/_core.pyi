from os import PathLike
from typing import Any, TypeAlias, TypedDict

import numpy as np
from numpy.typing import NDArray

_Floats: TypeAlias = NDArray[np.float64]
# A column's name, its unit, the numbers that mean missing in it, and its range.
_Column: TypeAlias = tuple[str, str, list[float], float, float]
# A column's name, its levels and each row's position among them.
_Category: TypeAlias = tuple[str, list[str], NDArray[np.int32]]

class _Measurements(TypedDict):
    values: _Floats
    columns: list[_Column]
    categories: list[_Category]
    warnings: list[str]

class _Assignment(TypedDict):
    labels: NDArray[np.int32]
    responsibilities: _Floats
    outliers: NDArray[np.bool_]

class _Clustering(_Assignment):
    count_posterior: _Floats
    fit: ClusterFit
    warnings: list[str]
    diagnostics: dict[str, Any] | None

__version__: str

class InputError(ValueError): ...

class ClusterModel:
    def __init__(self, name_or_path: str) -> None: ...
    @staticmethod
    def shipped() -> list[str]: ...

class ClusterFit:
    def __init__(self, text: str) -> None: ...
    def to_json(self) -> str: ...
    def assign(self, points: _Floats, threads: int | None) -> _Assignment: ...

class Findings:
    def __init__(
        self,
        points: _Floats,
        columns: list[str],
        categories: list[_Category],
        labels: NDArray[np.int32],
        responsibilities: _Floats,
        outliers: NDArray[np.bool_],
        count_posterior: _Floats,
        warnings: list[str],
    ) -> None: ...
    def summary_text(self, title: str = "") -> str: ...
    def summary_html(self, title: str = "") -> str: ...
    def plot_svg(self, title: str = "") -> str: ...
    def report_html(self, title: str = "") -> str: ...
    def profiles(self) -> dict[str, Any]: ...
    def impute(self, level: float, seed: int, threads: int | None) -> dict[str, _Floats]: ...

def read_frame(
    frame: list[tuple[str, _Floats | list[str]]],
    fitted: list[_Column] | None,
    parameters: dict[str, Any],
    threads: int | None,
) -> _Measurements: ...
def cluster(
    model: ClusterModel,
    points: _Floats,
    parameters: dict[str, Any],
    seed: int,
    threads: int | None,
) -> _Clustering: ...
def write_file(path: str | PathLike[str], text: str) -> None: ...
def score_regression(targets: _Floats, mean: _Floats, sd: _Floats) -> dict[str, Any]: ...
def score_classification(
    labels: NDArray[np.int32], probabilities: _Floats, bins: int
) -> dict[str, Any]: ...
def ood_auc(familiar: _Floats, unfamiliar: _Floats) -> float: ...
def reliability_svg(
    curves: list[tuple[str, _Floats, _Floats]], promised_title: str, observed_title: str
) -> str: ...
