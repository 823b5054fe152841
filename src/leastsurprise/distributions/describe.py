"""The parts of a report that are read off a fit or a table's weights."""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil

import numpy as np

from leastsurprise.distributions.fit import Fit
from leastsurprise.facts.columns import Columns
from leastsurprise.facts.source import Table
from leastsurprise.facts.terms import Term
from leastsurprise.facts.tree import Number, Op, is_logical, names_in, show
from leastsurprise.report import summary
from leastsurprise.report.summary import Profile, WeightSummary
from leastsurprise.report.wording import level_name
from leastsurprise.resampling import effective_size
from leastsurprise.solver.blocks import Floats, tally
from leastsurprise.solver.tilt import Bounds

_BINS = 40
_MOST_BARS = 30
_MOST_TERMS = 6
_MOST_PROFILES = 2


def formula(fit: Fit | None, variable: str, flat: bool) -> str | None:
    """The result in closed form, such as q(x) ∝ exp(0.174629·x), if that is short."""
    if fit is None:
        return None
    features, tilt = fit.features, fit.tilt
    if features.coders or fit.evidence or tilt.bounds or tilt.cuts or features.width > _MOST_TERMS:
        return None
    parts = [f"{w:.6g}·{_spelled(t)}" for t, w in zip(features.terms, tilt.multipliers) if w]
    if not parts:
        return None
    exponent = " + ".join(parts).replace("+ -", "- ")
    return f"q({variable}) ∝ {'' if flat else f'p({variable})·'}exp({exponent})"


def _spelled(term: Term) -> str:
    alone = len(term.powers) == 1 and term.powers[0].exponent == 1 and not term.scope
    parts = []
    for node, pivot, exponent in term.powers:
        if pivot and not alone:  # alone, the pivot only moves the normaliser
            node = Op("+", (node, Number(-float(f"{pivot:.9g}"))))
        text = f"[{show(node)}]" if is_logical(node) else show(node, 9 if exponent > 1 else 6)
        parts.append(text + f"^{exponent}" * (exponent > 1))
    return "·".join(parts + [f"[{term.scope}]"] * bool(term.scope))


def weight_summary(weights: Floats, fit: Fit | None, outcomes: bool) -> WeightSummary:
    rows, total = len(weights), float(weights.sum())
    ess, heavy = effective_size(weights), ceil(rows / 100)
    low, high = float(weights.min()), float(weights.max())
    span = (low, high) if high - low > 1e-9 * high else (0.5 * high, 1.5 * high)
    counts, edges = np.histogram(weights, _BINS, span)
    return WeightSummary(
        rows=rows,
        population=total,
        ess=ess,
        design_effect=rows / ess,
        smallest=low,
        largest=high,
        zeros=rows - int(np.count_nonzero(weights)),
        at_bounds=0 if fit is None else at_bounds(fit),
        top_share=float(np.partition(weights, -heavy)[-heavy:].sum()) / total,
        edges=edges,
        counts=counts.astype(np.float64),
        outcomes=outcomes,
    )


def at_bounds(fit: Fit) -> int:
    """How many rows sit at a bound."""
    bounds, source, weights = fit.tilt.bounds, fit.source, fit.weights
    if bounds is None or weights is None or not isinstance(source, Table):
        return 0
    ratios = weights / fit.population / np.where(weights > 0, source.shares, 1.0)
    return touching(bounds, source.prior, ratios)


def touching(bounds: Bounds, prior: Floats | None, ratios: Floats) -> int:
    """How many rows with weight have a ratio to their prior weight that is at a bound."""
    low, high = bounds.ratios(prior)
    ends = (ratios <= low * (1 + 1e-10)) | (ratios >= high * (1 - 1e-10))
    return int(np.count_nonzero(ends & (ratios > 0)))


def group_tables(
    title: str, groups: Sequence[object], fits: Sequence[Fit]
) -> tuple[summary.Table, ...]:
    """What weighting cost each group, followed by any tables of the groups' own."""
    rows, own = [], []
    for name, fit in zip(map(level_name, groups), fits):
        assert fit.weights is not None
        size, ess = len(fit.weights), effective_size(fit.weights)
        rows.append((name, size, fit.population, ess, size / ess, fit.kl))
        own += [replace(table, title=f"{table.title} [{name}]") for table in fit.solved.tables]
    heads = (title, "Rows", "Population", "Effective size", "Design effect", "KL")
    return (summary.Table("Groups", heads, tuple(rows)), *own)


def profiles(
    columns: Columns, before: Floats, after: Floats, fit: Fit | None, variable: str | None
) -> tuple[Profile, ...]:
    """Before and after for one variable, or for the first few that the facts in words use."""
    names = columns.names if len(columns.names) == 1 else []
    if variable is not None:
        names = [columns.resolve(variable)]
    elif fit is not None and not names:
        used = names_in(*(power.expression for term in fit.features.terms for power in term.powers))
        names = [name for name in used if name in columns.names][:_MOST_PROFILES]
    return tuple(_profile(columns, name, before, after) for name in names)


def _profile(columns: Columns, name: str, before: Floats, after: Floats) -> Profile:
    if columns.kind(name) == "number":
        values = columns.numbers(name)
        if len(np.unique(values[:: 1 + len(values) // 5000])) > _MOST_BARS:
            return _density(name, values, before, after)
    codes, labels = columns.factor(name)
    old, new = (tally(codes, shares, len(labels) + 1)[:-1] for shares in (before, after))
    texts = (f"{label:.6g}" if isinstance(label, float) else str(label) for label in labels)
    return Profile(name, tuple(texts), old, new)


def _density(name: str, values: Floats, before: Floats, after: Floats) -> Profile:
    """Histograms over the range that holds nearly all of both distributions."""
    known = np.isfinite(values)
    values, before, after = values[known], before[known], after[known]
    step = 1 + len(values) // 50_000
    both = (before + after)[::step] + 1e-300
    low, high = np.quantile(values[::step], [0.001, 0.999], weights=both, method="inverted_cdf")
    bins = int(np.clip(2 * len(values) ** (1 / 3), 10, 2 * _BINS))
    span = (float(low), float(high))
    old, edges = np.histogram(values, bins, span, weights=before)
    new, _ = np.histogram(values, bins, span, weights=after)
    width = edges[1] - edges[0]
    return Profile(name, edges[:-1] + width / 2, old / width, new / width)
