"""One attempt at some claims, which ends in a solution, a proof that none exists, or neither."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import inf

import numpy as np

from leastsurprise.distributions.demands import Demands
from leastsurprise.distributions.nonlinear.convexity import convex_side, natural_range
from leastsurprise.distributions.nonlinear.program import FINE, Program, State
from leastsurprise.distributions.nonlinear.reduction import Piece, affine_statistic, reduce_claims
from leastsurprise.distributions.nonlinear.search import Search
from leastsurprise.distributions.nonlinear.tails import Tails
from leastsurprise.distributions.problem import Problem, with_offset
from leastsurprise.errors import Infeasible, InputError, NotConverged
from leastsurprise.facts.claims import Claim, Limit
from leastsurprise.facts.features import Features
from leastsurprise.facts.statistic import Affine, Statistic, constant
from leastsurprise.facts.terms import Power, Term
from leastsurprise.solver.blocks import Floats
from leastsurprise.solver.newton import Unreachable
from leastsurprise.solver.projection import Projection
from leastsurprise.solver.rows import Rows
from leastsurprise.solver.tilt import Tilt


@dataclass
class Refuted(Exception):
    """The claims imply these linear pieces, which cannot all hold.

    `loose` are those that say less than their claim: they bound a statistic from one side.
    """

    pieces: Sequence[Piece]
    loose: Sequence[Piece] = ()


class Attempt:
    """Solves some of a problem's claims, with all of its margins and bounds.

    Attributes
    ----------
    found : Projection
        Over `features`. Its constraints are those of `demands`, then one a curved piece.
    search : Search or None
        None if every piece is linear.

    Raises
    ------
    Refuted, Infeasible
        On proof; the latter if it needs no data.
    """

    def __init__(self, problem: Problem, claims: Sequence[Claim], offset: Floats | None) -> None:
        self.problem, self.claims, self.offset = problem, claims, offset
        self.compiled, rows, self.before = problem.prepare(claims)
        self._rows = with_offset(rows, offset)
        pieces = reduce_claims(claims, self._sign)
        _check_ranges(pieces)
        self.linear = [piece for piece in pieces if piece.limit.linear]
        self.curved = [piece for piece in pieces if not piece.limit.linear]
        self.demands = demands_of(problem, self.linear, self.compiled, self.before)
        self._base = self._project(self._rows, self.demands)
        if self._base is None:
            raise Refuted(self.linear)
        self.search = self._search(self._base) if self.curved else None
        self.refute()

    @property
    def found(self) -> Projection:
        assert self._base is not None
        return self.search.best.state.found if self.search else self._base

    @property
    def features(self) -> Features:
        """The compiled features, with each tail's edge where it ended."""
        return self.search.best.state.program.features if self.search else self.compiled

    @property
    def rows(self) -> Rows:
        return self.search.best.state.program.rows if self.search else self._rows

    def at_edges(self, claims: Sequence[Claim]) -> Sequence[Claim]:
        """The claims in terms of `features`."""
        if self.features is self.compiled:
            return claims
        moved = dict(zip(self.compiled.terms, self.features.terms))

        def rule(node: Statistic) -> Statistic | None:
            if node.origin and not node.origin.is_tail:
                return node
            return Statistic.mean(moved[node.leaf]) if node.op == "mean" else None

        return [
            replace(
                c, limits=tuple(replace(k, statistic=k.statistic.rewritten(rule)) for k in c.limits)
            )
            for c in claims
        ]

    def refute(self) -> None:
        """If the search has failed, look for a proof: tangents bound the sides that are convex."""
        if self.search is None or self.search.best.solved:
            return
        loose = [Piece(p.claim, limit, p.inner) for p in self.curved for limit in self._cuts(p)]
        if loose:
            pieces = [*self.linear, *loose]
            features, rows, before = self.problem.prepare([piece.as_claim() for piece in pieces])
            demands = demands_of(self.problem, pieces, features, before)
            try:
                refuted = self._project(with_offset(rows, self.offset), demands) is None
            except NotConverged:
                return
            if refuted:
                raise Refuted(pieces, loose)

    def _cuts(self, piece: Piece) -> Iterator[Limit]:
        """Linear limits that a curved one implies."""
        (limit,), side = self.at_edges([piece.as_claim()])[0].limits, convex_side(piece.limit)
        if limit.slack or not side:
            return
        node, origin = limit.statistic, limit.statistic.origin
        below, above = replace(limit, upper=inf), replace(limit, lower=-inf)
        convex, other = (below, above) if side > 0 else (above, below)
        means = self.features.by_term(self.found.means)
        scope = Statistic.mean(Term((), origin.scope)) if origin and origin.scope else constant(1)
        if origin and origin.is_tail:
            assert self.search is not None
            tail = next(tail for tail in self.search.tails.tails if tail.origin == origin)
            # A tail's mean lies between the most extreme value and the mean of all.
            extreme = Statistic.mean(tail.term_at(float(tail.values[0]))) / scope + node.args[1]
            whole = Statistic.mean(Term((Power(origin.expressions[0]),), origin.scope)) / scope
            cuts = [(convex, extreme), (convex, replace(node, origin=None)), (other, whole)]
        elif scope.is_constant:
            cuts = [(convex, affine_statistic(node.tangent(means)))]
        else:  # it is the variance times the condition's share that is concave
            value, slopes = node.linearise(means)
            cuts = [(convex, affine_statistic(slopes) * means[scope.leaf] / scope + value)]
        for ends, statistic in cuts:
            if (ends.lower, ends.upper) != (-inf, inf):
                yield replace(ends, statistic=statistic)

    def _project(self, rows: Rows, demands: Demands) -> Projection | None:
        """None on proof that the demands cannot be met."""
        try:
            found = self.problem.project(rows, replace(demands.constraints, precision=FINE / 10))
        except Unreachable:
            return None
        return None if demands.emptied(found.means) else found

    def _search(self, found: Projection) -> Search:
        limits, problem = [piece.limit for piece in self.curved], self.problem
        program = Program(
            self.compiled, self._rows, self.demands.constraints, limits, problem.bounds
        )
        base = State(program, found, fine=True)
        values, jacobian, _ = base.expansion
        for piece, value, slopes in zip(self.curved, values, jacobian):
            if not np.isfinite(value + slopes.sum()):
                raise InputError(
                    f"The statistic in {piece.claim.text} is undefined, or has no slope, under the "
                    "prior and the linear facts. Is a spread, a share or a denominator zero?"
                )
        tails = Tails(
            program, problem.source, lambda f: with_offset(problem.source.rows(f), self.offset)
        )
        return Search(base, tails)

    def _sign(self, affine: Affine) -> int:
        vector, shift = weights_of(affine, self.compiled), affine.get(None, 0.0)
        for side in (1, -1):
            if side * shift - self._rows.reach(Tilt(-side * vector)) >= -1e-14 * abs(shift):
                return side
        return 0


