"""`constant_within=`: one weight for all the rows of a household.

Under such weights a feature has the same mean as its household mean does. So the solver is given
the household means, and any tilt of those is itself constant within households. Prior weights
enter KL(q ‖ p) only through each household's Σ log p, so uneven ones act as their geometric mean.
"""

from collections.abc import Sequence
from functools import cached_property
from math import log
from typing import Any

import numpy as np

from leastsurprise.distributions.fit import Fact, Fit
from leastsurprise.distributions.options import Options
from leastsurprise.distributions.partition import Partition
from leastsurprise.errors import InputError
from leastsurprise.facts.features import Features
from leastsurprise.facts.likelihood import Likelihood
from leastsurprise.facts.margins import Margins
from leastsurprise.facts.parser import parse
from leastsurprise.facts.source import Table
from leastsurprise.facts.tree import Op, walk
from leastsurprise.solver.blocks import Block, Dense, Floats, Index, Ints, Sparse, tally
from leastsurprise.solver.chunk import Chunk
from leastsurprise.solver.rows import ArrayRows

_SAME = 1e-9  # prior weights within this relative distance differ only by rounding


class Households(Table):
    """A table whose prior is one weight a household, and whose `rows` hold household means.

    Rows with no prior weight take no part in their household.

    Attributes
    ----------
    given : Table
        The rows under the prior weights as they were given.
    gap : float
        How much further from those, in nats, any constant weights are than from this table's.
    """

    def __init__(self, homes: Partition, prior: Floats | None) -> None:
        level, self.gap = (None, 0.0) if prior is None else levelled(prior, homes)
        super().__init__(homes.columns, level)
        self.homes, self.given = homes, Table(homes.columns, prior)

    @cached_property
    def portions(self) -> Floats:
        """Each row's part in its household's mean."""
        alive = np.ones(self.height) if self.alive is None else self.alive.astype(np.float64)
        sizes = tally(self.homes.codes, alive, len(self.homes))
        return alive / np.maximum(sizes, 1)[self.homes.codes]

    def rows(self, features: Features) -> ArrayRows:
        from scipy import sparse

        whole, codes, shares = super().rows(features).whole, self.homes.codes, self.portions
        averaging = sparse.csr_array((shares, (codes, np.arange(self.height))))

        def averaged(block: Block) -> Block:
            if isinstance(block, Dense):
                return Dense(averaging @ block.loaded().dense())
            return Sparse(averaging @ block.sparse())

        blocks = [Repeated(averaged(block), codes) for block in whole.blocks]
        return ArrayRows(Chunk(blocks, whole.prior, whole.offset), self.total)


class HouseholdFit(Fit):
    """Facts met with one weight a household."""

    def __init__(self, table: Table, facts: Sequence[Fact], options: Options) -> None:
        if any(isinstance(fact, Likelihood) for fact in facts):
            raise InputError(
                "A Likelihood gives each row a weight of its own, so it cannot go with "
                "constant_within. Update a table that has one row a household instead."
            )
        homes = Partition(table.columns, options.constant_within, "constant_within")
        source = Households(homes, table.prior)
        if source.gap and (use := _use_of_prior(facts, options)):
            raise InputError(
                f"The prior weights differ within {homes.title}, so {use} could refer to each "
                "row's own or to its household's. Give each household one prior weight first, as "
                f"update(constant_within={options.constant_within!r}) with no facts does."
            )
        super().__init__(source, facts, options)
        self.kl += source.gap
        if source.gap:
            self.notes += (
                f"The prior weights differ within {homes.title}. Each fact's value before is that "
                "under the nearest weights that do not.",
            )


def _use_of_prior(facts: Sequence[Fact], options: Options) -> str | None:
    """The name of something in an update that is stated against the prior weights."""
    margins = (margin for fact in facts if isinstance(fact, Margins) for margin in fact.margins)
    nodes = (node for fact in facts if isinstance(fact, str) for node in walk(parse(fact)))
    uses: dict[str, Any] = {
        "ratio_bounds": options.ratio_bounds,
        "hold": options.hold,
        '"keep"': any(np.isnan(margin.targets).any() for margin in margins),
        "prior(...)": any(isinstance(node, Op) and node.op == "prior" for node in nodes),
    }
    return next((name for name, used in uses.items() if used), None)


def levelled(prior: Floats, homes: Partition) -> tuple[Floats, float]:
    """The nearest weights with the same sum that are one a household, and their divergence."""
    alive, level = prior > 0, np.zeros(len(homes))
    codes, own = homes.codes[alive], prior[alive]
    level[codes] = own
    if (np.abs(own - level[codes]) <= _SAME * own).all():
        return level[homes.codes] * alive, 0.0
    sizes = np.maximum(np.bincount(codes, minlength=len(homes)), 1)
    means = np.exp(tally(codes, np.log(own), len(homes)) / sizes)[homes.codes] * alive
    growth = float(own.sum() / means.sum())
    return means * growth, log(growth)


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

    def sparse(self) -> Any:
        return self.distinct.sparse()[self.index]

    def stacked(self, others: Sequence["Repeated"]) -> "Repeated":
        blocks = (self, *others)
        starts = np.cumsum([0, *(block.distinct.height for block in blocks)])
        return Repeated(
            self.distinct.stacked([block.distinct for block in others]),
            np.concatenate([block.index + start for block, start in zip(blocks, starts)]),
        )
