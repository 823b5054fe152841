"""A variance-exploding diffusion sampler, guided in the usual way or corrected by weights.

Each guided step drops a normaliser, so plain guidance misses prior · (conditional / prior)^γ.
Weighting the particles by that normaliser restores it (Skreta et al. 2025).
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from leastsurprise import progress
from leastsurprise.errors import InputError
from leastsurprise.guidance import checks
from leastsurprise.guidance.denoising import scores
from leastsurprise.resampling import effective_size, normalise, resample

Floats: TypeAlias = NDArray[np.float64]
Score: TypeAlias = Callable[[Floats, float], ArrayLike]

# The range that models of data with a spread near 1 are commonly trained on.
_SIGMA_MAX, _SIGMA_MIN = 80.0, 0.002
_MOST_WIDENINGS = 24


@dataclass(frozen=True)
class Sample:
    """Equally weighted draws, and how much of their variety survived the correction.

    Attributes
    ----------
    draws : ndarray
        Read-only, of the shape asked for.
    ess : float
        The lowest effective sample size that the weights reached at any step.
    ancestors : int
        How many of the starting particles have descendants among the draws.
    """

    draws: Floats
    ess: float
    ancestors: int


def sample(
    prior_score: Score,
    conditional_score: Score,
    *,
    shape: int | Sequence[int],
    gamma: float,
    steps: int = 1000,
    corrected: bool = False,
    seed: int | np.random.Generator | None = None,
    sigma_max: float | None = None,
    sigma_min: float | None = None,
    interval: tuple[float, float] | None = None,
    budget: float | None = None,
    rescale: float = 0.0,
) -> Sample:
    """Draw from a guided diffusion model.

    Parameters
    ----------
    prior_score, conditional_score : callable
        ``score(x, sigma)`` is the gradient of the log density of data + sigma · noise, at a NumPy
        array `x` of the given shape.
    shape : int or tuple of int
        The number of draws, then the shape of each.
    gamma : float
        0 gives the prior, 1 the conditional, and more exaggerates the condition.
    steps : int
        The number of Euler–Maruyama steps. Each calls both functions once.
    corrected : bool
        Weight and resample, to reach prior · (conditional / prior)^gamma. This works in low
        dimension only: check `ancestors`.
    seed : int or Generator, optional
        Makes the draws repeatable.
    sigma_max, sigma_min : float, optional
        The first and last noise levels. The defaults are 80 and 0.002, widened if the scores show
        that the data's scale needs it.
    interval, budget, rescale : optional
        As in `scores`, at each step. They change the target, so `corrected` refuses them.

    Examples
    --------
    Tempering N(0, 2) toward N(0, 1) with gamma = 2 gives the variance 2/3.

    >>> def normal(variance):
    ...     return lambda x, sigma: -x / (variance + sigma**2)
    >>> result = sample(normal(2), normal(1), shape=2000, gamma=2, corrected=True, seed=1)
    >>> print(result.draws.var().round(1))
    0.7
    """
    gamma, steps = checks.number("gamma", gamma), checks.count("steps", steps)
    if corrected and (interval is not None or budget is not None or rescale):
        raise InputError(
            "corrected=True needs a constant gamma: drop interval, budget and rescale."
        )
    guide = partial(scores, gamma=gamma, interval=interval, budget=budget, rescale=rescale)
    functions = {"prior_score": prior_score, "conditional_score": conditional_score}
    if not all(map(callable, functions.values())):
        raise InputError("prior_score and conditional_score must be functions of (x, sigma).")
    rng = np.random.default_rng(seed)
    noise = rng.standard_normal(_sizes(shape))
    sigmas = _noise_levels(functions, noise, steps, sigma_max, sigma_min)
    x, family = sigmas[0] * noise, _Family(len(noise), rng)
    for step, (sigma, following) in enumerate(pairwise(sigmas), start=1):
        prior, conditional = (s.reshape(len(x), -1) for s in _evaluate(functions, x, sigma))
        variance = sigma**2 - following**2
        drift = guide(prior, conditional, sigma=sigma, step_variance=variance).reshape(x.shape)
        x = x + variance * drift + math.sqrt(variance) * rng.standard_normal(x.shape)
        if corrected:
            gap = np.square(conditional - prior).sum(axis=1)
            x = x[family.weigh(gamma * (gamma - 1) * variance * gap / 2, last=step == steps)]
        progress.advance("Sampling", step / steps)
    x.flags.writeable = False
    return Sample(x, family.lowest_ess, len(np.unique(family.ancestors)))


class _Family:
    """The particles' weights and descent."""

    def __init__(self, size: int, rng: np.random.Generator) -> None:
        self.log_weights = np.zeros(size)
        self.ancestors = np.arange(size)
        self.lowest_ess = float(size)
        self.rng = rng

    def weigh(self, increments: Floats, last: bool) -> NDArray[np.intp] | slice:
        """Add to the log weights, and return the particles to go on with."""
        self.log_weights += increments
        weights, _ = normalise(self.log_weights)
        ess = effective_size(weights)
        self.lowest_ess = min(self.lowest_ess, ess)
        if ess >= len(weights) / 2 and not last:
            return slice(None)
        # Shuffled, so that any slice of the draws is a fair sample.
        kept = self.rng.permutation(resample(weights, len(weights), self.rng))
        self.log_weights[:] = 0
        self.ancestors = self.ancestors[kept]
        return kept


