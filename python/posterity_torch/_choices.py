"""laplace-torch's enumerations. Each member is the string that it stands for."""

from enum import StrEnum

Likelihood = StrEnum("Likelihood", "REGRESSION CLASSIFICATION REWARD_MODELING")
SubsetOfWeights = StrEnum("SubsetOfWeights", "ALL LAST_LAYER SUBNETWORK")
HessianStructure = StrEnum("HessianStructure", "FULL KRON DIAG LOWRANK GP")
PredType = StrEnum("PredType", "GLM NN GP")
LinkApprox = StrEnum("LinkApprox", "MC PROBIT BRIDGE BRIDGE_NORM")
TuningMethod = StrEnum("TuningMethod", "MARGLIK GRIDSEARCH")
PriorStructure = StrEnum("PriorStructure", "SCALAR DIAG LAYERWISE")
FeatureReduction = StrEnum("FeatureReduction", "PICK_FIRST PICK_LAST AVERAGE")
