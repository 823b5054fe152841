"""Move the edge of each tail until it is a quantile of the result.

With its edge v fixed, the mean of a tail is the mean of one term, v + min(x − v, 0) / share. That
is exact where v is a quantile: P(x < v) ≤ share ≤ P(x ≤ v). Moving v also moves the weights, so v
comes from Newton's method on the weights' response, with the steps of the distribution kept exact.
"""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import inf, sqrt

import numpy as np

from leastsurprise.distributions.nonlinear.descent import TOLERANCE, Descent
from leastsurprise.distributions.nonlinear.program import FINE, Program, State
from leastsurprise.distributions.nonlinear.step import Step
from leastsurprise.errors import InputError
from leastsurprise.facts.features import Features
from leastsurprise.facts.source import Source, Table
from leastsurprise.facts.statistic import Origin, Statistic
from leastsurprise.facts.terms import Power, Reading, Term
from leastsurprise.facts.vocabulary import beyond
from leastsurprise.solver.blocks import Floats
from leastsurprise.solver.rows import ArrayRows, Rows

_MOST_ROUNDS = 200
_MOST_SWEEPS = 50


class Tail:
    """One tail's rows in order. An upper tail's values are negated, so that all are lower tails.

    Attributes
    ----------
    term : Term
        As it was compiled, with the prior's quantile as its edge.
    first : float
        That edge.
    """

    def __init__(self, origin: Origin, statistic: Statistic, table: Table) -> None:
        self.origin, self.share = origin, origin.share
        self.sign = -1.0 if origin.word == "mean_top" else 1.0
        self.term = next(term for term in statistic.terms if term.powers)
        self.first: float = self.sign * statistic.args[1].leaf
        reading = Reading(table.columns, table.alive)
        inside = reading.inside(origin.scope)
        values = self.sign * reading.defined(origin.expressions[0], inside)
        rows = np.flatnonzero(reading.relevant(np.ones(table.height, bool), inside))
        self.order = rows[np.argsort(values[rows])]
        self.values: Floats = values[self.order]

    def term_at(self, edge: float) -> Term:
        node = beyond(self.origin.expressions[0], self.sign * edge, self.share, self.sign < 0)
        return Term((Power(node, self.sign * (self.first - edge)),), self.origin.scope)


@dataclass(frozen=True)
class Staircase:
    """A tail's distribution function under some weights."""

    tail: Tail
    below: Floats  # the probability of the first 0, 1, 2, ... rows
    mass: float  # of the tail's scope

    @classmethod
    def of(cls, tail: Tail, weights: Floats) -> "Staircase":
        below = np.zeros(len(tail.order) + 1)
        np.cumsum(weights[tail.order], out=below[1:])
        return cls(tail, below / below[-1], float(below[-1]))

    def excess(self, edge: float) -> float:
        """How much too much (or too little) lies below an edge; 0 at a quantile."""
        values, share = self.tail.values, self.tail.share
        low, high = (self.below[values.searchsorted(edge, side)] for side in ("left", "right"))
        return float(min(max(share, low), high) - share)

    def mean(self) -> float:
        """Of the tail."""
        share = self.tail.share
        return float(np.diff(np.minimum(self.below, share)) @ self.tail.values) / share

    def crossing(self, share: float, edge: float = 0.0, slope: float = 0.0) -> float:
        """The v at which F(v) + slope·(v − edge) passes the share, for a slope of 0 or more."""
        values, below = self.tail.values, self.below
        rows = range(len(values) - 1)
        row = bisect_left(rows, share, key=lambda i: below[i + 1] + slope * (values[i] - edge))
        between = edge + (share - below[row]) / slope if slope > 0 and row else inf
        return float(min(values[row], between))


