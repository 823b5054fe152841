"""Descend from the linear facts' solution and, if there may be other optima, from elsewhere."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile
from math import inf, sqrt

import numpy as np

from leastsurprise import progress
from leastsurprise.distributions.nonlinear.convexity import convex_side
from leastsurprise.distributions.nonlinear.descent import units_at
from leastsurprise.distributions.nonlinear.program import FINE, State
from leastsurprise.distributions.nonlinear.step import Step, whitening
from leastsurprise.distributions.nonlinear.tails import Tails
from leastsurprise.errors import NotConverged
from leastsurprise.solver.blocks import Floats
from leastsurprise.solver.constraints import Constraints
from leastsurprise.solver.newton import Unreachable

_FEW_ROWS = 2_000
_FIRM = 0.7  # of the divergence's own curvature
_NEAR = 0.1  # nats
_WORK = 3e6  # rows × features × starts
_LEAST_STARTS, _MOST_STARTS = 4, 16
_OFFSETS = (1, 2, 3, 5, 8, 16, 48)


@dataclass(frozen=True)
class Outcome:
    """Where a descent ended. At an optimum it has `edges`, one a tail."""

    state: State
    edges: Floats | None
    violation: float

    @property
    def solved(self) -> bool:
        return self.edges is not None

    def beats(self, other: "Outcome") -> bool:
        if self.solved and other.solved:
            own, theirs = self.state.repaired_cost, other.state.repaired_cost
            margin = 1e-9 * abs(theirs) + 1e-13
            # Of two that tie, one with exact zeros is at the edge that the other only approaches.
            exact = self.state.found.tilt.cuts and not other.state.found.tilt.cuts
            return own < (theirs + margin if exact else theirs - margin)
        return self.solved or (not other.solved and self.violation < other.violation)


class Search:
    """The best outcome so far. Making one descends from the base; `widen` tries other starts."""

    def __init__(self, base: State, tails: Tails) -> None:
        self.base, self.tails, self.program = base, tails, base.program
        self.units, self.starts = units_at(base), 0
        self.best = self._descend(base, self._edges_at(base))

    @property
    def proven(self) -> bool:
        """Whether the best is the optimum, since each limit that binds bounds a convex set."""
        if not self.best.solved:
            return False
        sides = [convex_side(limit) for limit in self.program.limits]
        first = len(self.program.linear)
        pulls = self.best.state.found.multipliers[first : first + len(sides)]
        return bool(((np.abs(pulls) * self.units <= 1e-10) | (np.sign(pulls) * sides > 0)).all())

    def widen(self) -> None:
        if self._doubtful():
            for start in takewhile(self._can_go_on, self._starts()):
                self._consider(start, self._edges_at(start))
        if not self.best.solved:
            for edges in takewhile(self._can_go_on, self._inner_edges()):
                if self._consider(self.base, edges) and self.best.solved:
                    break
        self._shift_edges()

    def _can_go_on(self, _next: object) -> bool:
        return not self.program.budget.spent

    def _doubtful(self) -> bool:
        """Whether other starts matter: not near the base, if the limits bend little there."""
        if not self.best.solved or self.program.rows.height <= _FEW_ROWS:
            return True
        state = self.best.state
        return state.cost - self.base.found.kl > _NEAR or Step(state, FINE).firmness < _FIRM

    def _descend(self, start: State, edges: Floats) -> Outcome:
        progress.advance("Searching for the least divergence")
        self.starts += 1
        state, found = self.tails.settle(self.tails.descent(start, edges, self.units), edges)
        return Outcome(state, found, state.violation(self.units))

    def _consider(self, start: State, edges: Floats) -> bool:
        outcome = self._descend(start, edges)
        if better := outcome.beats(self.best):
            self.best = outcome
        return better

    def _edges_at(self, start: State) -> Floats:
        """Its quantiles, moved toward the means asked of their tails.

        An edge rises all the way, to keep that mean in reach. It falls only part of the way, since
        a tail is deepened mostly by its furthest rows.
        """
        tails, edges = self.tails, []
        for stairs, floor, ceiling in zip(tails.staircases(start), tails.floors, tails.ceilings):
            mean, values = stairs.mean(), stairs.tail.values
            move = max(floor - mean, 0.0) + min(ceiling - mean, 0.0) / 3
            edges.append(min(max(stairs.crossing(stairs.tail.share) + move, values[0]), values[-1]))
        return np.array(edges)

    def _inner_edges(self) -> Iterator[Floats]:
        """Edges further in, for tails that are all at one value and so have no slope to follow."""
        edges = self._edges_at(self.base)
        levels = [np.unique(tail.values) for tail in self.tails.tails]
        flat = edges == [values[0] for values in levels]
        deepest = max((len(levels[j]) - 1 for j in np.flatnonzero(flat)), default=0)
        for offset in (offset for offset in _OFFSETS if offset <= deepest):
            yield np.where(flat, [values[: offset + 1][-1] for values in levels], edges)

    def _starts(self) -> Iterator[State]:
        """Weights that meet the linear facts, in opposite pairs of directions from the base."""
        program, base = self.program, self.base
        inverse = whitening(base.own_covariance)[1]
        count = np.clip(
            _WORK / program.rows.height / program.rows.width, _LEAST_STARTS, _MOST_STARTS
        )
        random = np.random.default_rng(0)
        for pair in range(int(count) // 2 if len(inverse) else 0):
            row = random.normal(size=len(inverse))
            row = row @ inverse / np.linalg.norm(row)
            # A better optimum diverges less than the best, so it is about this near the base.
            gain = self.best.state.cost - base.found.kl if self.best.solved else 1.0
            reach = sqrt(2 * abs(gain)) * (1.0, 3.0)[pair % 2]
            for target in row @ base.point + np.array([[reach], [-reach]]):
                if (start := self._pushed(row, target)) and start.defined:
                    yield start

    def _pushed(self, row: Floats, target: Floats) -> State | None:
        idle = np.zeros(len(self.program.limits))
        extra = Constraints(
            np.append(idle - inf, target),
            np.append(idle + inf, target),
            np.vstack([np.outer(idle, row), row]),
            np.append(idle, 0.1),
            np.append(idle, 0.0),
            1e-5,
        )
        try:
            return self.program.solve(self.program.with_rows(extra), None, None)
        except (Unreachable, NotConverged):
            return None

    def _shift_edges(self) -> None:
        """A tail that is being thinned has an optimum at many an edge, so try others.

        With any edge its term understates such a tail, so the cost there is an upper bound.
        """
        while self.best.solved:
            if not any(
                map(self._is_better, takewhile(self._can_go_on, self._other_edges(self.best)))
            ):
                return

    def _other_edges(self, best: Outcome) -> Iterator[Floats]:
        assert best.edges is not None
        for j in np.flatnonzero(self.tails.pulls(best.state) < 0):
            values = np.unique(self.tails.tails[j].values)
            values = values[values >= self.tails.floors[j]]
            here = values.searchsorted(best.edges[j])
            for offset in _OFFSETS if len(values) > 2 * len(_OFFSETS) else range(1, len(values)):
                for place in (here + offset, here - offset):
                    if 0 <= place < len(values):
                        yield np.where(np.arange(len(best.edges)) == j, values[place], best.edges)

    def _is_better(self, edges: Floats) -> bool:
        descent, best = self.tails.descent(self.best.state, edges, self.units), self.best.state
        if descent.run(1e-5, stubborn=False) and descent.state.repaired_cost < best.cost:
            return self._consider(descent.state, edges)
        self.starts += 1
        return False
