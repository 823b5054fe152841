"""A lazy table with its weights, and what single passes find out about it."""

import operator
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from math import inf
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from leastsurprise.distributions.fit import Fit
from leastsurprise.distributions.lazy.partitions import Partitions, Piece, confirm_total
from leastsurprise.distributions.lazy.spool import Merge, Result
from leastsurprise.distributions.lazy.weigher import Weigher
from leastsurprise.errors import InputError
from leastsurprise.facts.columns import Columns
from leastsurprise.solver.blocks import Floats

MOST_LABELS = 200_000

# What a pass does with a piece's columns and weights.
Visit = Callable[[Columns, Floats | None], Result]


class Extent(NamedTuple):
    """The weights in brief."""

    total: float
    rows: int  # that have weight
    least: float  # among those
    greatest: float
    faults: Counter[str]

    def merged(self, other: "Extent") -> "Extent":
        merges = (operator.add, operator.add, min, max, operator.add)
        return Extent(*(merge(a, b) for merge, a, b in zip(merges, self, other)))  # type: ignore[operator]


class Contents(NamedTuple):
    """What a column holds."""

    has_missing: bool
    labels: frozenset[Any] | None  # None if they were not asked for, or are too many

    def merged(self, other: "Contents") -> "Contents":
        known = self.labels is not None and other.labels is not None
        labels = _few(self.labels | other.labels) if known else None  # type: ignore[operator]
        return Contents(self.has_missing or other.has_missing, labels)


@dataclass(frozen=True, eq=False)
class LazyTable:
    """Partitions, and the function that gives their weights.

    Attributes
    ----------
    head : Columns
        The first rows, which show the columns' names and kinds.
    population : float or None
        What the weights sum to, if an update has fixed that.
    """

    partitions: Partitions
    head: Columns
    weigher: Weigher
    population: float | None = None
    _contents: dict[str, Contents] = field(default_factory=dict)  # shared along a chain

    def after(self, fit: Fit) -> "LazyTable":
        return replace(self, weigher=self.weigher.after(fit), population=fit.population)

    def needs(self, names: Iterable[str] = ()) -> list[str]:
        """These columns and those behind the weights; at least one, so that rows can be counted."""
        return list(dict.fromkeys([*self.weigher.names, *names])) or self.head.names[:1]

    def fold(
        self, names: Iterable[str], visit: Visit[Result], merge: Merge[Result], stage: str
    ) -> Result:
        """Make one pass over these columns and the weights."""
        function = partial(weighed, self.weigher, visit)
        return self.partitions.fold(self.needs(names), function, merge, stage)

    @property
    def total(self) -> float:
        return self.population or self.extent.total

    def checked(self) -> "LazyTable":
        """This table, once a pass has found its column of weights valid."""
        if self.weigher.column is not None and self.population is None:
            _ = self.extent
        return self

    def confirm(self, total: float) -> None:
        """Check the weights that a pass has summed. Without any, counting the rows has done so."""
        if self.weigher:
            confirm_total(self.total, total)

    def repeats(self) -> bool:
        """Whether the first rows are still the same, and in the same order."""
        return bool(self.partitions.head().equals(self.head.frame))

    @cached_property
    def extent(self) -> Extent:
        found = self.fold([], _extent, Extent.merged, "Counting")
        name = f"The column of weights {self.weigher.column!r}"
        for fault, count in found.faults.items():
            raise InputError(
                f"{name} has {count:,} {fault} value(s). Weights must be finite and at least 0."
            )
        if not 0 < found.total < inf:
            raise InputError(f"{name} must have a positive, finite sum: it is all 0 or too large.")
        return found

    def survey(self, names: Iterable[str], labelled: Iterable[str] = ()) -> None:
        """Learn in one pass which columns have missing values, and the labels of some."""
        known = self._contents
        wanted = {name: False for name in names if name not in known}
        wanted |= {n: True for n in labelled if n not in known or known[n].labels is None}
        if wanted:
            look = partial(_contents, wanted)
            known |= self.partitions.fold(list(wanted), look, _merge_contents, "Finding labels")

    def has_missing(self, name: str) -> bool:
        self.survey([name])
        return self._contents[name].has_missing

    def knows_labels(self, name: str) -> bool:
        return name in self._contents and self._contents[name].labels is not None

    def labels(self, name: str) -> Sequence[Any]:
        self.survey([], [name])
        if (labels := self._contents[name].labels) is None:
            raise InputError(
                f"The column {name!r} has more than {MOST_LABELS:,} different values, which is too "
                "many to use as labels in a lazy frame. Derive a coarser column from it first."
            )
        declared = getattr(self.head.series(name).dtype, "categories", None)  # an Enum's order
        if isinstance(declared, pl.Series):
            return [label for label in declared if label in labels]
        return sorted(labels)


def weighed(weigher: Weigher, visit: Visit[Result], piece: Piece) -> Result:
    columns = Columns(piece.frame)
    with np.errstate(all="ignore"):
        return visit(columns, weigher.prior(columns))


def _extent(columns: Columns, weights: Floats | None) -> Extent:
    if weights is None:
        return Extent(float(columns.height), columns.height, 1.0, 1.0, Counter())
    total, least, faults = float(weights.sum()), weights.min(), Counter[str]()
    if not (least > 0 and total < inf):
        kinds = {"missing (NaN)": np.isnan(weights), "infinite": np.isinf(weights)}
        kinds["negative"] = weights < 0
        faults.update({kind: int(rows.sum()) for kind, rows in kinds.items() if rows.any()})
        weights = weights[weights > 0]
        least = weights.min(initial=inf)
    return Extent(total, len(weights), float(least), float(weights.max(initial=0.0)), faults)


def _contents(wanted: dict[str, bool], piece: Piece) -> dict[str, Contents]:
    columns = Columns(piece.frame)
    return {
        name: Contents(
            bool(columns.missing(name).any()),
            _few(frozenset(columns.factor(name).values)) if labelled else None,
        )
        for name, labelled in wanted.items()
    }


def _merge_contents(a: dict[str, Contents], b: dict[str, Contents]) -> dict[str, Contents]:
    return {name: a[name].merged(b[name]) for name in a}


def _few(labels: frozenset[Any]) -> frozenset[Any] | None:
    return labels if len(labels) <= MOST_LABELS else None
