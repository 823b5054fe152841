"""Whether a solution on nodes is a density that meets the facts."""

import numpy as np

from leastsurprise.distributions.continuous.factors import Step, dot, term_values
from leastsurprise.distributions.continuous.rules import FINE
from leastsurprise.distributions.continuous.survey import Survey
from leastsurprise.distributions.fit import Fit
from leastsurprise.errors import InputError, NoDistribution, NotConverged
from leastsurprise.solver.blocks import Floats
from leastsurprise.solver.constraints import PRECISION
from leastsurprise.solver.newton import EPSILON
from leastsurprise.solver.tilt import Cut

_BULK_PRECISION = 1e-7


def confirms(survey: Survey, fit: Fit) -> bool:
    """Whether the finer rule finds every constraint met, with its multiplier on the right side."""
    if not all(_is_face(cut, survey) for cut in fit.tilt.cuts):
        return False
    if not _well_centred(survey, fit):
        return False
    constraints, multipliers = fit.demands.constraints, fit.projection.finite
    matrix = _matrix(fit)
    values = np.where(matrix != 0, matrix * survey.means[: matrix.shape[1]], 0.0).sum(axis=1)
    if constraints.slack is not None:
        values = values + constraints.slack * multipliers
    aims = constraints.aim(multipliers, values)
    misses = np.where(aims == values, 0.0, aims - values)
    rounding = 4 * _rounding(fit, survey)
    if not (np.abs(misses) <= (PRECISION + survey.error) * survey.spreads(matrix) + rounding).all():
        return False
    present = survey.shares[:, FINE] > 0
    features = np.nan_to_num(survey.values[: matrix.shape[1], :, FINE][:, present], False, 0, 0, 0)
    shares, leeway = survey.shares[:, FINE][present], 2 + survey.error / PRECISION
    return holds_in_bulk(matrix @ features, shares, misses / leeway, rounding)


def holds_in_bulk(values: Floats, shares: Floats, misses: Floats, noise: Floats | float) -> bool:
    """Whether constraints, with a row of values each, are met on the scale of their mean deviation.

    A speck of mass far out can make a standard deviation so large that any miss passes by it.
    """
    gaps = np.abs(values - (values @ shares)[:, None])
    rounding = 64 * EPSILON * np.abs(values) @ shares + noise
    # At the edge of a feature's range only specks deviate at all.
    at_edge = (values != values[:, shares.argmax(), None]) @ shares < PRECISION
    return bool((at_edge | (np.abs(misses) <= _BULK_PRECISION * gaps @ shares + rounding)).all())


def _well_centred(survey: Survey, fit: Fit) -> bool:
    """Whether the pivots are near the answer, so that no rounding error is of their making."""
    terms = fit.features.terms
    pivoted = np.array([any(power.pivot for power in term.powers) for term in terms], bool)
    means = np.nan_to_num(survey.means[: len(terms)], posinf=0.0, neginf=0.0)
    spreads = survey.spreads(np.eye(len(terms)))
    return bool((np.abs(means) <= 1e3 * spreads)[pivoted].all())


def _is_face(cut: Cut, survey: Survey) -> bool:
    """Whether facts force the density to zero beyond a cut, rather than merely near it.

    They do if the cut's feature is at its greatest on all that is left.
    """
    heights = dot(cut.direction, survey.values[: len(cut.direction)])[survey.logs > -np.inf]
    return bool(heights.size and np.ptp(heights) <= 1e-3 * (heights.max() - cut.threshold))


def check_located(survey: Survey, fit: Fit, step: Step) -> None:
    """Refuse an answer on a flat prior that would be as good an answer further along."""
    statistics = [limit for claim in fit.demands.claims for limit in claim.limits]
    if all(limit.linear for limit in statistics):  # then the optimum is unique
        return
    x, shares = survey.mesh.x[:, FINE], survey.shares[:, FINE]
    length = float(np.sum(np.abs(x - x.ravel()[shares.argmax()]) * shares))
    low, high = survey.mesh.axis.support
    for moved in (x + 1e-3 * length, x - 1e-3 * length):
        if shares[(moved <= low) | (moved >= high)].sum() < 1e-12:
            means = np.nansum(term_values(step.terms, moved) * shares, axis=(1, 2))
            spreads = survey.spreads(_matrix(fit))
            rows = [span[0] for spans in fit.demands.claim_rows for span in spans]
            values = (k.statistic.value(fit.features.by_term(means)) for k in statistics)
            slack = 1e-8 * spreads[rows]
            if all(k.lower - s <= v <= k.upper + s for k, v, s in zip(statistics, values, slack)):
                raise NoDistribution(
                    "No one density is the least surprising: the facts fix its shape but not "
                    "where it lies. State a mean or a median too, or give a prior."
                )


def too_rough(survey: Survey) -> InputError:
    return InputError(
        f"The density is too rough to integrate: two rules differ by {survey.error:.1g}. Is a "
        "log-likelihood random, a peak narrower than floating point resolves, or does a feature "
        "oscillate in a heavy tail?"
    )


def unsettled() -> NotConverged:
    return NotConverged(
        "The nodes did not settle on a density that a finer rule confirms. This is a bug in "
        "leastsurprise: please report it. Bounding the support may avoid it."
    )


def collapsed(fit: Fit, survey: Survey) -> bool:
    """Whether the density is so narrow that the targets' rounding errors decide its shape."""
    if any(_pressed_into_cap(survey, side) for side in survey.mesh.caps):
        return True
    return bool(np.abs(fit.projection.finite) @ _rounding(fit, survey) > 0.05)


def _pressed_into_cap(survey: Survey, side: int) -> bool:
    """Whether much of the mass is nearer an end than floats go, and is no power law there."""
    mesh = survey.mesh
    row = mesh.outermost(side)
    depths, logs = mesh.log_distances[row, FINE], survey.logs[row, FINE]
    line = logs[0] + (logs[-1] - logs[0]) * (depths - depths[0]) / (depths[-1] - depths[0])
    heavy = survey.shares[mesh.cap_rows(side), FINE].sum() > 0.1
    return bool(heavy and np.abs(logs - line).max() > 1e-3)


def only_points() -> NoDistribution:
    return NoDistribution(
        "The facts leave no room for a density: they hold only if all the mass is on single "
        "points, or nearer to that than floating point resolves. Loosen a fact, state a spread "
        "with sd(x) rather than mean(x^2), or use Discrete."
    )


def _matrix(fit: Fit) -> Floats:
    constraints = fit.demands.constraints
    return np.asarray(constraints.apply(np.eye(fit.features.width)))


def _rounding(fit: Fit, survey: Survey) -> Floats:
    sizes = np.where(survey.shares > 0, np.abs(survey.values) * survey.shares, 0.0)
    sizes = np.nan_to_num(sizes[: fit.features.width, :, FINE].sum(axis=(1, 2)), posinf=0.0)
    return np.asarray(16 * EPSILON * np.abs(_matrix(fit)) @ sizes + fit.demands.constraints.noise)
