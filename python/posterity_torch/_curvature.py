"""Laplace's curvature and Kronecker-factored precision, under laplace-torch's names."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from torch import Tensor

from posterity import InputError

_TRANSPOSED_WEIGHT = 3  # Its role in a saved fit's table of parameters.


def _kronecker_factors(stored: Mapping[str, Tensor], rows: int) -> Iterator[list[Tensor]]:
    """From a fit's tensors: for each parameter, the factors whose product is its curvature."""
    for i, role in enumerate(stored["parameters"][:, 2].tolist()):
        factors = [stored[f"kron.{i}.G"]]
        if f"kron.{i}.A" in stored:
            factors.append(stored[f"kron.{i}.A"] / rows)
        yield factors[::-1] if role == _TRANSPOSED_WEIGHT else factors


def curvature_in(stored: Mapping[str, Tensor], rows: int, cast: Callable[[Tensor], Tensor]) -> Any:
    """`Laplace.H`, from the tensors of a fit to that many rows."""
    if "kron.0.G" in stored:
        return [list(map(cast, factors)) for factors in _kronecker_factors(stored, rows)]
    if "eigenvalues" in stored:
        return cast(stored["eigenvectors"].T), cast(stored["eigenvalues"])
    if "curvature" not in stored:
        raise InputError("hessian_structure='gp' has no curvature over the weights.")
    return cast(stored["curvature"])


class KroneckerPrecision:
    """A posterior precision over P weights, as it was when it was asked for. It is never formed."""

    def __init__(self, matrix: Any) -> None:
        self._matrix = matrix

    def bmm(self, W: Tensor, exponent: float = -1) -> Tensor:
        """Its power times each of the vectors (..., P)."""
        product: Tensor = self._matrix.times(W, exponent)
        return product

    def inv_square_form(self, W: Tensor) -> Tensor:
        """W times its inverse times W', for (B, C, P)."""
        return W @ self.bmm(W).mT

    def diag(self, exponent: float = 1) -> Tensor:
        """The diagonal (P) of its power."""
        diagonal: Tensor = self._matrix.diagonal(exponent)
        return diagonal

    def to_matrix(self, exponent: float = 1) -> Tensor:
        """Its power, written out as (P, P)."""
        matrix: Tensor = self._matrix.dense(exponent)
        return matrix

    def logdet(self) -> Tensor:
        value: Tensor = self._matrix.log_det()
        return value
