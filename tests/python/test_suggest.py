"""Ask and tell, and the sampler for Optuna."""

import json
import math
import pickle
import subprocess
import sys

import numpy as np
import optuna
import pandas as pd
import polars as pl
import pytest
from sklearn.datasets import load_diabetes
from sklearn.model_selection import cross_val_score
from sklearn.svm import SVR

from posterity import InputError, Optimizer, Range
from posterity.optuna import PosteritySampler

RANGES = {
    "rate": Range(1e-6, 1, log=True),
    "depth": Range(1, 9, whole=True),
    "kind": [None, "a", 3],
}


def loss(trial):
    return (math.log10(trial["rate"]) + 4) ** 2 + (trial["depth"] - 6) ** 2 + (trial["kind"] != 3)


def test_ask_and_tell_find_the_optimum_and_survive_a_pickle():
    optimizer = Optimizer(RANGES, "minimize")
    for _ in range(18):
        for trial in reversed(optimizer.ask(2)):
            optimizer.tell(trial, loss(trial))
        optimizer = pickle.loads(pickle.dumps(optimizer))
    inputs, result = optimizer.best
    assert (inputs["depth"], type(inputs["depth"]), inputs["kind"]) == (6, int, 3)
    assert result < 0.01
    assert len(optimizer.trials) == 36
    assert loss(optimizer.recommend()) < 0.01
    assert optimizer.effects()["kind"] < 0.05 < optimizer.effects()["depth"]


def test_an_asked_trial_runs_until_it_is_told_or_cancelled():
    optimizer = Optimizer({"x": (0, 1)}, "maximize")
    first, second = optimizer.ask(), optimizer.ask()
    assert abs(first["x"] - second["x"]) > 0.4
    assert math.isnan(pickle.loads(pickle.dumps(first)).median)
    optimizer.cancel(second)
    optimizer.tell(first, 1)
    optimizer.tell(first, 2)
    assert optimizer.trials == [(first, 1), (first, 2)]
    assert optimizer.best == (first, 2)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_give_the_answer_of_the_command(frame, examples, tmp_path):
    x = np.random.default_rng(0).random((9, 2)).round(3)
    table = {"a": x[:, 0], "b": x[:, 1], "y": np.cos(5 * x).sum(axis=1).round(3)}
    pd.DataFrame(table).to_csv(tmp_path / "t.csv", index=False)
    flags = [
        "-ty",
        "--maximize",
        "--range=a=0:1",
        "--range=b=0:1",
        "--seed=5",
        "--count=2",
        "--json",
    ]
    command = ["posterity", "suggest", tmp_path / "t.csv", *flags]
    expected = json.loads(subprocess.check_output(command))

    optimizer = Optimizer({"a": (0, 1), "b": (0, 1)}, "maximize", random_state=5)
    optimizer.tell(frame(table), table["y"])
    batch = optimizer.ask(2)
    assert batch == expected["suggestions"]
    assert batch[1].chance_of_best == pytest.approx(
        expected["forecasts"][1]["chance_of_best"], rel=1e-9
    )
    assert optimizer.ask(candidates=frame({"a": [0.6, 0.02], "b": [0.6, 0.02]})).candidate == 1


@pytest.mark.parametrize(
    ("inputs", "result", "words"),
    [
        ({"rate": 0.1, "depth": 2}, 1, "no value for 'kind'"),
        ({"rate": 0.1, "depth": 2, "kind": "b"}, 1, "not one of the levels"),
        ({"rate": 0, "depth": 2, "kind": 3}, 1, "log scale"),
        ({"rate": "0.1", "depth": 2, "kind": 3}, 1, "must be a number"),
        ({"rate": 0.1, "depth": 2, "kind": 3}, "good", "must be a number"),
        ({"rate": 0.1, "depth": 2, "kind": 3}, math.inf, "infinite"),
        ([{"rate": 0.1, "depth": 2, "kind": 3}], [1, 2], "1 trials and 2 results"),
    ],
)
def test_a_bad_trial_is_refused_and_leaves_no_trace(inputs, result, words):
    optimizer = Optimizer(RANGES, "minimize")
    with pytest.raises(InputError, match=words):
        optimizer.tell(inputs, result)
    assert optimizer.trials == []


