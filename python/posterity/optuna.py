"""A sampler for Optuna, which only this module imports."""

import math
import secrets
from typing import Any, Literal

from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.samplers import BaseSampler, RandomSampler
from optuna.search_space import intersection_search_space
from optuna.study import Study, StudyDirection
from optuna.trial import FrozenTrial, TrialState

from posterity._core import InputError
from posterity._suggest import Domain, Optimizer, Range

__all__ = ["PosteritySampler"]

_MOST_RUNNING = 100  # The latest running trials that suggestions keep away from.
# What `Optimizer` takes. For "pfn", a category of three or more levels counts once for each.
_MOST_INPUTS = {"gp": 100, "pfn": 20}
_MOST_LEVELS = 200


def _domain(distribution: BaseDistribution) -> Domain:
    """A category's positions, a grid's counts of steps, or else the numbers themselves."""
    if isinstance(distribution, CategoricalDistribution):
        return list(range(len(distribution.choices)))
    assert isinstance(distribution, FloatDistribution | IntDistribution)
    if _step(distribution) is not None:
        return Range(0, _encode(distribution, distribution.high), whole=True)
    whole = isinstance(distribution, IntDistribution)
    return Range(distribution.low, distribution.high, log=distribution.log, whole=whole)


def _modelled(shared: dict[str, BaseDistribution], engine: str) -> dict[str, BaseDistribution]:
    """As many as the engine takes: numbers first, and then the categories of fewest levels."""
    levels = {name: len(getattr(values, "choices", ())) for name, values in shared.items()}
    inputs_left, levels_left = _MOST_INPUTS[engine], _MOST_LEVELS
    taken = set()
    for name in sorted(shared, key=levels.__getitem__):
        inputs_left -= levels[name] if engine == "pfn" and levels[name] > 2 else 1
        levels_left -= levels[name]
        if inputs_left >= 0 and levels_left >= 0:
            taken.add(name)
    return {name: values for name, values in shared.items() if name in taken}


def _step(distribution: Any) -> Any:
    return (
        None
        if isinstance(distribution, CategoricalDistribution) or distribution.log
        else distribution.step
    )


def _encode(distribution: Any, value: Any) -> float:
    number: float = distribution.to_internal_repr(value)
    step = _step(distribution)
    return number if step is None else round((number - distribution.low) / step)


def _decode(distribution: Any, value: Any) -> Any:
    if (step := _step(distribution)) is not None:
        value = min(distribution.low + value * step, distribution.high)
    return distribution.to_external_repr(value)


class PosteritySampler(BaseSampler):
    """Suggests together the parameters that all complete trials share, and any other at random.

    Parameters past the engine's limits are also drawn at random.

    A failed or pruned trial counts as the worst so far, and an infinite value as the nearest finite
    one. Suggestions keep away from running trials. A study must have one objective.
    """

    def __init__(self, seed: int | None = None, *, engine: Literal["gp", "pfn"] = "gp") -> None:
        if engine not in _MOST_INPUTS:
            raise InputError(f"engine must be 'gp' or 'pfn', found {engine!r:.80}.")
        self._seed = secrets.randbits(32) if seed is None else seed
        self._engine = engine
        self._independent = RandomSampler(self._seed)

    def reseed_rng(self) -> None:
        self._seed = secrets.randbits(32)
        self._independent.reseed_rng()

    def infer_relative_search_space(
        self, study: Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        self._raise_error_if_multi_objective(study)
        shared = intersection_search_space(study.get_trials(deepcopy=False))
        varied = {name: values for name, values in shared.items() if not values.single()}
        return _modelled(varied, self._engine)

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        if not search_space:
            return {}
        others = [
            other
            for other in study.get_trials(deepcopy=False)
            if other.number != trial.number and search_space.items() <= other.distributions.items()
        ]
        sign = 1 if study.direction == StudyDirection.MINIMIZE else -1
        losses = {t.number: sign * t.values[0] for t in others if t.state == TrialState.COMPLETE}
        finite = [loss for loss in losses.values() if math.isfinite(loss)] or [0.0]
        least, most = min(finite), max(finite)
        finished = [other for other in others if other.state.is_finished()]
        running = [other for other in others if other.state == TrialState.RUNNING][-_MOST_RUNNING:]

        optimizer = Optimizer(
            {name: _domain(values) for name, values in search_space.items()},
            "minimize",
            engine=self._engine,
            random_state=(self._seed + (trial.number << 32)) % 2**64,
        )
        optimizer.tell(
            [
                {name: _encode(values, other.params[name]) for name, values in search_space.items()}
                for other in finished + running
            ],
            [min(max(losses.get(other.number, most), least), most) for other in finished]
            + [math.nan] * len(running),
        )
        # `ask` would warn at every trial of a plateau or a long study.
        row = optimizer._decode(optimizer._suggest()["next"][0][0])
        return {name: _decode(values, row[name]) for name, values in search_space.items()}

    def sample_independent(
        self,
        study: Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        return self._independent.sample_independent(study, trial, param_name, param_distribution)
