"""CSV, TSV and their relatives, in and out. Every cell is kept as the text that it was."""

import codecs
import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from leastsurprise.errors import InputError
from leastsurprise.files.formats import TABBED
from leastsurprise.files.header import HEAD_ROWS, column_names, find_header
from leastsurprise.files.numbers import evident_mark
from leastsurprise.files.reading import Reading, explaining
from leastsurprise.files.table import Dialect, Table
from leastsurprise.files.text import Text, read_text

_DELIMITERS = [",", ";", "\t", "|"]
_NAMED = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "space": " "}
_SAMPLE_LINES, _SAMPLE_CHARACTERS = 50, 10_000
_ROWS_A_WRITE = 100_000


def read(path: Path, wanted: Sequence[str], reading: Reading) -> Table:
    """Read the table under the header that holds the wanted names."""
    text = read_text(path, reading.encoding, f"Name its encoding with {reading.option('encoding')}")
    with text.open() as lines:
        sample = "".join(islice(lines, _SAMPLE_LINES))
    line_end = "\r\n" if "\r\n" in sample else "\n"
    dialect = Dialect(_delimiter(sample, path, reading), text.encoding, line_end)
    # Polars reads neither a quote that comes after a space nor lines that end in a bare CR.
    padded = f'{dialect.delimiter} "' in sample
    regular = not padded and not re.search("\r(?!\n)", sample)
    records = partial(_records, text, path, delimiter=dialect.delimiter, skipinitialspace=padded)
    head = list(islice(records(strict=False), max(HEAD_ROWS, reading.header_row or 0)))
    header = find_header(head, wanted, path, reading)
    headings = column_names(head[header])
    table = Table(path, pl.DataFrame(), reading, header + 2, headings=headings, loose=True)
    lines_above = sum(1 + "".join(row).count("\n") for row in head[: header + 1])
    cells = _quickly(text, dialect, lines_above, list(headings)) if regular else None
    if cells is None:
        cells = _row_by_row(islice(records(strict=True), header + 1, None), table)
    notes = (f"{path.name} is read as Windows-1252.",) if text.encoding == "cp1252" else ()
    decimal = reading.decimal or evident_mark(cells)
    return replace(table, cells=cells, decimal=decimal, dialect=dialect, notes=notes)


def write(table: Table, path: Path) -> None:
    """Write the table as its source was saved, but for the delimiter that the name calls for."""
    with explaining("write", Path(path.name), pl.exceptions.PolarsError, UnicodeError):
        write_like(table, table.cells.lazy(), path)


def write_like(table: Table, rows: pl.LazyFrame, path: Path) -> None:
    """Write any rows in the table's style. In UTF-8, they need not fit in memory."""
    dialect, suffix = table.dialect or Dialect(), path.suffix.lower()
    commas = suffix == ".csv" and table.path.suffix.lower() in TABBED
    style: dict[str, Any] = {
        "include_header": False,
        "separator": "\t" if suffix in TABBED else "," if commas else dialect.delimiter,
        "line_terminator": dialect.line_end,
        "decimal_comma": table.decimal == ",",
    }
    header = pl.DataFrame({name: [table.heading(name) or None] for name in rows.collect_schema()})
    encode = codecs.getincrementalencoder(dialect.encoding)().encode
    with path.open("wb") as file:
        file.write(encode(header.write_csv(None, **style)))
        if dialect.encoding.startswith("utf-8"):
            file.flush()
            rows.sink_csv(file, **style)
        else:
            for some in rows.collect().iter_slices(_ROWS_A_WRITE):
                file.write(encode(some.write_csv(None, **style)))


def _delimiter(sample: str, path: Path, reading: Reading) -> str:
    option = reading.option("delimiter")
    if reading.delimiter is not None:
        given = _NAMED.get(reading.delimiter, reading.delimiter)
        if len(given.encode()) != 1 or given in '"\r\n':
            raise InputError(f"{option} takes one character or 'tab', not {given!r}.")
        return given
    present = [each for each in _DELIMITERS if each in sample]
    if len(present) == 1 and all(present[0] in line for line in sample.splitlines()):
        return present[0]  # there is nothing to choose, and the detector takes 0.2 s to import
    from clevercsv import Detector, Error

    whole_lines = sample[: sample.find("\n", _SAMPLE_CHARACTERS) + 1 or None]
    with explaining("read", path, Error):
        found = Detector().detect(whole_lines.replace("\0", ""), delimiters=_DELIMITERS)
    if found is None:
        raise InputError(f"Cannot tell what separates the cells of {path}. Say so with {option}")
    return str(found.delimiter or ",")  # one column has no delimiter


def _records(text: Text, path: Path, **options: Any) -> Iterator[list[str]]:
    start = 1
    try:
        with text.open() as lines:
            reader = csv.reader(lines, **options)
            for record in reader:
                yield record
                start = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"Cannot read the row that starts on line {start} of {path}: {error}. "
            'Close each quoted cell, and write a quote inside one as "".'
        ) from error


def _quickly(
    text: Text, dialect: Dialect, lines_above: int, names: list[str]
) -> pl.DataFrame | None:
    """Read a well-formed body on every core; return None for one that is not."""
    with suppress(pl.exceptions.PolarsError):
        return pl.read_csv(
            text.utf8,
            glob=False,
            has_header=False,
            separator=dialect.delimiter,
            skip_lines=lines_above,
            schema=dict.fromkeys(names, pl.String),
            missing_columns="insert",
        )
    return None


def _row_by_row(records: Iterator[list[str]], table: Table) -> pl.DataFrame:
    """Read a body with stray quotes or separators, or name the row that is past reading."""
    width, reading = len(table.headings), table.reading
    rows = []
    for number, record in enumerate(records, table.first_row):
        if any(cell.strip() for cell in record[width:]) and number not in reading.skip_rows:
            raise InputError(
                f"Row {number} of {table.path} has {len(record)} cells, but the header in row "
                f"{table.first_row - 1} has {width}. Put quotes around a cell that holds the "
                f"delimiter, or set {reading.option('delimiter')} or {reading.option('header_row')}"
            )
        rows.append([cell or None for cell in record[:width]] + [None] * (width - len(record)))
    return pl.DataFrame(rows, schema=dict.fromkeys(table.headings, pl.String), orient="row")
