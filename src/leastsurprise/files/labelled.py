"""SPSS and Stata files, in and out, with their labels and their user-missing values."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import polars as pl

from leastsurprise.errors import InputError, require
from leastsurprise.files.columns import for_typed_format, interpret
from leastsurprise.files.header import column_names
from leastsurprise.files.reading import Reading, explaining
from leastsurprise.files.table import Codebook, Table, whole_where_possible

T = TypeVar("T")

# For each format: the characters that it forbids in a name, the longest name, and its keywords.
_NAMING = {
    "sav": (r"[^\w.@#$]|\.$", 64, "(?i)all|and|by|eq|ge|gt|le|lt|ne|not|or|to|with"),
    "dta": (r"\W", 32, r"byte|double|float|if|in|int|long|strL|str\d+|using|with"),
}


def read(path: Path, wanted: Sequence[str], reading: Reading) -> Table:
    """Read the codes as they are stored; the codebook says which of them are missing."""
    pyreadstat = require("pyreadstat", "spss")
    kind = _kind(path)
    reader = pyreadstat.read_dta if kind == "dta" else pyreadstat.read_sav
    failures = pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError
    with explaining("read", path, *failures), path.open("rb") as file:
        cells, meta = reader(
            file, user_missing=True, encoding=reading.encoding, output_format="polars"
        )
    # Stata's .a to .z arrive as letters among the numbers.
    mixed = {name: cells[name] for name in meta.missing_user_values}
    cells = cells.with_columns(_without_letters(column) for column in mixed.values())
    codebook = Codebook(
        file_format=kind,
        file_label=meta.file_label or "",
        column_labels=meta.column_names_to_labels,
        variable_value_labels=meta.variable_value_labels,
        variable_format=meta.original_variable_types,
        variable_measure=meta.variable_measure,
        missing_ranges=meta.missing_ranges,
        missing_user_values=meta.missing_user_values,
    )
    return Table(path, whole_where_possible(cells), reading, mixed=mixed, codebook=codebook)


def write(table: Table, path: Path) -> None:
    """Write the cells and their codebook. A name that the format forbids becomes the label."""
    pyreadstat = require("pyreadstat", "spss")
    kind, book = _kind(path), table.codebook
    cells = for_typed_format(table)
    names = _legal_names(cells.columns, kind)

    def renamed(by_column: Mapping[str, T]) -> dict[str, T]:
        return {names[column]: value for column, value in by_column.items()}

    options: dict[str, Any] = {}
    value_labels = book.variable_value_labels
    if book.file_format == kind:
        cells = cells.with_columns(**table.mixed)
        options["variable_format"] = renamed(book.variable_format)
        if kind == "dta":
            options["missing_user_values"] = renamed(book.missing_user_values)
        else:
            options["missing_ranges"] = renamed(_declared_missing(book))
            options["variable_measure"] = renamed(book.variable_measure)
    elif book.file_format:  # neither program has the other's kind of user-missing value
        cells = interpret(table, book.missing_ranges, {}, {}, keep_codes=True)
        value_labels = _whole_codes_only(value_labels)
    if path.suffix.lower() == ".zsav":
        options["compress"] = True
    displaced = {column: column for column, name in names.items() if name != column}
    labels = displaced | {name: label for name, label in book.column_labels.items() if label}
    writer = pyreadstat.write_dta if kind == "dta" else pyreadstat.write_sav
    try:
        writer(
            pl.DataFrame([_storable(column) for column in cells]).rename(names),
            path,
            file_label=book.file_label,
            column_labels=renamed(labels),
            variable_value_labels=renamed(value_labels),
            **options,
        )
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise InputError(f"The table does not fit a {path.suffix} file: {error}") from error


def _kind(path: Path) -> str:
    return "dta" if path.suffix.lower() == ".dta" else "sav"


def _storable(column: pl.Series) -> pl.Series:
    """Store as text the categories, and the ids that a double would round."""
    long_ids = column.dtype.is_integer() and (column.abs() >= 2**53).any()
    return (
        column.cast(pl.String) if long_ids or column.dtype in (pl.Categorical, pl.Enum) else column
    )


def _without_letters(column: pl.Series) -> pl.Series:
    numbers = [None if isinstance(value, str) else value for value in column]
    return pl.Series(column.name, numbers, dtype=pl.Float64)


def _legal_names(columns: list[str], kind: str) -> dict[str, str]:
    forbidden, longest, keywords = _NAMING[kind]

    def legal(column: str) -> str:
        name = re.sub(forbidden, "_", column)
        name = name if name[:1].isalpha() or name[:1] in "@$" else f"v{name}"
        return f"{name}_" if re.fullmatch(keywords, name) else name[:longest]

    return dict(zip(columns, column_names([legal(column) for column in columns])))


def _declared_missing(book: Codebook) -> dict[str, list[Any]]:
    """Spell single codes as such, since SPSS takes three codes but only one range."""
    return {
        column: [span["lo"] if span["lo"] == span["hi"] else span for span in spans]
        for column, spans in book.missing_ranges.items()
    }


def _whole_codes_only(labels: Mapping[str, Mapping[Any, str]]) -> dict[str, dict[int, str]]:
    """Keep the value labels that both programs can store."""
    kept = {
        column: {
            int(code): label
            for code, label in codes.items()
            if not isinstance(code, str) and code == int(code)
        }
        for column, codes in labels.items()
    }
    return {column: codes for column, codes in kept.items() if codes}
