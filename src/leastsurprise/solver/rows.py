"""The solver's view of the data: rows that it can ask questions of, but never holds.

A new kind of storage implements `fold`. A fast path overrides `evaluate` or its sums.
"""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property, partial, reduce
from itertools import pairwise
from math import inf, log, nan
from typing import NamedTuple, TypeVar

import numpy as np

from leastsurprise.solver import passes
from leastsurprise.solver.blocks import Block, Dense, Flags, Floats
from leastsurprise.solver.chunk import Chunk
from leastsurprise.solver.crossed import CrossTable, merged_rows
from leastsurprise.solver.passes import Order
from leastsurprise.solver.threads import parallel_map
from leastsurprise.solver.tilt import Tilt

Result = TypeVar("Result")

CHUNK_BYTES = 1 << 21  # within cache, yet long enough that threads seldom wait for the GIL
_SCRATCH_ROW_BYTES = 20
_MANY_ROWS = 10_000
_BATCHES = 16  # fixed, so that sums are added in the same order on any number of cores


class Evaluation(NamedTuple):
    """A convex function of the multipliers, with its derivatives.

    Without bounds it is log E_p[exp(λ·f + offset)], its gradient is E_q[f] and its Hessian
    Cov_q[f]. With bounds there is one more coordinate, λ₀, whose gradient is q's total mass.
    """

    value: float
    means: Floats
    second: Floats | None  # as the `order` asked
    kl: float  # E_q[log(q / p) − offset]


