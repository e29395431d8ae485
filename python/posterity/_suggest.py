"""Bayesian optimisation by ask and tell."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from os import PathLike
from typing import Any, Literal, TypeAlias, overload

import numpy as np
from numpy.typing import NDArray

from posterity import _core
from posterity._checks import whole_number
from posterity._core import InputError
from posterity._messages import warn


@dataclass(frozen=True)
class Range:
    """The numbers from `low` to `high`. With `log`, equal ratios count as equal steps."""

    low: float
    high: float
    _: KW_ONLY
    log: bool = False
    whole: bool = False


class Suggestion(dict[str, Any]):
    """A value for each input. Its attributes forecast the result, or are NaN without a model."""

    median: float
    low: float
    """With `high`, the central 90% interval."""
    high: float
    chance_of_best: float
    """That the result beats the best so far."""
    candidate: int | None
    """Its position among the candidates."""
    record: dict[str, Any] | None
    """That candidate's whole row, with any column that is no input, such as its name."""


Domain: TypeAlias = Range | tuple[float, float] | list[Any]


def _number(value: Any, name: str) -> float:
    if type(value) is float:  # The general test takes ten times as long.
        return value
    if isinstance(value, Real | np.bool_) or (
        getattr(value, "ndim", 1) == 0 and not isinstance(value, str)
    ):
        return float(value)
    raise InputError(f"{name} must be a number, found {value!r:.80}.")


def _result(value: Any) -> float:
    result = math.nan if value is None else _number(value, "A result")
    if math.isinf(result):
        raise InputError("The result is infinite. Give a failed trial a poor but finite result.")
    return result


def _records(table: Any) -> list[Any]:
    if hasattr(table, "to_pylist"):  # pyarrow's.
        table = table.to_pylist()
    elif hasattr(table, "to_dicts"):  # Polars'.
        table = table.to_dicts()
    elif hasattr(table, "columns"):
        named = [name for name in table.index.names if name is not None and name not in table]
        table = (table.reset_index(named) if named else table).to_dict("records")
    if isinstance(table, Mapping | str) or not isinstance(table, Iterable):
        raise InputError("Several trials must be a frame or a list of dicts.")
    return list(table)


def _domain(name: Any, given: Any) -> Range | list[Any]:
    if not isinstance(name, str):
        raise InputError(f"An input's name must be a string, found {name!r:.80}.")
    if isinstance(given, list) and given:
        return list(given)
    if isinstance(given, tuple) and len(given) == 2:
        given = Range(*given)
    if not isinstance(given, Range):
        raise InputError(
            f"The range of {name!r} must be a Range, a tuple (low, high) or a list of one or more "
            f"levels, found {given!r:.80}."
        )
    low, high = (_number(end, f"An end of {name!r}") for end in (given.low, given.high))
    return Range(low, high, log=bool(given.log), whole=bool(given.whole))


