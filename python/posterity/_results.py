"""What a fitted estimator returns on request."""

from dataclasses import dataclass, field
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from posterity import _core


@dataclass(frozen=True)
class Plot:
    """An SVG image, which a notebook shows by itself."""

    svg: str = field(repr=False)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the image as an SVG file."""
        _core.write_file(path, self.svg)

    def _repr_svg_(self) -> str:
        return self.svg


@dataclass(frozen=True, eq=False)
class Profiles:
    """What the clusters are like, in the table's own units.

    Weights enter all but `sizes`, `uncertain` and `outliers`. The column of a category has NaN for
    its means, standard deviations and medians.
    """

    columns: list[str]
    sizes: NDArray[np.intp]
    """The rows in each cluster."""
    uncertain: NDArray[np.intp]
    """The rows in each cluster whose probability is under 0.9."""
    outliers: NDArray[np.intp]
    """The rows in each cluster that are outliers, and so left out of `means` and `sds`."""
    means: NDArray[np.float64]
    """Clusters by columns."""
    sds: NDArray[np.float64]
    """Clusters by columns."""
    overall_means: NDArray[np.float64]
    overall_sds: NDArray[np.float64]
    separation: NDArray[np.float64]
    """For each column, the share of its variance that lies between clusters."""
    ranking: NDArray[np.intp]
    """The columns' positions, from the most separating to the least."""
    categories: dict[str, dict[str, Any]]
    """For each category: its `levels`, `counts` (clusters by levels) and Cramér's V as
    `association`."""
    shares: NDArray[np.float64]
    """Each cluster's share of the rows, or of their weight."""
    medians: NDArray[np.float64]
    """Clusters by columns."""
    descriptions: list[str]
    """For each cluster, a sentence on what sets it apart."""


class Imputation(NamedTuple):
    """Three copies of the table, which differ only in the cells that were missing.

    A category's cells are positions in the estimator's `categories_`.
    """

    values: NDArray[np.float64]
    low: NDArray[np.float64]
    high: NDArray[np.float64]


@dataclass(frozen=True)
class Explanation:
    """Each input's part in each row's answer. As an array it is the contributions."""

    contributions: NDArray[np.float64]
    """Rows by `columns`. A row's sum to its answer less its baseline."""
    baseline: NDArray[np.float64]
    """For each row: the mean answer for typical known rows."""
    columns: list[str]
    importance: NDArray[np.float64]
    """For each column: the mean size of its contributions."""
    classes: NDArray[Any] | None
    """For each row: the class whose probability is explained. That is the second of two, or else
    the row's most probable."""

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[np.float64]:
        return np.array(self.contributions, dtype=dtype, copy=copy)
