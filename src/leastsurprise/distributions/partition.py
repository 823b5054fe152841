"""Split a table's rows by the values of some columns, for households and for groups."""

from collections.abc import Callable, Hashable, Mapping
from datetime import datetime
from functools import cached_property
from typing import Any

import numpy as np

from leastsurprise.errors import InputError, listing, suggestion
from leastsurprise.facts.columns import Columns
from leastsurprise.facts.labels import Spellings
from leastsurprise.facts.levels import codes_by_label
from leastsurprise.solver.blocks import Ints


class Partition:
    """The cells into which some columns divide the rows, in the order of their values.

    Parameters
    ----------
    key : str or sequence of str
    option : str
        The argument that named the columns, for messages.

    Attributes
    ----------
    codes : array
        Each row's cell.
    first : array
        Each cell's first row.
    """

    def __init__(self, columns: Columns, key: Any, option: str) -> None:
        given = list(key) if isinstance(key, list | tuple) else [key]
        if not given or not all(isinstance(name, str | int) for name in given):
            raise InputError(f"{option} takes the name of a column, or a list of names.")
        self.columns = columns
        self.names = list(dict.fromkeys(map(columns.resolve, given)))
        self._factors = [columns.factor(name) for name in self.names]
        self.codes: Ints = np.zeros(columns.height, np.intp)
        for name, (codes, values) in zip(self.names, self._factors):
            if missing := np.count_nonzero(codes == len(values)):
                raise InputError(
                    f"The column {name!r} has {missing:,} missing value(s), but {option} must "
                    "place every row. Fill them in, or give them a label of their own."
                )
            _, self.first, self.codes = np.unique(
                self.codes * len(values) + codes, return_index=True, return_inverse=True
            )

    @classmethod
    def of(cls, columns: Columns, given: Any, option: str) -> "Partition":
        """By named columns, or by one label a row."""
        return cls(*located(columns, given, option), option)

    def crossed(self, other: "Partition") -> "Partition":
        """By these columns and the other's."""
        keys = {name: part.columns.series(name) for part in (self, other) for name in part.names}
        return Partition(Columns(keys), list(keys), "")

    def __len__(self) -> int:
        return len(self.first)

    @property
    def title(self) -> str:
        return " × ".join(self.names)

    @cached_property
    def labels(self) -> list[Hashable]:
        """Each cell's value, or a tuple of values if there are several columns."""
        parts = [[values[i] for i in codes[self.first]] for codes, values in self._factors]
        return parts[0] if len(parts) == 1 else list(zip(*parts))

    def describe(self, cell: int) -> str:
        return f"{self.title} = {self.labels[cell]!r}"

    def members(self) -> list[Ints]:
        """The rows of each cell, in order."""
        order = np.argsort(self.codes, kind="stable")
        return np.split(order, np.cumsum(np.bincount(self.codes))[:-1])

    def find(self, label: Any) -> int:
        """The cell that a label names, however it is spelled."""
        parts = label if isinstance(label, tuple) else (label,)
        if len(parts) == len(self.names):
            codes = tuple(lookup(part) for lookup, part in zip(self._lookups, parts))
            if codes in self._cells:
                return self._cells[codes]
        hint = suggestion(label, self.labels[:10_000]) or f" There are {listing(self.labels)}."
        raise InputError(f"No row has {self.title} = {label!r}.{hint}")

    def each(self, given: Mapping[Any, Any], what: str) -> list[Any]:
        """One value a cell, from a mapping that names every cell once."""
        found = {self.find(label): value for label, value in given.items()}
        if len(found) < len(given):
            raise InputError(f"The {what} name one group twice, in different spellings.")
        return self.complete(found, what)

    def complete(self, found: Mapping[int, Any], what: str) -> list[Any]:
        """One value a cell, from a mapping by the cells' numbers."""
        if absent := [label for cell, label in enumerate(self.labels) if cell not in found]:
            raise InputError(
                f"The {what} leave out {self.title} = {listing(absent)}. Every group needs an "
                "entry, even if it is empty."
            )
        return [found[cell] for cell in range(len(self))]

    @cached_property
    def _cells(self) -> dict[tuple[int | None, ...], int]:
        keys = zip(*(factor.codes[self.first].tolist() for factor in self._factors))
        return {key: cell for cell, key in enumerate(keys)}

    @cached_property
    def _lookups(self) -> list[Callable[[object], int | None]]:
        return [_lookup(self.columns, name) for name in self.names]


def _lookup(columns: Columns, name: str) -> Callable[[object], int | None]:
    """Finds the place of a value, or of the value that carries a value label."""
    values = columns.factor(name).values
    if columns.kind(name) == "time":
        moments = {_moment(value): code for code, value in enumerate(values)}
        return lambda label: moments.get(_moment(label))
    spellings, coded = Spellings(values), codes_by_label(columns, name)

    def code(label: object) -> int | None:
        found = (spellings.find(value) for value in (label, *coded(label)))
        return next((place for place in found if place is not None), None)

    return code


def _moment(label: object) -> object:
    """A date or a time on the local clock, whatever its type or precision."""
    try:
        return datetime.fromisoformat(str(label)).replace(tzinfo=None)
    except ValueError:
        return label


def located(columns: Columns, given: Any, role: str) -> tuple[Columns, list[str]]:
    """Where to find an argument that may name columns, or hold one value a row."""
    names = [given] if isinstance(given, str) else given
    listed = isinstance(names, list | tuple) and all(isinstance(name, str) for name in names)
    if listed and (len(names) != columns.height or set(names) <= set(columns.names)):
        return columns, [columns.resolve(name) for name in names]
    own = Columns({role: given}) if hasattr(given, "__len__") else None
    if own is None or own.names != [role] or own.height != columns.height:
        raise InputError(
            f"{role} must be a column's name, or one value for each of the {columns.height:,} rows."
        )
    return own, [role]


class Subset(Columns):
    """Some rows of other columns. A column is gathered only when it is first used."""

    def __init__(self, whole: Columns, rows: Ints) -> None:
        self.whole, self.rows = whole, rows
        self.frame, self.names, self.value_labels = None, whole.names, whole.value_labels
        self.height = len(rows)
        self._cells = dict.fromkeys(whole.names)
        self._factors, self._guesses = {}, {}

    @cached_property
    def variables(self) -> dict[str, Any]:  # type: ignore[override]
        """Arrays are taken whole, as vectors must be; other columns are read through `series`."""
        return {
            name: given[self.rows] if isinstance(given, np.ndarray) else None
            for name, given in self.whole.variables.items()
        }

    def series(self, name: str) -> Any:
        if self._cells[name] is None:
            self._cells[name] = self.whole.series(name)[self.rows]
        return self._cells[name]
