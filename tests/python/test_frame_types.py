"""A frame's columns keep their types, from whichever library they come."""

import datetime
import decimal
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from posterity import ClusterPFN, InputError, PFNRegressor
from posterity._frames import named_columns

pytestmark = pytest.mark.filterwarnings("ignore::posterity.PosterityWarning")

NUMBER, CATEGORY, TIME, TEXT = range(4)
MOMENT = datetime.datetime(1969, 7, 20, 20, 17, 40, tzinfo=datetime.UTC)
DAY = datetime.date(2024, 2, 29)
LONG = "longer than the twelve bytes of a view"
CENTS = [decimal.Decimal("-0.07"), decimal.Decimal("1234567.89")]
WHOLES = [pa.int8(), pa.int16(), pa.int32(), pa.int64()]

# Arrow's type, two values of it, and what they must become.
CASES = [
    *((kind, [-128, 127], NUMBER, [-128, 127]) for kind in WHOLES),
    *((f"uint{bits}", [0, 2**bits - 1], NUMBER, [0, 2**bits - 1]) for bits in (8, 16, 32)),
    (pa.int64(), [7, -(2**53) - 1], TEXT, ["7", "-9007199254740993"]),
    (pa.uint64(), [2**64 - 1, 10**15], TEXT, ["18446744073709551615", "1000000000000000"]),
    (pa.float16(), [np.float16(-1.5), np.float16(2**-24)], NUMBER, [-1.5, 2**-24]),
    (pa.float32(), [0.25, -np.inf], NUMBER, [0.25, -np.inf]),
    (pa.float64(), [0.1, 1e300], NUMBER, [0.1, 1e300]),
    *(
        (kind(9, 2), CENTS, NUMBER, [-0.07, 1234567.89])
        for kind in (pa.decimal32, pa.decimal64, pa.decimal128, pa.decimal256)
    ),
    (pa.decimal128(38, 0), [-(2**64), 1], TEXT, ["-18446744073709551616", "1"]),
    (pa.bool_(), [True, False], CATEGORY, ["true", "false"]),
    *(
        (kind, ["é", LONG], TEXT, ["é", LONG])
        for kind in (pa.string(), pa.large_string(), pa.string_view())
    ),
    (pa.binary(), [b"a", b"b"], TEXT, ["a", "b"]),
    (pa.dictionary(pa.int8(), pa.string()), ["NA", "1.10"], CATEGORY, ["NA", "1.10"]),
    (pa.dictionary(pa.int32(), pa.int64()), [30, 2**60], CATEGORY, ["30", str(2**60)]),
    *((kind, [DAY, DAY], TIME, [1709164800] * 2) for kind in (pa.date32(), pa.date64())),
    *(
        (pa.timestamp(unit, "Asia/Tokyo"), [MOMENT] * 2, TIME, [MOMENT.timestamp()] * 2)
        for unit in ("s", "ms", "us", "ns")
    ),
    (pa.time32("ms"), [1500, 0], TEXT, ["00:00:01.5", "00:00:00"]),
    (pa.time64("ns"), [3661 * 10**9, 0], TEXT, ["01:01:01", "00:00:00"]),
    (pa.duration("ms"), [-1500, 10**12], NUMBER, [-1.5, 1e9]),
    (pa.null(), [None, None], NUMBER, [None, None]),
]


def contents(frame):
    ((_, kind, values, levels),) = named_columns(frame)
    levels = [] if kind == TIME else levels  # A time has only its zone there.
    return kind, [None if np.isnan(v) else levels[int(v)] if levels else v for v in values]


@pytest.mark.parametrize(("arrow_type", "given", "kind", "expected"), CASES, ids=str)
def test_every_arrow_type_with_nulls_offsets_and_batches(arrow_type, given, kind, expected):
    first, second = given
    chunks = [
        pa.array([second] * 9 + [first, None, second], arrow_type).slice(9),
        pa.array([], arrow_type),
        pa.array([second, first], arrow_type),
    ]
    table = pa.table({"a": pa.chunked_array(chunks)})
    assert contents(table) == (kind, [expected[0], None, expected[1], expected[1], expected[0]])


