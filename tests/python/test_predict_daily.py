"""The estimators with times, weights, subjects, saved fits, explanations and joint draws."""

import os
import pickle
import zoneinfo

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from posterity import InputError, PFNClassifier, PFNRegressor


@pytest.fixture
def line():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(120, 2)), columns=["a", "b"])
    return X, 3 * X.a + 0.3 * rng.normal(size=120)


def test_a_column_of_times_carries_its_trend_on_through_a_pickle():
    X = pd.DataFrame({"when": pd.date_range("2024-01-01", periods=110)})
    y = np.arange(110) + np.random.default_rng(0).normal(size=110)
    fit = pickle.loads(pickle.dumps(PFNRegressor().fit(X[:100], y[:100])))
    assert_allclose(fit.predict(X[100:]), np.arange(100, 110), atol=1)
    assert fit.cross_validate(2, X[100:])["by_time"]


def test_numbered_days_carry_on_their_cycle_and_each_shop_s_trend():
    day, shop = np.divmod(np.arange(3 * 140), 3)
    X = pd.DataFrame({"day": day, "shop": np.array(list("abc"))[shop]})
    signal = 0.5 * day * shop + 5 * np.sin(2 * np.pi * day / 7)
    y = signal + np.random.default_rng(0).normal(size=day.size)
    known = day < 120
    fit = pickle.loads(pickle.dumps(PFNRegressor().fit(X[known], y[known])))
    assert_allclose(fit.predict(X[~known]), signal[~known], atol=2)


@pytest.mark.parametrize("name", ["t", "Days", "weekno", "day_id", "Time (s)", "days_since_start"])
def test_a_numbering_that_is_named_as_a_time_carries_its_trend_on(name):
    step = np.arange(60)
    y = 0.5 * step + np.random.default_rng(0).normal(size=60)
    fit = PFNRegressor().fit(pd.DataFrame({name: step}), y)
    assert_allclose(fit.predict(pd.DataFrame({name: [100]})), 50, atol=3)


@pytest.mark.parametrize("name", ["dose", "dose_per_day", "mg/day", "weight (t)", "sick_days"])
def test_evenly_spaced_amounts_are_no_time(name):
    dose = np.arange(1, 61)
    y = 20 * dose / (dose + 8) + np.random.default_rng(0).normal(size=60)
    named = PFNRegressor().fit(pd.DataFrame({name: dose}), y)
    later = named.predict(pd.DataFrame({name: [70, 80]}))
    assert_allclose(later, PFNRegressor().fit(dose[:, None] + 0.5, y).predict([[70.5], [80.5]]))


def test_rows_of_no_weight_are_left_out(line):
    X, y = line
    weighted = PFNRegressor().fit(X, y, sample_weight=np.arange(120) < 60)
    assert_array_equal(weighted.predict(X), PFNRegressor().fit(X[:60], y[:60]).predict(X))


def test_subjects_may_have_any_labels(line):
    X, y = line
    numbers = np.arange(120) // 4
    named = PFNRegressor().fit(X, y, groups=[f"p{99 - number}" for number in numbers])
    assert_array_equal(named.predict(X), PFNRegressor().fit(X, y, groups=numbers).predict(X))
    with pytest.raises(InputError, match="119 groups"):
        PFNRegressor().fit(X, y, groups=numbers[1:])


def test_a_saved_fit_is_loaded_by_its_own_kind(line, tmp_path):
    X, y = line
    fit = PFNClassifier().fit(X, np.where(y > 0, "yes", "no"))
    fit.save(tmp_path / "kept.fit")
    loaded = PFNClassifier.load(tmp_path / "kept.fit")
    assert_array_equal(loaded.predict_proba(X[["b", "a"]]), fit.predict_proba(X))
    assert_array_equal(loaded.predict(X), fit.predict(X))
    with pytest.raises(InputError, match="predicts classes"):
        PFNRegressor.load(tmp_path / "kept.fit")


def test_a_classifier_explains_and_draws_its_own_labels(line):
    X, y = line
    fit = PFNClassifier().fit(X, np.array(["low", "mid", "top"])[np.digitize(y, [-1, 1])])
    found, chances = fit.explain(X[:4]), fit.predict_proba(X[:4])
    assert_array_equal(found.classes, fit.predict(X[:4]))
    assert_allclose(np.asarray(found).sum(axis=1) + found.baseline, chances.max(axis=1))
    assert found.importance[0] > 5 * found.importance[1]
    # Four standard errors of a share among 1,000 draws.
    assert_allclose((fit.sample(X[:4], 1000) == "mid").mean(axis=0), chances[:, 1], atol=0.065)


@pytest.mark.parametrize(
    "labels",
    [[2, 10], np.array([2, 10], np.uint8), [-1.0, 1.0], [False, True], ["1", "2"]],
    ids=str,
)
def test_a_loaded_classifier_returns_labels_of_the_fitted_type(line, tmp_path, labels):
    X, y = line
    fit = PFNClassifier().fit(X, np.array(labels)[(y > 0).astype(int)])
    fit.save(tmp_path / "kept.fit")
    assert_array_equal(
        PFNClassifier.load(tmp_path / "kept.fit").predict(X), fit.predict(X), strict=True
    )


