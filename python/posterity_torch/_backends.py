"""laplace-torch's backends. Here one only names a curvature, and one engine computes them all."""

from typing import Any

from posterity import InputError
from posterity_torch import _native
from posterity_torch._posterior import word


class GGNInterface:
    """The generalised Gauss-Newton matrix, or with `stochastic` the Monte Carlo Fisher."""


class EFInterface:
    """The empirical Fisher."""


class CurvlinopsHessian:
    """The Hessian."""


CurvlinopsGGN = AsdlGGN = BackPackGGN = GGNInterface
CurvlinopsEF = AsdlEF = BackPackEF = EFInterface
AsdlHessian = CurvlinopsHessian

_CURVATURES = {"GGN": "ggn", "EF": "empirical_fisher", "Hessian": "hessian"}
_SETTINGS = {
    "kfac_approx": "kfac_approx",
    "low_rank": "low_rank",
    "mc_samples": "mc_samples",
    "num_samples": "mc_samples",
}


def backend_options(backend: Any, backend_kwargs: dict[str, Any] | None) -> dict[str, Any]:
    """The same request as `Laplace`'s own keywords. laplace-torch's own classes work too."""
    options: dict[str, Any] = {}
    if backend is not None:
        name = getattr(backend, "__name__", str(backend))
        found = [value for key, value in _CURVATURES.items() if key in name]
        if not found:
            raise InputError(f"The backend {name} is not supported. Pass `curvature` instead.")
        options["curvature"] = found[0]
    for key, value in (backend_kwargs or {}).items():
        if key in _SETTINGS:
            options[_SETTINGS[key]] = value
        elif key != "stochastic":
            known = sorted([*_SETTINGS, "stochastic"])
            raise InputError(f"backend_kwargs may hold {known}, found {key!r}.")
        elif value:
            options["curvature"] = "mc_fisher"
    return options


def laplace_options(**given: Any) -> Any:
    defaults = {
        "curvature": "ggn",
        "last_layer_name": None,
        "feature_reduction": "none",
        "subnetwork_indices": None,
        "kfac_approx": "expand",
        "damping": False,
        "low_rank": 10,
        "n_subset": 0,
        "independent_outputs": False,
        "mc_samples": 1,
        "seed": 0,
    }
    chosen = {name: word(value) for name, value in given.items() if value is not None}
    return _native.LaplaceOptions(defaults | chosen)
