"""Profiles, imputation, plots and reports of a fitted estimator."""

import errno
import html
import pickle
import resource
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError

from posterity import ClusterPFN, InputError, PosterityWarning


def test_profiles_describe_the_rows_as_they_were_at_the_fit(blobs):
    X, truth = blobs
    fit = ClusterPFN().fit(X)
    means = [X[(truth == k) & ~fit.outliers_].mean(axis=0) for k in range(3)]
    X[:] = 0

    profiles = fit.profiles()
    assert profiles.columns == ["x0", "x1", "x2"]
    assert_array_equal(profiles.sizes, [90, 60, 30])
    assert_allclose(profiles.means, means)


def test_a_missing_cell_is_imputed_from_its_cluster(blobs):
    X, _ = blobs
    X[100, 1] = np.nan  # from N(10, 1), whose central 90% is 3.29 wide
    fit = ClusterPFN().fit(X)
    values, low, high = fit.impute()

    known = ~np.isnan(X)
    for table in (values, low, high):
        assert_array_equal(table[known], X[known])
    # The cluster's 59 other rows give its mean to 0.13 and its spread to 9%: four standard errors.
    assert values[100, 1] == pytest.approx(10, abs=0.52)
    assert high[100, 1] - low[100, 1] == pytest.approx(3.29, rel=0.36)
    assert low[100, 1] < fit.impute(level=0.5).low[100, 1] < values[100, 1]


@pytest.mark.filterwarnings("ignore:Column .* is empty")
def test_an_arrays_category_is_fitted_matched_and_imputed_by_its_codes(blobs):
    X, truth = blobs
    X = np.c_[X, np.array([70.0, 5, 30])[truth]]
    X[100, 3] = np.nan
    fit = pickle.loads(pickle.dumps(ClusterPFN(categories=[3]).fit(X)))

    assert fit.categories_ == {"x3": ["5", "30", "70"]}
    assert fit.impute().values[100, 3] == 0
    assert_array_equal(fit.predict([[np.nan] * 3 + [code] for code in (70, 5, 30)]), [0, 1, 2])


def test_weights_are_relative_and_set_the_shares(blobs):
    X, truth = blobs
    weights = np.array([1.0, 3, 1])[truth]
    fit = ClusterPFN().fit(X, sample_weight=weights)
    assert_allclose(fit.profiles().shares, [0.3, 0.6, 0.1])
    scaled = ClusterPFN().fit(X, sample_weight=1024 * weights)
    assert_array_equal(scaled.responsibilities_, fit.responsibilities_)


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA, "", -1])
def test_rows_with_one_known_label_share_a_cluster(blobs, gap):
    X, truth = blobs
    known = [gap] * 180
    known[:10], known[90:100], known[150:160] = ["p"] * 10, ["q"] * 10, ["q"] * 10
    labels = ClusterPFN().fit_predict(X, known=known)
    assert_array_equal(labels == labels[0], truth == 0)
    assert labels.max() == 1
    with pytest.raises(InputError, match=r"known must have the shape \(180,\)"):
        ClusterPFN().fit(X, known=known[1:])


def test_predict_names_a_column_that_drifted(blobs):
    X, _ = blobs
    fit = ClusterPFN().fit(X)
    with pytest.warns(PosterityWarning, match='"x1" has drifted') as caught:
        fit.predict(X * [1, 0.1, 1])
    assert [warning.filename for warning in caught] == [__file__]


def test_distant_groups_are_stable_and_the_report_says_so(blobs, tmp_path):
    fit = ClusterPFN().fit(blobs[0])
    assert (fit.stability(resamples=5) > 0.95).all()
    for stability in (None, False):
        fit.report(tmp_path / "report.html", stability=stability)
        page = (tmp_path / "report.html").read_text(encoding="utf-8")
        assert ("Stability" in page) == (stability is None)


def test_every_view_shows_column_names_as_text(blobs, tmp_path):
    fit = ClusterPFN().fit(pd.DataFrame(blobs[0][:, :2], columns=["<b>höhe", "width"]))
    fit.plot().save(tmp_path / "plot.svg")
    fit.report(tmp_path / "report.html", title="Survey of 2026")

    assert "<b>höhe" in fit.summary()
    assert "<b>höhe" in "".join(ElementTree.parse(tmp_path / "plot.svg").getroot().itertext())
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "Survey of 2026" in page
    for markup in (page, fit._repr_html_(), fit._repr_mimebundle_()["text/html"]):
        assert "<b>höhe" in html.unescape(markup)
        assert "<b>höhe" not in markup


def test_a_report_that_cannot_be_written_names_its_path(blobs, tmp_path):
    with pytest.raises(InputError, match="absent"):
        ClusterPFN().fit(blobs[0]).report(tmp_path / "absent" / "report.html")


def test_a_write_that_fails_is_an_os_error_and_leaves_no_file(blobs, tmp_path):
    fit, limits = ClusterPFN().fit(blobs[0]), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        with pytest.raises(OSError, match=r"report\.html") as caught:
            fit.report(tmp_path / "report.html")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert caught.value.errno == errno.EFBIG
    assert not list(tmp_path.iterdir())


def test_before_a_fit_there_is_only_scikit_learns_diagram():
    assert "ClusterPFN" in ClusterPFN()._repr_html_()
    assert "ClusterPFN" in ClusterPFN()._repr_mimebundle_()["text/html"]
    with pytest.raises(NotFittedError):
        ClusterPFN().plot()


def test_a_model_of_numbers_only_profiles_a_category(blobs):
    X, truth = blobs
    numbers = pd.DataFrame(X, columns=list("abc"))
    with pytest.warns(PosterityWarning, match="Categories are left out"):
        fit = ClusterPFN(model="gaussian").fit(numbers.assign(shop=np.array(list("pqr"))[truth]))
    assert fit.columns_ == list("abc")
    assert_array_equal(fit.predict(numbers), fit.labels_)
