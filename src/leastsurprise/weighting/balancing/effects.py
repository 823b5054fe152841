"""A treatment effect under balancing weights, with its M-estimation standard error.

The multipliers, the target's means and the arms' outcomes solve one stack of estimating equations.
Its sandwich variance is Σ φᵢ², where row i's influence on an arm's mean outcome μ is

    φᵢ = qᵢ (yᵢ − μ − β·(fᵢ − E_q f)) + tᵢ β·(fᵢ − E_t f).

Here q is the arm's weights, t the target's, and β the q-weighted regression of the outcome on the
features whose constraints bind. The second term is the sampling error of the targets.
"""

from dataclasses import dataclass
from math import exp, log, sqrt
from numbers import Real
from statistics import NormalDist

import numpy as np

from leastsurprise.errors import InputError
from leastsurprise.solver.blocks import Floats, Ints
from leastsurprise.weighting.balancing.study import Arm, Study

_SCALES = ("difference", "ratio", "odds")


@dataclass(frozen=True)
class Effect:
    """The treated rows' mean outcome against the controls'.

    Attributes
    ----------
    value, se : float
        The difference, ratio or odds ratio, and its standard error on that scale.
    interval : (float, float)
        A normal interval. That of a ratio or an odds ratio is symmetric in the logarithm.
    treated, control : float
        The arms' weighted mean outcomes.
    """

    outcome: str
    scale: str
    value: float
    se: float
    interval: tuple[float, float]
    treated: float
    control: float


def estimate_effect(
    study: Study,
    arms: tuple[Arm, Arm],
    outcome: tuple[str, Floats],
    scale: str,
    level: float,
    clusters: Ints | None,
) -> Effect:
    """Contrast the treated arm, which comes first, with the controls."""
    text, values = outcome
    if scale not in _SCALES:
        raise InputError(f'scale must be "difference", "ratio" or "odds", not {scale!r}.')
    if not (isinstance(level, Real) and 0 < float(level) < 1):
        raise InputError(f"level must lie between 0 and 1, as 0.95 does, not {level!r}.")
    means, contrast, influence = [], 0.0, np.zeros(len(values))
    for sign, arm in zip((1, -1), arms):
        means.append(float(arm.after @ values[arm.rows]))
        linked, slope = _link(scale, means[-1], values[arm.rows], f"{text} of the {arm.name} rows")
        contrast += sign * linked
        influence += sign * slope * _influence(study, arm, values - means[-1])
    se = _standard_error(influence, clusters, arms)
    reach = NormalDist().inv_cdf((1 + level) / 2) * se
    if scale == "difference":
        return Effect(text, scale, contrast, se, (contrast - reach, contrast + reach), *means)
    with np.errstate(over="ignore"):
        low, high = np.exp([contrast - reach, contrast + reach]).tolist()
    return Effect(text, scale, exp(contrast), exp(contrast) * se, (low, high), *means)


def _link(scale: str, mean: float, values: Floats, name: str) -> tuple[float, float]:
    """The scale on which the effect is a difference: a mean's value there, and its derivative."""
    if scale == "difference":
        return mean, 1.0
    if scale == "ratio":
        if mean <= 0:
            raise InputError(f"A ratio needs positive means, but that of {name} is {mean:.6g}.")
        return log(mean), 1 / mean
    if values.min() < 0 or values.max() > 1 or not 1e-12 < mean < 1 - 1e-12:
        raise InputError(
            f"An odds ratio needs an event that sometimes happens, such as 'x > 0', but {name} "
            f"runs from {values.min():.6g} to {values.max():.6g} with a mean of {mean:.6g}."
        )
    return log(mean / (1 - mean)), 1 / (mean * (1 - mean))


def _influence(study: Study, arm: Arm, deviations: Floats) -> Floats:
    shares = study.spread_over(arm.rows, arm.after)
    if arm.binding is None:
        return shares * deviations
    chunk, binding = study.chunk, arm.binding
    means, gram = chunk.sums(shares), chunk.gram(shares)
    covariance = (gram - np.outer(means, means))[np.ix_(binding, binding)]
    unit = np.sqrt(gram.diagonal()[binding]) + 1e-150
    slopes = np.zeros(chunk.width)
    # A category's levels are collinear. Any solution fits alike, and a faint ridge picks one.
    system = covariance / unit / unit[:, None] + 1e-14 * np.eye(len(unit))
    moments = chunk.sums(shares * deviations)[binding]
    slopes[binding] = np.linalg.solve(system, moments / unit) / unit
    fitted = chunk.dot(slopes)
    residuals = deviations - (fitted - slopes @ means)
    return shares * residuals + study.target * (fitted - slopes @ study.means)


def _standard_error(influence: Floats, clusters: Ints | None, arms: tuple[Arm, Arm]) -> float:
    for arm in arms:
        units = arm.rows[arm.after > 0] if clusters is None else clusters[arm.rows[arm.after > 0]]
        if units.min() == units.max():
            raise InputError(
                "A standard error needs two or more independent rows or clusters in each arm, but "
                f"the {arm.name} arm has one."
            )
    if clusters is None:
        return float(np.linalg.norm(influence))
    count = len(np.unique(np.concatenate([clusters[arm.rows] for arm in arms])))
    return float(np.linalg.norm(np.bincount(clusters, influence))) * sqrt(count / (count - 1))
