"""The block of category codes, whose features are indicators that are never spelt out."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, combinations
from math import isqrt, prod
from typing import Any

import numpy as np

from leastsurprise.solver.blocks import Floats, Index, Ints, tally

_TAME_SCORE = 50.0  # up to this size, exp needs no shift to stay well within range


@dataclass(frozen=True)
class Group:
    """Columns whose codes are fused into one, so that one lookup serves them all."""

    columns: tuple[int, ...]
    size: int
    features: Ints
    one_hot: Floats | None  # fused code × feature; None for a single column

    def spread(self, by_feature: Floats) -> Floats:
        return by_feature if self.one_hot is None else self.one_hot @ by_feature

    def gather(self, by_code: Floats) -> Floats:
        return by_code if self.one_hot is None else self.one_hot.T @ by_code

    def gram(self, by_code: Floats) -> Floats:
        hot = self.one_hot
        return np.diag(by_code) if hot is None else (hot.T * by_code) @ hot


@lru_cache(maxsize=64)
def grouping(sizes: tuple[int, ...], limit: int) -> tuple[Group, ...]:
    """Pack the columns, largest first, into few groups of at most `limit` fused codes."""
    packs: list[list[int]] = []
    for column in sorted(range(len(sizes)), key=lambda c: -sizes[c]):
        fitting = (p for p in packs if prod(sizes[c] for c in p) * sizes[column] <= limit)
        if (pack := next(fitting, None)) is None:
            packs.append([column])
        else:
            pack.append(column)
    starts = np.cumsum([0, *sizes])
    groups = []
    for pack in packs:
        shape = [sizes[c] for c in pack]
        features = np.concatenate([np.arange(starts[c], starts[c + 1]) for c in pack])
        one_hot = None
        if len(pack) > 1:
            levels = np.indices(shape).reshape(len(pack), -1)
            one_hot = np.hstack([np.eye(size)[level] for size, level in zip(shape, levels)])
        groups.append(Group(tuple(pack), prod(shape), features, one_hot))
    return tuple(groups)


class Codes:
    """Categorical columns, each a code in range(size) a row. The features are their indicators."""

    binary = True

    def __init__(self, columns: Sequence[Ints], sizes: Sequence[int]) -> None:
        self.columns, self.sizes = columns, tuple(sizes)
        self.height, self.width = len(columns[0]), sum(sizes)
        self.row_bytes = 0
        self._fusions: dict[int, list[tuple[Group, Ints]]] = {}

    def _fused(self, pairs: bool = False) -> list[tuple[Group, Ints]]:
        """Fuse as far as keeps the tables (or the tables of pairs) smaller than the rows."""
        room = isqrt(2 * self.height) if pairs else self.height // 16
        limit = 1 << min(max(room, 64), 4096).bit_length() - 1
        if limit not in self._fusions:
            self._fusions[limit] = [(g, self.fuse(g)) for g in grouping(self.sizes, limit)]
        return self._fusions[limit]

    def fuse(self, group: Group, dtype: Any = np.intp) -> Ints:
        """Each row's joint code in a group's columns."""
        first, *rest = group.columns
        fused = self.columns[first].astype(np.uint16) if rest else self.columns[first]
        for column in rest:
            fused *= self.sizes[column]
            np.add(fused, self.columns[column], out=fused, casting="unsafe")
        return fused.astype(dtype, copy=False)

    def take(self, rows: Index) -> "Codes":
        return Codes([column[rows] for column in self.columns], self.sizes)

    def loaded(self) -> "Codes":
        return self

    def dot(self, multipliers: Floats) -> Floats:
        return self._joined(np.add, self._tables(multipliers))

    def factors(self, multipliers: Floats) -> Floats | None:
        """exp(F·λ), with no exp a row; None if that could leave the range of floats."""
        if not np.abs(multipliers).max() * len(self.sizes) < _TAME_SCORE:
            return None
        return self._joined(np.multiply, map(np.exp, self._tables(multipliers)))

    def _tables(self, multipliers: Floats) -> list[Floats]:
        return [group.spread(multipliers[group.features]) for group, _ in self._fused()]

    def _joined(self, join: np.ufunc, tables: Iterable[Floats]) -> Floats:
        """Look up each group's table for every row, and join the results."""
        found, *rest = (t.take(codes, mode="clip") for t, (_, codes) in zip(tables, self._fused()))
        for more in rest:
            join(found, more, out=found)
        return found

    def sums(self, weights: Floats) -> Floats:
        sums = np.empty(self.width)
        for group, codes in self._fused():
            sums[group.features] = group.gather(tally(codes, weights, group.size))
        return sums

    squares = sums

    def gram(self, weights: Floats) -> Floats:
        fused = self._fused(pairs=True)
        ends = accumulate(len(group.features) for group, _ in fused)
        spans = [slice(end - len(group.features), end) for end, (group, _) in zip(ends, fused)]
        gram = np.empty((self.width, self.width))
        for span, (group, codes) in zip(spans, fused):
            gram[span, span] = group.gram(tally(codes, weights, group.size))
        for (rows, (a, left)), (cols, (b, right)) in combinations(zip(spans, fused), 2):
            table = tally(left * b.size + right, weights, a.size * b.size)
            gram[cols, rows] = part = b.gather(a.gather(table.reshape(a.size, b.size)).T)
            gram[rows, cols] = part.T
        order = np.argsort(np.concatenate([group.features for group, _ in fused]))
        return gram.take(order, axis=0).take(order, axis=1)

    def cross(self, others: Floats) -> Floats:
        return np.array([self.sums(column) for column in others.T]).T

    def dense(self) -> Floats:
        return np.hstack(
            [codes[:, None] == np.arange(size) for codes, size in zip(self.columns, self.sizes)],
            dtype=np.float64,
        )

    def sparse(self) -> Any:
        from scipy import sparse

        places = np.stack(self.columns, axis=1, dtype=np.intp, casting="unsafe")
        places += np.cumsum([0, *self.sizes[:-1]])
        parts = np.ones(places.size), places.ravel(), np.arange(self.height + 1) * len(self.sizes)
        return sparse.csr_array(parts, (self.height, self.width))

    def stacked(self, others: Sequence["Codes"]) -> "Codes":
        parts = zip(*(block.columns for block in (self, *others)))
        return Codes([np.concatenate(part) for part in parts], self.sizes)