def _sizes(shape: int | Sequence[int]) -> list[int]:
    sizes = shape if isinstance(shape, Sequence) and shape else [shape]
    return [checks.count("Each size in shape", size) for size in sizes]


def _evaluate(functions: dict[str, Score], x: Floats, sigma: float) -> list[Floats]:
    values = [np.asarray(score(x.copy(), sigma), dtype=float) for score in functions.values()]
    for name, value in zip(functions, values):
        if value.shape != x.shape:
            raise InputError(f"{name} must return the shape of x, {x.shape}; got {value.shape}.")
        if not np.isfinite(value).all():
            raise InputError(
                f"{name} is not finite at sigma = {sigma:.3g}. Check the function there, "
                "or narrow sigma_min and sigma_max."
            )
    return values


def _noise_levels(
    functions: dict[str, Score], noise: Floats, steps: int, high: float | None, low: float | None
) -> list[float]:
    """Return the falling, geometric noise levels, with defaults fitted to the data's scale."""
    high = _drowning_level(functions, noise) if high is None else checks.number("sigma_max", high)
    if low is None and high > 0:
        low = min(_SIGMA_MIN, high / 100, _finest_spread(functions, noise, high) / 50)
        low = max(low, 1e-14 * high)
    low = checks.number("sigma_min", low or 0)
    if not 0 < low < high:
        raise InputError(f"0 < sigma_min < sigma_max must hold; got {low:g} and {high:g}.")
    return [float(sigma) for sigma in np.geomspace(high, low, steps + 1)]


def _denoised(functions: dict[str, Score], noise: Floats, sigma: float) -> Floats:
    """Return E[data | x] under each function at x = sigma · noise, by Tweedie's formula."""
    return sigma * noise + sigma**2 * np.stack(_evaluate(functions, sigma * noise, sigma))


def _drowning_level(functions: dict[str, Score], noise: Floats) -> float:
    """Find a noise level that hides the data, so that pure noise is a fair start."""
    for sigma in _SIGMA_MAX * 4.0 ** np.arange(_MOST_WIDENINGS):
        reach = np.sqrt(np.square(_denoised(functions, noise, float(sigma))).mean(axis=1))
        if reach.max() < sigma / 16:
            return float(sigma)
    raise InputError(
        "A score must approach -x / sigma**2 as sigma grows, and these do not. "
        "If a model predicts the noise, pass -noise / sigma; else give sigma_max."
    )


def _finest_spread(functions: dict[str, Score], noise: Floats, sigma: float) -> float:
    """Estimate the smallest sd of a coordinate: E[data | x] has the slope variance / σ² far out."""
    rise = (_denoised(functions, noise, sigma) - _denoised(functions, -noise, sigma)) / 2
    slopes = np.linalg.norm(rise, axis=1) / np.linalg.norm(sigma * noise, axis=0)
    return sigma * math.sqrt(slopes.min())