def test_joint_draws_need_the_new_rows_subjects(line):
    X, y = line
    subjects = np.arange(120) // 4
    effects = 3 * np.random.default_rng(1).normal(size=30)
    fit = PFNRegressor().fit(X, y + effects[subjects], groups=subjects)
    together = np.corrcoef(fit.sample(X[:3], 500, groups=["p", "p", "q"]).T)
    assert together[0, 1] > 0.7
    assert together[0, 2] < 0.3
    with pytest.raises(InputError, match="subject of each new row"):
        fit.sample(X[:3], 5)


@pytest.fixture(scope="module")
def opening_hours():
    """A shop in Berlin that opens from 9 to 12, in the days around the start of summer time."""
    when = pd.Series(pd.date_range("2024-03-21", periods=480, freq="h", tz="Europe/Berlin"))
    sales = 10.0 * when.dt.hour.between(9, 11) + 0.1 * np.random.default_rng(0).normal(size=480)
    return when.to_frame("when"), sales


@pytest.mark.parametrize("as_known", [pd.DataFrame, lambda X: X.astype(str)], ids=["zone", "text"])
def test_hours_are_those_of_the_local_clock(opening_hours, as_known):
    X, y = opening_hours
    fit = PFNRegressor().fit(as_known(X), y)
    naive = pd.DataFrame({"when": pd.date_range("2024-04-10 08:00", periods=5, freq="h")})
    assert_allclose(fit.predict(naive), [0, 10, 10, 10, 0], atol=1)
    zoned = naive.when.dt.tz_localize("Europe/Berlin").to_frame()
    assert_array_equal(fit.predict(zoned), fit.predict(naive))


@pytest.mark.parametrize("zone", ["UTC", "America/New_York"])
def test_times_from_elsewhere_come_onto_a_fits_zone_or_are_refused(opening_hours, zone):
    X, y = opening_hours
    elsewhere = X.when.dt.tz_convert(zone).to_frame()
    fit = pickle.loads(pickle.dumps(PFNRegressor().fit(X, y)))
    assert_array_equal(fit.predict(elsewhere), fit.predict(X))
    assert_array_equal(fit.predict(elsewhere.astype(str)), fit.predict(X))
    with pytest.raises(InputError, match="the fit's times are local"):
        pickle.loads(pickle.dumps(PFNRegressor().fit(X.astype(str), y))).predict(elsewhere)


@pytest.mark.parametrize(
    "zone",
    [
        *("Europe/London", "Europe/Dublin", "America/Santiago", "America/Nuuk", "Asia/Kolkata"),
        *("Australia/Lord_Howe", "Africa/Cairo", "dateutil/Europe/Paris", "-03:30"),
    ],
)
def test_local_times_are_those_of_pandas(zone, monkeypatch):
    # Both are to read one release of the zones.
    for folder in filter(os.path.isdir, reversed(zoneinfo.TZPATH)):
        monkeypatch.setenv("TZDIR", folder)
    # After 2037 a zone's file has a rule in place of a list, which dateutil does not read.
    end = "2036" if "dateutil" in zone else "2080"
    when = pd.date_range("1965", end, freq="101h", tz="UTC").tz_convert(zone).to_series()
    naive = when.dt.tz_localize(None).to_frame("when")
    fit = PFNRegressor().fit(naive[:20], np.arange(20.0))
    assert_array_equal(fit._queries(when.to_frame("when"))[0], fit._queries(naive)[0])


def test_a_zone_that_the_system_lacks_is_an_error():
    arrow = pytest.importorskip("pyarrow")
    for zone in ("Mars/Olympus", "../zoneinfo/Europe/Berlin", "tzdata.zi"):
        table = arrow.table({"when": arrow.array(range(9), arrow.timestamp("s", zone))})
        with pytest.raises(InputError, match="does not know the time zone"):
            PFNRegressor().fit(table, np.arange(9.0))


def test_copies_with_another_stamp_count_once_whatever_the_target(line):
    X, y = line
    labels = np.random.default_rng(1).integers(2, size=120)
    twice = pd.concat([X.assign(batch="a"), X.assign(batch="b")])
    with pytest.warns(UserWarning, match="120 of the 240 known rows are copies"):
        fit = PFNClassifier().fit(twice, np.tile(labels, 2))
    assert fit.cross_validate()["accuracy"] < 0.65
    # Two visits whose classes often differ are two observations.
    assert not PFNClassifier().fit(twice, np.r_[y > 0, y > 1.5]).warnings_


@pytest.mark.parametrize("library", ["polars", "pyarrow"])
def test_other_frames_keep_their_local_clock_too(opening_hours, library):
    X, y = opening_hours
    table = pytest.importorskip("pyarrow").table(X)
    frame = table if library == "pyarrow" else pytest.importorskip("polars").from_arrow(table)
    fit = PFNRegressor().fit(X, y)
    assert_array_equal(fit.predict(frame), fit.predict(X))


def test_a_fit_in_utc_takes_other_offsets_to_utc(opening_hours):
    X, y = opening_hours
    utc = X.when.dt.tz_convert("UTC").to_frame()
    fit = PFNRegressor().fit(utc, y)
    with pytest.warns(UserWarning, match="to UTC"):
        assert_array_equal(fit.predict(X), fit.predict(utc))


@pytest.mark.parametrize("form", ["%b-%y", "%YM%m"])
def test_months_in_short_forms_carry_their_trend_on(form):
    X = pd.DataFrame({"month": pd.date_range("2015-01-01", periods=66, freq="MS").strftime(form)})
    y = np.arange(66) + 0.3 * np.random.default_rng(0).normal(size=66)
    assert_allclose(PFNRegressor().fit(X[:60], y[:60]).predict(X[60:]), np.arange(60, 66), atol=1)
