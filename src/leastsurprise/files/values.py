"""Decide what a column of text holds: numbers, truth values or labels."""

from collections.abc import Sequence

import polars as pl

from leastsurprise.facts.encoding import encode
from leastsurprise.files.numbers import could_group_thousands, parse_numbers, units
from leastsurprise.files.table import Table, whole_where_possible

# What spreadsheets, R, pandas, SAS and SQL write for no value.
_NO_VALUE = r"(?i)^(?:\.?|n/?a|n\.a\.|nan|null|<na>|#(?:n/a|(?:div/0|value|null|num|ref)!|name\?))$"
_CODE = r"^\s*(?:0[0-9]+|\+[0-9]+|[0-9]{19,})\s*$"  # postcodes, phone numbers, long ids
_LONG_ID = r"^\s*[0-9]{19,}\s*$"
_NUMBER_LIKE = r"(?i)^[^\p{L}]*(?:\d(?:[.,]?e[+-]?[0-9]+)?|inf|infinity)[^\p{L}]*$"
_GLANCE_ROWS = 200


def as_values(table: Table, text: pl.Series, *, keep_codes: bool) -> pl.Series | None:
    """Return numbers or truth values, if every cell is one or says that it has none.

    With `keep_codes`, a column such as 007, 008 is not read as numbers.
    """
    glance = trimmed(text.head(_GLANCE_ROWS))
    glance = glance.filter(~_no_value(glance))
    typed = _as_numbers(table, text, keep_codes) if looks_numeric(glance).all() else None
    if typed is None and glance.str.contains("(?i)^(?:true|false)$").all():
        return _as_truth(trimmed(text))
    return typed


def as_labels(text: pl.Series, levels: Sequence[str]) -> pl.Series:
    """Trim labels. If all are among `levels`, return an Enum, which a margin need not encode."""
    if levels:
        codes, complete = encode(text, list(levels))
        if complete:
            coded = pl.Series(text.name, codes)
            return blanked(coded, text.is_null()).cat.to(pl.Enum(levels))
    labels = text.unique()  # checking these takes half as long as trimming every cell
    return text if trimmed(labels).equals(labels) else trimmed(text)


def looks_numeric(text: pl.Series) -> pl.Series:
    """Mark the cells that have digits and no words, however they are punctuated."""
    return text.str.contains(_NUMBER_LIKE)


def unread(text: pl.Series, values: pl.Series) -> pl.Series:
    """Return the places of the cells that gave no value, and do not say that they have none."""
    places = values.is_null().arg_true()
    return places.filter(~_no_value(text.gather(places))) if len(places) else places


def trimmed(text: pl.Series) -> pl.Series:
    """Remove the space around labels, and make the empty ones null."""
    text = text.str.strip_chars()
    return blanked(text, text == "")


def blanked(column: pl.Series, missing: pl.Series) -> pl.Series:
    """Make the marked cells null."""
    if not missing.any():
        return column
    return pl.select(pl.when(missing).then(None).otherwise(column).alias(column.name)).to_series()


def _as_numbers(table: Table, text: pl.Series, keep_codes: bool) -> pl.Series | None:
    if keep_codes and text.str.contains(_CODE).any():
        return None
    numbers = _plain_numbers(table, text)
    if numbers is None:
        numbers = _spelled_numbers(table, trimmed(text))
    if numbers is None or numbers.count() == 0:
        return None
    # As floats, ids too long for an integer would run together.
    ids = numbers.dtype.is_float() and text.head(_GLANCE_ROWS).str.contains(_LONG_ID).all()
    return None if ids and numbers.head(_GLANCE_ROWS).count() else numbers


def _plain_numbers(table: Table, text: pl.Series) -> pl.Series | None:
    """Read numbers as a program writes them, which is the common case and the quick one."""
    integers = _cast_all(text, pl.Int64)
    if integers is not None:
        return integers
    if could_group_thousands(table) and text.str.contains(".", literal=True).any():
        return None
    if table.decimal == ",":
        text = text.str.replace(",", ".", literal=True)
    floats = _cast_all(text, pl.Float64)
    return None if floats is None else floats.fill_nan(None)


def _cast_all(text: pl.Series, dtype: type[pl.DataType]) -> pl.Series | None:
    """Convert every cell or none, and give up after a glance where that is enough."""
    for cells in text.head(_GLANCE_ROWS), text:
        numbers = cells.cast(dtype, strict=False)
        if len(unread(cells, numbers)):
            return None
    return numbers


def _spelled_numbers(table: Table, text: pl.Series) -> pl.Series | None:
    """Read numbers with space, separators or one unit."""
    if not (looks_numeric(text) | _no_value(text)).all():
        return None
    integers = _cast_all(text, pl.Int64)
    if integers is not None:
        return integers
    numbers = parse_numbers(text, table)
    unit = units(text).filter(numbers.is_not_null()).unique().to_list()
    if len(unread(text, numbers)) or len(unit) != 1:
        return None
    numbers = numbers / 100 if unit == ["%"] else numbers
    return whole_where_possible(numbers.to_frame()).to_series()


def _as_truth(text: pl.Series) -> pl.Series | None:
    words = {"true": True, "false": False}
    truth = text.str.to_lowercase().replace_strict(words, default=None, return_dtype=pl.Boolean)
    return truth if truth.count() and not len(unread(text, truth)) else None


def _no_value(text: pl.Series) -> pl.Series:
    return text.str.contains(_NO_VALUE).fill_null(True)
