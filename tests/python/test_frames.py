"""Frames are read as the command reads files."""

import datetime
import decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from posterity import ClusterPFN, InputError, PosterityWarning

pytestmark = pytest.mark.filterwarnings("ignore::posterity.PosterityWarning")


@pytest.fixture(params=[pd.DataFrame, pl.DataFrame], ids=["pandas", "polars"])
def frame(request):
    return request.param


def abc(X):
    return {"a": X[:, 0], "b": X[:, 1], "c": X[:, 2]}


@pytest.mark.parametrize("read", [pd.read_csv, lambda path: pl.read_csv(path, null_values="NA")])
def test_a_frame_gives_the_commands_answer_for_its_file(examples, command, read):
    fit = ClusterPFN(categories=["label"]).fit(read(examples / "penguins.csv"))
    expected = command("cluster", examples / "penguins.csv", "--categories", "label")

    assert fit.columns_ == expected["columns"]
    assert fit.warnings_ == [text.replace("line 5", "row 3") for text in expected["warnings"]]
    assert_array_equal(fit.labels_, expected["labels"])
    assert_allclose(fit.responsibilities_, expected["responsibilities"], atol=1e-6)


@pytest.mark.parametrize("scale", [1, 1e-30, 1e30])
def test_numbers_pass_through_a_frame_to_the_last_bit(blobs, frame, scale):
    X = blobs[0] * scale
    assert_array_equal(ClusterPFN().fit(frame(abc(X))).impute().values, X)


def test_columns_that_are_no_measurements_are_left_out_and_named(blobs, frame):
    X, truth = blobs
    table = {
        "id": np.arange(180),
        **abc(X),
        "day": [datetime.date(2020, 1, 1) + datetime.timedelta(i) for i in range(180)],
        "note": [f'said "hello",\nthen {i}' for i in range(180)],
        "site": [None, *(["north", "south", "west"][k] for k in truth[1:])],
        "paid": truth == 0,
    }
    with pytest.warns(PosterityWarning) as caught:
        fit = ClusterPFN().fit(frame(table))

    assert fit.columns_ == ["a", "b", "c", "site", "paid"]
    assert fit.categories_["site"] == ["north", "south", "west"]
    assert list(fit.feature_names_in_) == list(table)
    assert_array_equal(fit.labels_, truth)
    assert {warning.filename for warning in caught} == {__file__}
    for name in ("id", "day", "note"):
        assert any(f'"{name}"' in str(warning.message) for warning in caught)
    categories = fit.profiles().categories
    assert set(categories) == {"site", "paid"}
    assert categories["site"]["levels"] == ["north", "south", "west"]
    assert_array_equal(categories["site"]["counts"], np.diag([89, 60, 30]))


def test_a_declared_category_of_numbers_is_not_a_measurement(blobs):
    X, truth = blobs
    fit = ClusterPFN().fit(pd.DataFrame({**abc(X), "ward": pd.Categorical(truth)}))
    assert fit.categories_ == {"ward": ["0", "1", "2"]}
    assert list(fit.profiles().categories) == ["ward"]


def test_nulls_of_every_numeric_type_are_missing_cells(blobs):
    X = np.round(blobs[0] * 10)
    X[np.arange(9), np.arange(9) % 3] = np.nan
    X[20] = np.nan
    a, b, c = ([None if np.isnan(x) else int(x) for x in column] for column in X.T)
    c = [None if x is None else decimal.Decimal(x) for x in c]
    expected = ClusterPFN().fit(X).responsibilities_

    for table in (
        pd.DataFrame({"a": pd.array(a, "Int16"), "b": pd.array(b, "Float32"), "c": c}),
        pl.DataFrame({"a": a, "b": pl.Series(b, dtype=pl.Float32), "c": c}),
    ):
        assert_array_equal(ClusterPFN().fit(table).responsibilities_, expected)


def test_a_single_column_keeps_its_empty_rows(blobs, frame):
    column = blobs[0][:, 0]
    column[[0, 50, -1]] = np.nan
    assert len(ClusterPFN().fit_predict(frame({"a": column}))) == 180


def test_new_rows_are_matched_by_name(blobs, frame):
    X, truth = blobs
    fit = ClusterPFN(ignore=["site"]).fit(frame({**abc(X), "site": ["north", "south"] * 90}))
    shuffled = {"c": X[:, 2], "extra": -X[:, 0], "a": X[:, 0], "b": X[:, 1]}

    assert_array_equal(fit.predict(frame(shuffled)), truth)
    assert_array_equal(fit.predict(frame(abc(X[-1:]))), [2])
    with pytest.raises(InputError, match='"b"'):
        fit.predict(frame({"a": X[:, 0], "c": X[:, 2]}))


def test_an_array_is_matched_to_a_fitted_frame_by_position(blobs, frame):
    X, truth = blobs
    fit = ClusterPFN(ignore=["extra"]).fit(frame({"extra": -X[:, 0], **abc(X)}))
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        assert_array_equal(fit.predict(np.column_stack([-X[:, 0], X])), truth)


def test_columns_can_be_chosen(blobs, frame):
    table = frame(abc(blobs[0]))
    assert ClusterPFN(columns=["a", "c"]).fit(table).columns_ == ["a", "c"]
    with pytest.raises(InputError, match="columns must be a list of names"):
        ClusterPFN(columns="a").fit(table)


def test_a_stray_word_is_placed_by_row_and_can_be_declared_missing(blobs, frame):
    X, _ = blobs
    cells = [str(x) for x in X[:, 1]]
    cells[41] = "broken"
    table = frame({**abc(X), "b": cells})

    with pytest.raises(InputError, match=r'(?s)row 41, column "b".*missing=\["broken"\]'):
        ClusterPFN().fit(table)
    assert ClusterPFN(missing=["broken"]).fit(table).columns_ == ["a", "b", "c"]


def test_a_code_for_missing_is_remembered_unless_kept(blobs, frame):
    X, _ = blobs
    X[::10, 1] = -999
    with pytest.warns(PosterityWarning, match="keep_codes=True"):
        fit = ClusterPFN().fit(frame(abc(X)))

    assert fit.profiles().overall_means[1] > 0
    assert not fit.predict_outliers(frame(abc(X[:1])))[0]
    assert ClusterPFN(keep_codes=True).fit(frame(abc(X))).impute().values[0, 1] == -999


def test_infinite_and_empty_frames_are_refused(blobs, frame):
    X, _ = blobs
    X[3, 2] = np.inf
    with pytest.raises(InputError, match='row 3, column "c"'):
        ClusterPFN().fit(frame(abc(X)))
    with pytest.raises(InputError, match="no rows"):
        ClusterPFN().fit(frame(abc(X[:0])))


def test_a_name_that_speaks_of_a_line_is_quoted_as_it_is(blobs, frame):
    table = frame({**abc(blobs[0]), "line 7": [f"note number {i}" for i in range(180)]})
    assert '"line 7"' in ClusterPFN().fit(table).warnings_[0]


def test_text_that_is_not_unicode_is_refused_by_its_column(blobs):
    table = pd.DataFrame({**abc(blobs[0]), "note": pd.Series(["\ud800"] * 180, dtype=object)})
    with pytest.raises(InputError, match='column "note"'):
        ClusterPFN().fit(table)
