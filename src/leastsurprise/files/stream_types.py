"""Give a streamed column one type, although each batch is converted without seeing the others."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import polars as pl

from leastsurprise.distributions.lazy import partitions_of
from leastsurprise.distributions.lazy.partitions import Piece
from leastsurprise.facts.columns import Columns
from leastsurprise.files.values import unread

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


def settled_types(cells: Any, names: Sequence[str], convert: Convert) -> dict[str, pl.DataType]:
    """Find in one pass the type that fits every batch, for the columns that converting changes."""
    if not names:
        return {}
    look = partial(_findings, convert)
    found = partitions_of(cells).fold(names, look, _together, "Finding the columns' types")
    return {name: dtype or pl.String() for name, (dtype, changed) in found.items() if changed}


class _Finding(NamedTuple):
    dtype: pl.DataType | None  # None while no cell has a value
    changed: bool

    def merged(self, other: "_Finding") -> "_Finding":
        first, second = self.dtype or other.dtype, other.dtype or self.dtype
        if first and second and first != second:
            first = pl.Float64() if first.is_numeric() and second.is_numeric() else pl.String()
        return _Finding(first, self.changed or other.changed)


def _findings(convert: Convert, piece: Piece) -> dict[str, _Finding]:
    columns, found = Columns(piece.frame), {}
    for name in columns.names:
        cells = columns.series(name).alias(name)
        column = convert(cells)
        empty = column.dtype == pl.String and _is_empty(column.head(1)) and _is_empty(column)
        changed = not column.equals(cells, check_dtypes=True)
        found[name] = _Finding(None if empty else column.dtype, changed)
    return found


def _is_empty(text: pl.Series) -> bool:
    """Tell whether every cell says that it has no value."""
    return not len(unread(text, text.clear(len(text))))


def _together(a: dict[str, _Finding], b: dict[str, _Finding]) -> dict[str, _Finding]:
    return {name: a[name].merged(b[name]) for name in a}
