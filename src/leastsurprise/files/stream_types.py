"""Give a streamed column one type, although each batch is converted without seeing the others."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import polars as pl

from leastsurprise.distributions.lazy import partitions_of
from leastsurprise.distributions.lazy.partitions import Piece
from leastsurprise.facts.columns import Columns
from leastsurprise.files.values import unread

Types = dict[str, pl.DataType]
Convert = Callable[[pl.Series], pl.Series]


@dataclass(frozen=True)
class Reader:
    """Converts any batch of a column to the type that the whole column has."""

    convert: Convert
    dtype: pl.DataType

    def __call__(self, cells: pl.Series) -> pl.Series:
        column = self.convert(cells)
        if column.dtype == pl.String and self.dtype != pl.String:  # a batch without a value
            return pl.Series(cells.name, dtype=self.dtype).clear(len(cells))
        return column.cast(self.dtype)


def with_meaning(cells: Any, readers: Mapping[str, Reader]) -> Any:
    """Return a lazy Polars or Dask frame with some columns converted."""
    if isinstance(cells, pl.LazyFrame):
        return cells.with_columns(expressions(readers))
    return cells.assign(
        **{name: cells[name].map_partitions(_in_pandas, read) for name, read in readers.items()}
    )


def expressions(readers: Mapping[str, Reader]) -> list[pl.Expr]:
    """Return an expression that converts each column, batch by batch."""
    return [
        pl.selectors.by_name(name).map_batches(read, read.dtype, is_elementwise=True)
        for name, read in readers.items()
    ]


def _in_pandas(cells: Any, read: Reader) -> Any:
    column = read(pl.Series(cells.name, cells)).to_pandas(use_pyarrow_extension_array=True)
    return column.set_axis(cells.index)


def settled_types(cells: Any, names: Sequence[str], convert: Convert) -> Types:
    """Find in one pass the type that fits every batch of each text column."""
    if not names:
        return {}
    look = partial(_batch_types, convert)
    found = partitions_of(cells).fold(names, look, _common_types, "Finding the columns' types")
    return {name: pl.String() if dtype == pl.Null else dtype for name, dtype in found.items()}


def _batch_types(convert: Convert, piece: Piece) -> Types:
    columns, types = Columns(piece.frame), {}
    for name in columns.names:
        column = convert(columns.series(name).alias(name))
        empty = column.dtype == pl.String and not len(unread(column, column.clear(len(column))))
        types[name] = pl.Null() if empty else column.dtype
    return types


def _common_types(a: Types, b: Types) -> Types:
    def common(first: pl.DataType, second: pl.DataType) -> pl.DataType:
        if pl.Null in (first, second) or first == second:
            return second if first == pl.Null else first
        return pl.Float64() if first.is_numeric() and second.is_numeric() else pl.String()

    return {name: common(a[name], b[name]) for name in a}