class Optimizer:
    """Proposes trials with `ask`, and learns their results with `tell`.

    `ranges` gives each input a `Range`, a tuple (low, high) of real numbers, or a list of levels.
    `engine` is "gp" for a Gaussian process or "pfn" for the network. The same `random_state` and
    the same trials give the same suggestions. It can be pickled.
    """

    def __init__(
        self,
        ranges: Mapping[str, Domain],
        goal: Literal["minimize", "maximize"],
        *,
        engine: Literal["gp", "pfn"] = "gp",
        random_state: int = 0,
        threads: int | None = None,
    ) -> None:
        if goal not in ("minimize", "maximize"):
            raise InputError(f"goal must be 'minimize' or 'maximize', found {goal!r:.80}.")
        self._domains = {name: _domain(name, given) for name, given in ranges.items()}
        self._goal, self._engine = goal, engine
        self._seed = whole_number(random_state, "random_state", 0, 2**64 - 1)
        self._threads = None if threads is None else whole_number(threads, "threads", 1, 1024)
        self._rows: list[list[float]] = []
        self._results: list[float] = []
        _core.check_trials(self._ranges(), self._matrix([]))

    @overload
    def ask(self, *, candidates: Any = None) -> Suggestion: ...
    @overload
    def ask(self, count: int, *, candidates: Any = None) -> list[Suggestion]: ...
    def ask(
        self, count: int | None = None, *, candidates: Any = None
    ) -> Suggestion | list[Suggestion]:
        """The next trial, or a list of `count` to run side by side. They now count as running.

        `candidates`, a frame or a list of dicts, are the only trials that may be chosen.
        """
        records = None if candidates is None else _records(candidates)
        answer = self._suggest(count, records)
        warn(answer["warnings"], stacklevel=2)
        batch = []
        for row, *details in answer["next"]:
            trial = Suggestion(self._decode(row))
            trial.median, trial.low, trial.high, trial.chance_of_best, trial.candidate = details
            trial.record = None if records is None else dict(records[details[-1]])
            batch.append(trial)
            self._rows.append(row)
            self._results.append(math.nan)
        return batch[0] if count is None else batch

    def tell(self, inputs: Any, result: Any) -> None:
        """Record a trial, asked for or not. A `result` of None or NaN means that it is running.

        `inputs` may also be a frame or a list of dicts, with as many results.
        """
        is_one = np.ndim(result) == 0
        rows = [self._encode(inputs)] if is_one else self._encode_all(inputs)
        results = [_result(value) for value in ([result] if is_one else result)]
        if len(rows) != len(results):
            raise InputError(f"There are {len(rows)} trials and {len(results)} results.")
        _core.check_trials(self._ranges(), self._matrix(rows))
        running = self._running()
        for row, value in zip(rows, results, strict=True):
            place = next((i for i in running if self._rows[i] == row), None)
            if place is None:
                self._rows.append(row)
                self._results.append(value)
            else:
                self._results[place] = value
                running.remove(place)

    def cancel(self, inputs: Mapping[str, Any]) -> None:
        """Forget a running trial that will have no result."""
        row = self._encode(inputs)
        place = next((i for i in self._running() if self._rows[i] == row), None)
        if place is None:
            raise InputError("No running trial has these inputs.")
        del self._rows[place], self._results[place]

    @property
    def trials(self) -> list[tuple[dict[str, Any], float]]:
        """Each trial's inputs and result, which is NaN while it runs."""
        return [(self._decode(row), y) for row, y in zip(self._rows, self._results, strict=True)]

    @property
    def best(self) -> tuple[dict[str, Any], float]:
        """The inputs and the result of the trial with the best result."""
        if len(self._running()) == len(self._results):
            raise InputError("No trial has a result yet.")
        find = np.nanargmin if self._goal == "minimize" else np.nanargmax
        place = int(find(self._results))
        return self._decode(self._rows[place]), self._results[place]

    def recommend(self) -> dict[str, Any]:
        """The inputs of the trial that should do best on a repeat. Under noise, prefer it."""
        place = self._suggest()["recommended"]
        return self.best[0] if place is None else self._decode(self._rows[place])

    def effects(self) -> dict[str, float]:
        """Each input's share of the effect on the result. It is empty until there is a model."""
        return dict(zip(self._domains, self._suggest(reports=True)["shares"], strict=False))

    def summary(self) -> str:
        """What the command prints. Its suggestion does not count as running."""
        return str(self._suggest(reports=True)["summary"])

    def report(self, path: str | PathLike[str]) -> None:
        """Write a page with the progress and the effect of each input."""
        _core.write_file(path, self._suggest(reports=True)["report"])

    def _suggest(
        self, count: int | None = None, candidates: Any = None, reports: bool = False
    ) -> dict[str, Any]:
        return _core.suggest(
            self._ranges(),
            self._matrix(self._rows),
            self._results,
            None if candidates is None else self._matrix(self._encode_all(candidates)),
            {"goal": self._goal, "engine": self._engine, "count": count},
            self._seed,
            self._threads,
            reports,
        )

    def _running(self) -> list[int]:
        return [i for i, result in enumerate(self._results) if math.isnan(result)]

    def _ranges(self) -> list[tuple[str, float, float, bool, bool, list[str]]]:
        return [
            (name, domain.low, domain.high, domain.log, domain.whole, [])
            if isinstance(domain, Range)
            else (name, 0, 0, False, False, [str(level) for level in domain])
            for name, domain in self._domains.items()
        ]

    def _matrix(self, rows: list[list[float]]) -> NDArray[np.float64]:
        return np.array(rows, np.float64).reshape(len(rows), len(self._domains))

    def _encode(self, inputs: Any) -> list[float]:
        if not hasattr(inputs, "keys"):
            raise InputError(f"A trial must map names to values, found {inputs!r:.80}.")
        row: list[float] = []
        for name, domain in self._domains.items():
            if name not in inputs:
                raise InputError(f"The trial has no value for {name!r}.")
            value = inputs[name]
            if isinstance(domain, Range):
                row.append(_number(value, name))
            elif value in domain:
                row.append(domain.index(value))
            else:
                raise InputError(f"{value!r:.80} is not one of the levels of {name!r}.")
        return row

    def _encode_all(self, table: Any) -> list[list[float]]:
        return [self._encode(inputs) for inputs in _records(table)]

    def _decode(self, row: list[float]) -> dict[str, Any]:
        def value(domain: Range | list[Any], x: float) -> Any:
            if not isinstance(domain, Range):
                return domain[int(x)]
            return int(x) if domain.whole and x == int(x) else x

        pairs = zip(self._domains.items(), row, strict=True)
        return {name: value(domain, x) for (name, domain), x in pairs}
