"""A file's cells as they were, with all that is needed to write them back unchanged."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import polars as pl

from leastsurprise.errors import InputError
from leastsurprise.facts.labels import find, fold
from leastsurprise.files.reading import Decimal, Reading


@dataclass(frozen=True)
class Dialect:
    """How a text file was saved."""

    delimiter: str = ","
    encoding: str = "utf-8"
    line_end: str = "\n"


@dataclass(frozen=True)
class Codebook:
    """What an SPSS or Stata file says of its columns, under pyreadstat's names."""

    file_format: str = ""
    file_label: str = ""
    column_labels: Mapping[str, str | None] = field(default_factory=dict)
    variable_value_labels: Mapping[str, Mapping[Any, str]] = field(default_factory=dict)
    variable_format: Mapping[str, str] = field(default_factory=dict)
    variable_measure: Mapping[str, str] = field(default_factory=dict)
    missing_ranges: Mapping[str, Sequence[Mapping[str, Any]]] = field(default_factory=dict)
    missing_user_values: Mapping[str, Sequence[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Table:
    """The rows of a file.

    Attributes
    ----------
    cells : polars.DataFrame
        One distinct name a column. The cells of a text file are all text.
    first_row : int
        The number that a spreadsheet gives the row under the header.
    kept : polars.Series or None
        The places, counted from there, of the rows that are in `cells`; None if all are.
    headings : mapping
        The header as the file spells it, by column.
    mixed : mapping
        The true cells of the columns that mix numbers with text, as Excel's and Stata's can.
    loose : bool
        Whether text may stand for numbers, since the format declares no types.
    decimal : str or None
        The decimal mark, if the caller gave it or the cells show it.
    notes : tuple of str
        What a reader of the report should know about how the file was read.
    """

    path: Path
    cells: pl.DataFrame
    reading: Reading = field(default_factory=Reading)
    first_row: int = 1
    kept: pl.Series | None = None
    headings: Mapping[str, str] = field(default_factory=dict)
    mixed: Mapping[str, pl.Series] = field(default_factory=dict)
    loose: bool = False
    decimal: Decimal | None = None
    dialect: Dialect | None = None
    sheet: str | None = None
    codebook: Codebook = field(default_factory=Codebook)
    notes: tuple[str, ...] = ()

    def heading(self, column: str) -> str:
        """Return a column's name as the file spells it."""
        return self.headings.get(column, column)

    def row_number(self, index: int) -> int:
        """Return the number that a spreadsheet gives a row of `cells`."""
        return self.first_row + (index if self.kept is None else self.kept[index])

    def cell(self, column: pl.Series, index: int) -> str:
        """Start a sentence about one cell."""
        return f"In {self.path}, row {self.row_number(index)} of column {column.name!r}"

    def column(self, name: str) -> str | None:
        """Return the column that a name means, if there is one."""
        place = find(name, self.cells.columns)
        if place is None:
            return None
        column = self.cells.columns[place]
        if sum(heading.strip() == column.strip() for heading in self.headings.values()) > 1:
            raise InputError(f"{self.path} has several columns named {column!r}. Rename one.")
        return column

    def check_free(self, *names: str) -> None:
        """Refuse a name for the weights that a column has, in any letter case."""
        if not all(name.strip() for name in names):
            raise InputError("--weight-column needs a name.")
        wanted = set(map(fold, names))
        for column in self.cells.columns:
            if fold(column) in wanted:
                raise InputError(
                    f"{self.path} already has a column {column!r}. "
                    "Choose another name for the new weights with --weight-column."
                )

    def with_columns(self, *columns: pl.Series) -> Self:
        """Return the table with more columns, whose NaNs are empty cells."""
        self.check_free(*(column.name for column in columns))
        return replace(self, cells=self.cells.hstack([each.fill_nan(None) for each in columns]))

    def only(self, chosen: pl.Series) -> Self:
        """Return the rows that are marked, which keep their numbers."""
        kept = chosen.arg_true() if self.kept is None else self.kept.filter(chosen)
        mixed = {name: column.filter(chosen) for name, column in self.mixed.items()}
        return replace(self, cells=self.cells.filter(chosen), kept=kept, mixed=mixed)

    def without_padding(self) -> Self:
        """Drop the blank rows, the rows that the caller skips, and empty unnamed columns."""
        unnamed = [name for name, heading in self.headings.items() if not heading.strip()]
        cells = self.cells.drop(name for name in unnamed if is_blank(self.cells[name]).all())
        dropped = [row - self.first_row for row in self.reading.skip_rows]
        dropped = [index for index in dropped if 0 <= index < cells.height]
        if self.loose:
            dropped += _blank_rows(cells).to_list()
        table = replace(self, cells=cells)
        if not dropped:
            return table
        return table.only(~pl.int_range(cells.height, eager=True).is_in(dropped))


def is_blank(column: pl.Series) -> pl.Series:
    """Mark the cells that hold nothing, or only space."""
    if column.dtype != pl.String:
        return column.is_null()
    return (column.str.strip_chars() == "").fill_null(True)


def whole_where_possible(cells: pl.DataFrame) -> pl.DataFrame:
    """Restore the integers in a format that stores every number as a float."""
    floats = (column for column in cells if column.dtype.is_float())
    return cells.with_columns(
        column.cast(pl.Int64)
        for column in floats
        if ((column == column.round()) & (column.abs() < 2**53)).all()
    )


def _blank_rows(cells: pl.DataFrame) -> pl.Series:
    """Narrow the candidates one column at a time, so that a full table costs one column."""
    first = cells.to_series()
    # Text that is all space sorts before "!", and comparing is much quicker than trimming.
    rows = (
        (first < "!").fill_null(True) if first.dtype == pl.String else first.is_null()
    ).arg_true()
    for column in cells:
        if rows.is_empty():
            break
        rows = rows.filter(is_blank(column.gather(rows)))
    return rows
