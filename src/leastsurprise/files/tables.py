"""`read`: a data file as a frame."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

import polars as pl

from leastsurprise.files.columns import interpret, labelled, refuse_totals
from leastsurprise.files.formats import open_table
from leastsurprise.files.header import plain_name
from leastsurprise.files.reading import Decimal, Reading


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
    frame = frame.rename(plain_name)
    value_labels = table.codebook.variable_value_labels
    if labels:
        return frame.with_columns(
            labelled(frame[name], value_labels[name]) for name in value_labels
        )
    if value_labels:
        vars(frame)["value_labels"] = value_labels
    return frame
