"""The regret and the time of `suggest`'s engines, beside BoTorch, Optuna's TPE and random search.

scripts/peers bench/suggest.py [--repeats N] [--botorch-repeats N] [--part regret|speed]

Neither engine was tuned on these functions. Times are processor time on one thread.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np
import optuna
import torch
from botorch.acquisition import LogExpectedImprovement
from botorch.fit import fit_gpytorch_mll
from botorch.models import SingleTaskGP
from botorch.optim import optimize_acqf
from common import Points, show
from gpytorch.mlls import ExactMarginalLogLikelihood
from threadpoolctl import threadpool_limits

from posterity import Optimizer, Suggestion

FLOOR = 0.01  # Added to each regret, so that digits nobody needs do not decide a geometric mean.
SHEKEL_CENTRES = np.array([[4, 4, 4, 4], [1, 1, 1, 1], [8, 8, 8, 8], [6, 6, 6, 6], [3, 7, 3, 7]])


def himmelblau(u: Points) -> Any:
    a, b = 10 * u - 5
    return (a**2 + b - 11) ** 2 + (a + b**2 - 7) ** 2


def rastrigin(u: Points) -> Any:
    x = 5 * u - 2
    return np.sum(x**2 + 10 - 10 * np.cos(2 * np.pi * x))


def powell(u: Points) -> Any:
    a, b, c, d = 3 * u - 1
    return (a + 10 * b) ** 2 + 5 * (c - d) ** 2 + (b - 2 * c) ** 4 + 10 * (a - d) ** 4


def shekel(u: Points) -> Any:
    squares = ((10 * u - SHEKEL_CENTRES) ** 2).sum(axis=1)
    return 10.1532 - np.sum(1 / (squares + np.array([0.1, 0.2, 0.2, 0.4, 0.4])))


def trid(u: Points) -> Any:
    x = 72 * u - 36
    return np.sum((x - 1) ** 2) - np.sum(x[1:] * x[:-1]) + 50


def cone(u: Points) -> Any:
    return 10 * np.linalg.norm(u[[1, 4, 7, 10]] - [0.2, 0.7, 0.35, 0.85])


class Problem(NamedTuple):
    """A function on the unit cube whose minimum is 0."""

    name: str
    function: Callable[[Points], Any]
    inputs: int
    trials: int


PROBLEMS = [
    Problem("Himmelblau", himmelblau, 2, 25),
    Problem("Rastrigin", rastrigin, 3, 30),
    Problem("Powell", powell, 4, 35),
    Problem("Shekel 5", shekel, 4, 35),
    Problem("Trid", trid, 6, 40),
    Problem("Cone in 4 inputs", cone, 12, 45),
]


def ours(engine: Literal["gp", "pfn"], x: Points, y: Points, seed: int) -> Suggestion:
    names = [f"x{j}" for j in range(x.shape[1])]
    ranges = dict.fromkeys(names, (0.0, 1.0))
    optimizer = Optimizer(ranges, "minimize", engine=engine, random_state=seed, threads=1)
    optimizer.tell([dict(zip(names, row, strict=True)) for row in x.tolist()], y.tolist())
    return optimizer.ask()


def botorch(x: Points, y: Points, seed: int, restarts: int = 10, samples: int = 512) -> Any:
    """Its default model and fit, and log expected improvement."""
    torch.manual_seed(seed)
    model = SingleTaskGP(torch.tensor(x), torch.tensor(-y[:, None]))
    fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
    bounds = torch.tensor([[0.0], [1.0]], dtype=torch.float64).repeat(1, x.shape[1])
    score = LogExpectedImprovement(model, best_f=-y.min())
    return optimize_acqf(score, bounds, q=1, num_restarts=restarts, raw_samples=samples)[0][0]


def first_trials(problem: Problem, seed: int) -> Points:
    return np.random.default_rng([seed, problem.trials]).random(
        (problem.inputs + 3, problem.inputs)
    )


def run(
    suggests: Callable[[Points, Points, int], Any],
    problem: Problem,
    seed: int,
    forecasts: list[tuple[bool, float, bool]] | None = None,
    noise: float = 0,
) -> tuple[Points, Points]:
    """The trials and their results. `noise` is the standard deviation of a result's logarithm."""
    rng = np.random.default_rng(seed)

    def result(point: Points) -> float:
        return float(problem.function(point) * np.exp(noise * rng.standard_normal()))

    x = first_trials(problem, seed)
    y = np.array([result(point) for point in x])
    while len(x) < problem.trials:
        trial = suggests(x, y, seed * 1000 + len(x))
        point = np.array(list(trial.values()) if isinstance(trial, dict) else trial.tolist())
        value = result(point)
        if forecasts is not None and isinstance(trial, Suggestion):
            forecasts.append(
                (trial.low <= value <= trial.high, trial.chance_of_best, value < y.min())
            )
        x, y = np.vstack([x, point]), np.append(y, value)
    return x, y


def tpe_regret(problem: Problem, seed: int) -> float:
    first = first_trials(problem, seed)
    names = [f"x{j}" for j in range(problem.inputs)]
    sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=len(first))
    study = optuna.create_study(sampler=sampler)
    for point in first:
        study.enqueue_trial(dict(zip(names, point, strict=True)))
    study.optimize(
        lambda trial: problem.function(np.array([trial.suggest_float(n, 0, 1) for n in names])),
        problem.trials,
    )
    return float(study.best_value)


