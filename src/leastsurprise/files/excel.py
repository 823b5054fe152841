"""Workbooks, in and out. Text is written as text, never as a formula or a link."""

import datetime
import logging
import math
from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

import fastexcel
import polars as pl

from leastsurprise import progress
from leastsurprise.errors import InputError, listing, suggestion
from leastsurprise.facts.labels import find
from leastsurprise.files.columns import for_typed_format
from leastsurprise.files.header import HEAD_ROWS, column_names, find_header, names_held
from leastsurprise.files.numbers import evident_mark
from leastsurprise.files.reading import Reading, explaining
from leastsurprise.files.table import Table, whole_where_possible

_MOST_ROWS, _MOST_COLUMNS, _MOST_CHARACTERS = 1_048_576, 16_384, 32_767
_CLOCKS = {
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.date: "yyyy-mm-dd",
    datetime.time: "hh:mm:ss",
    datetime.timedelta: "[h]:mm:ss",
}

# Without a handler, fastexcel's remarks on empty columns would be printed.
logging.getLogger("fastexcel").addHandler(logging.NullHandler())


def read(path: Path, wanted: Sequence[str], reading: Reading) -> Table:
    """Read the sheet that the caller names, or the only one that holds the wanted names."""
    with explaining("read", path, fastexcel.FastExcelError):
        book = fastexcel.read_excel(path.read_bytes())
        sheet, text = _choose_sheet(book, wanted, path, reading)
        head = text.head(max(HEAD_ROWS, reading.header_row or 0)).rows()
        header = find_header(head, wanted, path, reading)
        headings = column_names(head[header])
        text = text.slice(header + 1).rename(dict(zip(text.columns, headings)))
        cells, mixed = _typed_cells(book, sheet, header + 1, text) if text.height else (text, {})
    several = len(book.sheet_names) > 1
    notes = (f"{path.name} is read from sheet {sheet!r}.",) if several else ()
    return Table(
        path,
        cells,
        reading,
        first_row=header + 2,
        headings=headings,
        mixed=mixed,
        loose=True,
        decimal=reading.decimal or evident_mark(cells.drop(mixed)),
        sheet=sheet,
        notes=notes,
    )


def write(table: Table, path: Path) -> None:
    """Write one sheet, a row at a time."""
    import xlsxwriter

    cells = for_typed_format(table).with_columns(**table.mixed)
    if cells.height >= _MOST_ROWS or cells.width > _MOST_COLUMNS:
        raise InputError(
            f"A sheet holds at most {_MOST_ROWS - 1:,} rows and {_MOST_COLUMNS:,} columns, and "
            f"this table has {cells.height:,} and {cells.width:,}. Write CSV or Parquet instead."
        )
    options = {"constant_memory": True, "remove_timezone": True, "use_zip64": True}
    with path.open("wb") as file, xlsxwriter.Workbook(file, options) as book:
        sheet = book.add_worksheet(table.sheet)
        sheet.freeze_panes(1, 0)
        bold = book.add_format({"bold": True})
        clocks = {kind: book.add_format({"num_format": look}) for kind, look in _CLOCKS.items()}
        for place, name in enumerate(cells.columns):
            sheet.set_column(place, place, 19 if cells[name].dtype.is_temporal() else 11)
            sheet.write_string(0, place, table.heading(name), bold)
        for row, values in enumerate(cells.iter_rows(), 1):
            if row % 1000 == 0:
                progress.advance("Writing the workbook", row / cells.height)
            for place, value in enumerate(values):
                if value is not None and value == value:  # NaN is an empty cell too
                    _write_cell(sheet, row, place, value, clocks)