class Rows(ABC):
    """Rows with features and prior weights.

    Attributes
    ----------
    height, width : int
        How many rows and features there are.
    total : float
        The sum of the prior weights.
    binary : array of bool
        Which features are known to be 0 or 1.
    hessian_cost : float
        About how many plain passes take as long as one with a Hessian; infinite if unknown.
    """

    height: int
    width: int
    total: float
    binary: Flags
    hessian_cost = inf

    @abstractmethod
    def fold(
        self, function: Callable[[Chunk], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        """Apply a picklable function to each chunk, and merge the results in a fixed order."""

    def evaluate(self, tilt: Tilt, order: Order = None) -> Evaluation:
        """Make one pass. The value is −inf if the tilt masks every row."""
        if tilt.bounds is not None:
            sums = self.fold(partial(passes.bounded_sums, tilt, order), passes.add_sums)
            return Evaluation(
                sums.conjugate / self.total,
                np.append(sums.first, sums.mass) / self.total,
                None if order is None else np.divide(sums.second, self.total),
                sums.surprise / self.total,
            )
        sums = self.free_sums(tilt, order)
        if sums.mass == 0:
            return Evaluation(-inf, sums.first, None, nan)
        value = sums.top + log(sums.mass) - log(self.total)
        means = sums.first / sums.mass
        second = None
        if order is not None:
            second = np.divide(sums.second, sums.mass)
            if isinstance(order, str):
                second -= means[:, None] * means if order == "matrix" else means * means
            else:
                second -= means * (means @ order)
        return Evaluation(value, means, second, float(tilt.multipliers @ means) - value)

    def free_sums(self, tilt: Tilt, order: Order) -> passes.Sums:
        """The sums of a pass without bounds."""
        return self.fold(partial(passes.free_sums, tilt, order), passes.add_sums)

    def reach(self, tilt: Tilt) -> float:
        """An upper bound on E_q[λ·f], over every q that the tilt's mask and bounds allow."""
        top = self.fold(partial(passes.highest, tilt), max)
        if tilt.bounds is None:
            return top
        # Any λ₀ gives a bound; where weights have no upper limit, only λ₀ ≤ −top a finite one.
        if tilt.bounds.ratio[1] == tilt.bounds.weight[1] == inf:
            tilt = Tilt(tilt.multipliers, -top, tilt.cuts, tilt.bounds)
        most = self.fold(partial(passes.highest_bounded, tilt), operator.add)
        return min(top, most / self.total - tilt.shift)

    def extreme_rows(self, tilt: Tilt, count: int) -> Chunk:
        """The distinct unmasked rows with the greatest λ·f, in rising order."""
        merge = partial(passes.merge_top_rows, count)
        top: tuple[Floats, Chunk] = self.fold(partial(passes.top_rows, tilt, count), merge)
        return top[1]

    def sample(self, size: int) -> Chunk:
        """About `size` rows, weighted to stand for all."""
        parts: list[Chunk] = self.fold(partial(passes.sampled, size / self.height), operator.add)
        return parts[0].stacked(*parts[1:])

    def merged(self, used: Flags) -> "Rows":
        """Rows that stand for these wherever only some features and ratio bounds matter."""
        return self


class ArrayRows(Rows):
    """Rows in memory, cut into cache-sized chunks that all cores work on."""

    def __init__(self, whole: Chunk, total: float | None = None, chunk_rows: int = 0) -> None:
        self.whole, self.height, self.width = whole, whole.height, whole.width
        if total is None:
            total = float(whole.height if whole.prior is None else whole.prior.sum())
        self.total = total
        row_bytes = _SCRATCH_ROW_BYTES + sum(block.row_bytes for block in whole.blocks)
        self.chunk_rows = chunk_rows or max(CHUNK_BYTES // row_bytes, 1024)
        if all(isinstance(block, Dense) for block in whole.blocks):
            self.hessian_cost = 2 + self.width / 30
        self._alone = self.height <= self.chunk_rows
        # Searches come back to two passes with a Hessian: the prior's, and the last tilted one.
        self._known: dict[bool, tuple[bytes, passes.Sums]] = {}

    @classmethod
    def of(
        cls, blocks: Sequence[Block], prior: Floats | None = None, offset: Floats | None = None
    ) -> "ArrayRows":
        """Make rows from prior weights of which some may be zero."""
        if prior is not None and not prior.all():
            offset = np.where(prior > 0, 0.0 if offset is None else offset, -inf)
        return cls(Chunk(list(blocks), prior, offset))

    @cached_property
    def binary(self) -> Flags:  # type: ignore[override]
        blocks = self.whole.blocks
        return np.repeat([block.binary for block in blocks], [block.width for block in blocks])

    @cached_property
    def _batches(self) -> list[list[Chunk]]:
        count = -(-self.height // self.chunk_rows)
        edges = np.linspace(0, self.height, count + count % 2 + 1).astype(int).tolist()
        chunks = [self.whole.take(slice(a, b)) for a, b in pairwise(edges) if b > a]
        ends = np.linspace(0, len(chunks), min(_BATCHES, len(chunks)) + 1).astype(int)
        return [chunks[a:b] for a, b in pairwise(ends)]

    def fold(
        self, function: Callable[[Chunk], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        if self._alone:
            return function(self.whole)
        return reduce(merge, parallel_map(lambda b: reduce(merge, map(function, b)), self._batches))

    @cached_property
    def _crossed(self) -> CrossTable | None:
        whole = self.whole
        if self.height < _MANY_ROWS or whole.offset is not None:
            return None
        return CrossTable.of(whole.codes, whole.prior) if whole.codes else None

    def free_sums(self, tilt: Tilt, order: Order) -> passes.Sums:
        if tilt.cuts or isinstance(order, np.ndarray):
            return super().free_sums(tilt, order)
        tilted, key = bool(np.count_nonzero(tilt.multipliers)), tilt.multipliers.tobytes()
        seen, sums = self._known.get(tilted, (None, None))
        if sums is not None and seen == key:
            return sums._replace(second=np.diagonal(sums.second)) if order == "diagonal" else sums
        quick = self._crossed.sums(tilt, order) if self._crossed else None
        sums = quick or super().free_sums(tilt, order)
        if order == "matrix":
            self._known[tilted] = key, sums
        return sums

    def sample(self, size: int) -> Chunk:
        return passes.sampled(size / self.height, self.whole)[0]

    def merged(self, used: Flags) -> Rows:
        if (codes := self.whole.codes) is None or self.whole.offset is not None:
            return self
        cells = merged_rows(codes, self.whole.prior, used)
        return self if cells is None else ArrayRows(cells, self.total)

    def each(self, function: Callable[[Chunk], Floats]) -> Floats:
        """One value a row, such as `tilt.weights`."""
        parts = self.fold(lambda chunk: [function(chunk)], operator.add)
        return parts[0] if len(parts) == 1 else np.concatenate(parts)
