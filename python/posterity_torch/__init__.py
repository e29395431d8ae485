"""The half of Posterity that needs torch. Use it through `posterity.posthoc` and `.training`."""

# The check must come before the extension loads.
# ruff: noqa: E402
try:
    from posterity._torch import require_matching_torch
except ModuleNotFoundError as error:
    if error.name not in ("posterity", "posterity._torch"):
        raise
    raise ImportError(
        "posterity-torch needs the package posterity from the same checkout. Run `pip install .` "
        "in its root."
    ) from error

require_matching_torch(__path__[0])

import torch  # noqa: F401  It loads the libraries that the extension links.

from posterity_torch._backends import (
    AsdlEF,
    AsdlGGN,
    AsdlHessian,
    BackPackEF,
    BackPackGGN,
    CurvlinopsEF,
    CurvlinopsGGN,
    CurvlinopsHessian,
    EFInterface,
    GGNInterface,
)
from posterity_torch._choices import (
    FeatureReduction,
    HessianStructure,
    Likelihood,
    LinkApprox,
    PredType,
    PriorStructure,
    SubsetOfWeights,
    TuningMethod,
)
from posterity_torch._compare import Comparison, compare
from posterity_torch._ella import ELLA
from posterity_torch._fmgp import FMGP
from posterity_torch._laplace import Laplace
from posterity_torch._marglik import marglik_training
from posterity_torch._mfvi import MFVI
from posterity_torch._posterior import Posterior, load
from posterity_torch._presets import (
    DiagLaplace,
    DiagLLLaplace,
    DiagSubnetLaplace,
    FullLaplace,
    FullLLLaplace,
    FullSubnetLaplace,
    FunctionalLaplace,
    FunctionalLLLaplace,
    KronLaplace,
    KronLLLaplace,
    LowRankLaplace,
)
from posterity_torch._scores import score
from posterity_torch._sngp import SNGP
from posterity_torch._subnetworks import (
    LargestMagnitudeSubnetMask,
    LargestVarianceDiagLaplaceSubnetMask,
    LargestVarianceSWAGSubnetMask,
    LastLayerSubnetMask,
    ModuleNameSubnetMask,
    ParamNameSubnetMask,
    RandomSubnetMask,
    ScoreBasedSubnetMask,
    SubnetMask,
)
from posterity_torch._valla import VaLLA

__all__ = [
    "ELLA",
    "FMGP",
    "MFVI",
    "SNGP",
    "AsdlEF",
    "AsdlGGN",
    "AsdlHessian",
    "BackPackEF",
    "BackPackGGN",
    "Comparison",
    "CurvlinopsEF",
    "CurvlinopsGGN",
    "CurvlinopsHessian",
    "DiagLLLaplace",
    "DiagLaplace",
    "DiagSubnetLaplace",
    "EFInterface",
    "FeatureReduction",
    "FullLLLaplace",
    "FullLaplace",
    "FullSubnetLaplace",
    "FunctionalLLLaplace",
    "FunctionalLaplace",
    "GGNInterface",
    "HessianStructure",
    "KronLLLaplace",
    "KronLaplace",
    "Laplace",
    "LargestMagnitudeSubnetMask",
    "LargestVarianceDiagLaplaceSubnetMask",
    "LargestVarianceSWAGSubnetMask",
    "LastLayerSubnetMask",
    "Likelihood",
    "LinkApprox",
    "LowRankLaplace",
    "ModuleNameSubnetMask",
    "ParamNameSubnetMask",
    "Posterior",
    "PredType",
    "PriorStructure",
    "RandomSubnetMask",
    "ScoreBasedSubnetMask",
    "SubnetMask",
    "SubsetOfWeights",
    "TuningMethod",
    "VaLLA",
    "compare",
    "load",
    "marglik_training",
    "score",
]
