"""`posterity predict` with the default model, on tables as people have them."""

import numpy as np
import pandas as pd
import pytest

PREDICT = ["predict", "known.csv", "new.csv", "--target", "price"]


@pytest.fixture
def flats(tmp_path):
    """Prices that follow a number and a category, among columns that are no inputs."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "flat_id": np.arange(200) + 1,
            "listed": pd.date_range("2024-01-01", periods=200),
            "area": rng.uniform(30, 120, 200).round(1),
            "district": rng.choice(["harbour", "old town"], 200),
            "note": [f"seen by agent {i}" for i in range(200)],
        }
    )
    table["price"] = 3 * table.area + 100 * (table.district == "harbour") + rng.normal(0, 5, 200)
    table.loc[::20, "area"] = np.nan
    table.loc[[7, 9], "price"] = np.nan
    table.to_csv(tmp_path / "known.csv", index=False)
    (tmp_path / "new.csv").write_text(
        "district,area\nHarbour,50\nold town,50\nhills,50\nharbour,\n"
    )
    return table


def test_numbers_categories_and_gaps_are_used_and_the_rest_is_named(posterity, flats):
    answer = posterity.answer(*PREDICT)
    assert (answer["model"], answer["task"], answer["known_rows"]) == ("tabular", "regression", 198)
    assert (answer["columns"], answer["categories"]) == (
        ["listed", "area", "district"],
        ["district"],
    )
    for word in ("flat_id", "listed", "note", "2 rows without a target", "hills"):
        assert word in " ".join(answer["warnings"])
    harbour, old_town, unseen, _ = answer["mean"]
    assert (harbour, old_town) == pytest.approx((250, 150), abs=10)
    assert 140 < unseen < 260
    assert answer["sd"][3] > 3 * answer["sd"][0]


def test_a_spreadsheets_export_gives_the_same_answer_in_its_own_form(posterity, flats, tmp_path):
    expected = posterity.answer(*PREDICT)["mean"][:2]
    flats.to_csv(tmp_path / "known.csv", index=False, sep=";", decimal=",", encoding="utf-8-sig")
    (tmp_path / "new.csv").write_text("Area;District\r\n50;harbour\r\n50;old town\r\n")
    assert posterity.run(*PREDICT, "--output", "out.csv", "--folds", "0").returncode == 0
    written = pd.read_csv(tmp_path / "out.csv", sep=";", decimal=",")
    assert written["mean"].tolist() == pytest.approx(expected, abs=1e-3)


def test_the_task_is_inferred_stated_and_can_be_overruled(posterity, flats, tmp_path):
    flats.assign(price=flats.price // 100).to_csv(tmp_path / "known.csv", index=False)
    assert "Classification into 5 classes, since" in posterity.run(*PREDICT).stdout
    assert posterity.answer(*PREDICT)["labels"][:2] == [2, 1]
    assert "mean" in posterity.answer(*PREDICT, "--task", "regression")


@pytest.mark.parametrize("rows", [1, 2, 200])
def test_a_constant_target_is_answered_and_reported(posterity, flats, tmp_path, rows):
    flats[1:][:rows].assign(price=7.5).to_csv(tmp_path / "known.csv", index=False)
    assert posterity.answer(*PREDICT, "--report", "out.html")["mean"] == pytest.approx([7.5] * 4)
    assert "nan" not in (tmp_path / "out.html").read_text()


def test_a_last_row_of_the_level_average_is_no_footer(posterity, tmp_path):
    (tmp_path / "known.csv").write_text("state,price\n" + "Average,1.5\nGood,2.5\n" * 5)
    (tmp_path / "new.csv").write_text("state,price\nGood,2.5\nAverage,1.5\n")
    assert len(posterity.answer(*PREDICT)["mean"]) == 2


def test_the_motorcycle_crash_is_quiet_at_first_and_then_wild(posterity, mcycle):
    new = mcycle.with_name("mcycle_new.csv")
    answer = posterity.answer("predict", mcycle, new, "--target", "accel", "--folds", "5")
    at_5, at_20, at_30 = 0, 3, 5
    assert abs(answer["mean"][at_5]) < 10
    assert answer["mean"][at_20] < -90
    assert answer["sd"][at_5] < answer["sd"][at_30]
    assert 0.8 < answer["validation"]["coverage"] < 1


def test_scoring_the_known_rows_gets_a_warning(posterity, penguins):
    answer = posterity.answer("predict", penguins, penguins, "--target", "label")
    assert answer["classes"] == ["Adelie", "Chinstrap", "Gentoo"]
    assert "flatter" in answer["warnings"][-1]


def test_cross_validation_stops_at_two_thousand_rows(posterity, tmp_path):
    x = np.random.default_rng(0).random(2600)
    pd.DataFrame({"x": x, "price": x}).to_csv(tmp_path / "known.csv", index=False)
    (tmp_path / "new.csv").write_text("x\n0.5\n")
    validation = posterity.answer(*PREDICT, "--folds", "2")["validation"]
    assert validation["rows"] == 2000
    assert validation["r2"] > 0.99


def test_too_many_inputs_are_refused_with_the_way_out(posterity, tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).random((20, 102))).add_prefix("x")
    for name in ("known.csv", "new.csv"):
        table.rename(columns={"x0": "price"}).to_csv(tmp_path / name, index=False)
    assert "at most 5 inputs, and there are 101" in posterity.refusal(*PREDICT, "--model", "gp")
    assert len(posterity.answer(*PREDICT)["columns"]) == 101


def test_an_extrapolation_is_named_and_less_sure(posterity, tmp_path):
    size = np.linspace(10.5, 20.5, 60)
    price = 3 * size + np.random.default_rng(0).normal(0, 1, 60)
    pd.DataFrame({"size": size, "price": price}).to_csv(tmp_path / "known.csv", index=False)
    (tmp_path / "new.csv").write_text("size\n15\n26\n")
    answer = posterity.answer(*PREDICT)
    assert 'column "size": some values lie far outside 10.5 to 20.5' in answer["warnings"][0]
    assert answer["mean"][1] > price.max()
    assert answer["sd"][1] > 2 * answer["sd"][0]


def test_replicates_with_one_outcome_are_no_copies(posterity, tmp_path):
    deaths = {1: 0, 2: 0, 3: 27, 4: 54, 5: 60}
    rows = (f"{dose}.5,{int(i < dead)}\n" for dose, dead in deaths.items() for i in range(60))
    (tmp_path / "doses.csv").write_text("dose,y\n" + "".join(rows))
    answer = posterity.answer("predict", "doses.csv", "doses.csv", "--target", "y")
    assert "copies" not in " ".join(answer["warnings"])


def test_joint_draws_take_the_new_rows_subjects_from_the_fits_column(posterity, tmp_path):
    rows = (f"s{i // 4},{i % 7}.5,{i % 7 + i // 4 % 3}.25\n" for i in range(60))
    (tmp_path / "visits.csv").write_text("subject,x,y\n" + "".join(rows))
    posterity.answer(
        "predict", "visits.csv", "--target", "y", "--group", "subject", "--save", "kept.fit"
    )
    (tmp_path / "new.csv").write_text("subject,x\nann,1.5\nann,4.5\nbob,1.5\n")
    together = np.corrcoef(
        posterity.answer("predict", "kept.fit", "new.csv", "--joint", "500")["draws"], rowvar=False
    )
    assert together[0, 1] > 0.6 > together[1, 2]
    (tmp_path / "new.csv").write_text("x\n1.5\n")
    assert "groups" in posterity.refusal("predict", "kept.fit", "new.csv", "--joint", "10")
