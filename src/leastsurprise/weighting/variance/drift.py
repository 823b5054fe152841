"""Targets that themselves come from the sample, and so vary with it.

They are the levels that "keep" their share, facts that use ``prior(...)``, held means, and totals
when the population is only the prior weights' sum.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from math import isclose, isfinite
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from leastsurprise.distributions.fit import Fit
from leastsurprise.facts.claims import Limit, compile_fact
from leastsurprise.facts.compiler import Compiler
from leastsurprise.facts.parser import parse
from leastsurprise.facts.source import Table
from leastsurprise.facts.statistic import Means, Statistic, constant
from leastsurprise.facts.tree import Node, Op, walk
from leastsurprise.solver.blocks import Floats
from leastsurprise.weighting.variance.estimand import Estimand, Estimands
from leastsurprise.weighting.variance.history import Step

_NUDGE = 1e-5  # relative; the targets are mostly linear in what is nudged


class Drift(NamedTuple):
    """Some quantities on which the targets depend."""

    influences: Any  # sparse, rows × quantities: the derivative by each row's log prior weight
    slopes: Floats  # constraints × quantities: the derivative of each constraint's target


class _Nudged(Compiler):
    """Compiles the facts again with the population, or one ``prior(...)``, slightly moved."""

    def __init__(self, step: Step, node: Node | None, change: float) -> None:
        population = step.fit.population * (1 + change if node is None else 1)
        super().__init__(step.source, step.fit.options.missing, constant(population))
        self._node, self._change = node, change

    def statistic(self, node: Node) -> Statistic:
        found = super().statistic(node)
        return found + self._change if node == self._node else found


def moves_with_sample(step: Step, estimated: bool) -> bool:
    """Whether any target would differ in another sample, whose population may be `estimated`."""
    demands = step.fit.demands
    words = {"prior", "total", "count"} if estimated else {"prior"}
    return (
        any(np.isnan(quota.shares).any() for quota in demands.quotas)
        or step.fit.options.hold is not None
        or any(call.op in words for text in _texts(step) for call in _calls(text))
    )


def population_slopes(step: Step) -> Floats:
    """The derivative of each constraint's target by the log of the population."""
    texts = [t for t in _texts(step) if any(call.op in ("total", "count") for call in _calls(t))]
    return _slopes(step, texts, None, _NUDGE)


def drifts(step: Step, features: Any, carry: Callable[[Step, Floats], Floats]) -> Iterator[Drift]:
    """All but the population's.

    `features` is the step's, as a sparse array; `carry` takes influences back through a step.
    """
    yield from _kept_levels(step, features)
    if step.fit.options.hold is not None:
        yield from _held_means(step, carry)
    users: dict[Node, dict[str, None]] = {}
    for text in _texts(step):
        for call in _calls(text):
            if call.op == "prior":
                users.setdefault(call, {})[text] = None
    for node, texts in users.items():
        prior = Estimands(step.source, None, step.fit.options.missing).estimand(node)
        if prior.smooth and (influences := prior.influences()[1]).any():
            size = max(float(np.abs(influences).sum()), 1e-4 * abs(prior.value))
            slopes = _slopes(step, list(texts), node, _NUDGE * size)
            yield Drift(sparse.csr_array(influences[:, None]), slopes[:, None])


def _texts(step: Step) -> list[str]:
    return list(dict.fromkeys(fact for fact in step.fit.facts if isinstance(fact, str)))


def _calls(text: str) -> Iterator[Op]:
    return (node for node in walk(parse(text)) if isinstance(node, Op) and node.call)


