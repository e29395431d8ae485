"""`posterity sample`, `evaluate` and `models`."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose


def test_models_lists_both_jobs(posterity):
    cards = {card["name"]: card for card in posterity.answer("models")["models"]}
    assert (cards["general"]["job"], cards["gp"]["job"]) == ("cluster", "predict")
    assert (cards["bnn"]["regression"], cards["bnn"]["max_classes"]) == (False, 2)
    text = posterity.run("models").stdout
    assert all(card["description"] in text for card in cards.values())


def test_every_models_prior_can_be_drawn_plotted_and_read_back(posterity, tmp_path):
    for card in posterity.answer("models")["models"]:
        name = card["name"]
        drawn = posterity.answer("sample", name, "--sets", "1", "-o", "a.csv", "--report", "a.html")
        table = pd.read_csv(tmp_path / "a.csv")
        assert len(table) == len(drawn["sets"][0]["inputs"]) == 100
        assert (tmp_path / "a.html").read_text().count("<svg") == 1
        if card["job"] == "cluster":
            answer = posterity.answer("cluster", "a.csv", "--model", name, "--truth", "label")
            assert answer["truth"]["rows"] == 100
        else:
            answer = posterity.answer("predict", "a.csv", "a.csv", "-t", "y", "--model", name)
            assert answer["scores"]["rows"] == 100


def test_a_recipe_sets_the_prior(posterity, mcycle, tmp_path):
    recipe = (mcycle.parents[1] / "models" / "gp.toml").read_text()
    lines = [line for line in recipe.splitlines() if not line.startswith("variance")]
    (tmp_path / "wide.toml").write_text(
        "\n".join(lines).replace("[model]", "[model]\nvariance = 25")
    )
    done = posterity.run("sample", "wide.toml", "--sets", "2000", "--rows", "1")
    table = pd.read_csv(io.StringIO(done.stdout))
    assert list(table) == ["set", "x1", "y"]
    # The standard error is 5 / sqrt(4000), or 0.08.
    assert table.y.std() == pytest.approx(5, abs=0.32)


def test_a_set_depends_on_the_seed_alone(posterity):
    def first(*flags):
        return posterity.answer("sample", "bnn", *flags)["sets"][0]

    assert first() == first("--sets", "3") != first("--seed", "1")


def test_the_exact_gp_is_calibrated_and_has_its_expected_nll(posterity):
    result = posterity.answer("evaluate", "gp", "--rows", "20,10", "--sets", "60")
    assert (result["engine"], result["rows"]) == ("exact", [10, 20])

    # The expected NLL is the entropy of a query's normal, averaged over inputs.
    def entropy(x):
        covariance = np.exp(-((x[:, None] - x) ** 2).sum(-1) / 0.72) + 1e-4 * np.eye(len(x))
        return np.log(2 * np.pi * np.e / np.linalg.inv(covariance).diagonal()).mean() / 2

    rng = np.random.default_rng(0)
    expected = [np.mean([entropy(rng.random((n + 1, 5))) for _ in range(300)]) for n in (10, 20)]
    errors = np.array(result["engine_nll_error"])
    assert (np.abs(np.subtract(result["engine_nll"], expected)) < 4 * errors).all()
    assert_allclose(result["gap"], np.subtract(result["nll"], result["engine_nll"]), atol=1e-12)
    assert (np.array(result["gap_error"]) < errors).all()
    curve = result["engine_calibration"]
    assert_allclose(curve["observed"], curve["promised"], atol=0.06)


def test_evaluation_does_not_depend_on_threads(posterity, tmp_path):
    flags = ["evaluate", "bnn", "--rows", "5,60", "--sets", "20", "--columns", "2"]
    result = posterity.answer(*flags, "--threads", "1", "--report", "out.html")
    assert result == posterity.answer(*flags, "--threads", "3")
    assert result["nll"][1] < result["nll"][0] < np.log(2)
    assert f"{result['nll'][1]:.3f}" in (tmp_path / "out.html").read_text()


def test_a_clustering_model_is_scored_on_its_counts(posterity):
    result = posterity.answer("evaluate", "gaussian", "--rows", "300", "--sets", "60")
    [right], [stated], [ari] = result["count_accuracy"], result["confidence"], result["ari"]
    assert abs(right - stated) < 4 * result["count_accuracy_error"][0]
    assert right > 0.5
    assert ari > 0.9


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("evaluate absent", "gaussian, "),
        ("evaluate gp --rows 10,ten", "ten"),
        ("evaluate gp --rows 100000", "9,000"),
        ("evaluate gp --columns 6", "1 to 5"),
        ("evaluate gp --sets 100001", "100,000"),
        ("evaluate bnn --engine exact", "exact"),
        ("evaluate gp --draws 5", "draws"),
        ("evaluate general --engine nuts", "prediction models"),
        ("sample absent.toml", "absent.toml"),
        ("sample gp --task classification", "task"),
        ("sample gaussian --columns 6", "1 to 5"),
        ("sample bnn --rows 1000000000", "fewer"),
    ],
)
def test_bad_usage_is_refused(posterity, command, cause):
    assert cause in posterity.refusal(*command.split())


@pytest.mark.parametrize("model", ["gp", "gaussian"])
def test_the_evaluations_table_has_the_figures_of_its_json(posterity, tmp_path, model):
    answer = posterity.answer("evaluate", model, "--sets", "2", "--rows", "20,30", "-o", "e.csv")
    table = pd.read_csv(tmp_path / "e.csv")
    assert table["rows"].tolist() == [20, 30]
    assert len(table.columns) > 6
    for name in table:
        assert_allclose(table[name], answer[name])
