"""Word a failure: a minimal conflict if there is a proof, else the closest values reached."""

from collections.abc import Sequence
from functools import reduce
from math import isnan, nan

import numpy as np

from leastsurprise.distributions.explanation import explain
from leastsurprise.distributions.nonlinear.attempt import Attempt, Refuted, demands_of, weights_of
from leastsurprise.distributions.nonlinear.reduction import Piece
from leastsurprise.distributions.problem import Problem, with_offset
from leastsurprise.errors import Infeasible, InputError, NotConverged
from leastsurprise.facts.claims import Claim
from leastsurprise.facts.statistic import constant
from leastsurprise.facts.tree import show
from leastsurprise.solver.blocks import Floats
from leastsurprise.solver.conflicts import Member, between, infeasible
from leastsurprise.solver.dual import Dual
from leastsurprise.solver.ranges import Ratio, highest
from leastsurprise.solver.tilt import Bounds

_LOOSEN = 'Loosen one to a range, or state it as a measurement with "~ normal(...)".'


def not_converged(attempt: Attempt) -> NotConverged:
    means = attempt.features.by_term(attempt.found.means)
    claims = attempt.at_edges(list(dict.fromkeys(piece.claim for piece in attempt.curved)))
    reached = [f"  {c.text}    (reached {c.limits[0].statistic.value(means):.6g})" for c in claims]
    return NotConverged(
        "No weights were found that meet these facts, and since they are not linear that does not "
        "prove that none exist. The closest values were:\n" + "\n".join(reached) + f"\n{_LOOSEN}"
    )


def minimal_conflict(
    problem: Problem, claims: Sequence[Claim], offset: Floats | None, proof: Refuted
) -> Infeasible:
    """Drop claims, in batches that shrink, while the rest can still be refuted."""
    needed: list[Claim] = []
    doubtful, batch = list(claims), max(len(claims) // 2, 1)
    while doubtful:
        if smaller := _proof(problem, needed + doubtful[batch:], offset):
            proof, doubtful, batch = smaller, doubtful[batch:], 2 * batch
        elif batch > 1:
            batch = max(min(batch, len(doubtful)) // 2, 1)
        else:
            needed.append(doubtful.pop(0))
    return _worded(problem, needed, offset, proof)


def _proof(problem: Problem, claims: Sequence[Claim], offset: Floats | None) -> Refuted | None:
    try:
        Attempt(problem, claims, offset)
    except Refuted as proof:
        return proof
    except (NotConverged, InputError):
        pass
    return None


def _worded(
    problem: Problem, claims: Sequence[Claim], offset: Floats | None, proof: Refuted
) -> Infeasible:
    features, rows, before = problem.prepare([piece.as_claim() for piece in proof.pieces])
    rows, demands = with_offset(rows, offset), demands_of(problem, proof.pieces, features, before)
    plain = explain(rows, demands, problem.named_bounds, None)
    curved = [piece for piece in proof.pieces if not piece.claim.limits[0].linear]
    if not curved:
        return plain
    order = {claim.text: place for place, claim in enumerate(problem.claims)}
    texts = sorted({claim.text for claim in claims}, key=lambda text: order.get(text, len(order)))
    members = {
        text: Member(text, np.arange(0), problem.named_bounds.get(text))
        for text in (*texts, *plain.conflict)
    }
    culprit = next((piece for piece in curved if piece in proof.loose), curved[-1])
    spans = [s for q, s in zip(problem.quotas, demands.quota_rows) if q.text in members]
    spans += [s for p, (s,) in zip(proof.pieces, demands.claim_rows) if p.claim != culprit.claim]
    kept = np.array([row for span in spans for row in span], dtype=np.intp)
    limits = [member.bounds for member in members.values() if member.bounds]
    bounds = reduce(Bounds.__and__, limits) if limits else None
    others = Dual(rows, demands.constraints.subset(kept, features.width), bounds)
    finding = ""
    for piece in (piece for piece in curved if piece.claim is culprit.claim):
        top, bottom = piece.limit.statistic.fraction or ({}, None)
        if piece.inner is not None and None not in (bottom or {}):
            below = weights_of(bottom, features) if bottom else None
            above, shift = weights_of(top, features), top.get(None, 0.0)
            low, high = (highest(others, Ratio(way * above, below))[0] for way in (-1, 1))
            ends = shift - low, shift + high
            if finding := _finding(piece, ends, piece in proof.loose):
                break
    remedy = _LOOSEN if len(members) > 1 else "Check the number and its units."
    return infeasible(list(members.values()), members[culprit.claim.text], finding, remedy)


def _finding(piece: Piece, ends: tuple[float, float], loose: bool) -> str:
    """Say, in the claim's own terms, why a piece whose range is `ends` misses its limits."""
    (limit,), (low, high) = piece.claim.limits, ends
    short = high < piece.limit.lower
    if not (short or low > piece.limit.upper):
        return ""
    values = sorted(_outside(piece, end) for end in ((high if short else low,) if loose else ends))
    if any(map(isnan, values)):
        return ""
    target = float(np.clip(values[0], limit.lower, limit.upper))
    if loose:
        side = "most" if values[0] < target else "least"
        return f"{show(limit.tree)} is at {side} {values[0]:.6g}."
    return between(show(limit.tree), values[0], values[1], target)


def _outside(piece: Piece, value: float) -> float:
    """The claim's statistic where the piece's has this value; NaN if that does not fix it."""
    whole = piece.claim.limits[0].statistic
    found = whole.rewritten(lambda node: constant(value) if node is piece.inner else None)
    return float(found.leaf) if found.is_constant else nan
