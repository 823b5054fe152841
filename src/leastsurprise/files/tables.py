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
from leastsurprise.facts.margins import Margins
from leastsurprise.files.columns import (
    MissingCodes,
    interpret,
    locate_missing,
    locate_text,
    refuse_totals,
)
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
        return self.table.notes + tuple(
            f"'NA' in column {name!r} is read as a label. If it means no value, pass --na {name}=NA"
            for name in self.used
            if self.frame[name].dtype == pl.String and (self.frame[name] == "NA").any()
        )

    @contextmanager
    def locating_errors(self) -> Iterator[None]:
        """Add to an error that names a column the rows of the file that may have caused it."""
        try:
            yield
        except InputError as error:
            message, places = str(error), []
            for name in self.used:
                if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", message, re.IGNORECASE):
                    if re.search("missing|NaN", message):
                        places += locate_missing(self.table, self.frame[name])
                    places += locate_text(self.table, self.frame[name])
            raise InputError("\n".join([message, *places])) from error


def read_data(
    path: Path,
    wanted: Sequence[str],
    reading: Reading,
    na: MissingCodes,
    margins: Sequence[Margins] = (),
) -> Data:
    """Read a file for some margins, and facts that use the wanted names. Only those are typed."""
    wanted = [*(name for each in margins for name in each.columns()), *wanted]
    table = open_table(path, wanted, reading)
    used = tuple(dict.fromkeys(column for name in wanted if (column := table.column(name))))
    levels = {
        name: list(targets)
        for each in margins
        for name, targets in each.targets.items()
        if all(isinstance(level, str) for level in targets)
    }
    frame = interpret(table, used, na, levels, keep_codes=False)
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
    frame = interpret(table, table.cells.columns, codes, {}, keep_codes=True)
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
