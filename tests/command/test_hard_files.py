"""Ordinary files that mislead other tools, each with its right answer."""

import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

FOLDER = Path(__file__).parents[1] / "data" / "hard"
CASES = json.loads((FOLDER / "expected.json").read_text())


def expecting(outcome):
    cases = [case for case in CASES if case["expect"] == outcome]
    return pytest.mark.parametrize("case", cases, ids=lambda case: case["file"])


@expecting("clusters")
def test_finds_the_groups(posterity, case):
    answer = posterity.answer("cluster", FOLDER / case["file"])
    truth = np.array(case["truth"])
    assert len(answer["labels"]) == len(truth)
    labels = np.array(answer["labels"])[truth >= 0]
    assert len(set(labels)) == case["k"], case["why"]
    assert adjusted_rand_score(truth[truth >= 0], labels) >= case["min_ari"], case["why"]
    if case["mentions"]:
        assert case["mentions"] in " ".join(answer["warnings"])


@expecting("refusal")
def test_refuses_and_names_the_cause(posterity, case):
    message = posterity.refusal("cluster", "-", input=(FOLDER / case["file"]).read_text())
    assert case["mentions"] in message, case["why"]