def _write_cell(sheet: Any, row: int, place: int, value: object, clocks: dict[type, Any]) -> None:
    if isinstance(value, bool):
        sheet.write_boolean(row, place, value)
    elif type(value) in clocks:
        sheet.write_datetime(row, place, value, clocks[type(value)])
    elif _fits_a_cell(value):
        sheet.write_number(row, place, value)
    elif len(str(value)) <= _MOST_CHARACTERS:
        sheet.write_string(row, place, str(value))
    else:
        raise InputError(
            f"A cell of row {row} is longer than the {_MOST_CHARACTERS:,} characters that a "
            "workbook allows. Write CSV or Parquet instead."
        )


def _fits_a_cell(value: object) -> bool:
    """Tell whether Excel can hold a number: it has no infinity, and keeps 15 digits of an id."""
    if isinstance(value, int):
        return abs(value) < 10**15
    return isinstance(value, float | Decimal) and math.isfinite(value)


def _choose_sheet(
    book: fastexcel.ExcelReader, wanted: Sequence[str], path: Path, reading: Reading
) -> tuple[str, pl.DataFrame]:
    """Return a sheet's name, and all its cells as text."""
    names = book.sheet_names
    if reading.sheet is not None:
        place = find(reading.sheet, names)
        if place is None:
            raise InputError(
                f"{path} has no sheet {reading.sheet!r}. It has {listing(names)}."
                + suggestion(reading.sheet, names)
            )
        names = [names[place]]
    texts, merits = {}, {}
    for name in names:
        sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
        text = texts[name] = sheet.to_polars()
        held = max((names_held(row, wanted) for row in text.head(HEAD_ROWS).rows()), default=-1)
        merits[name] = held, sheet.visible == "visible"
    best = [name for name in names if merits[name] == max(merits.values())]
    if len(best) > 1 and texts[best[0]].height:
        raise InputError(
            f"Several sheets of {path} could be meant: {listing(best)}. "
            f"Choose one with {reading.option('sheet')}"
        )
    return best[0], texts[best[0]]


def _typed_cells(
    book: fastexcel.ExcelReader, sheet: str, above: int, text: pl.DataFrame
) -> tuple[pl.DataFrame, dict[str, pl.Series]]:
    """Return the cells with a type a column, and the true cells of those that mix types."""

    def load(dtype: fastexcel.DType | None) -> pl.DataFrame:
        cells = book.load_sheet(
            sheet, header_row=None, skip_rows=above, schema_sample_rows=None, dtypes=dtype
        ).to_polars()
        return cells.rename(dict(zip(cells.columns, text.columns)))

    cells = _dates_where_possible(whole_where_possible(load(None)))
    doubtful = [name for name in cells.columns if _may_mix(cells[name], text[name])]
    if not doubtful:
        return cells, {}
    # Text that spells a number converts to a float, but only a true number to a truth value.
    floats, truths = load("float"), load("boolean")
    mixed = {}
    for name in doubtful:
        is_number = truths[name].is_not_null() & ~text[name].is_in(["true", "false"])
        if is_number.any():
            mixed[name] = _mixture(text[name], floats[name], is_number)
            # fastexcel's own text for a number stops at nine decimals.
            exact = floats[name].cast(pl.String).str.strip_suffix(".0")
            cells = cells.with_columns(exact.zip_with(is_number, text[name]))
    return cells, mixed


def _may_mix(typed: pl.Series, text: pl.Series) -> bool:
    if typed.dtype == pl.String:
        return text.cast(pl.Float64, strict=False).count() > 0
    return typed.dtype.is_numeric() and typed.count() < text.count()  # "NA" was taken as empty


def _mixture(text: pl.Series, floats: pl.Series, is_number: pl.Series) -> pl.Series:
    cells = [number if true else cell for cell, number, true in zip(text, floats, is_number)]
    return pl.Series(text.name, cells, dtype=pl.Object)


def _dates_where_possible(cells: pl.DataFrame) -> pl.DataFrame:
    moments = cells.select(pl.col(pl.Datetime))
    return cells.with_columns(
        column.dt.date() for column in moments if (column == column.dt.truncate("1d")).all()
    )
