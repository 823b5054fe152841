"""Give a file's columns their meaning: their types, their missing values and their totals."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

import polars as pl

from leastsurprise.errors import InputError, suggestion
from leastsurprise.facts.labels import fold
from leastsurprise.files.numbers import parse_numbers, units
from leastsurprise.files.table import Table
from leastsurprise.files.values import blanked, from_text, looks_numeric, trimmed, unread

MissingCodes = Mapping[str, Sequence[object]]

_TOTAL = r"(?i)^\W*(?:grand )?(?:totals?|sum|summe|gesamt|insgesamt|totale|totaal)\W*$"


def interpret(
    table: Table, columns: Iterable[str], na: MissingCodes, *, keep_codes: bool
) -> pl.DataFrame:
    """Return the cells, with the given columns typed and their missing values null."""
    codes = _by_column(table, na)
    return table.cells.with_columns(
        _interpret(table, table.cells[name], codes.get(name, []), keep_codes) for name in columns
    )


def for_typed_format(table: Table) -> pl.DataFrame:
    """Return the cells, with a text file's numbers as numbers where nothing is lost by that."""
    if table.dialect is None:
        return table.cells
    return pl.DataFrame(_losslessly(table, column) for column in table.cells)


def is_total(text: pl.Series) -> pl.Series:
    """Mark the cells that read like the label of a row of totals."""
    return text.str.contains(_TOTAL).fill_null(False)


def refuse_totals(table: Table, typed: pl.DataFrame) -> None:
    """Refuse a last row that is labelled as a total and is the sum of the rows above it."""
    if not table.loose or table.cells.height < 3:
        return
    labels = pl.Series(
        [cell for cell in table.cells.row(-1) if isinstance(cell, str)], dtype=pl.String
    )
    if not is_total(labels).any():
        return
    for column in typed:
        last = column[-1] if column.dtype.is_numeric() else None
        if last and abs(column.head(-1).sum() - last) <= 1e-3 * abs(last):
            row = table.row_number(typed.height - 1)
            raise InputError(
                f"Row {row} of {table.path} is a row of totals, not a case. "
                f"Leave it out by giving {row} to {table.reading.option('skip_rows')}"
            )


def doubts(table: Table, column: pl.Series) -> list[str]:
    """Point to the cells that may explain why a typed column did not serve."""
    found = []
    where = f"In {table.path}, row {{}} of column {{!r}}"
    if column.has_nulls() and table.loose:
        row = table.row_number(column.is_null().arg_true()[0])
        found.append(f"{where.format(row, column.name)} is the first with no value.")
    if column.dtype == pl.String and table.loose:
        odd = unread(column, parse_numbers(column, table))
        if 0 < len(odd) <= looks_numeric(column).sum():
            found.append(
                f"{where.format(table.row_number(odd[0]), column.name)} holds {column[odd[0]]!r}, "
                f"so the column is read as text. Correct the cell, declare it missing with "
                f"{table.reading.option('na')}, or leave the row out with "
                f"{table.reading.option('skip_rows')}"
            )
    return found


def _losslessly(table: Table, column: pl.Series) -> pl.Series:
    if column.dtype == pl.String and (units(trimmed(column)) == "").all():
        with suppress(InputError):  # an ambiguous column stays as it was typed
            typed = from_text(table, column, keep_codes=True)
            return column if typed.dtype == pl.String else typed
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


def _interpret(
    table: Table, column: pl.Series, codes: Sequence[object], keep_codes: bool
) -> pl.Series:
    for span in table.codebook.missing_ranges.get(column.name, ()):
        column = blanked(column, column.is_between(pl.lit(span["lo"]), pl.lit(span["hi"])))
    labels = table.codebook.variable_value_labels.get(column.name, {})
    column = _without(column, codes, labels)
    if column.dtype != pl.String:
        return column
    if not table.loose:  # SPSS and Stata have no null for text, and store "" instead
        return trimmed(column) if table.codebook.file_format else column
    # Once more, since 999 may have been typed as "999,0".
    return _without(from_text(table, column, keep_codes=keep_codes), codes, labels)


def _without(column: pl.Series, codes: Sequence[object], labels: Mapping[object, str]) -> pl.Series:
    """Blank the values that match a missing code, themselves or by their label."""
    if not codes:
        return column
    keys = {fold(code) for code in codes}
    values = column.drop_nulls().unique()
    missing = [fold(value) in keys or fold(labels.get(value, value)) in keys for value in values]
    return blanked(
        column, column.is_in(values.filter(pl.Series(missing, dtype=pl.Boolean)).implode())
    )
