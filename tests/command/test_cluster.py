"""What `posterity cluster` answers and writes."""

import io
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest


def test_finds_old_faithfuls_two_groups(posterity, faithful):
    answer = posterity.answer("cluster", faithful)
    short = pd.read_csv(faithful).eruptions < 3
    assert answer["clusters"] == 2
    assert np.mean(answer["labels"] == short) > 0.98
    assert "2 clusters in 272 rows and 2 columns" in posterity.run("cluster", faithful).stdout


def test_json_is_consistent_with_itself_and_with_pandas(posterity, penguins):
    answer = posterity.answer("cluster", penguins)
    table, labels = pd.read_csv(penguins), np.array(answer["labels"])
    responsibilities = np.array(answer["responsibilities"])
    assert answer["columns"] == list(table.columns)
    assert sum(answer["count_posterior"]) == pytest.approx(1)
    assert responsibilities.sum(axis=1) == pytest.approx(1)
    assert (responsibilities.argmax(axis=1) == labels).all()
    assert answer["runner_up"] != answer["clusters"]

    profiles, usual = answer["profiles"], ~np.array(answer["outliers"])
    groups = table[usual].groupby(labels[usual])[answer["columns"][:4]]
    assert profiles["sizes"] == sorted(np.bincount(labels), reverse=True)
    means, sds, medians = (np.array(profiles[key], float) for key in ("means", "sds", "medians"))
    np.testing.assert_allclose(means[:, :4], groups.mean())
    np.testing.assert_allclose(sds[:, :4], groups.std())
    np.testing.assert_allclose(medians[:, :4], table.groupby(labels).median(numeric_only=True))
    assert np.isnan([means[:, 4], sds[:, 4], medians[:, 4]]).all()
    assert '"label", which may hold class labels' in " ".join(answer["warnings"])
    (species,) = profiles["categories"]
    assert pd.crosstab(labels, table.label)[species["levels"]].values.tolist() == species["counts"]


def test_output_keeps_the_table_and_adds_the_results(posterity, penguins, tmp_path):
    answer = posterity.answer("cluster", penguins, "--output", "out.csv")
    table, written = pd.read_csv(penguins), pd.read_csv(tmp_path / "out.csv")
    probabilities = [f"probability_{c}" for c in range(answer["clusters"])]
    assert list(written) == [*table, "cluster", *probabilities, "outlier"]
    pd.testing.assert_frame_equal(written[table.columns], table)
    assert list(written.cluster) == answer["labels"]
    np.testing.assert_allclose(written[probabilities], answer["responsibilities"], atol=1e-6)


def test_imputation_beats_the_column_mean_and_its_intervals_hold(posterity, penguins, tmp_path):
    truth = pd.read_csv(penguins).dropna().reset_index(drop=True)
    blank = truth.index % 3 == 0
    table = truth.assign(body_mass_g=truth.body_mass_g.mask(blank)).to_csv(index=False)
    answer = posterity.answer("cluster", "-", "--impute", "-o", "out.csv", input=table)
    written, mass = pd.read_csv(tmp_path / "out.csv"), truth.body_mass_g
    assert (written.body_mass_g_imputed == mass)[~blank].all()
    assert (written.body_mass_g_imputed - mass)[blank].std() < 0.5 * mass.std()
    # Over 114 cells, coverage has a standard error of 0.03.
    assert (
        0.8 < mass.between(written.body_mass_g_low, written.body_mass_g_high)[blank].mean() < 0.99
    )
    cells = pd.DataFrame(answer["imputed"])
    np.testing.assert_allclose(cells.value, written.body_mass_g_imputed[cells.row])


def test_a_european_export_gives_the_same_answer_and_keeps_its_dialect(posterity, penguins):
    table = pd.read_csv(penguins).to_csv(sep=";", decimal=",", index=False)
    written = posterity.run("cluster", "-", "--output", "-", input="Pinguine\n\n" + table).stdout
    labels = pd.read_csv(io.StringIO(written), sep=";", decimal=",").cluster
    assert list(labels) == posterity.answer("cluster", penguins)["labels"]


def test_flags_choose_the_count_and_the_columns(posterity, penguins):
    answer = posterity.answer("cluster", penguins, "-k", "5", "--ignore", "label,body_mass_g")
    assert (answer["clusters"], len(answer["columns"])) == (5, 3)
    answer = posterity.answer("cluster", penguins, "--columns", "bill_length_mm,Bill depth mm")
    assert answer["columns"] == ["bill_length_mm", "bill_depth_mm"]


def test_the_report_is_self_contained_and_its_plots_are_well_formed(posterity, penguins, tmp_path):
    table = penguins.read_text().replace("Adelie", "<b>&").replace("body_mass_g", "<img src=x>")
    posterity.answer("cluster", "-", "--report", "out.html", input=table)
    page = (tmp_path / "out.html").read_text()
    assert not re.search("<(script|img|link|b)[ >]|url\\(|href", page)
    plots = [ElementTree.fromstring(svg) for svg in re.findall("<svg.*?</svg>", page)]
    assert len(plots) == 1 + 2 + 5
    assert any("<img src=x>" in plot.itertext() for plot in plots)


