"""laplace-torch's class for each pair of weights and structure. Each only sets two defaults."""

from typing import Any

from posterity_torch._laplace import Laplace
from posterity_torch._networks import Model


class _Preset(Laplace):
    _positional = ("sigma_noise", "prior_precision", "prior_mean", "temperature", "enable_backprop")

    def __init__(self, model: Model, likelihood: str, *values: Any, **options: Any) -> None:
        subset, structure = self._defaults
        first = ["subnetwork_indices"] * (subset == "subnetwork") + ["n_subset"] * (
            structure == "gp"
        )
        names = [*first, *self._positional][: len(values)]
        super().__init__(model, likelihood, **dict(zip(names, values, strict=True)), **options)


class FullLaplace(_Preset):
    _defaults = ("all", "full")


class KronLaplace(_Preset):
    _defaults = ("all", "kron")


class DiagLaplace(_Preset):
    _defaults = ("all", "diag")


class LowRankLaplace(_Preset):
    _defaults = ("all", "lowrank")


class FunctionalLaplace(_Preset):
    _defaults = ("all", "gp")


class FullLLLaplace(_Preset):
    _defaults = ("last_layer", "full")


class KronLLLaplace(_Preset):
    _defaults = ("last_layer", "kron")


class DiagLLLaplace(_Preset):
    _defaults = ("last_layer", "diag")


class FunctionalLLLaplace(_Preset):
    _defaults = ("last_layer", "gp")


class FullSubnetLaplace(_Preset):
    _defaults = ("subnetwork", "full")


class DiagSubnetLaplace(_Preset):
    _defaults = ("subnetwork", "diag")
