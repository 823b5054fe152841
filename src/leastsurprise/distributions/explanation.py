"""Turn the solver's proof that facts conflict into a message in the user's words."""

import re
from collections.abc import Iterator, Mapping
from math import isnan

import numpy as np

from leastsurprise.distributions.demands import Demands
from leastsurprise.errors import Infeasible
from leastsurprise.facts.claims import Claim
from leastsurprise.facts.quotas import Quota
from leastsurprise.facts.statistic import Affine
from leastsurprise.facts.tree import show
from leastsurprise.solver.blocks import Floats, Ints
from leastsurprise.solver.conflicts import Conflict, Member, between, infeasible
from leastsurprise.solver.ranges import Ratio
from leastsurprise.solver.rows import Rows
from leastsurprise.solver.tilt import Bounds

_THIN = 0.01  # a level with less than this share of the prior is worth merging

_POPULATION = (
    "\nCounts and totals depend on the population's size. Unless counts that cover every row fix "
    "it, that is the prior weights' sum, or the number of rows; set it with population=."
)

# A statistic whose range might show the conflict: its name, itself, and its limits.
Probe = tuple[str, Ratio, float, float]


def explain(
    rows: Rows, demands: Demands, bounds: Mapping[str, Bounds], proof: Floats | None
) -> Infeasible:
    """Find a minimal conflict among linear demands that are known not to hold together."""
    plain = demands
    demands = Demands(plain.features, plain.quotas, plain.claims, plain.before, guarded=True)
    sources: dict[Member, Quota | Claim] = {}
    weights = np.zeros(len(demands.constraints))
    facts_given: list[Quota | Claim] = [*plain.quotas, *plain.claims]
    for source, span, old in zip(facts_given, _spans(demands), _spans(plain)):
        sources[Member(source.text, span)] = source
        if proof is not None:
            weights[span[: len(old)]] = proof[old]
    limits = [Member(name, np.arange(0), bound) for name, bound in bounds.items()]
    conflict = Conflict(rows, demands.constraints, [*sources, *limits], weights)
    facts = [member for member in conflict.members if member in sources]
    if not facts:
        remedy = "Within them the weights cannot sum to the population. Widen one."
        return infeasible(conflict.members, conflict.members[0], "", remedy)
    claims = {m: claim for m in facts if isinstance(claim := sources[m], Claim)}
    # A conditional fact's range is the telling one, as its condition may be what is lost.
    culprit = max(claims, key=lambda m: _is_conditional(claims[m]), default=facts[-1])
    source = sources[culprit]
    remedy = 'Loosen one to a range, or state it as a measurement with "~ normal(...)".'
    if isinstance(source, Quota):
        probes = _level_probes(demands, source, conflict.proof[culprit.constraints])
        remedy = "Check the targets, merge levels, or drop a margin."
    else:
        probes = _claim_probes(demands, source)
    if len(facts) < len(conflict.members):
        remedy = f"Widen the bounds, or {remedy[0].lower()}{remedy[1:]}"
    elif len(facts) == 1:
        remedy = "Check the number and its units."
    if any(re.search(r"\b(count|total)\s*\(", claim.text) for claim in claims.values()):
        remedy += _POPULATION
    margins = [
        (s, conflict.proof[m.constraints]) for m in facts if isinstance(s := sources[m], Quota)
    ]
    bounded = len(facts) < len(conflict.members)
    remedy += "".join(_merge_hint(demands, *margin, bounded) for margin in margins[:3])
    return infeasible(conflict.members, culprit, _finding(conflict, culprit, probes), remedy)


def _is_conditional(claim: Claim) -> bool:
    return any(not term.powers for limit in claim.limits for term in limit.statistic.terms)


def _spans(demands: Demands) -> list[Ints]:
    claims = [range(spans[0].start, spans[-1].stop) for spans in demands.claim_rows]
    return [np.arange(span.start, span.stop) for span in [*demands.quota_rows, *claims]]


