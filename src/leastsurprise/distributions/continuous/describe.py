"""The records, formula and curves that a density's report shows."""

from dataclasses import replace
from functools import partial
from math import inf, nan

import numpy as np

from leastsurprise.distributions.continuous.axis import HIGH, LOW
from leastsurprise.distributions.continuous.density import Density
from leastsurprise.distributions.continuous.factors import Memo
from leastsurprise.distributions.continuous.solving import Outcome
from leastsurprise.distributions.continuous.statistics import Statistics
from leastsurprise.distributions.describe import formula
from leastsurprise.distributions.fit import Fit
from leastsurprise.distributions.problem import Remarks
from leastsurprise.errors import InputError
from leastsurprise.facts.source import Table
from leastsurprise.report.summary import FactRecord, Profile, Summary
from leastsurprise.resampling import normalise

_POINTS = 400
_NOTABLE_ERROR = 1e-8


def records(outcome: Outcome, prior: Density) -> tuple[FactRecord, ...]:
    """The fit's records. Its nodes suit the result, so what concerns the prior is found afresh."""
    step, found = outcome.density.steps[-1], []
    logliks = (Memo(partial(step.loglik, each)) for each in step.evidence)
    for record in outcome.fit.records():
        if record.kind == "likelihood":
            loglik = next(logliks)
            before, after = (_expected(loglik, each) for each in (prior, outcome.density))
            found.append(replace(record, before=before, after=after))
        elif prior.proper:
            found.append(replace(record, before=_before(record, outcome.fit, prior)))
        else:
            found.append(replace(record, before=nan, spread=nan))
    return tuple(found)


def _before(record: FactRecord, fit: Fit, prior: Density) -> float:
    claim = next(c for c in fit.demands.claims if (c.text, c.link) == (record.text, record.level))
    shown = next(k for k in claim.limits if (k.lower, k.upper) == (record.lower, record.upper))
    try:
        return Statistics(prior).measure(shown.tree)
    except InputError:  # the prior has no such moment
        return nan


def _expected(loglik: Memo, density: Density) -> float:
    if not density.proper:
        return nan
    # The update has checked that the formula breaks down only where nothing depends on it.
    return float(density.survey(lambda x: np.nan_to_num(loglik(x), neginf=-inf)[None]).means[0])


def summary(density: Density, before: Density | None, outcome: Outcome | None) -> Summary:
    """The parts of a summary that only a density has."""
    low, high = density.prior.support
    title = f"{'Prior' if outcome is None else 'Updated'} density on ({low:g}, {high:g})"
    profiles = (_profile(density, before),) if density.proper else ()
    if outcome is None or before is None:
        return Summary(title, profiles=profiles)
    flat = before.prior.source is None and not before.steps
    rough = f"The density is rough, so its integrals are good to about {outcome.error:.0e}."
    fit = outcome.fit
    remarks = fit.solved.remark() if before.proper and _holds_prior(fit) else Remarks()
    return Summary(
        title,
        formula=formula(fit, "x", flat),
        notes=(*fit.notes, *[rough] * (outcome.error > _NOTABLE_ERROR)),
        warnings=remarks.warnings,
        profiles=profiles,
        tables=remarks.tables,
    )


def _holds_prior(fit: Fit) -> bool:
    """Whether the fit's nodes cover the prior, as its remarks on what else moved assume."""
    assert isinstance(fit.source, Table) and fit.source.log_prior is not None
    return abs(normalise(fit.source.log_prior)[1]) < 1e-9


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
