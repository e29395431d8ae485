"""Linearised Laplace, ELLA and VaLLA beside laplace-torch: scripts/peers bench/posthoc_speed.py.

Both run in this process on one thread, with the same network, loader and rows, and are timed by
processor time. Each row also gives the largest difference between their answers, where the two
compute the same thing.
"""

import argparse
import copy
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import laplace as peer
import torch
from common import show
from torch import Tensor, nn
from torch.utils.data import DataLoader, TensorDataset

from posterity import posthoc

Row = list[object]


@dataclass
class Problem:
    model: nn.Module
    likelihood: str
    x: Tensor
    y: Tensor
    new: Tensor

    @property
    def loader(self) -> DataLoader[Any]:
        return DataLoader(TensorDataset(self.x, self.y), batch_size=100)


def dense_problem(scale: float) -> Problem:
    layers = [nn.Linear(8, 200), nn.Tanh(), nn.Linear(200, 200), nn.Tanh(), nn.Linear(200, 200)]
    model = nn.Sequential(*layers, nn.Tanh(), nn.Linear(200, 1))
    x = torch.randn(int(10_000 * scale), 8)
    return Problem(model, "regression", x, x[:, :1].sin(), torch.randn(int(1000 * scale), 8))


def convolutional_problem(scale: float) -> Problem:
    model = nn.Sequential(
        *[nn.Conv2d(1, 16, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)],
        *[nn.Conv2d(16, 32, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2), nn.AvgPool2d(2)],
        *[nn.Flatten(), nn.Linear(288, 10)],
    )
    x, new = (torch.randn(int(rows * scale), 1, 28, 28) for rows in (500, 100))
    return Problem(model, "classification", x, torch.randint(10, (len(x),)), new)


def timed(work: Callable[[], Any], repeats: int) -> tuple[float, Any]:
    """The shortest time, and the result. What takes over two seconds is not repeated."""
    times: list[float] = []
    while len(times) < repeats and min(times, default=0) < 2:
        start = time.process_time()
        result = work()
        times.append(time.process_time() - start)
    return min(times), result


def row(name: str, ours: float, theirs: float, difference: float | None = None) -> Row:
    gap = "" if difference is None else f"{difference:.0e}"
    return [name, f"{ours:.4f}", f"{theirs:.4f}", f"{theirs / ours:.1f}", gap]


def laplace_rows(problem: Problem, subset: str, structure: str, repeats: int) -> Iterator[Row]:
    def measure(library: Any) -> tuple[float, float, float, Tensor]:
        fit = library.Laplace(copy.deepcopy(problem.model), problem.likelihood, subset, structure)

        def predict() -> Tensor:
            answers = [fit(part) for part in problem.new.split(100)]
            return torch.cat([each[1] if isinstance(each, tuple) else each for each in answers])

        fitting, _ = timed(lambda: fit.fit(problem.loader), repeats)
        predicting, answer = timed(predict, repeats)
        return fitting, predicting, float(fit.log_marginal_likelihood()), answer.detach()

    ours, theirs = measure(posthoc), measure(peer)
    name = f"{subset}, {structure}"
    yield row(f"{name}: fit", ours[0], theirs[0], abs(ours[2] / theirs[2] - 1))
    difference = float((ours[3] - theirs[3]).abs().max() / theirs[3].abs().max())
    yield row(f"{name}: predict", ours[1], theirs[1], difference)


def valla_row(problem: Problem, points: int, repeats: int) -> Row:
    """A step is the difference between a longer and a shorter fit, which removes the start."""
    few = Problem(problem.model, problem.likelihood, problem.x[:100], problem.y[:100], problem.new)
    options = {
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
        fit(1)
        return (timed(lambda: fit(1 + more), repeats)[0] - timed(lambda: fit(1), 1)[0]) / more

    dense = problem.likelihood == "regression"
    return row(f"VaLLA step, {points} points", step(ours, 20 if dense else 2), step(theirs, 2))


def ella_rows(problem: Problem, repeats: int) -> Iterator[Row]:
    few = Problem(problem.model, problem.likelihood, problem.x[:200], problem.y[:200], problem.new)

    def measure(library: Any) -> tuple[float, float]:
        ella = library.ELLA(copy.deepcopy(few.model), few.likelihood, 100, 20)
        fitting, _ = timed(lambda: ella.fit(few.loader), repeats)
        return fitting, timed(lambda: ella(few.new[:100]), repeats)[0]

    ours, theirs = measure(posthoc), measure(peer)
    yield row(f"ELLA: fit on {len(few.x)} rows", ours[0], theirs[0])
    yield row(f"ELLA: predict {len(few.new[:100])} rows", ours[1], theirs[1])


def compare(title: str, problem: Problem, points: int, repeats: int) -> None:
    rows: list[Row] = []
    for subset, structure in [("all", "kron"), ("all", "diag"), ("last_layer", "kron")]:
        rows += laplace_rows(problem, subset, structure, repeats)
    rows += [*ella_rows(problem, repeats), valla_row(problem, points, repeats)]
    note = f"{len(problem.x)} rows to fit and {len(problem.new)} to predict, in batches of 100."
    show(title, note, ["", "Posterity, s", "laplace-torch, s", "Ratio", "Difference"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="dense or convolutional")
    parser.add_argument("--quick", action="store_true", help="a fifth of the rows")
    arguments = parser.parse_args()
    parts = arguments.parts or ["dense", "convolutional"]
    if unknown := set(parts) - {"dense", "convolutional"}:
        parser.error(f"no part is named {unknown.pop()}")
    scale, repeats = (0.2, 2) if arguments.quick else (1.0, 3)
    torch.set_num_threads(1)
    torch.manual_seed(0)
    if "dense" in parts:
        torch.set_default_dtype(torch.float64)
        compare("Dense 8-200-200-200-1, float64", dense_problem(scale), 100, repeats)
        torch.set_default_dtype(torch.float32)
    if "convolutional" in parts:
        compare("Two convolutions, 10 classes, float32", convolutional_problem(scale), 20, repeats)


if __name__ == "__main__":
    main()
