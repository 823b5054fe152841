"""Choose a file's reader and writer by the ending of its name."""

from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, cast

from leastsurprise import progress
from leastsurprise.errors import InputError
from leastsurprise.files.reading import Reading

if TYPE_CHECKING:
    from leastsurprise.files.table import Table

TABBED, PARQUET = (".tsv", ".tab"), (".parquet", ".pq")
_TEXT = (".csv", *TABBED, ".txt")
STREAMED = (*_TEXT, *PARQUET)
_WRITTEN = {
    **dict.fromkeys(_TEXT, "delimited"),
    **dict.fromkeys([".xlsx"], "excel"),
    **dict.fromkeys(PARQUET, "parquet"),
    **dict.fromkeys([".sav", ".zsav", ".dta"], "labelled"),
}
_READ = _WRITTEN | dict.fromkeys([".xlsm", ".xlsb", ".xls", ".ods"], "excel")
TABLE_SUFFIXES = tuple(_WRITTEN)


class _Format(Protocol):
    def read(self, path: Path, wanted: Sequence[str], reading: Reading) -> "Table": ...

    def write(self, table: "Table", path: Path) -> None: ...


def is_workbook(path: Path) -> bool:
    """Tell whether a file has sheets."""
    return _READ.get(path.suffix.lower()) == "excel"


def open_table(path: Path, wanted: Sequence[str], reading: Reading) -> "Table":
    """Read a file's cells, from under the header that holds the wanted names."""
    if reading.sheet is not None and not is_workbook(path):
        raise InputError(f"{path} is no workbook, so leave out {reading.option('sheet')}")
    progress.advance(f"Reading {path.name}")
    table = _format(path).read(path, wanted, reading).without_padding()
    if table.cells.is_empty():
        raise InputError(f"{path} has a header but no rows.")
    if table.first_row > 2:
        note = f"The header of {path.name} is in row {table.first_row - 1}."
        table = replace(table, notes=(*table.notes, note))
    return table


def write_table(table: "Table", path: Path) -> None:
    """Write a table in the format that the name's ending calls for."""
    progress.advance(f"Writing {path.name}")
    _format(path).write(table, path)


def _format(path: Path) -> _Format:
    """Import only the format in use. Any ending that is not known is taken for text."""
    module = _READ.get(path.suffix.lower(), "delimited")
    return cast(_Format, import_module(f"leastsurprise.files.{module}"))
