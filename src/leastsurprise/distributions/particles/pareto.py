"""Pareto-smoothed importance weights (Vehtari et al. 2024), by way of arviz-stats."""

import numpy as np
from numpy.typing import NDArray

from leastsurprise.resampling import normalise

RELIABLE_K = 0.7
FEWEST_DRAWS = 25  # a fifth of them make the tail, and a fit needs five


def smooth(log_weights: NDArray[np.float64]) -> tuple[NDArray[np.float64], float]:
    """Return smoothed weights that sum to 1, and the shape k of the raw weights' tail.

    The weights have 1/k moments, so their mean is unreliable above k = 0.7. Where the largest
    weights are tied there is no tail to fit, and k is 0. Too few draws give infinity.
    """
    weights = normalise(log_weights)[0]
    alive = np.flatnonzero(weights)
    if len(alive) < FEWEST_DRAWS:
        return weights, np.inf
    tail = int(min(len(alive) / 5, 3 * np.sqrt(len(alive))))
    largest = np.sort(np.partition(log_weights[alive], -tail - 1)[-tail - 1 :])
    if largest[tail // 4 + 1] - largest[0] < 1e-12:
        return weights, 0.0
    from arviz_stats.base import array_stats

    with np.errstate(all="ignore"):
        smoothed, k = array_stats.psislw(-log_weights[alive])  # it negates its input
    weights[alive] = np.exp(smoothed)
    return weights, float(k) if np.isfinite(k) else np.inf
