"""Parquet, in and out."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from leastsurprise.files.columns import for_typed_format
from leastsurprise.files.header import literal_name, plain_name
from leastsurprise.files.reading import Reading, explaining
from leastsurprise.files.table import Table


def read(path: Path, wanted: Sequence[str], reading: Reading) -> Table:
    """Read every column, with the types that the file declares."""
    with explaining("read", path, pl.exceptions.PolarsError), path.open("rb") as file:
        return Table(path, pl.read_parquet(file).rename(literal_name), reading)


def write(table: Table, path: Path) -> None:
    """Write every column, a text file's numbers as numbers."""
    for_typed_format(table).rename(plain_name).write_parquet(path)
