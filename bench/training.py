"""Data sets a second in training, beside the pfns package. Run it with scripts/peers.

Both train a transformer with a token for each row, of the same width, depth, heads, buckets and
number of feed-forward weights, on the same Gaussian process prior with the same shapes of batch.
"""

import argparse
import contextlib
import io
import os
import random
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pfns.batch_shape_sampler import BatchShape, BatchShapeSamplerConfig
from pfns.model.criterions import BarDistributionConfig
from pfns.model.transformer_config import TransformerConfig
from pfns.optimizer import OptimizerConfig
from pfns.priors import fast_gp
from pfns.priors.prior import AdhocPriorConfig
from pfns.train import MainConfig
from pfns.train import train as train_peer
from scipy.stats import norm

from posterity.training import Progress, train

BATCH, COLUMNS, MAX_ROWS, QUERIES = 32, 5, 100, 48
WIDTH, HEADS, BLOCKS, GATED_HIDDEN, BUCKETS = 64, 4, 4, 96, 512
UNTIMED = 20


@dataclass(frozen=True)
class SameShapes(BatchShapeSamplerConfig):  # type: ignore[misc]
    """Context sizes and lengths distributed as in our trainer."""

    def sample_batch_shape(self, epoch: int, step: int) -> BatchShape:
        context = int(random.Random(step).random() ** 2 * (MAX_ROWS + 1))
        return BatchShape(BATCH, -(-(context + QUERIES) // 16) * 16, COLUMNS, context)


def rate(times: list[float]) -> float:
    return BATCH * (len(times) - 1 - UNTIMED) / (times[-1] - times[UNTIMED])


def peer_rate(steps: int, threads: int, bfloat16: bool) -> float:
    torch.set_num_threads(threads)
    times: list[float] = []

    def draw(*args: Any, **kwargs: Any) -> Any:
        times.append(time.perf_counter())
        return fast_gp.get_batch(*args, **kwargs)

    kernel = {"noise": 1e-4, "outputscale": 1.0, "lengthscale": 0.6}
    borders = norm.ppf(np.linspace(1e-5, 1 - 1e-5, BUCKETS + 1)).tolist()
    config = MainConfig(
        priors=[
            AdhocPriorConfig(get_batch_methods=[draw], prior_kwargs={"hyperparameters": kernel})
        ],
        optimizer=OptimizerConfig("adamw", lr=1e-3),
        model=TransformerConfig(
            criterion=BarDistributionConfig(borders, full_support=True),
            emsize=WIDTH,
            nhid=GATED_HIDDEN * 3 // 2,
            nlayers=BLOCKS,
            nhead=HEADS,
            features_per_group=COLUMNS,
            attention_between_features=False,
        ),
        batch_shape_sampler=SameShapes(),
        epochs=1,
        steps_per_epoch=steps,
        train_mixed_precision=bfloat16,
        scheduler="constant",
        verbose=False,
        num_workers=0,
    )
    with contextlib.redirect_stdout(io.StringIO()):
        train_peer(config, device="cpu", reusable_config=False)
    return rate(times)


def our_rate(steps: int, threads: int) -> float:
    times: list[float] = []

    def note(progress: Progress) -> None:
        if not progress.validation:
            times.append(time.perf_counter())

    with tempfile.TemporaryDirectory() as folder:
        recipe = Path(folder) / "timed.toml"
        recipe.write_text(
            f'[model]\nname = "timed"\ndescription = ""\narchitecture = "pfn"\nprior = "gp"\n'
            f"max_rows = {MAX_ROWS}\nmin_columns = {COLUMNS}\nmax_columns = {COLUMNS}\n"
            f"queries = {QUERIES}\nwidth = {WIDTH}\nheads = {HEADS}\nhidden = {GATED_HIDDEN}\n"
            f"blocks = {BLOCKS}\nbuckets = {BUCKETS}\n"
            f"[training]\nseed = 1\nweight_decay = 0\ncheckpoint_every = {steps}\n"
            f"validation_sets = 1\n[[stage]]\nsteps = {steps}\nwarmup_steps = 0\n"
            f"batch = {BATCH}\nlearning_rate = 0.001\n"
        )
        train(recipe, threads=threads, progress=note)
    return rate(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=150)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()
    ours = our_rate(options.steps, options.threads)
    print(f"Posterity: {ours:.0f} data sets a second on {options.threads} threads")
    for name, bfloat16 in (("float32", False), ("bfloat16", True)):
        peer = peer_rate(options.steps, options.threads, bfloat16)
        print(f"pfns in {name}: {peer:.0f}, so Posterity is {ours / peer:.1f} times as fast")


if __name__ == "__main__":
    main()
