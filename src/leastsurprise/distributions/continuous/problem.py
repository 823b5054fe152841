"""The shared problem, approached with the care that quadrature nodes need.

A table's rows are given. Nodes are chosen, and span many orders of magnitude, so the answer can be
far narrower than where the solver starts, and facts can fail only for want of a node.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from leastsurprise.distributions.continuous.nodes import Nodes
from leastsurprise.distributions.continuous.verdict import holds_in_bulk, unsettled
from leastsurprise.distributions.nonlinear.holding import holds
from leastsurprise.distributions.problem import Problem, Solved
from leastsurprise.errors import NotConverged
from leastsurprise.facts.claims import Claim
from leastsurprise.facts.features import Features
from leastsurprise.facts.statistic import Statistic
from leastsurprise.facts.terms import Term
from leastsurprise.solver import edges
from leastsurprise.solver.blocks import Dense, Floats
from leastsurprise.solver.chunk import Chunk
from leastsurprise.solver.constraints import PRECISION, Constraints
from leastsurprise.solver.dual import Dual, Point
from leastsurprise.solver.newton import Unreachable, minimise
from leastsurprise.solver.projection import Projection, project
from leastsurprise.solver.rows import ArrayRows, Rows
from leastsurprise.solver.starts import plain_start
from leastsurprise.solver.tilt import Tilt

_PRECISION = 1e-13  # moments are often nearly collinear, so the density needs more than the facts
_MOST_RESTARTS = 8


@dataclass
class Shortfall(Exception):
    """The facts need the mean of direction·terms to reach the floor, which it does at no node."""

    terms: Sequence[Term]
    direction: Floats
    floor: float


class Crowded(NotConverged):
    """The facts are all but met, by a tilt that crowds the mass onto very few nodes."""

    tilt: Tilt
    terms: Sequence[Term] = ()


class NodeProblem(Problem):
    """Solves in the answer's own units, and keeps the edges of tails where the nodes say."""

    def solve(self, offset: Floats | None = None, guess: Floats | None = None) -> Solved:
        assert isinstance(self.source, Nodes)
        if self.source.edges and any(k.statistic.has_tail for c in self.claims for k in c.limits):
            held = holds(self, offset) if self.options.hold else []
            self.claims = [*map(_at_fixed_edges, self.claims), *held]
        return super().solve(offset, guess)

    def project(
        self, rows: Rows, constraints: Constraints, guess: Floats | None = None
    ) -> Projection:
        return restarted(rows, constraints, guess)


def restarted(rows: Rows, constraints: Constraints, guess: Floats | None) -> Projection:
    """Solve again from the answer, until the precision is in units of the answer's own spread."""
    evident, nearest = edges.evident_edge(rows, constraints), np.inf
    cuts = (evident[1],) if evident else ()
    dual = Dual(rows, replace(constraints, precision=_PRECISION), None, cuts)
    for attempt in range(_MOST_RESTARTS):
        start = plain_start(dual, guess)
        finish = minimise(dual, start)
        guess = finish.point.multipliers
        if finish.solved and (finish.curvature.diagonal >= 1e-3 * start.curvature.diagonal).all():
            if evident:
                return project(rows, constraints, None, guess)
            if _meets(dual, finish.point):
                return _projection(dual, finish.point, start.scale)
        nearest = min(nearest, finish.miss)
        if not (finish.solved or (finish.miss < 1e-2 and attempt < 2)) or not finish.steps:
            break
    if not evident and (polished := _whitened(dual, finish.point)):
        return polished
    try:
        found = project(rows, constraints)  # the spread keeps shrinking, as at an edge
        if not (evident or found.tilt.cuts or _meets(dual, dual.at(found.finite, curved=False))):
            raise unsettled()
        return found
    except NotConverged as error:
        if not (nearest < 1e-6 and _on_few_nodes(dual, finish.point)):
            raise
        crowded = Crowded(str(error))
        crowded.tilt = dual.tilt(finish.point.multipliers)
        raise crowded from None


