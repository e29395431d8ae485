"""The half of Posterity that needs torch. Use it through `posterity.posthoc` and `.training`."""

from posterity._torch import require_matching_torch

require_matching_torch(__path__[0])

from posterity_torch._compare import Comparison, compare  # noqa: E402
from posterity_torch._scores import score  # noqa: E402
from posterity_torch._fmgp import FMGP  # noqa: E402
from posterity_torch._mfvi import MFVI  # noqa: E402
from posterity_torch._posterior import Posterior, load  # noqa: E402
from posterity_torch._sngp import SNGP  # noqa: E402

__all__ = [
    "FMGP",
    "MFVI",
    "SNGP",
    "Posterior",
    "Comparison",
    "compare",
    "load",
    "score",
]
