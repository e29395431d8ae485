"""PFNRegressor and PFNClassifier with the default model: frames, and scikit-learn's tools."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from posterity import InputError, PFNClassifier, PFNRegressor, PosterityWarning

pytestmark = pytest.mark.filterwarnings("ignore::posterity.PosterityWarning")


@parametrize_with_checks(
    [PFNRegressor(n_jobs=1), PFNClassifier(n_jobs=1)],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": "weights are relative, and no repeats"
    },
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.fixture(params=[pd.DataFrame, pl.DataFrame], ids=["pandas", "polars"])
def frame(request):
    return request.param


@pytest.fixture
def doses():
    """A dose, a ward whose number says nothing of its effect, and the response."""
    rng = np.random.default_rng(0)
    dose, ward = rng.random(90), np.resize([10, 20, 30], 90)
    return dose, ward, dose + 5 * (ward == 20) + 0.05 * rng.standard_normal(90)


@pytest.mark.parametrize("read", [pd.read_csv, lambda path: pl.read_csv(path, null_values="NA")])
def test_a_frame_gives_the_commands_answer_for_its_file(examples, command, read):
    path = examples / "penguins.csv"
    table = read(path)
    fit = PFNClassifier(ignore=["label"]).fit(table, table["label"])
    expected = command("predict", path, path, "--target", "label")

    assert (fit.columns_, list(fit.classes_)) == (expected["columns"], expected["classes"])
    assert_array_equal(fit.predict_proba(table), expected["probabilities"])


def test_new_rows_are_matched_by_name_and_level(doses, frame):
    dose, ward, y = doses
    known = frame({"patient_id": range(90), "dose": dose, "ward": [f"W{w}" for w in ward]})
    with pytest.warns(PosterityWarning, match="patient_id"):
        fit = PFNRegressor().fit(known, y)
    new = frame({"ward": ["W20", "W30", "W99", None], "extra": [1] * 4, "dose": [0.5] * 4})
    with pytest.warns(PosterityWarning, match='"W99"'):
        mean = fit.predict(new)

    assert fit.categories_ == {"ward": ["W10", "W20", "W30"]}
    assert_allclose(mean[:2], [5.5, 0.5], atol=0.2)
    assert_array_equal(pickle.loads(pickle.dumps(fit)).predict(new), mean)
    with pytest.raises(InputError, match='"dose"'):
        fit.predict(frame({"ward": ["W20"]}))


def test_every_way_to_declare_a_category_gives_one_answer(doses):
    dose, ward, y = doses
    new = {"dose": [0.2, np.nan, 0.7], "ward": [20, 30, 40]}
    plain = pd.DataFrame({"dose": dose, "ward": ward})
    expected = PFNRegressor(categories=["ward"]).fit(plain, y).predict(pd.DataFrame(new))

    for known in (
        plain.astype({"ward": "category"}),
        pl.DataFrame({"dose": dose, "ward": pl.Series(ward.astype(str), dtype=pl.Categorical)}),
    ):
        assert_array_equal(PFNRegressor().fit(known, y).predict(pl.DataFrame(new)), expected)
    fit = PFNRegressor(categories=[1]).fit(plain.to_numpy(), y)
    assert fit.categories_ == {"x1": ["10", "20", "30"]}
    assert_array_equal(fit.predict(pd.DataFrame(new).to_numpy()), expected)


def test_a_target_left_among_the_inputs_gets_a_warning(doses, frame):
    table = frame({"dose": doses[0], "response": doses[2]})
    with pytest.warns(PosterityWarning, match='"response" has the name of the target'):
        PFNRegressor().fit(table, table["response"])


def test_a_missing_target_is_refused(doses):
    X = np.column_stack(doses[:2])
    with pytest.raises(ValueError, match="NaN"):
        PFNRegressor().fit(X, [np.nan, *doses[2][1:]])
    for gap in (None, np.nan, pd.NA):
        with pytest.raises(ValueError, match=r"missing|NaN"):
            PFNClassifier().fit(X, pd.Series([gap, *"ab" * 44, "a"], dtype=object))


def test_works_in_a_pipeline_under_cross_validation(blobs):
    X, truth = blobs
    X[::7, 0] = np.nan
    assert cross_val_score(make_pipeline(StandardScaler(), PFNClassifier()), X, truth).min() > 0.95
