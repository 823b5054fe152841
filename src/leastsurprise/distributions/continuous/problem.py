"""The shared problem, approached with the care that quadrature nodes need.

A table's rows are given. Nodes are chosen, and span many orders of magnitude, so the answer can be
far narrower than where the solver starts, and facts can fail only for want of a node.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from leastsurprise.distributions.continuous.nodes import Nodes
from leastsurprise.distributions.nonlinear.holding import holds
from leastsurprise.distributions.problem import Problem, Solved
from leastsurprise.errors import NotConverged
from leastsurprise.facts.claims import Claim
from leastsurprise.facts.features import Features
from leastsurprise.facts.statistic import Statistic
from leastsurprise.facts.terms import Term
from leastsurprise.solver import edges
from leastsurprise.solver.blocks import Floats
from leastsurprise.solver.constraints import Constraints
from leastsurprise.solver.dual import Dual
from leastsurprise.solver.newton import Unreachable, minimise
from leastsurprise.solver.projection import Projection, project
from leastsurprise.solver.rows import Rows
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
        found, guess = finish.point.evaluation, finish.point.multipliers
        if finish.solved and (finish.curvature.diagonal >= 1e-3 * start.curvature.diagonal).all():
            if evident:
                return project(rows, constraints, None, guess)
            tilt = Tilt(constraints.on_features(guess), -found.value)
            return Projection(tilt, guess, guess, start.scale, found.means, found.kl, found.value)
        nearest = min(nearest, finish.miss)
        if not (finish.solved or (finish.miss < 1e-2 and attempt < 2)):
            break
    try:
        return project(rows, constraints)  # the spread keeps shrinking, as at an edge
    except NotConverged as error:
        if not nearest < 1e-6:
            raise
        crowded = Crowded(str(error))
        crowded.tilt = dual.tilt(finish.point.multipliers)
        raise crowded from None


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
