"""Linearised Laplace, ELLA and VaLLA beside laplace-torch: scripts/peers bench/posthoc_speed.py.

Both run in this process on one thread, with the same network, loader and rows, and are timed by
processor time. Each row also gives the largest difference between their answers, where the two
compute the same thing.
"""

import argparse
import copy
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import torch
from common import show
from torch import Tensor, nn
from torch.utils.data import DataLoader, TensorDataset
from vision_peers import import_peer

from posterity import posthoc

Row = list[object]

peer = import_peer("laplace")
# The peer's defaults, so that both do the same work.
UNIT = {"prior_precision": 1.0, "sigma_noise": 1.0}


@dataclass
class Problem:
    model: nn.Module
    likelihood: str
    x: Tensor
    y: Tensor
    new: Tensor
    batch: int

    def first(self, rows: int) -> "Problem":
        return replace(self, x=self.x[:rows], y=self.y[:rows])

    @property
    def loader(self) -> DataLoader[Any]:
        return DataLoader(TensorDataset(self.x, self.y), batch_size=self.batch)


def dense_problem() -> Problem:
    layers = [nn.Linear(8, 200), nn.Tanh(), nn.Linear(200, 200), nn.Tanh(), nn.Linear(200, 200)]
    model = nn.Sequential(*layers, nn.Tanh(), nn.Linear(200, 1))
    x = torch.randn(10_000, 8)
    return Problem(model, "regression", x, x[:, :1].sin(), torch.randn(1000, 8), 100)


def convolutional_problem() -> Problem:
    model = nn.Sequential(
        *[nn.Conv2d(1, 16, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)],
        *[nn.Conv2d(16, 32, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2), nn.AvgPool2d(2)],
        *[nn.Flatten(), nn.Linear(288, 10)],
    )
    x, new = (torch.randn(rows, 1, 28, 28) for rows in (500, 40))
    # laplace-torch takes over 10 GB with batches of 100.
    return Problem(model, "classification", x, torch.randint(10, (len(x),)), new, 20)


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    """The shortest of three times, and the result. What takes over two seconds is not repeated."""
    times: list[float] = []
    while len(times) < 3 and min(times, default=0) < 2:
        start = time.process_time()
        result = work()
        times.append(time.process_time() - start)
    return min(times), result


def row(name: str, ours: float, theirs: float, difference: float | None = None) -> Row:
    gap = "" if difference is None else f"{difference:.0e}"
    return [name, f"{ours:.4f}", f"{theirs:.4f}", f"{theirs / ours:.1f}", gap]


def laplace_rows(problem: Problem, subset: str, structure: str) -> Iterator[Row]:
    def measure(library: Any) -> tuple[float, float, float, Tensor]:
        fit = library.Laplace(
            copy.deepcopy(problem.model), problem.likelihood, subset, structure, **UNIT
        )

        def predict() -> Tensor:
            answers = [fit(part) for part in torch.split(problem.new, problem.batch)]
            return torch.cat([each[1] if isinstance(each, tuple) else each for each in answers])

        fitting, _ = timed(lambda: fit.fit(problem.loader))
        predicting, answer = timed(predict)
        return fitting, predicting, float(fit.log_marginal_likelihood()), answer.detach()

    ours, theirs = measure(posthoc), measure(peer)
    name = f"{subset}, {structure}"
    yield row(
        f"{name}: fit {len(problem.x)} rows", ours[0], theirs[0], abs(ours[2] / theirs[2] - 1)
    )
    difference = float((ours[3] - theirs[3]).abs().max() / theirs[3].abs().max())
    yield row(f"{name}: predict {len(problem.new)} rows", ours[1], theirs[1], difference)


def valla_rows(problem: Problem, points: int) -> Iterator[Row]:
    """A step is the difference between a longer and a shorter fit, which removes the start."""
    few = problem.first(problem.batch)
    options = {
        "prior_precision": 1.0,
        "inducing_locations": torch.randn_like(problem.x[:points]),
        "inducing_classes": None if problem.likelihood == "regression" else problem.y[:points],
    }

    def ours(steps: int) -> None:
        valla = posthoc.VaLLA(few.model, few.likelihood, **options)  # type: ignore[arg-type]
        valla.fit(steps, 1e-3, few.loader)

    def theirs(steps: int) -> None:
        valla = peer.VaLLA(copy.deepcopy(few.model), few.likelihood, **options)
        valla.fit(few.loader, iterations=steps, lr=1e-3)

    def step(fit: Callable[[int], None], more: int) -> float:
        shorter, _ = timed(lambda: fit(1))
        return (timed(lambda: fit(1 + more))[0] - shorter) / more

    dense = problem.likelihood == "regression"
    yield row(f"VaLLA step, {points} points", step(ours, 20 if dense else 2), step(theirs, 1))


def ella_rows(problem: Problem) -> Iterator[Row]:
    few, new = problem.first(2 * problem.batch), problem.new[: problem.batch]

    def measure(library: Any) -> tuple[float, float]:
        ella = library.ELLA(copy.deepcopy(few.model), few.likelihood, len(new), 20, **UNIT)
        fitting, _ = timed(lambda: ella.fit(few.loader))
        return fitting, timed(lambda: ella(new))[0]

    ours, theirs = measure(posthoc), measure(peer)
    yield row(f"ELLA: fit {len(few.x)} rows", ours[0], theirs[0])
    yield row(f"ELLA: predict {len(new)} rows", ours[1], theirs[1])


def compare(title: str, problem: Problem, points: int) -> None:
    rows = chain(
        laplace_rows(problem, "all", "kron"),
        laplace_rows(problem.first(len(problem.x) // 10), "all", "diag"),
        laplace_rows(problem, "last_layer", "kron"),
        ella_rows(problem),
        valla_rows(problem, points),
    )
    note = f"Batches of {problem.batch} rows."
    show(title, note, ["", "Posterity, s", "laplace-torch, s", "Ratio", "Difference"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="dense or convolutional")
    arguments = parser.parse_args()
    parts = arguments.parts or ["dense", "convolutional"]
    if unknown := set(parts) - {"dense", "convolutional"}:
        parser.error(f"no part is named {unknown.pop()}")
    torch.set_num_threads(1)
    torch.manual_seed(0)
    if "dense" in parts:
        torch.set_default_dtype(torch.float64)
        compare("Dense 8-200-200-200-1, float64", dense_problem(), 100)
        torch.set_default_dtype(torch.float32)
    if "convolutional" in parts:
        compare("Two convolutions, 10 classes, float32", convolutional_problem(), 10)


if __name__ == "__main__":
    main()
