"""The three experiments of "Transformers Can Do Bayesian Inference": NLL against time.

Run it as `scripts/peers bench/pfn.py`, on an idle machine. Every method sees the same sets, and its
figure is the mean of its differences from the reference, which is the true posterior predictive up
to Monte Carlo error. Times are processor time on one core, after an untimed pass. Unlike the paper:

- There are up to 200 known rows, and not 2,000, since the shipped models are trained on a CPU.
- The noise variance is fixed at 1e-4, below which 99.9% of its Gamma(1e-4, 1) prior lies.
- Hidden units are tanh. Its code has no activation, which makes the BNN a logistic regression.
- Samplers average probabilities. Counting sampled labels inflates the NLL of short runs.
- SVI's rate falls from 0.05, which needs far fewer steps than a constant 0.001.
- Everything runs compiled on one core, where it sets a GPU against Pyro. The ratios are smaller.
"""

import argparse
import json
import os
import time
import warnings
from collections.abc import Callable, Sized
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from common import show
from pfn_tasks import SEEDS, SVI_DRAWS, Array, Method, Score, Task, draw_bnn, draw_gp, draw_gp_hyper

from posterity import PFNClassifier, PFNRegressor, PosterityWarning

GP_ROWS = (5, 10, 20, 50, 100, 200)
HYPER_ROWS = (10, 20, 50)
FULL_NUTS = (4, 500)  # Chains, and draws from each after as many of warm-up.
SHORT_NUTS = ((1, 32), (1, 128))
SVI_STEPS = (64, 256, 1024, 4096)


@dataclass
class Ours:
    """A model or an engine, through the Python estimators."""

    model: str
    engine: str = "pfn"
    classifies: bool = False
    options: dict[str, int] = field(default_factory=dict)
    diagnostics: list[Any] = field(default_factory=list)

    def __call__(self, x: Array, y: Array) -> Score:
        options: dict[str, Any] = {"model": self.model, "engine": self.engine, **self.options}
        options["random_state"] = next(SEEDS)
        if self.classifies:
            classifier = PFNClassifier(classes=[0, 1], n_jobs=1, **options).fit(x, y.astype(int))
            self.diagnostics.append(classifier.diagnostics_)
            return lambda x, y: np.log(classifier.predict_proba(x)[range(len(y)), y.astype(int)])
        regressor = PFNRegressor(n_jobs=1, **options).fit(x, y)
        self.diagnostics.append(regressor.diagnostics_)
        return lambda x, y: regressor.predict_distribution(x).log_density(y)

    def using(self, engine: str, **options: int) -> "Ours":
        return Ours(self.model, engine, self.classifies, options)


@dataclass
class Run:
    log_densities: Array  # Sets by queries.
    seconds: Array  # The mean for a set: with one query, and with all.


def run(method: Method, tasks: list[Task], compiles: Sized = ()) -> Run:
    """Times every set, after an untimed pass over the first that warms caches and compiles."""

    def answer(task: Task) -> tuple[Array, Array]:
        start = time.process_time()
        score = method(task.x, task.y)
        first = score(task.new_x[:1], task.new_y[:1])
        after_first = time.process_time() - start
        rest = score(task.new_x[1:], task.new_y[1:])
        after_all = time.process_time() - start
        return np.concatenate([first, rest]), np.array([after_first, after_all])

    answer(tasks[0])
    compiled = len(compiles)
    densities, seconds = zip(*map(answer, tasks), strict=True)
    if len(compiles) > compiled:
        raise RuntimeError("JAX compiled during a timed call.")
    return Run(np.array(densities), np.mean(seconds, axis=0))


def gap(own: Run, reference: Run) -> str:
    """The mean of the paired differences in NLL, with its standard error over the sets."""
    sets = min(len(own.log_densities), len(reference.log_densities))
    gaps = (reference.log_densities[:sets] - own.log_densities[:sets]).mean(axis=1)
    return f"{gaps.mean():.4f} ± {gaps.std(ddof=1) / np.sqrt(sets):.4f}"


def draw_tasks(
    draw: Callable[[np.random.Generator, int], Task], rows: int, count: int
) -> list[Task]:
    rng = np.random.default_rng(rows)
    return [draw(rng, rows) for _ in range(count)]


