"""Which files a name means, and whether they can or should be streamed."""

import glob
import re
from pathlib import Path

import polars as pl

from leastsurprise.errors import InputError
from leastsurprise.files.formats import PARQUET, STREAMED
from leastsurprise.files.reading import explaining

_GROWTH_OF_TEXT = 4
_CELL_BYTES = 16


def is_pattern(path: Path) -> bool:
    """Tell whether a name is a glob. A file of that very name wins."""
    return bool(re.search(r"[*?\[]", str(path))) and not path.exists()


def files_named(path: Path) -> list[Path]:
    """Return the file, or those that a glob matches, in order of name."""
    if not is_pattern(path):
        return [path]
    if not (found := sorted(filter(Path.is_file, map(Path, glob.glob(str(path), recursive=True))))):
        raise InputError(f"No file matches {path}.")
    if len({file.suffix.lower() for file in found}) > 1:
        raise InputError(f"{path} matches files of several kinds. Add an ending, as in *.parquet")
    return found


def loaded_bytes(path: Path) -> int:
    """Estimate the memory that loading a file would take; 0 if it could not be streamed anyway."""
    if not (path.suffix.lower() in STREAMED and path.is_file()):
        return 0
    if path.suffix.lower() not in PARQUET:
        return _GROWTH_OF_TEXT * path.stat().st_size
    return (
        _CELL_BYTES * parquet_rows(path) * len(pl.scan_parquet(path, glob=False).collect_schema())
    )


def parquet_rows(path: Path) -> int:
    """Return the number of rows, which the file's footer gives."""
    with explaining("read", path, pl.exceptions.PolarsError):
        return int(pl.scan_parquet(path, glob=False).select(pl.len()).collect().item())
