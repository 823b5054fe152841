"""Read each batch of a streamed column as the whole column would be read.

A column's type, unit and decimal mark depend on which shapes its cells have, such as 0.000 or
00,0 %. One pass finds a witness of each shape, and every batch is converted together with them.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import polars as pl

from leastsurprise.distributions.lazy import partitions_of
from leastsurprise.distributions.lazy.partitions import Piece
from leastsurprise.facts.columns import Columns
from leastsurprise.files.values import looks_numeric, trimmed, unread

Convert = Callable[[pl.Series], pl.Series]
Witnesses = dict[str, pl.Series]

_MOST_WORDS = 200  # more than there are ways to write "true", "false" and "no value"


@dataclass(frozen=True)
class Reader:
    """Converts any batch of a column to the type that the whole column has."""

    convert: Convert
    witnesses: pl.Series
    dtype: pl.DataType

    @classmethod
    def of(cls, convert: Convert, witnesses: pl.Series) -> "Reader":
        dtype = convert(witnesses).dtype
        if dtype.is_integer() and witnesses.dtype == pl.String:
            text = trimmed(witnesses)  # that $2.0 is whole says nothing of $2.5
            dtype = pl.Float64() if len(unread(text, text.cast(dtype, strict=False))) else dtype
        return cls(convert, witnesses, dtype)

    def __call__(self, cells: pl.Series) -> pl.Series:
        both = pl.concat([self.witnesses, cells], rechunk=True)
        return self.convert(both).slice(len(self.witnesses)).cast(self.dtype)


def expressions(readers: Mapping[str, Reader]) -> list[pl.Expr]:
    """Return an expression that converts each column, batch by batch."""
    return [
        pl.selectors.by_name(name).map_batches(read, read.dtype, is_elementwise=True)
        for name, read in readers.items()
    ]


def find_witnesses(cells: Any, names: Sequence[str], prepare: Convert | None = None) -> Witnesses:
    """Pass once over some text columns of a lazy frame, less the cells that `prepare` blanks."""
    if not names:
        return {}
    look = partial(_in_piece, prepare)
    return partitions_of(cells).fold(names, look, _together, "Finding the columns' types")


def _in_piece(prepare: Convert | None, piece: Piece) -> Witnesses:
    columns = Columns(piece.frame)
    texts = (columns.series(name).cast(pl.String).alias(name) for name in columns.names)
    return {text.name: _one_of_each_shape(prepare(text) if prepare else text) for text in texts}


def _together(a: Witnesses, b: Witnesses) -> Witnesses:
    return {name: _one_of_each_shape(pl.concat([a[name], b[name]])) for name in a}


def _one_of_each_shape(text: pl.Series) -> pl.Series:
    """Keep a cell for each pattern of digits, and the shortest few of those that hold words."""
    cell = pl.nth(0)
    padded = cell.str.contains(r"^\D*0").alias("padded")
    # Comparing without the last digits is much quicker than the pattern, and leaves few cells.
    rough = cell.str.strip_chars_end("0123456789").alias("start"), cell.str.len_bytes().alias("n")
    shape = cell.str.replace_all("[0-9]", "0").alias("shape")
    cells = text.drop_nulls().to_frame().filter(pl.struct(*rough, padded).is_first_distinct())
    numeric = looks_numeric(cells.to_series())
    numbers = cells.filter(numeric).filter(pl.struct(shape, padded).is_first_distinct())
    words = cells.filter(~numeric).sort(cell.str.len_bytes(), maintain_order=True)
    return pl.concat([numbers, words.head(_MOST_WORDS)]).to_series()