def _finding(conflict: Conflict, culprit: Member, probes: Iterator[Probe]) -> str:
    finding = ""
    for name, ratio, lower, upper in probes:
        low, high = conflict.reach(culprit, ratio)
        if isnan(low) or isnan(high):
            return f"the condition of {name} can have no weight."
        text = between(name, low, high, float(np.clip(low, lower, upper)))
        if lower > high or upper < low:
            asked = name.startswith("the share")
            return f"{text[:-1]}, but its target is {lower:.6g}." if asked else text
        finding = finding or text
    return finding


def _claim_probes(demands: Demands, claim: Claim) -> Iterator[Probe]:
    features = demands.features

    def vector(affine: Affine) -> Floats:
        weights = np.zeros(features.width)
        for term, weight in affine.items():
            if term is not None:
                weights[features.index[term]] = weight
        return weights

    for limit in claim.limits:
        fraction = limit.statistic.fraction
        if fraction and fraction.positive and None not in (fraction.bottom or {}):
            top, bottom = fraction
            ratio = Ratio(
                vector(top), None if bottom is None else vector(bottom), top.get(None, 0.0)
            )
            yield show(limit.tree), ratio, limit.lower, limit.upper


def _level_probes(demands: Demands, quota: Quota, proof: Floats) -> Iterator[Probe]:
    """The levels that the proof pushes up or down the most: singly, then each side together."""
    start, before = _place(demands, quota)
    count, targets = quota.coder.levels, quota.targets(before)
    push = proof[:count] - np.median(proof[:count])
    present = before[:count] > 0
    order = np.flatnonzero(present)[np.argsort(push[present])]
    widest = int(np.diff(push[order], prepend=push[order[0]]).argmax())
    sides = sorted([order[:widest], order[widest:]], key=len)
    singles = [order[-1:], order[:1]][:: 1 if push[order[-1]] >= -push[order[0]] else -1]

    def shares(levels: Ints) -> Floats:
        return np.isin(np.arange(demands.features.width), start + levels).astype(float)

    bottom = shares(np.arange(count)) if quota.coder.size > count else None
    for levels in [*singles, *(side for side in sides[:1] if len(side) > 1)]:
        labels = " or ".join(repr(quota.margin.levels[i]) for i in sorted(levels)[:12])
        name = f"the share of {quota.coder.title} = {labels}{' or ...' * (len(levels) > 12)}"
        target = float(targets[levels].sum())
        yield name, Ratio(shares(levels), bottom), target, target


def _merge_hint(demands: Demands, quota: Quota, proof: Floats, bounded: bool) -> str:
    """Suggest a merger if the level that must grow the most is thin, and part of the cause."""
    _, before = _place(demands, quota)
    shares, levels = quota.within(before), quota.margin.levels
    growth = np.divide(quota.targets(before), shares, out=np.zeros(len(shares)), where=shares > 0)
    level = int(growth.argmax())
    thin = shares[level] < max(_THIN, 0.3 / len(levels)) and growth[level] > 1.5
    pushed = proof - np.median(proof) > 0.3 * (proof.max() - np.median(proof))
    cause = pushed[level] and (bounded or pushed.sum() <= 2)
    if len(levels) < 3 or quota.margin.joint or not (thin and cause):
        return ""
    beside = min(
        (i for i in (level - 1, level + 1) if 0 <= i < len(levels)), key=lambda i: growth[i]
    )
    merged = ";".join(str(levels[i]) for i in sorted((level, beside)))
    return (
        f"\nIn {quota.coder.title}, {levels[level]!r} has only {shares[level]:.2%} of the sample "
        f'and must grow {growth[level]:.3g}-fold. Try merging it, as "{merged}".'
    )


def _place(demands: Demands, quota: Quota) -> tuple[int, Floats]:
    """Where a margin's features start, and their prior means."""
    start = next(s for q, s in zip(demands.quotas, demands.features.starts) if q is quota)
    return start, demands.before[start : start + quota.coder.size]
