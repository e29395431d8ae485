"""VaLLA, under BayesiPy's and laplace-torch's names."""

from typing import Any, ClassVar

from torch import Tensor

from posterity import InputError
from posterity_torch import _native
from posterity_torch._inputs import Reader
from posterity_torch._linearised import Linearised, one_number
from posterity_torch._networks import Model, network_of
from posterity_torch._posterior import task_of
from posterity_torch._sparse import SparsePosterior, sparse_options


class VaLLA(Linearised, SparsePosterior, method="valla", core=_native.VaLLA):
    """A sparse Gaussian process on the network's tangent kernel.

    `inducing_locations` is "kmeans", "random", or an array with `inducing_classes`. The points,
    `prior_precision` and `noise_variance` are trained from where they start, which by default the
    data decide. With validation data, `fit` ends at the best score once one is no better.

    `fit` takes 100 steps at a rate of 0.001 by default, and `alpha` is as for FMGP. Points that are
    integers, such as tokens, stay where they are. Of batches with several lengths, the commonest
    gives the points.
    """

    _schedule: ClassVar[dict[str, Any]] = {"iterations": 100, "lr": 1e-3}

    def __init__(
        self,
        model: Model,
        likelihood: str,
        noise_variance: float | None = None,
        prior_precision: float | None = None,
        inducing_locations: Any = None,
        inducing_classes: Any = None,
        num_inducing: int | None = None,
        y_mean: Any = 0.0,
        y_std: Any = 1.0,
        seed: int = 0,
        *,
        sigma_noise: float | None = None,
        alpha: float = 1.0,
        dict_key_x: str = "input_ids",
        dict_key_y: str = "labels",
    ) -> None:
        if sigma_noise is not None:
            sigma = one_number(sigma_noise, "sigma_noise")
            if noise_variance is not None or not sigma > 0:
                raise InputError("Pass a sigma_noise above zero, or its square as noise_variance.")
            noise_variance = sigma**2
        core = _native.VaLLA(
            network_of(model),
            task_of(likelihood, y_mean, y_std),
            sparse_options(
                inducing_locations, inducing_classes, num_inducing, noise_variance, alpha, seed
            ),
            None if prior_precision is None else one_number(prior_precision, "prior_precision"),
        )
        super().__init__(model, core, Reader(dict_key_x, dict_key_y))

    @property
    def sigma_noise(self) -> float | Tensor:
        return self.noise_variance**0.5

    @property
    def prior_precision(self) -> float:
        return float(self._core.prior_precision())
