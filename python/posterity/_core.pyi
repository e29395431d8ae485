from collections.abc import Callable, Sequence
from os import PathLike
from typing import Any, TypeAlias, TypedDict

import numpy as np
from numpy.typing import NDArray

_Floats: TypeAlias = NDArray[np.float64]
# A column's name, its levels and each row's position among them.
_Category: TypeAlias = tuple[str, list[str], NDArray[np.int32]]

# A column's name, its unit, the numbers that mean missing in it, its range, the levels of a
# category, and whether a dash is zero.
_Variable: TypeAlias = tuple[str, str, list[float], float, float, list[str], bool]
_Frame: TypeAlias = list[tuple[str, int, _Floats, list[str]]]

class _Measurements(TypedDict):
    values: _Floats
    columns: list[_Variable]
    categories: list[_Category]
    warnings: list[str]

class _FittedRows(_Measurements):
    weights: _Floats
    known: NDArray[np.int32]

class _Assignment(TypedDict):
    labels: NDArray[np.int32]
    responsibilities: _Floats
    outliers: NDArray[np.bool_]

class _Clustering(_Assignment):
    count_posterior: _Floats
    fit: ClusterFit
    warnings: list[str]
    diagnostics: dict[str, Any] | None

class _Inputs(TypedDict):
    values: _Floats
    columns: list[_Variable]
    warnings: list[str]

class _Answers(TypedDict):
    means: _Floats
    sds: _Floats
    quantiles: _Floats
    probabilities: _Floats
    warnings: list[str]

# New rows, their targets, the folds, a title, the warnings and the threads.
_Render: TypeAlias = Callable[
    [_Floats | None, _Floats | list[float], int, str, list[str], int | None], str
]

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
        data: _FittedRows,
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
    def has_cheap_stability(self, parameters: dict[str, Any]) -> bool: ...
    def measure_stability(
        self,
        model: ClusterModel,
        parameters: dict[str, Any],
        resamples: int,
        seed: int,
        threads: int | None,
    ) -> _Floats: ...
    def impute(self, level: float, seed: int, threads: int | None) -> dict[str, _Floats]: ...

class PredictModel:
    def __init__(self, name_or_path: str, /) -> None: ...
    @staticmethod
    def shipped() -> list[str]: ...
    @property
    def missing(self) -> bool: ...
    def own_classes(self, labels: list[str], /) -> list[str]: ...

class Distributions:
    def __len__(self) -> int: ...
    def mean(self) -> _Floats: ...
    def variance(self) -> _Floats: ...
    def mode(self) -> _Floats: ...
    def log_density(self, at: _Floats, /) -> _Floats: ...
    def cdf(self, at: _Floats, /) -> _Floats: ...
    def quantile(self, at: _Floats, /) -> _Floats: ...
    def expected_improvement(self, at: _Floats, /) -> _Floats: ...
    def sample(self, count: int, seed: int, /) -> _Floats: ...

class PredictFit:
    def __init__(
        self,
        model: PredictModel,
        inputs: _Floats,
        targets: _Floats,
        columns: list[_Variable],
        target_name: str,
        classes: list[str],
        parameters: dict[str, Any],
        seed: int,
        threads: int | None,
        /,
    ) -> None: ...
    def warnings(self) -> list[str]: ...
    def diagnostics(self) -> dict[str, Any] | None: ...
    def takes_missing(self) -> bool: ...
    def match(
        self, frame: _Frame, parameters: dict[str, Any], threads: int | None, /
    ) -> tuple[_Floats, list[str]]: ...
    def answers(
        self, queries: _Floats, levels: Sequence[float], threads: int | None, /
    ) -> _Answers: ...
    def distributions(
        self, queries: _Floats, threads: int | None, /
    ) -> tuple[Distributions, list[str]]: ...
    def validation(self, folds: int, threads: int | None, /) -> dict[str, Any]: ...
    summary_text: _Render
    summary_html: _Render
    plot_svg: _Render
    report_html: _Render

def choose_inputs(
    frame: _Frame, model: PredictModel, parameters: dict[str, Any], threads: int | None, /
) -> _Inputs: ...
def read_frame(
    frame: _Frame,
    fitted: list[_Variable] | None,
    parameters: dict[str, Any],
    threads: int | None,
) -> _Measurements: ...
def drift(fitted: _Floats, points: _Floats, columns: list[_Variable]) -> list[str]: ...
def cluster(
    model: ClusterModel,
    data: _FittedRows,
    parameters: dict[str, Any],
    seed: int,
    threads: int | None,
) -> _Clustering: ...
def stream_columns(stream: object, /) -> _Frame: ...
def pack_stream(stream: object, /) -> bytes: ...
def check_table_size(rows: int, columns: int, source: str, /) -> None: ...
def write_file(path: str | PathLike[str], text: str) -> None: ...
def score_regression(targets: _Floats, mean: _Floats, sd: _Floats) -> dict[str, Any]: ...
def score_classification(
    labels: NDArray[np.int32], probabilities: _Floats, bins: int
) -> dict[str, Any]: ...
def ood_auc(familiar: _Floats, unfamiliar: _Floats) -> float: ...
def reliability_svg(
    curves: list[tuple[str, _Floats, _Floats]], promised_title: str, observed_title: str
) -> str: ...
