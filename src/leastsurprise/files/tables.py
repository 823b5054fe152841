"""Read a data file: whole for Python, or for the columns that some facts use."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from leastsurprise.errors import InputError
from leastsurprise.files.columns import MissingCodes, doubts, interpret, refuse_totals
from leastsurprise.files.formats import open_table
from leastsurprise.files.reading import Decimal, Reading
from leastsurprise.files.table import Table


@dataclass(frozen=True)
class Data:
    """A file's table, and the frame of it in which the columns in `used` are typed."""

    table: Table
    frame: pl.DataFrame
    used: tuple[str, ...]

    @property
    def value_labels(self) -> Mapping[str, Mapping[Any, str]]:
        """The label of each code, by column."""
        return self.table.codebook.variable_value_labels

    @property
    def notes(self) -> tuple[str, ...]:
        """How the file was read."""
        columns = self.frame.select(self.used).select(pl.col(pl.String))
        return self.table.notes + tuple(
            f"'NA' in column {column.name!r} is read as a label. If it means no value, pass "
            f"--na {column.name}=NA."
            for column in columns
            if (column == "NA").any()
        )

    @contextmanager
    def locating_errors(self) -> Iterator[None]:
        """Add to an error that names a column the rows of the file that may have caused it."""
        try:
            yield
        except InputError as error:
            named = [
                name
                for name in self.used
                if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", str(error), re.IGNORECASE)
            ]
            found = [doubt for name in named for doubt in doubts(self.table, self.frame[name])]
            raise InputError("\n".join([str(error), *found])) from error


def read_data(path: Path, wanted: Sequence[str], reading: Reading, na: MissingCodes) -> Data:
    """Read a file for facts that use the wanted names. Other columns keep their cells."""
    table = open_table(path, wanted, reading)
    used = tuple(dict.fromkeys(column for name in wanted if (column := table.column(name))))
    frame = interpret(table, used, na, keep_codes=False)
    refuse_totals(table, frame)
    return Data(table, frame, used)


def read(
    path: str | os.PathLike[str],
    *,
    sheet: str | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    decimal: Decimal | None = None,
    header_row: int | None = None,
    skip_rows: Iterable[int] = (),
    na: Mapping[str, object] | None = None,
    labels: bool = False,
) -> pl.DataFrame:
    """Read a CSV, TSV, Excel, Parquet, SPSS or Stata file, as people save them.

    Parameters
    ----------
    path : path
        The ending of the name gives the format.
    sheet : str, optional
        Needed if several sheets of a workbook have cells.
    encoding, delimiter, decimal : str, optional
        Worked out from the file; an error asks for the one that cannot be.
    header_row : int, optional
        Counted from 1, as in a spreadsheet. By default, the first row that spans the table.
    skip_rows : iterable of int
        Rows to leave out, such as a row of units or of totals, counted the same way.
    na : mapping, optional
        For a column, the value or the list of values that stand for no answer.
    labels : bool
        Replace the codes of an SPSS or Stata file by their labels.

    Returns
    -------
    polars.DataFrame
        Codes with leading zeros stay text, and user-missing values are null. A frame of SPSS
        or Stata codes carries their labels in its ``value_labels`` attribute, by which
        `Discrete` matches a level by code or by label.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import leastsurprise as ls
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "poll.csv")
    ...     _ = path.write_text("Wave 3\\n\\nid;age;income\\n007;41;1.250,50\\n008;999;980\\n")
    ...     ls.read(path, na={"age": 999}).rows()
    [('007', 41, 1250.5), ('008', None, 980.0)]
    """
    reading = Reading(sheet, encoding, delimiter, decimal, header_row, tuple(skip_rows))
    table = open_table(Path(path), (), reading)
    codes = {
        name: list(code) if isinstance(code, list | tuple | set | range) else [code]
        for name, code in (na or {}).items()
    }
    frame = interpret(table, table.cells.columns, codes, keep_codes=True)
    refuse_totals(table, frame)
    value_labels = table.codebook.variable_value_labels
    if labels:
        return frame.with_columns(
            _labelled(frame[name], value_labels[name]) for name in value_labels
        )
    if value_labels:
        vars(frame)["value_labels"] = value_labels
    return frame


def _labelled(codes: pl.Series, labels: Mapping[Any, str]) -> pl.Series:
    """Return the labels, and as text any code that has none; but keep a measurement as it is."""
    present = codes.drop_nulls().unique().to_list()
    if not any(code in labels for code in present):  # such as an age, labelled only for "Refused"
        return codes
    texts = [labels.get(code, str(code)) for code in present]
    return codes.replace_strict(present, texts, return_dtype=pl.String)