class Tails:
    """The tails that a program's curved limits use. There may be none."""

    def __init__(
        self, program: Program, source: Source, rows_of: Callable[[Features], Rows]
    ) -> None:
        words = (word for limit in program.limits for word in limit.statistic.words())
        found = {origin: statistic for origin, statistic in words if origin.is_tail}
        self.program, self._rows_of = program, rows_of
        self.tails: list[Tail] = []
        for origin, statistic in found.items():
            if not isinstance(source, Table):
                raise InputError(
                    f"A fact about {origin.word} needs the rows in memory. Collect the frame first."
                )
            self.tails.append(Tail(origin, statistic, source))
        self._columns = [program.features.index[tail.term] for tail in self.tails]
        self.first = np.array([tail.first for tail in self.tails])
        # An edge is never below its tail's mean, and so never below the least that is asked of it.
        self.floors, self.ceilings = np.full(len(self.tails), -inf), np.full(len(self.tails), inf)
        for limit in (limit for limit in program.limits if not limit.slack):
            for j, tail in enumerate(self.tails):
                if limit.statistic.origin == tail.origin:
                    least, most = sorted((tail.sign * limit.lower, tail.sign * limit.upper))
                    self.ceilings[j] = min(self.ceilings[j], most)
                    self.floors[j] = min(max(self.floors[j], least), tail.values[-1])

    def pulls(self, state: State) -> Floats:
        """The force on each tail's share for a unit move of its edge; positive if it is convex."""
        forces = state.found.tilt.multipliers[self._columns]
        return forces * [-tail.sign / tail.share for tail in self.tails]

    def staircases(self, state: State) -> list[Staircase]:
        weights = _weights(state) if self.tails else np.zeros(0)
        return [Staircase.of(tail, weights) for tail in self.tails]

    def descent(self, state: State, edges: Floats, units: Floats) -> Descent:
        """A descent with these edges, from a state that may have others."""
        if state.program is self.program and (edges == self.first).all():
            return Descent(state, units)
        base = self.program.features
        terms = {tail.term: tail.term_at(edge) for tail, edge in zip(self.tails, edges.tolist())}
        features = Features((terms.get(term, term) for term in base.terms), base.coders)
        return Descent(
            state.borrowed_by(self.program.on(features, self._rows_of(features))), units, True
        )

    def settle(self, descent: Descent, edges: Floats) -> tuple[State, Floats | None]:
        """Descend and move the edges in turn. Returns the edges too if all conditions then hold."""
        if not self.tails:
            solved = descent.run()
            return descent.state, edges if solved else None
        tolerance, failures, leash = 1e-2, 0, _Leash(len(edges))
        for _ in range(_MOST_ROUNDS):
            reached, state = descent.run(tolerance), descent.state
            weights = _weights(state)
            stairs = [Staircase.of(tail, weights) for tail in self.tails]
            excess = np.array([each.excess(edge) for each, edge in zip(stairs, edges)])
            if self._exact(state, stairs, edges, excess):
                if descent.solved or not reached:
                    return state, edges if reached else None
                tolerance = TOLERANCE
                continue
            failures += not reached
            if failures > 2 + len(edges) or self.program.budget.spent:
                break
            slopes = reached * self._slopes(state, weights, stairs, edges)
            aims = _crossings(stairs, edges, np.nan_to_num(slopes), leash.radius(excess))
            aims = np.where(aims < self.floors, (edges + self.floors) / 2, aims)
            leash.step, edges = aims - edges, aims
            miss = max(abs(e) / sqrt(tail.share) for e, tail in zip(excess, self.tails))
            tolerance = min(0.3 * miss, 3e-2) if miss > 1e-5 else TOLERANCE
            descent = self.descent(state, edges, descent.units)
        return descent.state, None

    def _exact(
        self, state: State, stairs: Sequence[Staircase], edges: Floats, excess: Floats
    ) -> bool:
        """Whether each tail's term gives its true mean, to a small part of the term's spread."""
        for each, edge, extra, column in zip(stairs, edges, excess, self._columns):
            if extra:
                error = abs(extra * (each.crossing(each.tail.share) - edge)) / each.tail.share
                place = np.flatnonzero(self.program.seen == column)[0]
                spread = sqrt(abs(state.covariance[place, place]) / each.mass)
                if not (error <= 0.5 * TOLERANCE * spread or abs(extra) < FINE * each.tail.share):
                    return False
        return True

    def _slopes(
        self, state: State, weights: Floats, stairs: Sequence[Staircase], edges: Floats
    ) -> Floats:
        """How each tail's share responds to each edge, through the weights."""
        rows, tilt = state.program.rows, state.found.tilt
        assert isinstance(rows, ArrayRows)
        if tilt.bounds is not None:  # rows at a bound do not respond
            weights = weights * (rows.each(tilt.log_ratios) == rows.each(tilt.scores) + tilt.shift)
        events = np.zeros((len(edges), rows.height))
        for event, tail, edge in zip(events, self.tails, edges):
            event[tail.order] = -tail.share
            event[tail.order[: tail.values.searchsorted(edge)]] += 1.0
        events -= (events @ weights / (weights.sum() or 1.0))[:, None]
        weighted, whole = events * weights, rows.whole.loaded()
        cross = np.array([whole.sums(row) for row in weighted]).T[self.program.seen]
        response = Step(state, FINE).response(cross, weighted @ events.T)
        slopes: Floats = response * self.pulls(state) / [[each.mass] for each in stairs]
        return slopes


def _weights(state: State) -> Floats:
    rows = state.program.rows
    assert isinstance(rows, ArrayRows)
    return rows.each(state.found.tilt.weights) / rows.total


class _Leash:
    """How far each edge may move: half as far as last time, once it overshoots with little gain."""

    def __init__(self, count: int) -> None:
        self.step, self._side = np.zeros(count), np.zeros(count)
        self._radius, self._least = np.full(count, inf), np.full(count, inf)

    def radius(self, excess: Floats) -> Floats:
        size, length = np.abs(excess), np.abs(self.step)
        overshot = (excess * self._side < 0) & (size > 0.5 * self._least) & (length > 0)
        taut = (excess * self._side > 0) & (length > 0.99 * self._radius)
        self._radius = np.where(overshot, 0.5 * length, self._radius * np.where(taut, 1.3, 1.0))
        self._side = np.where(excess == 0, self._side, excess)
        self._least = np.where(excess == 0, self._least, np.minimum(self._least, size))
        return self._radius


def _crossings(
    stairs: Sequence[Staircase], edges: Floats, slopes: Floats, radius: Floats
) -> Floats:
    """Solve Fⱼ(vⱼ) + Σₖ slopeⱼₖ·(vₖ − edgeₖ) = shareⱼ, one edge at a time.

    An edge that draws weight after it (a negative slope) can run away, so it goes at most a few
    times as far as the present quantile.
    """
    aims, own = edges.copy(), np.maximum(slopes.diagonal(), 0.0)
    others = slopes - np.diag(own)
    plain = np.array([each.crossing(each.tail.share) for each in stairs])
    radius = np.where(slopes.diagonal() < 0, np.minimum(radius, 3 * np.abs(plain - edges)), radius)
    for _ in range(_MOST_SWEEPS):
        before = aims.copy()
        for j, each in enumerate(stairs):
            aim = each.crossing(each.tail.share - others[j] @ (aims - edges), edges[j], own[j])
            aims[j] = min(max(aim, edges[j] - radius[j]), edges[j] + radius[j])
        if not others.any() or (np.abs(aims - before) <= 1e-6 * np.abs(aims - edges)).all():
            break
    return aims