@pytest.mark.parametrize("given", [(2, 1), [], "ab", (1, 2, 3), Range(0, 1, log=True), [1, 1]])
def test_a_bad_range_is_refused_at_once(given):
    with pytest.raises(InputError, match="range of"):
        Optimizer({"x": given}, "minimize")


def test_the_package_does_not_import_optuna():
    subprocess.check_call(
        [sys.executable, "-c", "import sys, posterity; assert 'optuna' not in sys.modules"]
    )


def test_the_sampler_tunes_a_real_model_as_well_as_a_grid_four_times_its_size():
    X, y = (part[:120] for part in load_diabetes(return_X_y=True))

    def score(**parameters):
        return cross_val_score(SVR(**parameters, max_iter=10_000), X, y, cv=3).mean()

    def objective(trial):
        return score(
            C=trial.suggest_float("C", 1e-2, 1e4, log=True),
            gamma=trial.suggest_float("gamma", 1e-3, 1e3, log=True),
            kernel=trial.suggest_categorical("kernel", ["rbf", "poly"]),
            degree=trial.suggest_int("degree", 1, 3),
            epsilon=trial.suggest_float("epsilon", 0, 30, step=5),
        )

    study = optuna.create_study(direction="maximize", sampler=PosteritySampler(seed=0))
    study.optimize(objective, 40)
    grid = [score(C=c, gamma=g) for c in np.logspace(-2, 4, 13) for g in np.logspace(-3, 3, 13)]
    assert study.best_value > max(grid) - 0.02


def test_the_sampler_takes_steps_branches_and_trials_that_go_wrong():
    def objective(trial):
        size = trial.suggest_int("size", 16, 256, step=16)
        units = trial.suggest_int("units", 1, 1000, log=True)
        trial.suggest_float("only", 2, 2)
        if trial.suggest_categorical("extra", [None, "yes"]):
            trial.suggest_float("branch", 0, 1)
        if trial.number == 3:
            raise optuna.TrialPruned
        if trial.number in (5, 7):
            return math.inf if trial.number == 5 else math.nan
        return abs(size - 96) / 100 + math.log10(units / 30) ** 2

    def run():
        study = optuna.create_study(sampler=pickle.loads(pickle.dumps(PosteritySampler(seed=1))))
        study.optimize(objective, 45)
        return study

    study = run()
    assert study.best_params["size"] == 96
    assert 27 <= study.best_params["units"] <= 33
    assert [t.params for t in run().trials] == [t.params for t in study.trials]


def test_the_sampler_refuses_several_objectives():
    study = optuna.create_study(directions=["minimize"] * 2, sampler=PosteritySampler())
    with pytest.raises(ValueError, match="multi-objective"):
        study.optimize(lambda trial: (trial.suggest_float("x", 0, 1), 0), 1)


@pytest.mark.parametrize(
    ("engine", "numbers", "levels", "modelled"),
    [
        ("gp", 101, [], 100),
        ("gp", 1, [250], 1),
        ("gp", 1, [150, 50, 3], 3),
        ("pfn", 17, [3, 4], 18),
    ],
)
def test_the_sampler_draws_at_random_what_is_past_the_limits(engine, numbers, levels, modelled):
    def objective(trial):
        return sum(trial.suggest_float(f"x{j}", 0, 1) for j in range(numbers)) + sum(
            trial.suggest_categorical(f"c{j}", range(count)) for j, count in enumerate(levels)
        )

    sampler = PosteritySampler(seed=0, engine=engine)
    study = optuna.create_study(sampler=sampler)
    study.optimize(objective, 12)
    assert len(study.trials[-1].params) == numbers + len(levels)
    assert len(sampler.infer_relative_search_space(study, study.trials[-1])) == modelled


def test_a_chosen_candidate_keeps_its_whole_row():
    table = pd.DataFrame({"name": ["far", "near"], "x": [0.95, 0.3]})
    for candidates in (table, table.set_index("name"), iter(table.to_dict("records"))):
        optimizer = Optimizer({"x": (0, 1)}, "minimize")
        for x in (0, 0.2, 0.5, 0.7, 1):
            optimizer.tell({"x": x}, (x - 0.3) ** 2)
        trial = optimizer.ask(candidates=candidates)
        assert (trial, trial.record) == ({"x": 0.3}, {"name": "near", "x": 0.3})
    assert optimizer.ask().record is None