def _projection(dual: Dual, point: Point, spreads: Floats) -> Projection:
    found, multipliers = point.evaluation, point.multipliers
    tilt = Tilt(dual.given.on_features(multipliers), -found.value)
    return Projection(tilt, multipliers, multipliers, spreads, found.means, found.kl, found.value)


def _shares(dual: Dual, point: Point) -> Floats:
    assert isinstance(dual.rows, ArrayRows)
    tilt = replace(dual.tilt(point.multipliers), shift=-point.evaluation.value)
    weights = dual.rows.each(tilt.weights)
    return np.asarray(weights / weights.sum())


def _meets(dual: Dual, point: Point) -> bool:
    assert isinstance(dual.rows, ArrayRows)
    values = dual.given.apply(dual.rows.whole.dense().T)
    misses = dual.given.aim(point.multipliers, point.values) - point.values
    return holds_in_bulk(values, _shares(dual, point), misses, dual.given.noise)


def _on_few_nodes(dual: Dual, point: Point) -> bool:
    """Whether the weights are those of an edge, where each fact needs at most a pair of nodes."""
    return bool(np.sort(_shares(dual, point))[: -2 * len(dual.given)].sum() < 1e-3)


def _whitened(dual: Dual, point: Point) -> Projection | None:
    """Finish a stalled solve of equalities in uncorrelated features, as high moments need."""
    rows, given = dual.rows, dual.given
    assert isinstance(rows, ArrayRows)
    if given.ranged is not None or given.slack is not None or _on_few_nodes(dual, point):
        return None
    whole = rows.whole
    gaps = given.apply(whole.dense().T).T - given.lower
    for _ in range(_MOST_RESTARTS):
        weighted = gaps * np.sqrt(_shares(dual, point))[:, None]
        spreads = np.linalg.norm(weighted, axis=0) + 1e-300
        _, sizes, axes = np.linalg.svd(weighted / spreads, full_matrices=False)
        kept = sizes > 1e-13
        basis = axes[kept].T / sizes[kept] / spreads[:, None]
        offset = gaps @ point.multipliers + (0.0 if whole.offset is None else whole.offset)
        own = ArrayRows(Chunk([Dense(gaps @ basis)], whole.prior, offset), rows.total)
        zeros = np.zeros(basis.shape[1])
        plain = Dual(own, Constraints(zeros, zeros, precision=_PRECISION))
        finish = minimise(plain, plain_start(plain), refute=False)
        point = dual.at(point.multipliers + basis @ finish.point.multipliers, curved=False)
        if _on_few_nodes(dual, point):
            break
        if (np.abs(point.values - given.lower) <= 0.3 * PRECISION * spreads).all() and _meets(
            dual, point
        ):
            return _projection(dual, point, spreads)
    return None


def _at_fixed_edges(claim: Claim) -> Claim:
    def plain(node: Statistic) -> Statistic | None:
        return replace(node, origin=None) if node.origin and node.origin.is_tail else None

    limits = (replace(k, statistic=k.statistic.rewritten(plain)) for k in claim.limits)
    return replace(claim, limits=tuple(limits))


class TrialProblem(NodeProblem):
    """Hands back the proof of a conflict, to be tested between the nodes, instead of wording it."""

    def prepare(self, claims: Sequence[Claim]) -> tuple[Features, Rows, Floats]:
        prepared = super().prepare(claims)
        self._terms = prepared[0].terms
        return prepared

    def project(
        self, rows: Rows, constraints: Constraints, guess: Floats | None = None
    ) -> Projection:
        try:
            return super().project(rows, constraints, guess)
        except Crowded as error:
            error.terms = self._terms
            raise
        except Unreachable as proof:
            direction, floor = (
                constraints.on_features(proof.direction),
                constraints.floor(proof.direction),
            )
            raise Shortfall(self._terms, direction, floor) from None
