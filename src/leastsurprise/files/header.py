"""Find the header among the first rows of a sheet or text file, and name the columns."""

import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from statistics import median_high

from leastsurprise.errors import InputError
from leastsurprise.facts.labels import fold
from leastsurprise.files.reading import Reading

HEAD_ROWS = 100
_MOST_TITLE_ROWS = 3

_fold = lru_cache(maxsize=4096)(fold)  # the same names and labels come in every row

Row = Sequence[str | None]


def find_header(head: Sequence[Row], wanted: Sequence[str], path: Path, reading: Reading) -> int:
    """Return the index of the first row that holds the wanted names.

    Among rows that hold equally many, the first that spans the table wins, which passes over
    titles, export details and rows of group names.
    """
    filled = {index: places for index, row in enumerate(head) if (places := _filled(row))}
    if not filled:
        raise InputError(f"{path} is empty.")
    if reading.header_row is not None:
        if reading.header_row - 1 not in filled:
            raise InputError(
                f"Row {reading.header_row} of {path} is empty. Check {reading.option('header_row')}"
            )
        return reading.header_row - 1
    body = list(filled.values())[len(filled) // 2 :]
    count, last = median_high(map(len, body)), median_high(places[-1] for places in body)

    preamble = _preamble(head, list(filled))

    def merit(index: int) -> tuple[int, bool, bool]:
        spans = 2 * len(filled[index]) > count and filled[index][-1] >= last
        return names_held(head[index], wanted), spans, index >= preamble

    return max(filled, key=merit)


def names_held(row: Row, wanted: Sequence[str]) -> int:
    """Count the wanted names that a row holds."""
    if not wanted:
        return 0
    return len(set(map(_fold, wanted)) & {_fold(cell) for cell in row if cell})


def column_names(header: Row) -> dict[str, str]:
    """Map a distinct name for each column to its heading, which may be blank or repeated."""
    taken = {(cell or "").strip() for cell in header}
    names: dict[str, str] = {}
    for place, cell in enumerate(header, 1):
        name = (cell or "").strip()
        if not name or name in names:
            name = f"{name or 'column'}_{place}"
            while name in taken:
                name += "_"
            taken.add(name)
        names[literal_name(name)] = cell or ""
    return names


def literal_name(name: str) -> str:
    """Polars takes ^...$ for a pattern. A space after it stops that, and facts ignore the space."""
    return f"{name} " if name.startswith("^") and name.endswith("$") else name


def plain_name(name: str) -> str:
    """Undo `literal_name`."""
    return name[:-1] if literal_name(name[:-1]) == name else name


def _preamble(head: Sequence[Row], rows: list[int]) -> int:
    """Return where a table starts, if a few rows and a gap come before words over numbers.

    In a file of two columns, "Poll, wave 3" is as wide as the header.
    """
    for above, first, second in list(zip(rows, rows[1:], rows[2:]))[:_MOST_TITLE_ROWS]:
        if first > above + 1:
            return first if _has_number(head[second]) and not _has_number(head[first]) else 0
    return 0


def _has_number(row: Row) -> bool:
    return any(re.fullmatch(r"[\d\W]*\d\W*", cell) for cell in row if cell and len(cell) < 40)


def _filled(row: Row) -> list[int]:
    return [place for place, cell in enumerate(row) if cell and cell.strip()]
