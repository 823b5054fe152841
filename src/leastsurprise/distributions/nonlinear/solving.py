"""The entry: solve a problem with non-linear facts, verify it, and state it in the facts' terms."""

from collections.abc import Sequence
from dataclasses import replace
from math import isfinite

import numpy as np

from leastsurprise.distributions.demands import Demands
from leastsurprise.distributions.nonlinear.attempt import Attempt, Refuted
from leastsurprise.distributions.nonlinear.holding import holds
from leastsurprise.distributions.nonlinear.movement import Movement
from leastsurprise.distributions.problem import Problem, Solved
from leastsurprise.errors import NotConverged
from leastsurprise.facts.claims import Claim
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
    moved = Movement(problem.source, problem.options.missing, demands, found, offset)
    return Solved(demands, found, (_verdict(attempt),), moved)


def _verdict(attempt: Attempt) -> str:
    search = attempt.search
    if search is None:
        return "The optimum is proven: together, the facts are linear in the weights."
    if search.proven:
        return "The optimum is proven: the non-linear facts that bind are convex."
    starts = f"the best from {search.starts} starts" if search.starts > 1 else "from one start"
    return f"The optimum is local ({starts}): the facts are not convex, so a nearer one may exist."


def _restated(attempt: Attempt) -> tuple[Demands, Projection]:
    """The solution as that of the claims' tangents, whose multipliers are dKL / d(target)."""
    found, features, rows = attempt.found, attempt.features, attempt.rows
    means, quotas = features.by_term(found.means), attempt.problem.quotas
    claims = attempt.claims
    demands = Demands(features, quotas, attempt.at_edges(claims), attempt.before, at=means)
    if not np.isfinite(demands.constraints.apply(found.means)).all():
        claims = [shown for claim in claims for shown in _with_slopes(attempt, claim)]
        demands = Demands(features, quotas, attempt.at_edges(claims), attempt.before, at=means)
    constraints = replace(demands.constraints, slack=None)
    variances = rows.evaluate(replace(found.tilt, bounds=None), "diagonal").second
    prior = Dual(rows, constraints).at(np.zeros(len(constraints)), curved=True).curvature
    assert variances is not None and prior is not None
    spreads, variances = np.sqrt(prior.diagonal), np.abs(variances)
    _verify(demands, found, np.maximum(spreads, np.sqrt(constraints.squares(variances))))
    finite, infinite, free = _inherited(attempt, claims, demands)
    # What the inherited multipliers leave of the tilt falls to the free ones.
    unit = np.sqrt(variances + found.means**2)
    left = (found.tilt.multipliers - constraints.on_features(finite)) * unit
    matrix = constraints.subset(np.flatnonzero(free), features.width).matrix
    matrix = (matrix if isinstance(matrix, np.ndarray) else matrix.toarray()) * unit
    norms = np.linalg.norm(matrix, axis=1) + 1e-300
    finite[free] += np.linalg.lstsq(matrix.T / norms, left, rcond=1e-12)[0] / norms
    log_partition = found.log_partition
    if log_partition is not None:
        log_partition = float(finite @ constraints.apply(found.means)) - found.kl
    multipliers = np.where(infinite == 0, finite, infinite)
    return demands, Projection(
        found.tilt, multipliers, finite, spreads, found.means, found.kl, log_partition
    )


def _with_slopes(attempt: Attempt, claim: Claim) -> list[Claim]:
    """The claim; or its pieces if it has no tangent, as sd(x) = 0 has not but var(x) = 0 has."""
    means = attempt.features.by_term(attempt.found.means)
    value, slopes = attempt.at_edges([claim])[0].limits[0].statistic.linearise(means)
    if isfinite(sum(slopes.values())) or not isfinite(value):
        return [claim]
    return [p.as_claim() for p in (*attempt.linear, *attempt.curved) if p.claim is claim]


def _inherited(
    attempt: Attempt, claims: Sequence[Claim], demands: Demands
) -> tuple[Floats, Floats, Flags]:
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
        limit: span
        for claim, spans in zip(claims, demands.claim_rows)
        for limit, span in zip(claim.limits, spans)
    }
    for piece, source in zip([*attempt.linear, *attempt.curved], sources):
        equality = piece.limit.lower == piece.limit.upper
        if (span := rows.get(piece.limit)) is not None:
            finite[span], infinite[span] = found.finite[source], ends[source]
            free[span] = equality and piece.limit.linear
        else:
            span = rows[piece.claim.limits[0]]
            free[span] |= equality or found.finite[source].any()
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
