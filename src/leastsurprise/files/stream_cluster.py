"""Files as a Dask frame. The workers parse them as one machine does, so the rows are the same."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from leastsurprise.errors import InputError, require
from leastsurprise.files.stream_paths import parquet_rows

if TYPE_CHECKING:
    from leastsurprise.files.streams import Stream

PARTITION_BYTES = 1 << 26  # of text
PARTITION_ROWS = 1 << 21  # of Parquet

Query = Callable[[pl.LazyFrame], pl.LazyFrame]


def on_cluster(stream: "Stream", query: Query) -> Any:
    """Return what a query makes of each row, for workers that can open the same paths."""
    dd = require("dask.dataframe", "dask")
    parts = [(path.absolute(), start) for path in stream.paths for start in _starts(stream, path)]
    empty = _in_pandas(query(stream.cells().clear()))
    return dd.from_map(partial(_partition, stream, query), parts, meta=empty, label="read")


def _starts(stream: "Stream", path: Path) -> range:
    if stream.head.dialect:
        return range(0, path.stat().st_size, PARTITION_BYTES)
    return range(0, parquet_rows(path), PARTITION_ROWS)


def _partition(stream: "Stream", query: Query, part: tuple[Path, int]) -> Any:
    path, start = part
    if not stream.head.dialect:
        return _in_pandas(query(stream.cells([path]).slice(start, PARTITION_ROWS)))
    with path.open("rb") as file:
        lines = require("fsspec.utils", "dask").read_block(file, start, PARTITION_BYTES, b"\n")
    if lines.count(b'"') % 2:
        raise InputError(
            f"A cluster cuts {path} at line ends, but its quoted cells hold some, or a quote is "
            "never closed. Convert it to Parquet, or leave out --scheduler."
        )
    return _in_pandas(query(stream.cells(lines, has_header=not start)))


def _in_pandas(rows: pl.LazyFrame) -> Any:
    return rows.collect().to_pandas(use_pyarrow_extension_array=True)