def survey(rows=600):
    """Eight questions, whose answers follow one of two classes nine times in ten."""
    rng = np.random.default_rng(0)
    truth = (rng.random(rows) < 0.3).astype(int)
    codes = np.where(rng.random((rows, 8)) < 0.9, truth[:, None], rng.integers(3, size=(rows, 8)))
    return pd.DataFrame(np.array(["red", "green", "blue"])[codes]).add_prefix("q"), truth


def test_a_table_of_categories_is_fitted_as_words_and_as_codes(posterity):
    table, truth = survey()
    answer = posterity.answer("cluster", "-", input=table.to_csv(index=False))
    assert np.mean(answer["labels"] == truth) > 0.99
    assert answer["profiles"]["descriptions"][1].count('"green"') == 3
    codes = table.map({"blue": 1, "green": 20, "red": 300}.get).to_csv(index=False)
    coded = posterity.answer("cluster", "-", "--categories", ",".join(table), input=codes)
    assert coded["responsibilities"] == answer["responsibilities"]


def test_a_category_is_imputed_as_text(posterity):
    table, truth = survey()
    text = table.assign(q0=table.q0.mask(table.index < 50)).to_csv(index=False)
    done = posterity.run("cluster", "-", "--impute", "-o", "-", input=text)
    written = pd.read_csv(io.StringIO(done.stdout))
    assert list(written.q0_imputed) == [*np.array(["red", "green"])[truth[:50]], *table.q0[50:]]
    # The class's answer is given with probability 0.9 + 0.1 / 3.
    assert written.q0_probability[:50].median() == pytest.approx(0.93, abs=0.05)
    assert written.q0_probability[50:].isna().all()


def test_weights_enter_the_profiles_and_are_not_fitted(posterity, faithful):
    table = pd.read_csv(faithful).assign(w=lambda t: t.waiting**2 / 100)
    answer = posterity.answer("cluster", "-", "--weights", "w", input=table.to_csv(index=False))
    assert answer["columns"] == ["eruptions", "waiting"]
    labels, profiles = np.array(answer["labels"]), answer["profiles"]
    np.testing.assert_allclose(profiles["shares"], np.bincount(labels, table.w) / table.w.sum())
    first = table[labels == 0]
    assert profiles["means"][0][1] == pytest.approx(np.average(first.waiting, weights=first.w))


def test_known_labels_hold_their_rows_and_are_profiled(posterity, penguins):
    table = pd.read_csv(penguins)
    table["label"] = table.label.where(table.index % 10 == 0)
    answer = posterity.answer("cluster", "-", "--known", "label", input=table.to_csv(index=False))
    assert "label" not in answer["columns"]
    (known,) = answer["profiles"]["categories"]
    assert (np.count_nonzero(known["counts"]), np.sum(known["counts"])) == (3, 35)


def test_one_cloud_has_no_clear_groups_and_its_segments_are_unstable(posterity, faithful):
    cloud = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 3))).add_prefix("x").to_csv()
    assert "No clear groups in 300 rows" in posterity.run("cluster", "-", input=cloud).stdout
    assert "no clear groups" in posterity.run("cluster", "-", "-k", "4", input=cloud).stdout
    segments = posterity.answer("cluster", "-", "-k", "4", "--stability", input=cloud)["profiles"]
    groups = posterity.answer("cluster", faithful, "--stability")["profiles"]
    assert np.mean(segments["stability"]) < 0.75 < min(groups["stability"])


def test_models_lists_the_default_first(posterity):
    assert [model["name"] for model in posterity.answer("models")["models"]][:2] == [
        "general",
        "gaussian",
    ]
    assert posterity.run("models").stdout.startswith("general (the default for `cluster`)")


@pytest.mark.parametrize("times", [[50], [2, 9, 30, 14, 5]])
def test_repeats_of_coarsely_rounded_rows_make_no_clusters(posterity, faithful, tmp_path, times):
    header, *rows = faithful.read_text().splitlines(keepends=True)
    repeated = (row * times[i % len(times)] for i, row in enumerate(rows))
    (tmp_path / "repeated.csv").write_text(header + "".join(repeated))
    assert posterity.answer("cluster", "repeated.csv")["clusters"] == 2


@pytest.mark.parametrize("flags", [["--model", "gaussian"], ["--engine", "kmeans"]])
def test_a_category_that_is_not_fitted_is_profiled_and_not_needed_again(posterity, faithful, flags):
    table = pd.read_csv(faithful)
    text = table.assign(kind=np.where(table["waiting"] > 68, "long", "short")).to_csv(index=False)
    answer = posterity.answer("cluster", "-", "--save", "fit", *flags, input=text)
    assert answer["columns"] == list(table)
    assert [category["name"] for category in answer["profiles"]["categories"]] == ["kind"]
    assert len(posterity.answer("assign", "fit", faithful)["labels"]) == len(table)
