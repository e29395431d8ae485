"""The program posterity-parquet on pyarrow. src/io/parquet/parquet.h says what it does."""

import json
import sys
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np

from posterity import _core

try:
    import pyarrow as pa
    import pyarrow.parquet as pq
except ImportError:
    pa = None


def _table_in(file: bytes) -> Any:
    reader = pq.ParquetFile(pa.BufferReader(file), page_checksum_verification=True)
    _core.check_table_size(reader.metadata.num_rows, len(reader.schema_arrow), "")
    table = reader.read()
    table.validate(full=True)
    return table


def _array_of(values: Any, kind: str, levels: list[str]) -> Any:
    gaps = np.isnan(values)
    if kind == "number":
        return pa.array(values, mask=gaps)
    factor = {"time": 1e6, "date": 1 / 86_400}.get(kind, 1)
    whole = pa.array(np.rint(np.where(gaps, 0, values) * factor).astype(np.int64), mask=gaps)
    if kind == "text":
        return pa.array(levels, pa.large_string()).take(whole)
    if kind == "category":
        return pa.DictionaryArray.from_arrays(whole.cast("int32"), pa.array(levels, pa.string()))
    if kind == "date":
        return whole.cast("int32").cast("date32")
    return whole.cast({"integer": "int64", "boolean": "bool", "time": "timestamp[us]"}[kind])


def _read_arrays(source: BinaryIO) -> dict[str, Any]:
    head = json.loads(source.readline())
    return {
        column["name"]: _array_of(
            np.frombuffer(source.read(8 * head["rows"])), column["type"], column["levels"]
        )
        for column in head["columns"]
    }


def _with_arrays(table: Any, arrays: dict[str, Any]) -> Any:
    for name, array in arrays.items():
        table = table.append_column(name, array)
    return table


def _write(source: BinaryIO, sink: BinaryIO) -> None:
    arrays = _read_arrays(source)
    origin = source.read()
    pq.write_table(_with_arrays(_table_in(origin), arrays) if origin else pa.table(arrays), sink)


def _batches(path: str) -> Iterator[Any]:
    reader = pq.ParquetFile(
        pa.OSFile(path), page_checksum_verification=True, buffer_size=1 << 14, pre_buffer=False
    )
    columns = len(reader.schema_arrow)
    _core.check_table_size(0, columns, "")
    for batch in reader.iter_batches(1 + 1_000_000 // (columns + 8), use_threads=False):
        batch.validate(full=True)
        if batch.num_rows > 0:
            yield pa.Table.from_batches([batch])


def _join(path: str, source: BinaryIO, sink: BinaryIO) -> None:
    writer = None
    for batch in _batches(path):
        table = _with_arrays(batch, _read_arrays(source))
        writer = writer or pq.ParquetWriter(sink, table.schema)
        writer.write_table(table)
    if writer:
        writer.close()


def main() -> int:
    try:
        if pa is None:
            raise _core.InputError("Parquet files need pyarrow. Run `pip install pyarrow`.")
        if sys.argv[1:] == ["read"]:
            stream = _table_in(sys.stdin.buffer.read()).__arrow_c_stream__()
            sys.stdout.buffer.write(_core.pack_stream(stream))
        elif sys.argv[1:] == ["write"]:
            _write(sys.stdin.buffer, sys.stdout.buffer)
        elif sys.argv[1:-1] == ["split"]:
            for batch in _batches(sys.argv[2]):
                sys.stdout.buffer.write(_core.pack_stream(batch.__arrow_c_stream__()))
        elif sys.argv[1:-1] == ["join"]:
            _join(sys.argv[2], sys.stdin.buffer, sys.stdout.buffer)
        elif sys.argv[1:] != ["check"]:
            raise _core.InputError(
                "This program is for `posterity`, which starts it for a Parquet file."
            )
    except _core.InputError as error:
        print(error, file=sys.stderr)
        return 2
    except (OSError, ValueError, NotImplementedError) as error:  # Arrow's errors derive from these.
        print(f"cannot take it as Parquet: {error}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
