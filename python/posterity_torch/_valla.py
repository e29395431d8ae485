"""VaLLA, under BayesiPy's names."""

from typing import Any

from posterity_torch import _native
from posterity_torch._inputs import Model, Reader, network_of
from posterity_torch._laplace import one_number
from posterity_torch._posterior import task_of
from posterity_torch._sparse import SparsePosterior, sparse_options


class VaLLA(SparsePosterior, method="valla", core=_native.VaLLA):
    """A sparse Gaussian process on the network's tangent kernel.

    `inducing_locations` is "kmeans", "random", or an array with `inducing_classes`. The points,
    `prior_precision` and `noise_variance` are trained from where they start. With validation data,
    `fit` ends at the best score once one is no better.
    """

    def __init__(
        self,
        model: Model,
        likelihood: str,
        noise_variance: float | None = None,
        prior_precision: float = 1.0,
        inducing_locations: Any = None,
        inducing_classes: Any = None,
        num_inducing: int | None = None,
        y_mean: Any = 0.0,
        y_std: Any = 1.0,
        seed: int = 0,
        *,
        alpha: float = 1.0,
        dict_key_x: str = "input_ids",
        dict_key_y: str = "labels",
    ) -> None:
        core = _native.VaLLA(
            network_of(model),
            task_of(likelihood, y_mean, y_std),
            sparse_options(
                inducing_locations, inducing_classes, num_inducing, noise_variance, alpha, seed
            ),
            one_number(prior_precision, "prior_precision"),
        )
        super().__init__(model, core, Reader(dict_key_x, dict_key_y))

    @property
    def prior_precision(self) -> float:
        return float(self._core.prior_precision())
