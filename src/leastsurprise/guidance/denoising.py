"""Guide a diffusion model's prediction: prior + γ · (conditional − prior).

The rule is linear, so it is the same for scores, noise, velocities and denoised samples.
"""

import math
from collections.abc import Sequence

from leastsurprise.errors import InputError
from leastsurprise.guidance import checks
from leastsurprise.guidance.arrays import Array, branches, cast, log_ratio, namespace, widened


def scores(
    prior: Array,
    conditional: Array,
    *,
    gamma: float,
    weights: Sequence[float] | None = None,
    interval: tuple[float, float] | None = None,
    sigma: Array | None = None,
    budget: float | None = None,
    step_variance: float | None = None,
    rescale: float = 0.0,
) -> Array:
    """Return the guided score or noise prediction.

    Parameters
    ----------
    prior, conditional : array or tensor
        Predictions without and with the condition. The first axis counts samples, unless it is
        the only one.
    gamma : float
        0 gives the prior, 1 the conditional, and more exaggerates the condition.
    weights : sequence of float, optional
        Make `conditional` a list of conditions, which combine as
        prior + Σ weight · (condition − prior).
    interval : (low, high), optional
        Guide only where low <= `sigma` <= high, and return the conditional elsewhere.
    sigma : float or array, optional
        The noise level or timestep, in the units of `interval`: one value, or one a sample.
    budget : float, optional
        Move `gamma` toward 1, sample by sample, until the guided step is within this many nats of
        the conditional one. The predictions must be scores, and the step
        normal(x + `step_variance` · score, `step_variance`).
    step_variance : float, optional
        The variance of the step that `budget` limits.
    rescale : float
        How far, from 0 to 1, to bring each sample's standard deviation back to the conditional's.
        It comes last, so `budget` does not count it.

    Returns
    -------
    array or tensor
        On the device and in the precision of `conditional`, though computed in at least 32 bits.

    Examples
    --------
    >>> scores([0.0, 1.0], [1.0, 1.0], gamma=3)
    array([3., 1.])
    >>> scores([0.0, 1.0], [1.0, 1.0], gamma=3, interval=(0.3, 5), sigma=20)
    array([1., 1.])
    """
    given, weights = branches(prior, conditional, weights)
    base, *conditions = widened(given)
    ratio = log_ratio(base, conditions, weights)
    start = conditions[0] if weights == [1.0] else base + ratio
    push = (checks.number("gamma", gamma) - 1) * ratio
    if interval is not None:
        push = namespace(push).where(_inside(interval, sigma, push), push, 0)
    if (budget := checks.nats(budget)) is not None:
        push = _shortened(push, budget, step_variance)
    guided = start + push
    if rescale := checks.number("rescale", rescale, high=1):
        guided = guided * (1 + rescale * (_spread_ratio(start, guided) - 1))
    return _narrowed(guided, given[1])


def _sample_axes(array: Array) -> tuple[int, ...]:
    return tuple(range(1, array.ndim)) or (0,)


def _inside(interval: tuple[float, float], sigma: Array | None, like: Array) -> Array:
    """Say which samples lie in the interval, in a shape that broadcasts against `like`."""
    low, high = checks.bounds(interval)
    if sigma is None:
        raise InputError("interval= needs sigma=, the current noise level in the same units.")
    xp = namespace(like)
    levels = xp.asarray(sigma, dtype=like.dtype, device=like.device).reshape(-1)
    if len(levels) not in (1, len(like)) or xp.isnan(levels).any():
        raise InputError(f"sigma must be one number, or one for each of the {len(like)} samples.")
    return ((low <= levels) & (levels <= high)).reshape(-1, *[1] * (like.ndim - 1))


def _shortened(push: Array, budget: float, step_variance: float | None) -> Array:
    """Limit the KL between two normal steps of variance v, which is v · ‖push‖² / 2."""
    if step_variance is None:
        raise InputError("budget= needs step_variance=, the variance that this step removes.")
    xp = namespace(push)
    squares = xp.sum(push**2, axis=_sample_axes(push), keepdims=True)
    kl = checks.number("step_variance", step_variance) * squares / 2
    over = kl > budget
    return xp.where(over, push * (math.sqrt(budget) / xp.sqrt(xp.where(over, kl, 1))), push)


def _spread_ratio(conditional: Array, guided: Array) -> Array:
    """Return sd(conditional) / sd(guided) for each sample, or 1 where `guided` is constant."""
    xp, axes = namespace(guided), _sample_axes(guided)
    wanted, spread = (
        xp.std(array, axis=axes, correction=0, keepdims=True) for array in (conditional, guided)
    )
    rounding = 8 * xp.finfo(guided.dtype).eps * xp.amax(abs(guided), axis=axes, keepdims=True)
    varies = spread > rounding
    return xp.where(varies, wanted / xp.where(varies, spread, 1), 1)


def _narrowed(guided: Array, like: Array) -> Array:
    """Return to the precision of `like`, saturating what would overflow it."""
    if guided.dtype == like.dtype:
        return guided
    xp = namespace(guided)
    largest = float(xp.finfo(like.dtype).max)
    return cast(xp.where(xp.isinf(guided), guided, xp.clip(guided, -largest, largest)), like.dtype)
