"""Margins files: a row a target, as variable,level,target or as a cross-table's columns."""

import math
import os
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from leastsurprise.errors import InputError, listing
from leastsurprise.facts.labels import fold
from leastsurprise.facts.margins import KEEP, Margins
from leastsurprise.files.columns import is_total
from leastsurprise.files.formats import open_table
from leastsurprise.files.numbers import parse_numbers, units
from leastsurprise.files.reading import Decimal, Reading
from leastsurprise.files.table import Table
from leastsurprise.files.values import looks_numeric, trimmed

_LONG = ("variable", "level", "target")
_TARGET_NAMES = (
    *("freq", "frequency", "count", "n", "total", "population", "pop"),
    *("share", "proportion", "prop", "percent", "percentage", "pct", "%"),
)
_LAYOUTS = (
    "A margins file has the columns variable, level and target, or some of the data's columns "
    "and one column of numbers."
)
_SLACK = 0.02  # how far published figures may be from their sum, through rounding


@dataclass(frozen=True)
class _Target:
    """One row of the file. The number is None for "keep"."""

    row: int
    columns: tuple[str, ...]
    levels: tuple[str, ...]
    given: str | None
    number: float | None
    percent: bool


def read_margins(
    path: str | os.PathLike[str],
    *,
    sheet: str | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    decimal: Decimal | None = None,
    header_row: int | None = None,
    skip_rows: Iterable[int] = (),
) -> Margins:
    """Read targets from a file in any format that `read` takes, with the same options.

    The file has the columns ``variable``, ``level`` and ``target``, or some of the data's columns
    and one column of numbers, which makes a joint margin. A target is a share, a percentage, a
    count or ``keep``. An optional column ``given`` holds the condition under which a margin holds.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import leastsurprise as ls
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "census.csv")
    ...     _ = path.write_text("variable,level,target\\nsex,F,60%\\nsex,M,40%\\n")
    ...     margins = ls.read_margins(path)
    >>> ls.Discrete({"sex": ["F", "M"]}).update(margins).weights.round(6).tolist()
    [1.2, 0.8]
    """
    reading = Reading(sheet, encoding, delimiter, decimal, header_row, tuple(skip_rows))
    return margins_in(Path(path), reading)


def margins_in(path: Path, reading: Reading) -> Margins:
    """Read a margins file, in which each column and condition makes one margin."""
    groups: dict[Hashable, list[_Target]] = {}
    for target in _targets(open_table(path, _LONG, reading)):
        groups.setdefault((tuple(map(fold, target.columns)), target.given), []).append(target)
    if not groups:
        raise InputError(f"{path} holds no targets. {_LAYOUTS}")
    each = (
        Margins({_single(group[0].columns): _levels(group, path)}, group[0].given)
        for group in groups.values()
    )
    return sum(each, Margins({}))


def _levels(group: list[_Target], path: Path) -> dict[Any, Any]:
    """Return one margin's targets by level, without its row of totals."""
    name = _single(group[0].columns)
    group = _without_totals(group)
    first: dict[Hashable, _Target] = {}
    for target in group:
        if (earlier := first.setdefault(target.levels, target)) is not target:
            raise InputError(
                f"Rows {earlier.row} and {target.row} of {path} both give a target for level "
                f"{_single(target.levels)!r} of {name!r}. Keep one."
            )
    numbers = [target.number for target in group if target.number is not None]
    # Margins tells percentages by their sum alone, and would take these for counts.
    if any(target.percent for target in group) and abs(sum(numbers) / 100 - 1) > _SLACK:
        raise InputError(
            f"The percentages for {name!r} in {path} add up to {sum(numbers):g}, not 100."
        )
    return {_single(t.levels): KEEP if t.number is None else t.number for t in group}