def _kept_levels(step: Step, features: Any) -> Iterator[Drift]:
    """A kept level's target is its prior share; the others divide what the kept ones leave."""
    demands, after = step.fit.demands, step.fit.projection.means
    for quota, start, span in zip(demands.quotas, demands.features.starts, demands.quota_rows):
        if not (kept := np.isnan(quota.shares)).any():
            continue
        levels = slice(start, start + len(kept))
        targets = quota.targets(demands.before[start : start + quota.coder.size])
        by_share = np.diag(kept) + np.outer(np.nan_to_num(quota.shares), ~kept)
        covered = after[levels].sum() / demands.before[levels].sum()
        slopes = np.zeros((len(demands.constraints), len(kept)))
        slopes[span.start : span.start + len(kept)] = covered * (by_share - targets[:, None])
        yield Drift(sparse.diags_array(step.source.shares) @ features[:, levels], slopes)


def _held_means(step: Step, carry: Callable[[Step, Floats], Floats]) -> Iterator[Drift]:
    """``hold="means"`` keeps each where the prior has it, or else where the linear facts put it."""
    fit, demands, columns = step.fit, step.fit.demands, step.source.columns
    means = demands.features.by_term(fit.projection.means)
    stated = {*_texts(step), *(each.fact for each in fit.evidence)}

    @cache
    def linear() -> Step:
        curved = {c.text for c in demands.claims if not all(limit.linear for limit in c.limits)}
        facts = [fact for fact in fit.facts if not (isinstance(fact, str) and fact in curved)]
        return Step(Fit(step.source, facts, replace(fit.options, hold=None)), step.rows)

    def on(table: Table, tree: Node) -> Estimand:
        return Estimands(table, None, fit.options.missing).estimand(tree)

    for claim, spans in zip(demands.claims, demands.claim_rows):
        if claim.text in stated:
            continue
        limit, slopes = claim.limits[0], np.zeros((len(demands.constraints), 1))
        slopes[spans[0]] = _multiple(limit, means)
        prior = on(step.source, limit.tree)
        influences = prior.influences()[1]
        if not isclose(prior.value, limit.lower, rel_tol=1e-12):
            after = on(Table(columns, linear().fit.weights), limit.tree)
            influences = carry(linear(), after.influences()[1])
        yield Drift(sparse.csr_array(influences[:, None]), slopes)


def _slopes(step: Step, texts: list[str], node: Node | None, change: float) -> Floats:
    """Differentiate the targets by compiling their facts on either side of the true value."""
    demands, strength = step.fit.demands, step.fit.options.prior_strength
    means = demands.features.by_term(step.fit.projection.means)
    slopes = np.zeros(len(demands.constraints))
    compilers = [_Nudged(step, node, sign * change) for sign in (-1, 1)] if texts else []
    for text in texts:
        solved = [
            pair
            for claim, spans in zip(demands.claims, demands.claim_rows)
            if claim.text == text
            for pair in zip(claim.limits, spans)
        ]
        nudged = (
            [limit for claim in compile_fact(text, compiler, strength) for limit in claim.limits]
            for compiler in compilers
        )
        for (limit, span), down, up in zip(solved, *nudged):
            for row in span:
                side = "lower" if step.fit.projection.multipliers[row] >= 0 else "upper"
                if isfinite(moved := _moved(down, up, side, means)):
                    slopes[row] = moved / (2 * change) * _multiple(limit, means)
    return slopes


def _moved(down: Limit, up: Limit, side: str, means: Means) -> float:
    """How far a target moves against its statistic between two compilations.

    NaN if their terms differ, as a quantile's threshold makes them; such a target counts as fixed.
    """
    if down.statistic.terms != up.statistic.terms:
        return np.nan
    moved = float(getattr(up, side) - getattr(down, side))
    if not all(term in means for term in up.statistic.terms):  # a tail, with the prior's edge
        return moved
    return moved - (up.statistic.value(means) - down.statistic.value(means))


def _multiple(limit: Limit, means: Means) -> float:
    """The denominator by which a limit was multiplied to make its constraint."""
    fraction = limit.statistic.fraction
    if not limit.linear or fraction is None or fraction.bottom is None:
        return 1.0
    return sum(weight * means.get(term, 1.0) for term, weight in fraction.bottom.items())
