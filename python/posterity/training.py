"""Training, which needs the package posterity-torch.

`torchrun --nproc-per-node 2 -m posterity.training RECIPE.toml` trains by a recipe in two processes.
"""

import argparse
import sys

from posterity._core import InputError
from posterity._torch import require_posterity_torch

require_posterity_torch()

from posterity_torch._training import Progress, sample, train  # noqa: E402

__all__ = ["Progress", "sample", "train"]


def _main() -> None:
    parser = argparse.ArgumentParser(
        "posterity.training",
        description="`posterity train`, for torchrun",
        argument_default=argparse.SUPPRESS,
    )
    parser.add_argument("prior", metavar="RECIPE")
    for flag in ("--output", "--checkpoint", "--snapshots", "--device", "--precision"):
        parser.add_argument(flag)
    parser.add_argument("--from", dest="start_from")
    parser.add_argument("--resume", action="store_true")
    parser.add_argument("--overwrite", action="store_true")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--seed", type=int)
    try:
        train(**vars(parser.parse_args()))
    except (InputError, OSError) as error:
        print(error, file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)


if __name__ == "__main__":
    _main()
