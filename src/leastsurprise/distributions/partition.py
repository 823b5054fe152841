"""Split a table's rows by the values of some columns, for households and for groups."""

from collections.abc import Hashable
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
            codes = tuple(map(_code, parts, self._lookups))
            if codes in self._cells:
                return self._cells[codes]
        hint = suggestion(label, self.labels[:10_000]) or f" There are {listing(self.labels)}."
        raise InputError(f"No row has {self.title} = {label!r}.{hint}")

    @cached_property
    def _cells(self) -> dict[tuple[int | None, ...], int]:
        keys = zip(*(factor.codes[self.first].tolist() for factor in self._factors))
        return {key: cell for cell, key in enumerate(keys)}

    @cached_property
    def _lookups(self) -> list[tuple[Spellings, Any]]:
        return [
            (Spellings(factor.values), codes_by_label(self.columns, name))
            for name, factor in zip(self.names, self._factors)
        ]


def _code(label: object, lookup: tuple[Spellings, Any]) -> int | None:
    """The place of a value, or of the value that carries this value label."""
    spellings, coded = lookup
    found = (spellings.find(value) for value in (label, *coded(label)))
    return next((code for code in found if code is not None), None)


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
