"""Saving a fit, and labelling new rows with it."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

FIRST_FORMAT = Path(__file__).parents[1] / "formats" / "files" / "fit-3.fit"


def test_rows_get_their_labels_again_in_any_column_order(posterity, penguins):
    fitted = posterity.answer("cluster", penguins, "--save", "fit")
    new = pd.read_csv(penguins).iloc[::-1, ::-1].rename(columns=str.upper).assign(extra=1)
    answer = posterity.answer("assign", "fit", "-", input=new.to_csv(sep="\t", index=False))
    assert answer["labels"] == fitted["labels"][::-1]
    assert answer["count_posterior"] == fitted["count_posterior"]
    np.testing.assert_allclose(answer["responsibilities"], fitted["responsibilities"][::-1])


def test_a_fit_remembers_what_meant_missing(posterity, faithful):
    table = faithful.read_text() + "2.0,-999\n4.5,lost\n"
    posterity.answer("cluster", "-", "--missing", "lost", "--save", "fit", input=table)
    answer = posterity.answer("assign", "fit", "-", input="eruptions,waiting\n2,-999\n2,lost\n2,\n")
    assert answer["clusters"] == 1
    assert answer["responsibilities"] == [answer["responsibilities"][2]] * 3


def test_a_new_row_is_imputed_from_the_fit_whatever_comes_with_it(posterity, faithful):
    posterity.answer("cluster", faithful, "--save", "fit")
    rows = "eruptions,waiting\n4.5,\n"
    (alone,) = posterity.answer("assign", "fit", "-", "--impute", input=rows)["imputed"]
    others = posterity.answer("assign", "fit", "-", "--impute", input=rows + "2,50\n2,51\n")
    assert others["imputed"] == [alone]
    # Long eruptions are followed by 81 minutes, with a standard deviation of 6.
    assert [alone[key] for key in ("low", "value", "high")] == pytest.approx([71, 81, 91], abs=2)


def test_new_rows_are_read_as_the_fits_were(posterity, faithful):
    table = pd.read_csv(faithful)
    rows = [
        f"{e:.2f};".replace(".", ",") + f"{w * 20:,.0f}".replace(",", ".") for e, w in table.values
    ]
    posterity.answer("cluster", "-", "--save", "fit", input="\n".join(["2019;2020", *rows]))

    def second_means(*rows):
        answer = posterity.answer("assign", "fit", "-", input="\n".join(["2019;2020", *rows]))
        return [means[1] for means in answer["profiles"]["means"] if means[1] is not None]

    assert second_means("4;1.680") == [1680]
    assert second_means("4;-999") == []
    assert second_means(*[f"2;{n}" for n in (989, 990, 991, 990, 987, 999)]) == [991]


def test_cells_that_the_fit_filled_in_are_filled_in_again(posterity, faithful):
    table = pd.read_csv(faithful)
    text = table.assign(waiting=table.waiting.mask(table.index % 5 == 0)).to_csv(index=False)
    flags = ["--engine", "em", "--fill", "median", "-k", "3", "--save", "fit"]
    fitted = posterity.answer("cluster", "-", *flags, input=text)
    again = posterity.answer("assign", "fit", "-", input=text)
    # The saved clusters are Student's t with a million degrees of freedom, not quite Gaussian.
    np.testing.assert_allclose(again["responsibilities"], fitted["responsibilities"], atol=1e-3)


def shops(rows, seed):
    rng = np.random.default_rng(seed)
    large = rng.random(rows) < 0.4
    return pd.DataFrame(
        {
            "area": rng.lognormal(3 + 2 * large, 0.3).round(1),
            "staff": rng.poisson(2 + 9 * large),
            "site": np.where(large, "mall", rng.choice(["street", "station"], rows)),
            "open": (rng.random(rows) < 0.95).astype(int),
        }
    )


def test_levels_are_matched_by_their_text_and_imputed_as_text(posterity):
    posterity.answer("cluster", "-", "-k", "2", "--save", "fit", input=shops(400, 0).to_csv())
    rows = "site,area,staff,open\nMall,,,\nstreet,,,\n,150,11,1\npier,20,2,1\n"
    answer = posterity.answer("assign", "fit", "-", "--impute", input=rows)
    assert answer["labels"] == [1, 0, 1, 0]
    assert '"pier"' in answer["warnings"][0]
    (site,) = [cell for cell in answer["imputed"] if cell["column"] == "site"]
    assert (site["row"], site["value"]) == (2, "mall")
    assert site["probability"] > 0.9


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"area": lambda t: t.area * 2}, '"area" has drifted'),
        ({"site": "mall"}, '100% of its cells are "mall"'),
        ({"open": lambda t: 1 - t.open}, '"open" has drifted'),
        ({"staff": lambda t: t.staff.mask(t.index % 2 == 0)}, "50% of its cells are missing"),
    ],
)
def test_a_column_that_drifted_is_named_and_no_other(posterity, change, said):
    posterity.answer("cluster", "-", "--save", "fit", input=shops(1000, 0).to_csv(index=False))
    new = shops(500, 1).assign(**change)
    warnings = posterity.answer("assign", "fit", "-", input=new.to_csv(index=False))["warnings"]
    (drift,) = [warning for warning in warnings if "drifted" in warning]
    assert said in drift
    assert "drifted" not in posterity.run("assign", "fit", "-", input=new[:9].to_csv()).stderr


def test_the_first_format_still_opens(posterity):
    rows = "waiting,eruptions\n80,4.4\n52,1.9\n900,40\n"
    answer = posterity.answer("assign", FIRST_FORMAT, "-", input=rows)
    assert answer["labels"][:2] == [0, 1]
    assert answer["outliers"] == [False, False, True]


def test_a_column_that_the_new_file_lacks_is_named(posterity):
    assert '"waiting"' in posterity.refusal("assign", FIRST_FORMAT, "-", input="eruptions\n2\n")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 99}, "version is 99"),
        ({"version": 2}, "no release wrote"),
        ({"columns": []}, "checksum"),
    ],
)
def test_a_changed_fit_is_refused(posterity, faithful, tmp_path, change, cause):
    (tmp_path / "bad.fit").write_text(json.dumps(json.loads(FIRST_FORMAT.read_text()) | change))
    assert cause in posterity.refusal("assign", "bad.fit", faithful)


@pytest.mark.parametrize(
    "text", ["", "a,b\n1,2\n", '{"format": "posterity-fit"', "[" * 9999], ids=len
)
def test_what_is_no_fit_is_refused(posterity, faithful, text):
    assert "as a fit" in posterity.refusal("assign", "-", faithful, input=text)