def _without_totals(group: list[_Target]) -> list[_Target]:
    """Drop each row that is labelled "Total" in some columns and is the sum over those."""
    masks = [tuple(map(is_total, target.levels)) for target in group]

    def key(target: _Target, mask: tuple[bool, ...]) -> Hashable:
        return tuple(None if summed else level for level, summed in zip(target.levels, mask))

    cells = [target for target, mask in zip(group, masks) if not any(mask)]
    sums: defaultdict[Hashable, float] = defaultdict(float)
    for mask in filter(any, set(masks)):
        for cell in cells:
            sums[key(cell, mask)] += cell.number or 0
    return [
        target
        for target, mask in zip(group, masks)
        if target.number is None
        or not math.isclose(target.number, sums.get(key(target, mask), math.nan), rel_tol=_SLACK)
    ]


def _targets(table: Table) -> Iterator[_Target]:
    """Yield the rows that state a target, and refuse those that fail to."""
    text = pl.DataFrame([trimmed(column.cast(pl.String)) for column in table.cells])
    long = all(table.column(name) for name in _LONG[:2])
    target = _target_column(table, text, long)
    numbers = _numbers(table, text[target])
    percents = units(text[target]) == "%"
    places = _long_places(table, text) if long else _wide_places(table, text.drop(target))
    for index, (place, cell, number, percent) in enumerate(
        zip(places, text[target], numbers, percents)
    ):
        row, (columns, levels, given) = table.row_number(index), place
        if not levels and (cell is None or any(map(is_total, columns))):  # a heading, note or total
            continue
        if not columns or not levels:
            raise InputError(f"Row {row} of {table.path} has a target, but no variable or level.")
        keep = cell is not None and cell.casefold() == KEEP
        if not keep and (number is None or not 0 <= number < math.inf):
            raise InputError(
                f"Row {row} of {table.path} has {'no' if cell is None else f'{cell!r} as its'} "
                "target. Write a share, a percentage, a count or keep, or leave the row out with "
                f"{table.reading.option('skip_rows')}"
            )
        yield _Target(row, columns, levels, given, number, percent)


_Place = tuple[tuple[str, ...], tuple[str, ...], str | None]  # columns, their levels, a condition


def _long_places(table: Table, text: pl.DataFrame) -> Iterator[_Place]:
    """A blank variable continues the one above, and its condition, as merged cells do."""
    variables, levels, givens = (
        text[column] if (column := table.column(name)) else [None] * text.height
        for name in ("variable", "level", "given")
    )
    columns: tuple[str, ...] = ()
    condition = None
    for variable, level, given in zip(variables, levels, givens):
        if variable is not None:
            columns, condition = (variable,), None
        condition = given or condition
        yield columns, () if level is None else (level,), condition


def _wide_places(table: Table, text: pl.DataFrame) -> Iterator[_Place]:
    """A row's filled columns are its margin's, so that one file can stack several margins."""
    given = table.column("given")
    for row in text.iter_rows(named=True):
        condition = row.pop(given) if given else None
        filled = {column: level for column, level in row.items() if level is not None}
        yield tuple(filled), tuple(filled.values()), condition


def _target_column(table: Table, text: pl.DataFrame, long: bool) -> str:
    """Return the column named target, or else the one column of numbers that can be meant."""
    if named := table.column("target"):
        if not long and (table.column("variable") or table.column("level")):
            raise InputError(f"{table.path} has the columns {listing(text.columns)}. {_LAYOUTS}")
        return named
    labels = {table.column(name) for name in ("variable", "level", "given")}
    numeric = [
        column.name
        for column in text
        if column.name not in labels and 2 * looks_numeric(column).sum() >= column.count() > 0
    ]
    known = [name for name in numeric if name.casefold() in _TARGET_NAMES]
    # Levels can be numbers too; they come before the figures that they classify.
    choices = known or (numeric if long else numeric[-1:])
    if len(choices) > 1:
        raise InputError(
            f"{table.path} has several columns that could be the targets: {listing(choices)}. "
            "Keep one."
        )
    if not choices or text.width < 2:
        raise InputError(f"{table.path} has the columns {listing(text.columns)}. {_LAYOUTS}")
    return choices[0]


def _numbers(table: Table, text: pl.Series) -> pl.Series:
    column = table.cells[text.name]
    return column.cast(pl.Float64) if column.dtype.is_numeric() else parse_numbers(text, table)


def _single(items: tuple[str, ...]) -> str | tuple[str, ...]:
    return items[0] if len(items) == 1 else items