def test_a_batch_s_own_offset_and_nulls_hold_for_its_columns():
    class Rows:
        schema = None

        def __arrow_c_stream__(self):
            rows = pa.StructArray.from_arrays(
                [pa.array([1, 2, 3, 4])], ["a"], mask=pa.array([False, False, True, False])
            )
            return pa.chunked_array([rows.slice(1)]).__arrow_c_stream__()

    assert contents(Rows()) == (NUMBER, [2, None, 4])


def test_a_stream_that_fails_is_refused_with_its_cause():
    def batches():
        yield pa.record_batch({"a": [1.0]})
        raise OSError("the disk went away")

    with pytest.raises(InputError, match="the disk went away"):
        ClusterPFN().fit(pa.RecordBatchReader.from_batches(pa.schema({"a": "double"}), batches()))


@pytest.mark.parametrize(
    "column",
    [
        pd.Categorical(["01", None, "1"], ["1", "unused", "01"]),
        pd.array([True, None, False]),
        pd.array([2**62 + 1, None, 2], "Int64"),
        pd.to_timedelta([1.5, None, -4e6], unit="s"),
        pd.to_datetime([MOMENT, None, MOMENT]).tz_convert("America/Lima"),
        pd.array(["a", None, "b"], "string[python]"),
        pd.array(["a", None, "b"], "string[pyarrow]"),
    ],
    ids=lambda column: str(column.dtype),
)
def test_pandas_polars_and_pyarrow_agree(column):
    frame = pd.DataFrame({"a": column}, index=[7, 3, 5])
    table = pa.Table.from_pandas(frame, preserve_index=False)
    assert contents(frame) == contents(table)
    assert contents(pl.from_arrow(table)) == contents(table)


def test_a_category_s_numbers_are_spelled_alike_whatever_their_type():
    for values in ([1.0, 2.0], [1, 2]):
        frame = pd.DataFrame({"a": pd.Categorical(values)})
        assert contents(frame) == contents(pa.table(frame)) == (CATEGORY, ["1", "2"])


def test_pandas_needs_no_pyarrow_and_may_mix_values():
    program = """
import sys
sys.modules["pyarrow"] = None
import pandas as pd
from posterity import ClusterPFN
x = [i % 2 * 9 + i / 50 for i in range(40)]
frame = pd.DataFrame({"span": pd.to_timedelta(x, unit="h"), "mixed": x[:-2] + ["9.5", None]})
frame["word"] = ["a", 1] * 20
fit = ClusterPFN().fit(frame)
assert (fit.columns_[:2], fit.labels_.max()) == (["span", "mixed"], 1)
"""
    subprocess.run([sys.executable, "-W", "ignore", "-c", program], check=True)


@pytest.mark.parametrize("make", [pa.table, pl.DataFrame, pa.record_batch])
def test_nested_columns_are_left_out(blobs, make):
    X, truth = blobs
    fit = ClusterPFN().fit(
        make({"a": X[:, 0], "b": X[:, 1], "c": X[:, 2], "tags": [[k] for k in truth.tolist()]})
    )
    assert (fit.columns_, list(fit.feature_names_in_)[-1]) == (["a", "b", "c"], "tags")
    assert '"tags"' in fit.warnings_[0]


@pytest.mark.parametrize(
    "names", [[2023, 2024, 2025], [1, 0, 2], [("a", 1), ("a", 2), ("b", 1)], ["a", 1, (2, 3)]]
)
def test_integers_and_tuples_are_names(blobs, names):
    X, truth = blobs
    frame = pd.DataFrame(dict(zip(names, X.T, strict=True)))
    swapped = frame.iloc[:, [1, 0, 2]]
    assert_array_equal(ClusterPFN().fit(frame).predict(swapped), truth)
    fit = PFNRegressor(ignore=[names[2]]).fit(frame, X[:, 0] ** 2)
    assert fit.columns_ == [str(name) for name in names[:2]]
    assert_array_equal(fit.predict(swapped), fit.predict(frame))


def test_the_default_names_make_an_array(blobs):
    X = np.column_stack([np.arange(180), blobs[0]])
    fit = ClusterPFN().fit(pd.DataFrame(X))
    assert (len(fit.columns_), hasattr(fit, "feature_names_in_")) == (4, False)
