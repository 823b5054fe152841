"""A run of rows: their feature blocks side by side, their prior weights and their offsets."""

from collections.abc import Sequence
from itertools import accumulate, combinations

import numpy as np

from leastsurprise.solver.blocks import Block, Dense, Floats, Index, scaled
from leastsurprise.solver.codes import Codes

_FEW_FEATURES, _FEW_CELLS = 4, 100_000  # below either, sparse products do not repay their set-up


class Chunk:
    """Rows that are in memory together.

    Attributes
    ----------
    blocks : sequence of Block
        At least one. A block may have no features.
    prior : array or None
        Prior weights on any scale; None for a weight of 1 each.
    offset : array or None
        Added to each row's log weight. It must be −inf wherever the prior weight is 0.
    latest : tuple or None
        The multipliers and cuts of the last pass, and its weights as a log scale and an array.
        Hessian-vector products and the final weights reuse them.
    """

    __slots__ = ("blocks", "height", "latest", "offset", "prior", "spans", "width")

    def __init__(
        self, blocks: Sequence[Block], prior: Floats | None = None, offset: Floats | None = None
    ) -> None:
        self.blocks, self.prior, self.offset = blocks, prior, offset
        ends = list(accumulate(block.width for block in blocks))
        self.spans = [slice(end - block.width, end) for end, block in zip(ends, blocks)]
        self.height, self.width = blocks[0].height, ends[-1]
        self.latest: tuple[object, object, float, Floats] | None = None

    @property
    def codes(self) -> Codes | None:
        """The block, if there is only one and it holds category codes."""
        first = self.blocks[0]
        return first if isinstance(first, Codes) and len(self.blocks) == 1 else None

    def take(self, rows: Index) -> "Chunk":
        return Chunk(
            [block.take(rows) for block in self.blocks],
            None if self.prior is None else self.prior[rows],
            None if self.offset is None else self.offset[rows],
        )

    def stacked(self, *others: "Chunk") -> "Chunk":
        """These rows followed by the others'."""
        chunks = (self, *others)

        def joined(parts: list[Floats | None], default: float) -> Floats | None:
            if all(part is None for part in parts):
                return None
            return np.concatenate(
                [np.full(c.height, default) if p is None else p for c, p in zip(chunks, parts)]
            )

        return Chunk(
            [first.stacked(rest) for first, *rest in zip(*(c.blocks for c in chunks))],
            joined([c.prior for c in chunks], 1.0),
            joined([c.offset for c in chunks], 0.0),
        )

    def loaded(self) -> "Chunk":
        blocks = [block.loaded() for block in self.blocks]
        return self if blocks == self.blocks else Chunk(blocks, self.prior, self.offset)

    def dot(self, multipliers: Floats) -> Floats:
        if len(self.blocks) == 1:
            return self.blocks[0].dot(multipliers)
        scores, *rest = (b.dot(multipliers[span]) for b, span in zip(self.blocks, self.spans))
        for more in rest:
            scores += more
        return scores

    def sums(self, weights: Floats) -> Floats:
        if len(self.blocks) == 1:
            return self.blocks[0].sums(weights)
        return np.concatenate([block.sums(weights) for block in self.blocks])

    def squares(self, weights: Floats) -> Floats:
        return np.concatenate([block.squares(weights) for block in self.blocks])

    def gram(self, weights: Floats) -> Floats:
        if len(self.blocks) == 1:
            return self.blocks[0].gram(weights)
        gram = np.empty((self.width, self.width))
        placed = sorted(zip(self.blocks, self.spans), key=lambda pair: pair[0].width)
        for block, span in placed:
            gram[span, span] = block.gram(weights)
        for (narrow, cols), (wide, rows) in combinations(placed, 2):
            gram[rows, cols] = part = _cross(wide, narrow, weights)
            gram[cols, rows] = part.T
        return gram

    def dense(self) -> Floats:
        return np.hstack([block.loaded().dense() for block in self.blocks])


def _cross(wide: Block, narrow: Block, weights: Floats) -> Floats:
    """Wᵀ diag(w) N, without spelling out a large block that is mostly zeros."""
    few = narrow.width <= _FEW_FEATURES or narrow.width * narrow.height < _FEW_CELLS
    if few or (isinstance(wide, Dense) and isinstance(narrow, Dense)):
        return wide.cross((narrow.dense().T * weights).T)
    if isinstance(wide, Dense):
        return _cross(narrow, wide, weights).T
    weighted = scaled(weights, wide.sparse()).T
    if isinstance(narrow, Dense):
        return np.asarray(weighted @ narrow.dense())
    return np.asarray((weighted @ narrow.sparse()).toarray())
