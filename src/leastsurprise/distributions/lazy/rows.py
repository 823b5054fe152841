"""A lazy table as the solver's rows: streamed piece by piece, or grouped into a few cells."""

import operator
from collections import Counter
from collections.abc import Callable
from functools import partial, reduce
from math import prod
from typing import NamedTuple

import numpy as np

from leastsurprise.distributions.lazy.buckets import Buckets
from leastsurprise.distributions.lazy.spool import Merge, Result, Store
from leastsurprise.distributions.lazy.table import LazyTable, weighed
from leastsurprise.distributions.lazy.weigher import checked_chunk, chunk_of, names_read, reading_of
from leastsurprise.facts.columns import Columns
from leastsurprise.facts.features import Features
from leastsurprise.facts.terms import Fault
from leastsurprise.solver import passes
from leastsurprise.solver.blocks import Block, Dense, Floats
from leastsurprise.solver.chunk import Chunk
from leastsurprise.solver.codes import Codes
from leastsurprise.solver.passes import Order
from leastsurprise.solver.rows import ArrayRows, Evaluation, Rows
from leastsurprise.solver.tilt import Tilt

MOST_CELLS = 1 << 21


class Tally(NamedTuple):
    """What the first pass over some features finds."""

    faults: Counter[Fault]
    mass: float  # Σ p
    sums: Floats  # Σ p·f

    def merged(self, other: "Tally") -> "Tally":
        return Tally(self.faults + other.faults, self.mass + other.mass, self.sums + other.sums)


class StreamedRows(Rows):
    """Rows of which a piece is one more chunk. Making them is the pass that finds their means.

    With `keep`, that pass also stores the encoded pieces, so later ones need not read the table.
    """

    def __init__(self, table: LazyTable, features: Features, keep: bool) -> None:
        names, encode = table.needs(names_read(features)), partial(_encoded, features)
        store = None
        if keep:
            function = partial(weighed, table.weigher, encode)
            store, tally = table.partitions.keep(names, function, Tally.merged)
        else:
            tally = table.fold(names, partial(_tallied, features), Tally.merged, "Reading")
        table.confirm(tally.mass)
        self._store: Store = store or _Reread(table, features)
        self.faults, self._means = tally.faults, tally.sums / tally.mass
        self.height = table.partitions.height or 0
        self.width, self.total = features.width, tally.mass
        self.binary = np.ones(features.width, bool)
        self.binary[features.starts[-1] :] = [term.binary for term in features.terms]

    def fold(self, function: Callable[[Chunk], Result], merge: Merge[Result]) -> Result:
        return self._store.fold(partial(_in_cache, function, merge), merge)

    def evaluate(self, tilt: Tilt, order: Order = None) -> Evaluation:
        if order is None and not (tilt.multipliers.any() or tilt.cuts or tilt.bounds):
            return Evaluation(0.0, self._means, None, 0.0)
        return super().evaluate(tilt, order)

    def sample(self, size: int) -> Chunk:
        # From whole pieces, since each chunk gives at least one row.
        thin = partial(passes.sampled, size / self.height)
        parts: list[Chunk] = self._store.fold(thin, operator.add)
        return parts[0].stacked(*parts[1:])


class _Reread(NamedTuple):
    """In place of a store: the table itself, encoded afresh on each pass."""

    table: LazyTable
    features: Features

    def fold(self, function: Callable[[Chunk], Result], merge: Merge[Result]) -> Result:
        visit = partial(_reencoded, self.features, function)
        return self.table.fold(names_read(self.features), visit, merge, "Solving")


def _encoded(features: Features, columns: Columns, prior: Floats | None) -> tuple[Chunk, Tally]:
    reading = reading_of(columns, prior)
    chunk = chunk_of(features, reading, prior)
    weights = np.ones(chunk.height) if prior is None else prior
    sums = chunk.take(slice(None)).loaded().sums(weights)  # on a view: caches must not be stored
    return chunk, Tally(reading.faults, float(weights.sum()), sums)


def _tallied(features: Features, columns: Columns, prior: Floats | None) -> Tally:
    return _encoded(features, columns, prior)[1]


def _reencoded(
    features: Features, function: Callable[[Chunk], Result], columns: Columns, prior: Floats | None
) -> Result:
    return function(checked_chunk(features, columns, prior))


def _in_cache(function: Callable[[Chunk], Result], merge: Merge[Result], piece: Chunk) -> Result:
    step = ArrayRows(piece, 1.0).chunk_rows
    chunks = (piece.take(slice(start, start + step)) for start in range(0, piece.height, step))
    with np.errstate(all="ignore"):  # the solver's own setting does not reach other processes
        return reduce(merge, map(function, chunks))


def is_categorical(features: Features) -> bool:
    """Whether every feature is a level or an event, with few enough combinations to list."""
    return all(term.binary for term in features.terms) and 1 < prod(_shape(features)) <= MOST_CELLS


def grouped(table: LazyTable, features: Features) -> tuple[Rows, Counter[Fault]]:
    """One row for each combination of categorical features, with its rows' total weight.

    Equal rows get equal ratios, so these stand for the table unless weights themselves are bounded.
    """
    cells, faults = table.fold(
        names_read(features), partial(_cells, features), _merge_cells, "Grouping"
    )
    (mass,), count = cells.sums, len(features.coders)
    table.confirm(float(mass.sum()))
    codes = np.unravel_index(cells.keys, _shape(features))
    blocks: list[Block] = [Codes(codes[:count], _shape(features)[:count])] if count else []
    if features.terms:
        blocks.append(Dense(np.array(codes[count:], bool).T))
    return ArrayRows.of(blocks, mass), faults


Cells = tuple[Buckets, Counter[Fault]]


def _shape(features: Features) -> list[int]:
    return [coder.size for coder in features.coders] + [2] * len(features.terms)


def _cells(features: Features, columns: Columns, prior: Floats | None) -> Cells:
    reading = reading_of(columns, prior)
    keys, shape = np.zeros(columns.height, np.int32), iter(_shape(features))
    for block in features.read(reading):
        assert isinstance(block, Codes | Dense)
        for codes in block.columns if isinstance(block, Codes) else block.values.T:
            keys *= next(shape)
            np.add(keys, codes, out=keys, casting="unsafe")
    mass = np.bincount(keys, prior).astype(np.float64, copy=False)
    present = np.flatnonzero(mass)
    return Buckets(present, mass[present][None], 0, MOST_CELLS), reading.faults


def _merge_cells(a: Cells, b: Cells) -> Cells:
    return a[0].merged(b[0]), a[1] + b[1]