def geometric_mean(values: Any, axis: int | None = None) -> Any:
    return np.exp(np.log(values).mean(axis=axis))


def show_regret(repeats: int, botorch_repeats: int) -> None:
    forecasts: dict[str, list[tuple[bool, float, bool]]] = {"gp": [], "pfn": []}

    def regret(suggests: Any, log: Any = None) -> Callable[[Problem, int], float]:
        return lambda problem, seed: float(run(suggests, problem, seed, log)[1].min())

    methods = {
        "gp": (regret(partial(ours, "gp"), forecasts["gp"]), repeats),
        "pfn": (regret(partial(ours, "pfn"), forecasts["pfn"]), repeats),
        "TPE": (tpe_regret, repeats),
        "random": (regret(lambda x, _, s: np.random.default_rng(s).random(x.shape[1])), repeats),
        "BoTorch": (regret(botorch), botorch_repeats),
    }
    found = {
        name: FLOOR + np.array([[method(p, seed) for seed in range(count)] for p in PROBLEMS])
        for name, (method, count) in methods.items()
        if count > 0
    }
    if botorch_repeats > 0:
        found["gp on BoTorch's repeats"] = found["gp"][:, :botorch_repeats]
    rows: list[list[object]] = [
        [p.name, p.inputs, p.trials, *(f"{geometric_mean(r[i]):.3g}" for r in found.values())]
        for i, p in enumerate(PROBLEMS)
    ]
    rows.append(["All", "", "", *(f"{geometric_mean(r):.3g}" for r in found.values())])
    note = f"Geometric means of regret + {FLOOR}: {repeats} repeats, {botorch_repeats} for BoTorch."
    show("Regret", note, ["Function", "Inputs", "Trials", *found], rows)

    for problem in PROBLEMS:
        for seed in range(repeats):
            run(partial(ours, "gp"), problem, seed, forecasts.setdefault("gp, noisy", []), 0.2)
    show(
        "Forecasts",
        "Of the suggested trials. The noisy results are off by about 20%.",
        ["Engine", "Within the 90% interval", "Mean chance of best", "Were best"],
        ([name, *(f"{x:.0%}" for x in np.mean(log, axis=0))] for name, log in forecasts.items()),
    )


def result_at(
    problem: Problem, point: Points, signal: float, sd: float, fails: bool, rng: np.random.Generator
) -> float:
    if fails and point[0] > 0.8:
        return 1e9
    return float(signal * problem.function(point) + sd * rng.standard_normal())


def show_hard_forecasts(tables: int) -> None:
    """For one suggestion after random trials without repeats, where an exact fit misleads."""
    cases = {
        "Noise as large as the signal": (1, 1, False),
        "Noise alone": (0, 1, False),
        "A fifth of the space fails, as 1e9": (1, 0, True),
    }
    rows: list[list[object]] = []
    for name, (signal, noise, fails) in cases.items():
        log = []
        for problem in PROBLEMS:
            rng = np.random.default_rng(problem.trials)
            sd = np.std([problem.function(u) for u in rng.random((500, problem.inputs))])
            for seed in range(tables):
                x = rng.random((problem.trials, problem.inputs))
                y = np.array([result_at(problem, u, signal, noise * sd, fails, rng) for u in x])
                trial = ours("gp", x, y, seed)
                point = np.array(list(trial.values()))
                value = result_at(problem, point, signal, noise * sd, fails, rng)
                log.append(
                    (trial.low <= value <= trial.high, trial.chance_of_best, value < y.min())
                )
        rows.append([name, *(f"{share:.0%}" for share in np.mean(log, axis=0))])
    show(
        "Forecasts after random trials",
        f"Of gp's suggestion, on {tables} tables for each function.",
        ["Results", "Within the 90% interval", "Mean chance of best", "Were best"],
        rows,
    )


def show_speed(tables: int) -> None:
    """On the first 50 trials of runs on Trid's function, and on as many random ones."""
    problem = Problem("Trid", trid, 6, 50)
    data = [run(partial(ours, "gp"), problem, seed) for seed in range(tables)]
    for seed in range(tables):
        x = np.random.default_rng(seed).random((50, 6))
        data.append((x, np.array([trid(point) for point in x])))
    methods: dict[str, Callable[[Points, Points, int], Any]] = {
        "gp": partial(ours, "gp"),
        "pfn": partial(ours, "pfn"),
        "BoTorch, 10 restarts from 512 points": botorch,
        "BoTorch, 5 restarts from 20 points": partial(botorch, restarts=5, samples=20),
    }
    times = {}
    for name, method in methods.items():
        method(*data[0], 0)
        start = time.process_time()
        for x, y in data:
            method(x, y, 0)
        times[name] = (time.process_time() - start) / len(data)
    show(
        "Speed",
        f"One suggestion from 50 trials of 6 inputs, from Python: the mean of {len(data)} tables.",
        ["Method", "ms", "Times gp's"],
        ([name, f"{1e3 * t:.3g}", f"{t / times['gp']:.0f}"] for name, t in times.items()),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=12)
    parser.add_argument("--botorch-repeats", type=int, default=3)
    parser.add_argument("--part", choices=["regret", "speed"])
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    torch.set_num_threads(1)
    with threadpool_limits(1):
        if options.part != "regret":
            show_speed(tables=5)
        if options.part != "speed":
            show_regret(options.repeats, min(options.botorch_repeats, options.repeats))
            show_hard_forecasts(tables=100)


if __name__ == "__main__":
    main()