def weights_of(affine: Affine, features: Features) -> Floats:
    """An affine function's coefficient of each feature."""
    vector = np.zeros(features.width)
    for term, weight in affine.items():
        if term is not None:
            vector[features.index[term]] = weight
    return vector


def demands_of(
    problem: Problem, pieces: Sequence[Piece], features: Features, before: Floats
) -> Demands:
    return Demands(features, problem.quotas, [piece.as_claim() for piece in pieces], before)


def _check_ranges(pieces: Sequence[Piece]) -> None:
    """Refuse a limit that no data could meet, and two on one statistic that leave no room."""
    earlier: dict[object, list[Piece]] = {}
    for piece in pieces:
        limit, node, text = piece.limit, piece.inner, piece.claim.text
        if limit.slack or node is None:
            continue
        low, high = natural_range(node)
        if limit.upper < low or limit.lower > high:
            name = node.origin.word if node.origin else node.op
            end = f"below {low:g}" if limit.upper < low else f"above {high:g}"
            raise Infeasible(
                f"This fact cannot hold:\n  {text}\nWith any weights, {name}(...) is never {end}."
                "\nCheck the number and its units.",
                [text],
            )
        if node.origin is None or piece.claim.limits[0].linear:
            continue
        word, expressions, *rest = node.origin
        rivals = earlier.setdefault((word, frozenset(expressions), *rest), [])
        for rival in rivals:
            gap = max(limit.lower - rival.limit.upper, rival.limit.lower - limit.upper)
            if gap > 1e-12 * min(abs(limit.lower), abs(limit.upper)):
                texts = [rival.claim.text, text]
                raise Infeasible(
                    f"These facts cannot both hold:\n  {texts[0]}\n  {texts[1]}\n"
                    "They ask different values of one statistic. Drop or loosen one.",
                    texts,
                )
        rivals.append(piece)
