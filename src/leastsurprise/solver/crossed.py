"""A fast path for rows that hold only category codes.

Split the columns in two, and sum the prior weights into a table P of one half's joint code against
the other's. The tilt factorises as u·v over the halves, so a pass is two products with P.
"""

from functools import cached_property
from math import prod

import numpy as np

from leastsurprise.solver.blocks import Flags, Floats, tally
from leastsurprise.solver.chunk import Chunk
from leastsurprise.solver.codes import Codes, Group, grouping
from leastsurprise.solver.passes import Order, Sums
from leastsurprise.solver.tilt import Tilt

_LARGEST_HALF = 4096
_WIDEST_SCORES = 300.0  # beyond this, u·v could underflow on every cell that has rows


class CrossTable:
    """The prior weight of each combination of levels."""

    def __init__(self, codes: Codes, prior: Floats | None, halves: tuple[Group, ...]) -> None:
        self.codes, self.prior = codes, prior
        self.left, self.right = (*halves, Group((), 1, np.arange(0), np.empty((1, 0))))[:2]

    @classmethod
    def of(cls, codes: Codes, prior: Floats | None) -> "CrossTable | None":
        """The table, if it is no more work to read than the rows."""
        if prod(codes.sizes) > 3 * codes.height:
            return None
        limits = (1 << power for power in range(4, _LARGEST_HALF.bit_length()))
        halves = next((g for limit in limits if len(g := grouping(codes.sizes, limit)) <= 2), None)
        return None if halves is None else cls(codes, prior, halves)

    @cached_property
    def table(self) -> Floats:
        cells = self.codes.fuse(self.left)
        if self.right.columns:
            cells = cells * self.right.size
            cells += self.codes.fuse(self.right, np.min_scalar_type(self.right.size))
        weights = np.ones(len(cells)) if self.prior is None else self.prior
        return tally(cells, weights, self.left.size * self.right.size).reshape(self.left.size, -1)

    def sums(self, tilt: Tilt, order: Order) -> Sums | None:
        """What a pass over the rows would give, or None if this tilt needs one."""
        if tilt.cuts or isinstance(order, np.ndarray) or order == "diagonal":
            return None
        left, right, table = self.left, self.right, self.table
        a, b = (half.spread(tilt.multipliers[half.features]) for half in (left, right))
        if not np.ptp(a) + np.ptp(b) < _WIDEST_SCORES:
            return None
        u, v = np.exp(a - a.max()), np.exp(b - b.max())
        masses = u * (table @ v), v * (u @ table)
        first = np.empty(self.codes.width)
        for half, mass in zip((left, right), masses):
            first[half.features] = half.gather(mass)
        sums = Sums(float(a.max() + b.max()), float(masses[0].sum()), first)
        if order is None:
            return sums
        gram = np.empty((len(first), len(first)))
        for half, mass in zip((left, right), masses):
            gram[np.ix_(half.features, half.features)] = half.gram(mass)
        across = left.gather(
            (table @ (right.spread(np.eye(len(right.features))).T * v).T) * u[:, None]
        )
        gram[np.ix_(left.features, right.features)] = across
        gram[np.ix_(right.features, left.features)] = across.T
        return sums._replace(second=gram)


def merged_rows(codes: Codes, prior: Floats | None, used: Flags) -> Chunk | None:
    """One row for each combination of the columns with a used feature, if that makes far fewer.

    The other columns are kept, as zeros, so that the features keep their places.
    """
    wanted = [part.any() for part in np.split(used, np.cumsum(codes.sizes)[:-1])]
    shape = [size if keep else 1 for size, keep in zip(codes.sizes, wanted)]
    if prod(shape) > codes.height / 4:
        return None
    cells = np.zeros(codes.height, np.intp)
    for column, size in zip(codes.columns, shape):
        if size > 1:
            cells *= size
            np.add(cells, column, out=cells, casting="unsafe")
    weights = tally(cells, np.ones(codes.height) if prior is None else prior, prod(shape))
    present = np.flatnonzero(weights)
    strides = np.cumprod([1, *shape[:0:-1]])[::-1]
    columns = [present // stride % size for stride, size in zip(strides, shape)]
    return Chunk([Codes(columns, codes.sizes)], weights[present])
