"""`constant_within=`: one weight for all the rows of a household.

Under such weights a feature has the same mean as its household mean does. So the solver is given
the household means, and any tilt of those is itself constant within households.
"""

from collections.abc import Sequence

import numpy as np

from leastsurprise.distributions.fit import Fact
from leastsurprise.distributions.partition import Partition
from leastsurprise.errors import InputError
from leastsurprise.facts.features import Features
from leastsurprise.facts.likelihood import Likelihood
from leastsurprise.facts.source import Table
from leastsurprise.solver.blocks import Block, Codes, Dense, Floats, Index, Ints, Sparse, tally
from leastsurprise.solver.chunk import Chunk
from leastsurprise.solver.rows import ArrayRows

_SAME = 1e-9  # prior weights within this relative distance differ only by rounding


class Households(Table):
    """A table whose `rows` hold household means. Everything else about it is row by row."""

    def __init__(self, homes: Partition, prior: Floats | None) -> None:
        super().__init__(homes.columns, None if prior is None else _levelled(prior, homes))
        self.homes = homes

    @classmethod
    def of(cls, table: Table, key: object, facts: Sequence[Fact]) -> "Households":
        """The source on which to fit these facts."""
        if any(isinstance(fact, Likelihood) for fact in facts):
            raise InputError(
                "A Likelihood gives each row a weight of its own, so it cannot go with "
                "constant_within. Update a table that has one row a household instead."
            )
        return cls(Partition(table.columns, key, "constant_within"), table.prior)

    def rows(self, features: Features) -> ArrayRows:
        from scipy import sparse

        whole, codes = super().rows(features).whole, self.homes.codes
        shares = 1 / np.bincount(codes)[codes]
        averaging = sparse.csr_array((shares, (codes, np.arange(self.height))))

        def averaged(block: Block) -> Block:
            if not isinstance(block, Codes):
                return Dense(averaging @ block.loaded().dense())
            parts = [
                sparse.csr_array((shares, (codes, levels)), shape=(len(self.homes), size))
                for levels, size in zip(block.columns, block.sizes)
            ]
            return Sparse(sparse.hstack(parts, format="csr"))

        blocks = [Repeated(averaged(block), codes) for block in whole.blocks]
        return ArrayRows(Chunk(blocks, whole.prior, whole.offset), self.total)


def _levelled(prior: Floats, homes: Partition) -> Floats:
    """The prior weights, which must already be one a household."""
    level: Floats = prior[homes.first][homes.codes]
    if (uneven := np.abs(prior - level) > _SAME * level).any():
        row, count = int(uneven.argmax()), len(np.unique(homes.codes[uneven]))
        raise InputError(
            f"constant_within needs one prior weight a household, but they differ within {count:,} "
            f"of {len(homes):,}: {homes.describe(homes.codes[row])} has {level[row]:.10g} and "
            f"{prior[row]:.10g}. Give each household one prior weight first, such as its mean."
        )
    return level


class Repeated:
    """A block in which row i is row `index[i]` of a shorter one, which is all that is stored."""

    binary = False

    def __init__(self, distinct: Block, index: Ints) -> None:
        self.distinct, self.index = distinct, index
        self.height, self.width = len(index), distinct.width
        self.row_bytes = 8 + distinct.row_bytes * distinct.height // max(self.height, 1)

    def _gathered(self, weights: Floats) -> Floats:
        return tally(self.index, weights, self.distinct.height)

    def take(self, rows: Index) -> "Repeated":
        kept, index = np.unique(self.index[rows], return_inverse=True)
        return Repeated(self.distinct.take(kept), index)

    def loaded(self) -> "Repeated":
        return self

    def dot(self, multipliers: Floats) -> Floats:
        return self.distinct.dot(multipliers).take(self.index)

    def sums(self, weights: Floats) -> Floats:
        return self.distinct.sums(self._gathered(weights))

    def squares(self, weights: Floats) -> Floats:
        return self.distinct.squares(self._gathered(weights))

    def gram(self, weights: Floats) -> Floats:
        return self.distinct.gram(self._gathered(weights))

    def cross(self, others: Floats) -> Floats:
        gathered = np.empty((self.distinct.height, others.shape[1]))
        for j, column in enumerate(others.T):
            gathered[:, j] = self._gathered(column)
        return self.distinct.cross(gathered)

    def dense(self) -> Floats:
        return self.distinct.dense()[self.index]

    def stacked(self, others: Sequence["Repeated"]) -> "Repeated":
        blocks = (self, *others)
        starts = np.cumsum([0, *(block.distinct.height for block in blocks)])
        return Repeated(
            self.distinct.stacked([block.distinct for block in others]),
            np.concatenate([block.index + start for block, start in zip(blocks, starts)]),
        )