def training_sets(model: str) -> str:
    """From a model file's header. A shipped model is read from the repository."""
    shipped = Path(__file__).parents[1] / f"models/{model}.safetensors"
    with open(shipped if shipped.is_file() else model, "rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
    return f"{int(header['__metadata__']['training_sets']):,}"


def significant(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def show_runs(title: str, note: str, runs: dict[str, Run], reference: Run) -> None:
    queries = reference.log_densities.shape[1]
    header = ["Method", "Sets", "NLL above the reference"]
    for asked in ("1 query", f"{queries} queries"):
        header += [f"ms, {asked}", "Times the network's"]
    rows: list[list[object]] = []
    for name, own in runs.items():
        rows.append([name, len(own.log_densities), "" if own is reference else gap(own, reference)])
        for seconds, network in zip(own.seconds, runs["Network"].seconds, strict=True):
            rows[-1] += [significant(1000 * seconds), significant(seconds / network)]
    nll = -reference.log_densities.mean()
    show(title, f"The reference's NLL is {nll:.3f}. {note}".strip(), header, rows)


def nuts_name(owner: str, chains: int, draws: int) -> str:
    return f"{owner} NUTS, {chains} x {draws}"


class Experiments:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.short_nuts = () if options.accuracy else SHORT_NUTS
        self.peers: Any = None
        self.compiles: Sized = ()
        if not options.accuracy:
            import pfn_peers

            self.peers, self.compiles = pfn_peers, pfn_peers.count_compiles()
        self.agreement: list[list[object]] = []

    def run_peer(self, method: Method, tasks: list[Task]) -> Run:
        return run(method, tasks[: self.options.peer_sets], self.compiles)

    def fixed_gp(self) -> None:
        models = self.options.gp
        exact = Ours(models[-1], "exact")
        rows: list[list[object]] = [[Path(model).stem, training_sets(model)] for model in models]
        references: list[object] = ["The exact GP's NLL", ""]
        timed = []
        for size in GP_ROWS:
            tasks = draw_tasks(draw_gp, size, 4 * self.options.sets)
            reference = run(exact, tasks)
            references.append(f"{-reference.log_densities.mean():.3f}")
            for row, model in zip(rows, models, strict=True):
                network = run(Ours(model), tasks)
                row.append(gap(network, reference))
            if size == 100 and self.peers:
                peer = self.run_peer(self.peers.gpytorch_exact, tasks)
                timed.append({"Network": network, "Our exact GP": reference, "GPyTorch": peer})
        show(
            "Fixed GP",
            f"NLL above the exact GP by known rows, on {4 * self.options.sets} sets of each size.",
            ["Model", "Training sets", *map(str, GP_ROWS)],
            [*rows, references],
        )
        for runs in timed:
            show_runs("Fixed GP, 100 known rows", "", runs, runs["Our exact GP"])

    def against_nuts(
        self, title: str, prior: str, network: Ours, tasks: list[Task], others: dict[str, Run]
    ) -> None:
        """One table: the network, `others`, and each NUTS at each budget."""
        runs = {"Network": run(network, tasks), **others}
        for chains, draws in (*self.short_nuts, FULL_NUTS):
            sampler = network.using("nuts", chains=chains, draws=draws)
            reference = runs[nuts_name("Our", chains, draws)] = run(sampler, tasks)
        if self.peers:
            for chains, draws in SHORT_NUTS[:1] if self.options.quick else (*SHORT_NUTS, FULL_NUTS):
                peer = self.run_peer(self.peers.numpyro_nuts(prior, chains, draws), tasks)
                runs[nuts_name("NumPyro's", chains, draws)] = peer
            if not self.options.quick:
                twin = network.using("nuts", **sampler.options)
                self.check_agreement(title, reference, peer, self.run_peer(twin, tasks))
        diagnostics = sampler.diagnostics[1:]
        note = (
            f"It converged on {sum(d['converged'] for d in diagnostics)} of {len(tasks)} sets; the "
            f"largest R-hat is {max(d['r_hat'] for d in diagnostics):.3f}, and "
            f"{sum(d['divergences'] for d in diagnostics) / len(tasks) / np.prod(FULL_NUTS):.2%} "
            "of its trajectories diverged."
        )
        if "Our MLE-II" in runs:
            note += (
                f" The network's NLL less MLE-II's is {gap(runs['Network'], runs['Our MLE-II'])}."
            )
        show_runs(title, note, runs, reference)

    def check_agreement(self, title: str, reference: Run, peer: Run, twin: Run) -> None:
        own = reference.log_densities[: len(peer.log_densities)]
        distances = [np.median(np.abs(other.log_densities - own)) for other in (peer, twin)]
        self.agreement.append([title, gap(peer, reference), *(f"{d:.4f}" for d in distances)])

    def gp_hyper(self) -> None:
        network = Ours(self.options.gp_hyper)
        for size in HYPER_ROWS[1:2] if self.options.quick else HYPER_ROWS:
            tasks = draw_tasks(draw_gp_hyper, size, self.options.sets)
            others = {"Our MLE-II": run(network.using("mle"), tasks)}
            if self.peers:
                others["BoTorch's MLE-II"] = run(self.peers.botorch_mle, tasks)
                others["Our SVI, 1024 steps"] = run(
                    network.using("svi", steps=1024, draws=SVI_DRAWS), tasks
                )
            self.against_nuts(
                f"Hyper-priors, {size} known rows", "gp-hyper", network, tasks, others
            )

    def bnn(self) -> None:
        network = Ours(self.options.bnn, classifies=True)
        tasks = draw_tasks(draw_bnn, 100, self.options.sets)
        others = {}
        if self.peers:
            for steps in SVI_STEPS:
                fit = network.using("svi", steps=steps, draws=SVI_DRAWS)
                others[f"Our SVI, {steps} steps"] = run(fit, tasks)
            for steps in SVI_STEPS:
                peer = self.peers.numpyro_svi("bnn", steps)
                others[f"NumPyro's SVI, {steps} steps"] = run(peer, tasks, self.compiles)
        self.against_nuts("BNN, 100 known rows", "bnn", network, tasks, others)

    def show_agreement(self) -> None:
        show(
            "Our NUTS against NumPyro's",
            f"On {self.options.peer_sets} sets, each with {FULL_NUTS[0]} x {FULL_NUTS[1]} draws. "
            "A distance is the median, over the queries, of the absolute difference from our log "
            "density. That of our own sampler with another seed is Monte Carlo error alone.",
            ["Experiment", "NumPyro's NLL above ours", "NumPyro's distance", "Another seed's"],
            self.agreement,
        )


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    names = ["gp", "gp-hyper", "bnn"]
    parser.add_argument("--only", nargs="+", choices=names, default=names, help="experiments")
    parser.add_argument("--gp", nargs="+", default=["gp"], metavar="MODEL", help="a row for each")
    parser.add_argument("--gp-hyper", default="gp-hyper", metavar="MODEL")
    parser.add_argument("--bnn", default="bnn", metavar="MODEL")
    parser.add_argument("--sets", type=int, help="for each size: 100, and four times that for gp")
    parser.add_argument("--peer-sets", type=int, default=8, help="for NumPyro's NUTS and GPyTorch")
    parser.add_argument("--accuracy", action="store_true", help="no peers and no short runs")
    parser.add_argument("--quick", action="store_true", help="5 sets, and few sizes and budgets")
    options = parser.parse_args()
    if options.sets is None:
        options.sets = 5 if options.quick else 100
    options.peer_sets = min(options.peer_sets, options.sets)
    if options.peer_sets < 2:
        parser.error("a standard error needs two or more sets")
    return options


def main() -> None:
    options = parse()
    # JAX sizes its pool of threads by this when it loads.
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    warnings.simplefilter("ignore", PosterityWarning)
    experiments = Experiments(options)
    parts = {"gp": experiments.fixed_gp, "gp-hyper": experiments.gp_hyper, "bnn": experiments.bnn}
    for name in options.only:
        parts[name]()
    if experiments.agreement:
        experiments.show_agreement()


if __name__ == "__main__":
    main()
