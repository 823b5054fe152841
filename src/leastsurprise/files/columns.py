"""Give a file's columns their meaning: their types, their missing values and their totals."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from leastsurprise.errors import InputError, suggestion
from leastsurprise.facts.labels import fold
from leastsurprise.files.numbers import has_units, parse_numbers
from leastsurprise.files.table import Table
from leastsurprise.files.values import as_labels, as_values, blanked, looks_numeric, trimmed, unread
from leastsurprise.solver.threads import parallel_map

MissingCodes = Mapping[str, Sequence[object]]
Levels = Mapping[str, Sequence[str]]

_TOTAL = re.compile(r"(?i)\W*(?:grand )?(?:totals?|sum|summe|(?:ins)?gesamt|totale|totaal)\W*")


def interpret(
    table: Table, columns: Iterable[str], na: MissingCodes, levels: Levels, *, keep_codes: bool
) -> pl.DataFrame:
    """Return the cells, with the given columns typed and their missing values null."""
    codes = _by_column(table, na)

    def typed(name: str) -> pl.Series:
        column = _without_missing(table, table.cells[name], codes.get(name, ()))
        if column.dtype != pl.String:
            return column
        if not table.loose:  # SPSS and Stata have no null for text, and store "" instead
            return trimmed(column) if table.codebook.file_format else column
        values = as_values(table, column, keep_codes=keep_codes)
        column = as_labels(column, levels.get(name, ())) if values is None else values
        return _without_missing(table, column, codes.get(name, ()))  # 999 may have been "999,0"

    return table.cells.with_columns(parallel_map(typed, list(columns)))


def for_typed_format(table: Table) -> pl.DataFrame:
    """Return the cells, with a text file's numbers as numbers where nothing is lost by that."""
    if table.dialect is None:
        return table.cells
    return pl.DataFrame(parallel_map(partial(_losslessly, table), table.cells.get_columns()))


def labelled(codes: pl.Series, labels: Mapping[Any, str]) -> pl.Series:
    """Return the labels, and as text any code that has none; but keep a measurement as it is."""
    present = codes.drop_nulls().unique().to_list()
    if not any(code in labels for code in present):  # such as an age, labelled only for "Refused"
        return codes
    texts = [labels.get(code, str(code)) for code in present]
    return codes.replace_strict(present, texts, return_dtype=pl.String)


def is_total(cell: object) -> bool:
    """Tell whether a cell reads like the label of a row of totals."""
    return isinstance(cell, str) and _TOTAL.fullmatch(cell) is not None


def refuse_totals(table: Table, typed: pl.DataFrame) -> None:
    """Refuse a last row that is labelled as a total and is the sum of the rows above it."""
    if not table.loose or table.cells.height < 3 or not any(map(is_total, table.cells.row(-1))):
        return
    for column in typed:
        last = column[-1] if column.dtype.is_numeric() else None
        if last and abs(column.head(-1).sum() - last) <= 1e-3 * abs(last):
            row = table.row_number(typed.height - 1)
            raise InputError(
                f"Row {row} of {table.path} is a row of totals, not a case. "
                f"Leave it out by giving {row} to {table.reading.option('skip_rows')}"
            )


def locate_missing(table: Table, column: pl.Series) -> list[str]:
    """Say where a typed column first lacks a value."""
    places = column.is_null().arg_true()
    return [f"{table.cell(column, place)} is the first with no value." for place in places[:1]]


def locate_text(table: Table, column: pl.Series) -> list[str]:
    """Say which cell turned a column that is mostly numbers into text."""
    if column.dtype != pl.String or not table.loose:
        return []
    places = unread(column, parse_numbers(column, replace(table, decimal=table.decimal or ".")))
    if not 0 < len(places) <= looks_numeric(column).sum():
        return []
    return [
        f"{table.cell(column, places[0])} holds {column[places[0]]!r}, so the column is read as "
        f"text. Correct the cell, declare it missing with {table.reading.option('na')}, or leave "
        f"the row out with {table.reading.option('skip_rows')}"
    ]


def _losslessly(table: Table, column: pl.Series) -> pl.Series:
    if column.dtype == pl.String:
        with suppress(InputError):  # an ambiguous column stays as it was typed
            typed = as_values(table, column, keep_codes=True)
            if typed is not None and not has_units(column):
                return typed
    return column


def _by_column(table: Table, na: MissingCodes) -> dict[str, list[object]]:
    codes: dict[str, list[object]] = {}
    for name, values in na.items():
        column = table.column(name)
        if column is None:
            raise InputError(
                f"{table.reading.option('na')} names {name!r}, which is no column of {table.path}."
                + suggestion(name, table.cells.columns)
            )
        codes.setdefault(column, []).extend(values)
    return codes


def _without_missing(table: Table, column: pl.Series, codes: Sequence[object]) -> pl.Series:
    """Blank what the file declares missing, and the values that match a code or whose labels do."""
    for span in table.codebook.missing_ranges.get(column.name, ()):
        column = blanked(column, column.is_between(pl.lit(span["lo"]), pl.lit(span["hi"])))
    if not codes:
        return column
    keys = {fold(code) for code in codes}
    labels = table.codebook.variable_value_labels.get(column.name, {})
    values = column.drop_nulls().unique()
    matches = [fold(value) in keys or fold(labels.get(value, value)) in keys for value in values]
    missing = values.filter(pl.Series(matches, dtype=pl.Boolean))
    return blanked(column, column.is_in(missing.implode()))
