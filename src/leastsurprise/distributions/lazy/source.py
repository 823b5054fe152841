"""A lazy table as the `Source` that facts are compiled against and solved on."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from math import nan
from typing import Any, NamedTuple

import numpy as np

from leastsurprise.distributions.lazy.buckets import Buckets, keys_of
from leastsurprise.distributions.lazy.rows import StreamedRows, grouped, is_categorical
from leastsurprise.distributions.lazy.table import LazyTable
from leastsurprise.distributions.lazy.weigher import nodes_of, reading_of
from leastsurprise.facts.columns import Columns
from leastsurprise.facts.features import Features
from leastsurprise.facts.source import Table
from leastsurprise.facts.terms import Fault, Scope, refuse
from leastsurprise.facts.tree import Node, names_in
from leastsurprise.solver.blocks import Floats
from leastsurprise.solver.rows import Rows

_TYPICAL_ROWS = 500  # enough to take a pivot from


class LazySource:
    """Answers each question with as few passes as it can, and never holds the rows."""

    def __init__(self, table: LazyTable) -> None:
        self.table, self.columns, self.weighted = table, table.head, bool(table.weigher)

    @property
    def total(self) -> float:
        return self.table.total

    @property
    def extent(self) -> tuple[int, float, float]:
        found = self.table.extent
        return found.rows, found.least, found.greatest

    def distinct(self, expected: Mapping[str, Sequence[object]]) -> dict[str, Sequence[Any]]:
        self.table.survey([], expected)
        return {name: self.table.labels(name) for name in expected}

    def has_missing(self, name: str) -> bool:
        return self.table.has_missing(name)

    def pivot(self, node: Node, scope: Scope) -> float:
        """That of the first rows if they will do, and else the mean over all."""
        head, prior = self.columns, self.table.weigher.prior(self.columns)
        values, _, faults = _values(node, scope, head, prior)
        if len(values) >= _TYPICAL_ROWS and not faults:
            return Table(head, prior).pivot(node, scope)
        names = names_in(node, *nodes_of(scope))
        found = self.table.fold(names, partial(_sum, node, scope), _Sum.merged, "Reading")
        refuse(found.faults)
        return found.total / found.mass if found.mass else 0.0

    def quantile(self, node: Node, scope: Scope, share: float) -> float:
        """Exact: each pass looks only inside the bucket that the last one found to hold it."""
        names, wanted, bucket = names_in(node, *nodes_of(scope)), nan, None
        while True:
            look = partial(_spread, node, scope, bucket)
            found, faults = self.table.fold(names, look, _merge_spreads, "Finding a quantile")
            refuse(faults)
            if not len(found.keys):
                return nan
            below = np.append(0.0, np.cumsum(found.sums[0]))
            if bucket is None:  # a fact holds only to the solver's precision, and so may the share
                wanted = share * below[-1] * (1 - 1e-9)
            place = int(np.searchsorted(below[1:-1], wanted))
            if not found.shift:
                return float(found.values[place])
            wanted, bucket = wanted - below[place], (int(found.keys[place]), found.shift)

    def rows(self, features: Features) -> Rows:
        rows = StreamedRows(self.table, features, keep=False)
        refuse(rows.faults)
        return rows


class WrongGuess(Exception):
    """A column holds labels that its first rows did not show."""


class SolvingSource(LazySource):
    """The source of an update, whose rows the solver visits many times.

    Parameters
    ----------
    group : bool
        Whether equal rows may be merged.
    guess : bool
        Whether to take it that a column has only its margin's labels if its first rows do. That
        saves a pass, and `rows` raises `WrongGuess` if it is not so.
    """

    def __init__(self, table: LazyTable, group: bool, guess: bool) -> None:
        super().__init__(table)
        self._group, self._guess, self._guessed = group, guess, False

    def distinct(self, expected: Mapping[str, Sequence[object]]) -> dict[str, Sequence[Any]]:
        seen = self.columns.factors(expected) if self._guess else {}
        guessed = {n: seen[n].values for n in seen if seen[n].values == list(expected[n])}
        self._guessed |= bool(guessed)
        return guessed | super().distinct({n: v for n, v in expected.items() if n not in guessed})

    def rows(self, features: Features) -> Rows:
        if self._group and is_categorical(features):
            rows, faults = grouped(self.table, features)
        else:
            rows = streamed = StreamedRows(self.table, features, keep=True)
            faults = streamed.faults
        if self._guessed and any(fault.cause == "level" for fault in faults):
            raise WrongGuess
        refuse(faults)
        return rows


class _Sum(NamedTuple):
    total: float
    mass: float
    faults: Counter[Fault]

    def merged(self, other: "_Sum") -> "_Sum":
        return _Sum(*(a + b for a, b in zip(self, other)))  # type: ignore[operator]


_Spread = tuple[Buckets, Counter[Fault]]


def _values(
    node: Node, scope: Scope, columns: Columns, prior: Floats | None
) -> tuple[Floats, Floats, Counter[Fault]]:
    """An expression's values on the rows in a scope that have weight, and those weights."""
    reading = reading_of(columns, prior)
    inside = reading.inside(scope)
    values = reading.defined(node, inside).astype(np.float64, copy=False)
    weights = np.ones(columns.height) if prior is None else prior
    rows = reading.relevant(np.ones(columns.height, bool), inside)
    return values[rows], weights[rows], reading.faults


def _sum(node: Node, scope: Scope, columns: Columns, prior: Floats | None) -> _Sum:
    values, weights, faults = _values(node, scope, columns, prior)
    return _Sum(float(weights @ values), float(weights.sum()), faults)


def _spread(
    node: Node, scope: Scope, bucket: tuple[int, int] | None, columns: Columns, prior: Floats | None
) -> _Spread:
    values, weights, faults = _values(node, scope, columns, prior)
    keys = keys_of(values)
    if bucket is not None:
        inside = keys >> bucket[1] == bucket[0]
        keys, weights = keys[inside], weights[inside]
    return Buckets.of(keys, weights[None]), faults


def _merge_spreads(a: _Spread, b: _Spread) -> _Spread:
    return a[0].merged(b[0]), a[1] + b[1]
