"""The records, formula and curves that a density's report shows."""

from dataclasses import replace
from math import nan

import numpy as np

from leastsurprise.distributions.continuous.axis import HIGH, LOW
from leastsurprise.distributions.continuous.density import Density
from leastsurprise.distributions.continuous.factors import Memo, log_likelihood
from leastsurprise.distributions.continuous.solving import Outcome
from leastsurprise.distributions.continuous.statistics import Statistics
from leastsurprise.distributions.describe import formula
from leastsurprise.errors import InputError
from leastsurprise.facts.likelihood import Likelihood
from leastsurprise.report.summary import FactRecord, Profile, Summary

_POINTS = 400
_NOTABLE_ERROR = 1e-8


def records(outcome: Outcome, prior: Density) -> tuple[FactRecord, ...]:
    """The fit's records, with what its nodes do not resolve, the prior, integrated afresh."""
    fit, found = outcome.fit, []
    likelihoods = (each.likelihood for each in outcome.density.steps[-1].evidence)
    claims = {(claim.text, claim.link): claim for claim in fit.demands.claims}
    for record in fit.records():
        if record.kind == "likelihood":
            likelihood = next(likelihoods)
            before, after = (_expected(likelihood, each) for each in (prior, outcome.density))
            found.append(replace(record, before=before, after=after))
            continue
        before = nan
        if prior.proper and (claim := claims.get((record.text, record.level))):
            limit = next(
                (k for k in claim.limits if (k.lower, k.upper) == (record.lower, record.upper)),
                claim.limits[0],
            )
            try:
                before = Statistics(prior).measure(limit.tree)
            except InputError:  # the prior has no such moment
                before = nan
        found.append(replace(record, before=before, spread=record.spread if prior.proper else nan))
    return tuple(found)


def _expected(likelihood: Likelihood, density: Density) -> float:
    if not density.proper:
        return nan
    memo = Memo(lambda x: log_likelihood(likelihood, x))
    # The update has checked that the formula breaks down only where nothing depends on it.
    return float(density.survey(lambda x: np.nan_to_num(memo(x), neginf=-np.inf)[None]).means[0])


def summary(density: Density, before: Density | None, outcome: Outcome | None) -> Summary:
    """The parts of a summary that only a density has."""
    low, high = density.prior.support
    title = f"{'Prior' if outcome is None else 'Updated'} density on ({low:g}, {high:g})"
    profiles = (_profile(density, before),) if density.proper else ()
    if outcome is None or before is None:
        return Summary(title, profiles=profiles)
    solved, flat = outcome.fit.solved, before.prior.source is None and not before.steps
    rough = f"The density is rough, so its integrals are good to about {outcome.error:.0e}."
    fit = outcome.fit
    return Summary(
        title,
        formula=formula(fit, "x", flat),
        notes=(*fit.notes, *[rough] * (outcome.error > _NOTABLE_ERROR)),
        warnings=solved.warnings,
        profiles=profiles,
        tables=solved.tables,
    )


def _profile(density: Density, before: Density | None) -> Profile:
    """Both curves, over a range that shows the prior too unless the result would be a hairline."""
    own = _bulk(density)
    both = own
    if before is not None and before.proper:
        other = _bulk(before)
        both = (min(own[LOW], other[LOW]), max(own[HIGH], other[HIGH]))
    width = own[HIGH] - own[LOW]
    shown = (max(both[LOW], own[LOW] - 4 * width), min(both[HIGH], own[HIGH] + 4 * width))
    middles = (np.arange(_POINTS) + 0.5) / _POINTS
    x = np.union1d(*(low + (high - low) * middles for low, high in (own, shown)))
    prior = np.exp(before(x)) if before is not None and before.proper else None
    return Profile("x", x, prior, np.exp(density(x)))


def _bulk(density: Density) -> tuple[float, float]:
    """Nearly all the mass, but no more of a heavy tail than leaves the body in sight."""
    shares = np.array([1e-3, 0.1, 0.9, 1 - 1e-3])
    least, low, high, most = Statistics(density).cumulative.quantile(shares, LOW)
    ends, body = density.prior.support, high - low
    first, last = max(least, low - 2 * body), min(most, high + 2 * body)
    near = (last - first) / 10
    return (
        float(ends[LOW] if first - ends[LOW] < near else first),
        float(ends[HIGH] if ends[HIGH] - last < near else last),
    )
