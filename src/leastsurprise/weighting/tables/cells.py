"""The cells of an N-way array as the solver's rows, whose features are the margins' cells.

A tilt of them is the prior times one broadcast factor a margin, so a pass needs no codes.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, reduce
from math import inf, log, nan, prod

import numpy as np

from leastsurprise.solver.blocks import Floats
from leastsurprise.solver.chunk import Chunk
from leastsurprise.solver.codes import Codes
from leastsurprise.solver.passes import Order
from leastsurprise.solver.rows import ArrayRows, Evaluation, Result, Rows
from leastsurprise.solver.tilt import Tilt

Axes = tuple[int, ...]

_WIDEST_PRODUCT = 300.0  # logs of factors that span more than this could underflow when multiplied


def summed(table: Floats, axes: Axes, factor: Floats | None = None) -> Floats:
    """The margin of a table, or of its product with a factor, with length 1 on the other axes."""
    shape = [size if axis in axes else 1 for axis, size in enumerate(table.shape)]
    every = list(range(table.ndim))
    operands = (table, every) if factor is None else (table, every, factor, every)
    return np.reshape(np.einsum(*operands, list(axes)), shape)


class Cells(Rows):
    """An array of prior weights, and the axes, in rising order, that each margin keeps."""

    def __init__(self, prior: Floats, margins: Sequence[Axes]) -> None:
        self.prior, self.margins = prior, margins
        self.shapes = [
            tuple(size if axis in axes else 1 for axis, size in enumerate(prior.shape))
            for axes in margins
        ]
        ends = np.cumsum([prod(shape) for shape in self.shapes]).tolist()
        self.spans = [slice(end - prod(shape), end) for end, shape in zip(ends, self.shapes)]
        self.height, self.width = int(np.count_nonzero(prior)), ends[-1]
        self.total, self.binary = float(prior.sum()), np.ones(self.width, bool)
        self._last: tuple[Tilt, Floats, Evaluation] | None = None

    def split(self, values: Floats) -> list[Floats]:
        """One number a feature, as one array a margin that broadcasts against the table."""
        return [values[span].reshape(shape) for span, shape in zip(self.spans, self.shapes)]

    def sums(self, table: Floats) -> Floats:
        """Fᵀw: all the margins of a table."""
        return np.concatenate([summed(table, axes).ravel() for axes in self.margins])

    def _dot(self, values: Floats) -> Floats:
        return reduce(np.add, self.split(values))

    def tilted(self, tilt: Tilt) -> tuple[Floats, Evaluation]:
        """The table under a tilt, on any scale. The last is kept for Hessian-vector products."""
        last = self._last
        if (
            last is None
            or last[0].cuts is not tilt.cuts
            or not np.array_equal(last[0].multipliers, tilt.multipliers)
        ):
            last = self._last = (tilt, *self._tilted(tilt))
        return last[1:]

    def _tilted(self, tilt: Tilt) -> tuple[Floats, Evaluation]:
        logs = self.split(tilt.multipliers)
        masks = [self._dot(cut.direction) >= cut.threshold for cut in tilt.cuts]
        if sum(float(np.ptp(part)) for part in logs) < _WIDEST_PRODUCT:
            top = sum(float(part.max()) for part in logs)
            table = _product(self.prior, [*(np.exp(part - part.max()) for part in logs), *masks])
        else:
            alive = reduce(np.logical_and, masks, self.prior > 0)
            scores = np.where(alive, self._dot(tilt.multipliers) + np.log(self.prior), -inf)
            top = float(scores.max())
            table = np.exp(scores - (top if top > -inf else 0.0))
        sums = self.sums(table)
        if (mass := float(sums[self.spans[0]].sum())) == 0:
            return table, Evaluation(-inf, sums, None, nan)
        value, means = top + log(mass) - log(self.total), sums / mass
        return table, Evaluation(value, means, None, float(tilt.multipliers @ means) - value)

    def evaluate(self, tilt: Tilt, order: Order = None) -> Evaluation:
        if tilt.bounds is not None or (isinstance(order, str) and order == "matrix"):
            return super().evaluate(tilt, order)
        table, found = self.tilted(tilt)
        means = found.means
        if order is None or found.value == -inf:
            return found
        if isinstance(order, str):
            return found._replace(second=means - means * means)
        product = self.sums(table * self._dot(order)) / table.sum()
        return found._replace(second=product - means * (means @ order))

    @cached_property
    def _coded(self) -> ArrayRows:
        """The cells that can have weight as ordinary rows, for the solver's rarer questions."""
        alive, sizes = self.prior > 0, [prod(shape) for shape in self.shapes]
        codes = [
            np.broadcast_to(np.arange(size, dtype=np.uint32).reshape(shape), alive.shape)[alive]
            for size, shape in zip(sizes, self.shapes)
        ]
        return ArrayRows(Chunk([Codes(codes, sizes)], self.prior[alive]), self.total)

    def fold(
        self, function: Callable[[Chunk], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        return self._coded.fold(function, merge)


def _product(prior: Floats, factors: Iterable[np.ndarray]) -> Floats:
    first, *rest = factors
    table: Floats = prior * first
    for factor in rest:
        table *= factor
    return table
