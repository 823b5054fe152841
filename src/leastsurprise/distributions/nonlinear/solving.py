"""The entry: solve a problem with non-linear facts, verify it, and state it in the facts' terms."""

from dataclasses import replace

import numpy as np

from leastsurprise.distributions.demands import Demands
from leastsurprise.distributions.nonlinear.attempt import Attempt, Refuted
from leastsurprise.distributions.nonlinear.means import Movement, holds
from leastsurprise.distributions.problem import Problem, Solved
from leastsurprise.errors import NotConverged
from leastsurprise.solver.blocks import Flags, Floats
from leastsurprise.solver.constraints import PRECISION
from leastsurprise.solver.dual import Dual
from leastsurprise.solver.newton import EPSILON
from leastsurprise.solver.projection import Projection
from leastsurprise.solver.threads import one_blas_thread


def solve_nonlinear(problem: Problem, offset: Floats | None) -> Solved:
    """Meet facts of which some are not linear. `offset` adds to each row's log weight.

    Raises
    ------
    Infeasible
        Only on proof.
    NotConverged
        Otherwise, with the closest values reached.
    """
    with np.errstate(all="ignore"), one_blas_thread():
        held = holds(problem, offset) if problem.options.hold else []
        # In a fixed order, so that the order of the facts cannot lead to another optimum.
        claims = sorted([*problem.claims, *held], key=lambda claim: claim.text)
        try:
            attempt = Attempt(problem, claims, offset)
            if attempt.search and not attempt.search.proven:
                attempt.search.widen()
                attempt.refute()
        except Refuted as proof:
            from leastsurprise.distributions.nonlinear.conflict import minimal_conflict

            raise minimal_conflict(problem, claims, offset, proof) from None
        if attempt.search and not attempt.search.best.solved:
            from leastsurprise.distributions.nonlinear.conflict import not_converged

            raise not_converged(attempt)
        demands, found = _restated(attempt)
    moved = Movement(
        problem.source, problem.options.missing, demands.features, found.tilt, offset, claims
    )
    return Solved(demands, found, (_verdict(attempt),), moved)


def _verdict(attempt: Attempt) -> str:
    search = attempt.search
    if search is None:
        return "The optimum is proven: together, the facts are linear in the weights."
    if search.proven:
        return "The optimum is proven: the non-linear facts that bind are convex."
    starts = f"the best from {search.starts} starts"
    if search.starts == 1:
        starts = "from one start, since the facts are nearly linear around it"
    return f"The optimum is local ({starts}): the facts are not convex, so a nearer one may exist."


def _restated(attempt: Attempt) -> tuple[Demands, Projection]:
    """The solution as that of the claims' tangents, whose multipliers are dKL / d(target)."""
    found, features, rows = attempt.found, attempt.features, attempt.rows
    means = features.by_term(found.means)
    claims = [replace(c, limits=tuple(map(attempt.at_edges, c.limits))) for c in attempt.claims]
    demands = Demands(features, attempt.problem.quotas, claims, attempt.before, at=means)
    constraints = demands.constraints
    if not np.isfinite(constraints.apply(found.means)).all():
        if attempt.curved or not attempt.found.tilt.cuts:
            raise NotConverged("The facts hold only where one of their statistics has no slope.")
        return attempt.demands, found  # such as sd(x) = 0, which is then shown as a variance
    sizes = rows.evaluate(replace(found.tilt, bounds=None), "diagonal").second
    prior = Dual(rows, replace(constraints, slack=None)).at(np.zeros(len(constraints)), True)
    assert sizes is not None and prior.curvature is not None
    spreads, sizes = np.sqrt(prior.curvature.diagonal), np.abs(sizes)
    _verify(demands, found, np.maximum(spreads, np.sqrt(constraints.squares(sizes))))
    finite, infinite, free = _inherited(attempt, demands)
    terms = slice(features.starts[-1], None)
    matrix = constraints.subset(np.flatnonzero(free), features.width).matrix[:, terms]
    unit = np.sqrt(sizes + found.means**2)[terms]
    matrix = (matrix if isinstance(matrix, np.ndarray) else matrix.toarray()) * unit
    norms = np.linalg.norm(matrix, axis=1) + 1e-300
    left = (found.tilt.multipliers - constraints.on_features(finite))[terms] * unit
    finite[free] += np.linalg.lstsq(matrix.T / norms, left, rcond=1e-12)[0] / norms
    log_partition = found.log_partition
    if log_partition is not None:
        log_partition = float(finite @ constraints.apply(found.means)) - found.kl
    multipliers = np.where(infinite == 0, finite, infinite)
    changes = {"multipliers": multipliers, "finite": finite, "spreads": spreads}
    return demands, replace(found, log_partition=log_partition, **changes)  # type: ignore[arg-type]


def _inherited(attempt: Attempt, demands: Demands) -> tuple[Floats, Floats, Flags]:
    """The finite and infinite multipliers that carry over from the pieces, and which may change."""
    found, old, count = attempt.found, attempt.demands, len(demands.constraints)
    finite, infinite, free = np.zeros(count), np.zeros(count), np.zeros(count, bool)
    ends = np.where(np.isinf(found.multipliers), found.multipliers, 0.0)
    margins = slice(old.quota_rows[-1].stop if old.quota_rows else 0)
    finite[margins], infinite[margins] = found.finite[margins], ends[margins]
    first = len(old.constraints)
    sources = [span for (span,) in old.claim_rows]
    sources += [range(first + k, first + k + 1) for k in range(len(attempt.curved))]
    rows = {
        id(limit): span
        for claim, spans in zip(attempt.claims, demands.claim_rows)
        for limit, span in zip(claim.limits, spans)
    }
    for piece, source in zip([*attempt.linear, *attempt.curved], sources):
        if (span := rows.get(id(piece.limit))) is not None:
            finite[span], infinite[span] = found.finite[source], ends[source]
            free[span] = piece.limit.linear and piece.limit.lower == piece.limit.upper
        else:
            span = rows[id(piece.claim.limits[0])]
            free[span] |= found.finite[source].any() or piece.limit.lower == piece.limit.upper
            infinite[span] = ends[source].sum() or infinite[span]
    return finite, infinite, free


def _verify(demands: Demands, found: Projection, spreads: Floats) -> None:
    """Check each claim as it was stated, since what was solved is a rewriting of it."""
    means = demands.features.by_term(found.means)
    missed = demands.unmet(found.means, spreads)
    for claim, spans in zip(demands.claims, demands.claim_rows):
        (limit, *_), row = claim.limits, spans[0]
        if not (limit.linear or limit.slack):
            value = limit.statistic.value(means)
            allowed = PRECISION * spreads[row[0]] + 64 * EPSILON * abs(value)
            if not limit.lower - allowed <= value <= limit.upper + allowed:
                missed = claim.text
    if missed:
        raise NotConverged(f"This could not be met to full precision: {missed}")
