"""Numbers as people type them: 1,234.5 and 1.234,5 and 1 234,5 and 51% and $20."""

import re

import polars as pl

from leastsurprise.errors import InputError
from leastsurprise.files.reading import Decimal
from leastsurprise.files.table import Table

_MARKS: tuple[Decimal, Decimal] = (".", ",")
_SPACERS = " '’\u00a0\u2009\u202f"
_UNIT = r"^\p{Sc}\s*|\s*[%\p{Sc}]$"
_TYPOGRAPHIC = dict(zip("−０１２３４５６７８９．，－", "-0123456789.,-"))
_EVIDENCE_ROWS = 200


def parse_numbers(text: pl.Series, table: Table) -> pl.Series:
    """Return the number in each cell, without its unit, and null where there is none.

    The decimal mark is the one under which more cells are numbers. If both read the cells, but
    differently, the rest of the file must say which is meant.
    """
    stored = _stored_numbers(text, table)
    if stored is None:
        return _parse(text, table)
    return _parse(text.set(stored.is_not_null(), None), table).fill_null(
        stored.set(text.is_null(), None)
    )


def units(text: pl.Series) -> pl.Series:
    """Return each cell's percent or currency sign, or "" if it has none."""
    return text.str.extract(_UNIT, 0).str.strip_chars().fill_null("")


def has_units(text: pl.Series) -> bool:
    """Tell whether any cell has a percent or currency sign."""
    return text.str.contains(r"[%\p{Sc}]").any()


def evident_mark(cells: pl.DataFrame) -> Decimal | None:
    """Return the decimal mark, if some columns start with numbers that only it fits."""
    head = cells.head(_EVIDENCE_ROWS).select(pl.col(pl.String))
    if head.is_empty():
        return None
    places = pl.int_range(head.height * head.width, eager=True) // head.height
    text = pl.concat(head.get_columns()).str.strip_chars().str.replace(_UNIT, "")
    fits = pl.DataFrame({mark: text.str.contains(_pattern(mark)) for mark in _MARKS})
    fits = fits.with_columns(place=places).filter(text.str.contains("[0-9]"))
    point, comma = fits.group_by("place").agg(pl.all().all()).select(_MARKS)
    only_point, only_comma = (point & ~comma).any(), (comma & ~point).any()
    if only_point == only_comma:
        return None
    return "." if only_point else ","


def could_group_thousands(table: Table) -> bool:
    """Tell whether a point in this file might separate thousands, as in 1.234."""
    if table.decimal is not None:
        return table.decimal == ","
    return _delimited_by(";", table) or table.sheet is not None


def _stored_numbers(text: pl.Series, table: Table) -> pl.Series | None:
    """Return the cells that a workbook stores as numbers, whose text needs no reading."""
    if text.name not in table.mixed:
        return None
    cells = [cell if isinstance(cell, float) else None for cell in table.mixed[text.name]]
    return pl.Series(text.name, cells, dtype=pl.Float64)


def _parse(text: pl.Series, table: Table) -> pl.Series:
    bare = text.str.replace(_UNIT, "").str.replace_many(_TYPOGRAPHIC)
    point, comma = (_under(mark, bare) for mark in _MARKS)
    if point.count() != comma.count():
        return point if point.count() > comma.count() else comma
    ambiguous = (point != comma).arg_true()
    if ambiguous.is_empty():
        return comma if table.decimal == "," else point
    index = ambiguous[0]
    mark = table.decimal or _customary_mark(table, text[index])
    if mark is None:
        raise InputError(
            f"{table.cell(text, index)} holds {text[index]!r}, "
            f"which could be {point[index]:g} or {comma[index]:g}. Say whether "
            f"the decimal mark is '.' or ',' with {table.reading.option('decimal')}"
        )
    return point if mark == "." else comma


def _customary_mark(table: Table, cell: str) -> Decimal | None:
    """Where commas separate cells, 1,234 is whole; and but for a reason to doubt, 1.234 is not."""
    if "," in cell:
        return "." if _delimited_by(",", table) else None
    return None if could_group_thousands(table) else "."


def _delimited_by(delimiter: str, table: Table) -> bool:
    return table.dialect is not None and table.dialect.delimiter == delimiter


def _separators(mark: Decimal) -> str:
    return "[" + _SPACERS + ("," if mark == "." else ".") + "]"


def _pattern(mark: Decimal) -> str:
    separator, point = _separators(mark), re.escape(mark)
    # Groups of two before the last are India's: 12,34,567.
    grouped = f"[1-9][0-9]{{0,2}}(?:{separator}[0-9]{{2,3}})*{separator}[0-9]{{3}}"
    digits = f"(?:{grouped}|[0-9]+)(?:{point}[0-9]*)?|{point}[0-9]+"
    return f"^[+-]?(?:(?:{digits})(?:[eE][+-]?[0-9]+)?|(?i:inf|infinity))$"


def _under(mark: Decimal, text: pl.Series) -> pl.Series:
    """Read the cells that are well-formed numbers under one decimal mark."""
    digits = text.str.replace_all(_separators(mark), "").str.replace(",", ".", literal=True)
    malformed = ~text.str.contains(_pattern(mark)).fill_null(False)
    return digits.cast(pl.Float64, strict=False).set(malformed, None)
