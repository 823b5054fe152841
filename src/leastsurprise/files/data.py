"""A file's rows as a command uses them: those that count, with the columns in use typed."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from leastsurprise.errors import InputError
from leastsurprise.facts.binding import Binder
from leastsurprise.facts.columns import Columns, ValueLabels
from leastsurprise.facts.expressions import evaluate
from leastsurprise.facts.margins import Margins
from leastsurprise.facts.parser import columns_in, parse
from leastsurprise.facts.source import Table as Source
from leastsurprise.files.columns import (
    MissingCodes,
    interpret,
    locate_missing,
    locate_text,
    refuse_totals,
)
from leastsurprise.files.table import Table
from leastsurprise.files.values import blanked, trimmed
from leastsurprise.solver.blocks import Flags, Floats

_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?")


@dataclass(frozen=True)
class Uses:
    """What a command needs of a file.

    Attributes
    ----------
    keys : sequence of str
        Columns that only tell rows apart, such as households.
    shown : sequence of str
        Columns whose values are printed, and so keep their spelling.
    where : str, optional
        The condition that the rows must meet.
    """

    variables: Sequence[str] = ()
    margins: Sequence[Margins] = ()
    keys: Sequence[str] = ()
    shown: Sequence[str] = ()
    where: str | None = None

    def names(self) -> list[str]:
        """Return the name of every column that is needed."""
        of_margins = (name for each in self.margins for name in each.columns())
        chosen_by = [] if self.where is None else columns_in(self.where)
        return [*of_margins, *self.variables, *self.keys, *self.shown, *chosen_by]

    def levels(self) -> dict[str, list[str]]:
        """Return the labels that margins expect, by column."""
        return {
            name: list(targets)
            for each in self.margins
            for name, targets in each.targets.items()
            if all(isinstance(level, str) for level in targets)
        }


def names_meant(texts: Iterable[str]) -> list[str]:
    """Return the columns that some texts need, each of which is a name or else an expression."""
    names = []
    for text in texts:
        names.append(text)
        with suppress(InputError):  # such as a name with spaces
            names += columns_in(text)
    return names


@dataclass(frozen=True)
class Data:
    """The rows of a file that count.

    Attributes
    ----------
    table, frame
        Those rows: as they were, and with the columns in `used` typed.
    whole, inside
        All the rows, and which of them count; None if all do.
    value_labels
        The label of each code, by column.
    """

    table: Table
    frame: pl.DataFrame
    used: tuple[str, ...]
    whole: Table
    inside: Flags | None = None
    value_labels: ValueLabels = field(default_factory=dict)

    @classmethod
    def of(cls, whole: Table, uses: Uses, na: MissingCodes) -> "Data":
        """Choose the rows first, so that what the others hold cannot spoil a column's type."""
        table, inside = (whole, None) if uses.where is None else _chosen(whole, uses.where, na)
        used = _columns(table, uses.names())
        frame = interpret(table, used, na, uses.levels(), keep_codes=False)
        refuse_totals(table, frame)
        keys = (_as_key(table.cells[name], frame[name]) for name in _columns(table, uses.keys))
        frame = frame.with_columns(keys)
        spelled = {n: _spellings(table.cells[n], frame[n]) for n in _columns(table, uses.shown)}
        labels = table.codebook.variable_value_labels or spelled
        return cls(table, frame, used, whole, inside, labels)

    @property
    def columns(self) -> Columns:
        """The frame, as expressions are evaluated on it."""
        return Columns(self.frame, self.value_labels)

    @property
    def notes(self) -> tuple[str, ...]:
        """How the file was read."""
        return self.table.notes + tuple(
            f"'NA' in column {name!r} is read as a label. If it means no value, pass --na {name}=NA"
            for name in self.used
            if self.frame[name].dtype == pl.String and (self.frame[name] == "NA").any()
        )

    def with_weights(self, weights: Mapping[str, Floats]) -> Table:
        """Return all the rows with these columns added, empty where a row does not count."""
        columns = (pl.Series(name, self._spread(values)) for name, values in weights.items())
        return self.whole.with_columns(*columns)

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

    def _spread(self, values: Floats) -> Floats:
        if self.inside is None:
            return values
        every = np.full(len(self.inside), np.nan)
        every[self.inside] = values
        return every


def _columns(table: Table, names: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(column for name in names if (column := table.column(name))))


def _chosen(whole: Table, condition: str, na: MissingCodes) -> tuple[Table, Flags]:
    """Return the rows that are known to meet a condition, and which they are."""
    data = Data.of(whole, Uses(columns_in(condition)), na)
    with data.locating_errors():
        columns = data.columns
        truth = evaluate(Binder(Source(columns)).test(parse(condition)), columns)
    inside, unknown = truth == 1, np.count_nonzero(np.isnan(truth))
    if not inside.any():
        raise InputError(f"No row of {whole.path} meets --where {condition}")
    note = f"Only the {inside.sum():,} of {len(inside):,} rows where {condition} are used."
    if unknown:
        note += f" Among those left out are {unknown:,} for which that is not known."
    return replace(whole.only(pl.Series(inside)), notes=(*whole.notes, note)), inside


def _spellings(cells: pl.Series, typed: pl.Series) -> dict[Any, str]:
    """Label the numbers that a program would spell otherwise, such as 007, 1,5 and 20%."""
    if cells.dtype != pl.String or not typed.dtype.is_numeric():
        return {}
    firsts = typed.is_first_distinct() & typed.is_not_null()
    pairs = zip(typed.filter(firsts), trimmed(cells.filter(firsts)))
    return {number: text for number, text in pairs if not _PLAIN_NUMBER.fullmatch(text)}


def _as_key(cells: pl.Series, typed: pl.Series) -> pl.Series:
    """Keep as text the ids that would run together as numbers, such as 1.1 and 1.10."""
    if cells.dtype != pl.String or not typed.dtype.is_numeric():
        return typed
    text = blanked(trimmed(cells), typed.is_null())
    return text if text.n_unique() > typed.n_unique() else typed
