"""Where facts find their data: variables, and a prior weight for each row."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from math import inf, nan
from typing import Any, Protocol

import numpy as np

from leastsurprise.facts.columns import Columns
from leastsurprise.facts.features import Features
from leastsurprise.facts.terms import Reading, Scope, refuse
from leastsurprise.facts.tree import Node
from leastsurprise.resampling import normalise
from leastsurprise.solver.blocks import Flags, Floats
from leastsurprise.solver.chunk import Chunk
from leastsurprise.solver.rows import ArrayRows, Rows
from leastsurprise.solver.tilt import Tilt


class Source(Protocol):
    """What compiling and solving ask of the data, whether or not it is in memory."""

    @property
    def columns(self) -> Columns:
        """The columns, or at least their first rows: enough to know their names and kinds."""

    @property
    def total(self) -> float:
        """The sum of the prior weights."""

    @property
    def weighted(self) -> bool:
        """Whether prior weights were given."""

    @property
    def extent(self) -> tuple[int, float, float]:
        """How many rows have prior weight, and the least and greatest such weight."""

    def distinct(self, expected: Mapping[str, Sequence[object]]) -> dict[str, Sequence[Any]]:
        """The values of some text columns; the expected ones will do if there are no others."""

    def has_missing(self, name: str) -> bool: ...

    def pivot(self, node: Node, scope: Scope) -> float:
        """A number within a few standard deviations of an expression's mean; 0 if that will do."""

    def quantile(self, node: Node, scope: Scope, share: float) -> float:
        """The least v with P(node ≤ v | scope) ≥ share."""

    def rows(self, features: Features) -> Rows: ...


def means(source: Source, features: Features) -> Floats:
    """The mean of each feature under the source's own weights."""
    return means_of(source.rows(features))


def means_of(rows: Rows) -> Floats:
    with np.errstate(all="ignore"):
        return rows.evaluate(Tilt(np.zeros(rows.width))).means


class Table:
    """Columns in memory with their prior weights.

    Parameters
    ----------
    prior : array, optional
        Weights on any scale. Equal by default.
    log_prior : array, optional
        Instead of `prior`, for weights beyond the range of floating point.
    total : float
        With `log_prior`, the sum of its exponentials; 1 will do for an improper prior.
    """

    def __init__(
        self,
        columns: Columns,
        prior: Floats | None = None,
        log_prior: Floats | None = None,
        total: float = 1.0,
    ) -> None:
        self.columns, self.prior, self.log_prior = columns, prior, log_prior
        self.height = columns.height
        self.weighted = prior is not None or log_prior is not None
        self.total = total if log_prior is not None else float(self.height)
        if prior is not None:
            self.total = float(prior.sum())

    @cached_property
    def alive(self) -> Flags | None:
        """Which rows have prior weight; None if all do."""
        if self.prior is not None:
            return None if self.prior.min() > 0 else self.prior > 0
        if self.log_prior is not None and self.log_prior.min() == -inf:
            return self.log_prior > -inf
        return None

    @cached_property
    def shares(self) -> Floats:
        """The prior as probabilities."""
        if self.log_prior is not None:
            return normalise(self.log_prior)[0]
        return (
            np.full(self.height, 1 / self.height) if self.prior is None else self.prior / self.total
        )

    @property
    def extent(self) -> tuple[int, float, float]:
        if not self.weighted:
            return self.height, 1.0, 1.0
        weights = self.shares * self.total if self.prior is None else self.prior
        weights = weights if self.alive is None else weights[self.alive]
        return len(weights), float(weights.min()), float(weights.max())

    def distinct(self, expected: Mapping[str, Sequence[object]]) -> dict[str, Sequence[Any]]:
        return {name: factor.values for name, factor in self.columns.factors(expected).items()}

    def has_missing(self, name: str) -> bool:
        return bool(self.columns.missing(name).any())

    def values(self, node: Node, scope: Scope) -> tuple[Floats, Floats]:
        """An expression's values on the rows in a scope, and those rows' prior probabilities."""
        reading = Reading(self.columns, self.alive)
        inside = reading.inside(scope)
        values = reading.defined(node, inside).astype(np.float64, copy=False)
        refuse(reading.faults)
        return (values, self.shares) if inside is None else (values[inside], self.shares[inside])

    def pivot(self, node: Node, scope: Scope) -> float:
        values, shares = self.values(node, scope)
        if not (mass := shares.sum()):
            return 0.0
        with np.errstate(all="ignore"):
            mean = float(shares @ values / mass)
            # Half the weight lying far from the mean shows a spread that needs no centring.
            step = 1 + len(values) // 2000
            far = np.abs(values[::step] - mean) > abs(mean) / 4
            return 0.0 if shares[::step] @ far * step > mass / 2 else mean

    def quantile(self, node: Node, scope: Scope, share: float) -> float:
        values, shares = self.values(node, scope)
        if not shares.any():
            return nan
        order = np.argsort(values)
        order = order[shares[order] > 0]
        below = np.cumsum(shares[order])
        # A fact holds only to within the solver's precision, and so may the share.
        return float(values[order[np.searchsorted(below, share * below[-1] * (1 - 1e-9))]])

    def rows(self, features: Features) -> ArrayRows:
        blocks = features.blocks(self.columns, self.alive)
        offset = self.log_prior
        if offset is None and self.alive is not None:
            offset = np.where(self.alive, 0.0, -inf)
        return ArrayRows(Chunk(blocks, self.prior, offset), self.total)
