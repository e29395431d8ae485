"""Uncertainty for a trained PyTorch network. It needs the package posterity-torch."""

from posterity._torch import require_posterity_torch

require_posterity_torch()

from posterity_torch import *  # noqa: E402, F403
from posterity_torch import __all__ as __all__  # noqa: E402
