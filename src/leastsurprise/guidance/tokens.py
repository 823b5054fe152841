"""Guide a distribution over tokens, within a budget of nats.

With r = log(conditional / prior) and t = γ − 1, the guided distribution is the conditional one
tilted by exp(t·r). Its KL from the conditional grows with |t|, at the rate |t| · Var(r).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from leastsurprise.errors import InputError
from leastsurprise.guidance import checks
from leastsurprise.guidance.arrays import Array, branches, log_ratio, namespace, widened

_MOST_ITERATIONS = 100
_MASKING_GAP = 1e6  # so far below a row's top, a logit is a stand-in for -inf such as -1e9


def logits(
    prior: Array,
    conditional: Array,
    *,
    gamma: float,
    budget: float | None = None,
    weights: Sequence[float] | None = None,
) -> Array:
    """Return the log-probabilities of prior · (conditional / prior)^gamma.

    Parameters
    ----------
    prior, conditional : array or tensor
        Logits without and with the condition, with tokens along the last axis. They need not be
        normalised. A token that either one masks, by -inf, the lowest number of its type or a
        stand-in such as -1e9, stays masked.
    gamma : float
        0 gives the prior, 1 the conditional, and more exaggerates the condition.
    budget : float, optional
        Move `gamma` toward 1, row by row, until KL(guided ‖ conditional) is at most this many nats.
    weights : sequence of float, optional
        Make `conditional` a list of conditions, which combine as
        prior · Π (condition / prior)^weight. A negative weight steers away from its condition.

    Returns
    -------
    array or tensor
        Normalised log-probabilities on the inputs' device. Half precision comes back as float32.

    Examples
    --------
    >>> import numpy as np
    >>> prior, conditional = np.log([0.5, 0.3, 0.2]), np.log([0.2, 0.3, 0.5])
    >>> np.exp(logits(prior, conditional, gamma=2)).round(3)
    array([0.049, 0.184, 0.767])
    >>> np.exp(logits(prior, conditional, gamma=2, budget=0.05)).round(3)
    array([0.107, 0.249, 0.644])
    """
    path = Path.between(prior, conditional, weights)
    gammas = path.affordable(checks.number("gamma", gamma), checks.nats(budget))
    return path.at(gammas).log_probabilities


@dataclass(frozen=True)
class Point:
    """Guided log-probabilities, with each row's KL from the conditional and variance of r."""

    log_probabilities: Array
    kl: Array
    variance: Array


@dataclass(frozen=True)
class Path:
    """The guided distributions of some rows, as a function of γ."""

    start: Array  # the log conditional, -inf where any branch masks the token
    ratio: Array  # r, and 0 where masked

    @classmethod
    def between(
        cls, prior: Array, conditional: Array, weights: Sequence[float] | None = None
    ) -> "Path":
        """Check the logits of the branches, and join them."""
        given, weights = branches(prior, conditional, weights)
        xp = namespace(given[0])
        masks = [_masks(branch) for branch in given]
        masked = sum(masks) > 0
        base, *conditions = (xp.where(m, 0, branch) for m, branch in zip(masks, widened(given)))
        if not all(xp.isfinite(branch).all() for branch in (base, *conditions)):
            raise InputError("The logits hold NaN or +inf. If the model overflowed, use float32.")
        if xp.all(masked, axis=-1).any():
            raise InputError("Every token of a row is masked by the prior or by the conditional.")
        ratio = log_ratio(base, conditions, weights)
        if weights == [1.0]:
            # What only the prior masks still belongs to the conditional, so it counts in the KL.
            start = _log_softmax(xp.where(masks[1], -math.inf, conditions[0]))
        else:
            start = _log_softmax(xp.where(masked, -math.inf, base + ratio))
        start = xp.where(masked, -math.inf, start)
        # Centring keeps an offset between unnormalised logits from costing digits of the KL.
        return cls(start, xp.where(masked, 0, ratio - _total(xp.exp(start) * ratio)))

    def at(self, gammas: Array) -> Point:
        """Tilt each row by its own γ."""
        xp = namespace(self.start)
        guided = _log_softmax(self.start + (gammas - 1) * self.ratio)
        probabilities = xp.exp(guided)
        live = probabilities > 0
        gain = xp.where(live, guided, 0) - xp.where(live, self.start, 0)
        deviation = xp.where(live, self.ratio - _total(probabilities * self.ratio), 0)
        kl = xp.clip(_total(probabilities * gain), 0, None)
        return Point(guided, kl, _total(probabilities * deviation**2))

    def affordable(self, gamma: float, budget: float | None) -> Array:
        """Return each row's γ nearest to `gamma` that keeps to the budget, as a column."""
        xp = namespace(self.start)
        wanted = xp.full_like(self.start[..., :1], gamma)
        if budget is None:
            return wanted
        fits = self.at(wanted).kl <= budget
        if fits.all():
            return wanted
        return self._spend(budget, xp.where(fits, wanted, 1), wanted, math.copysign(1, gamma - 1))

    def _spend(self, budget: float, within: Array, beyond: Array, sign: float) -> Array:
        """Narrow each row's bracket by Newton's method on √KL, which is nearly linear in γ."""
        xp = namespace(self.start)
        precision = xp.finfo(self.start.dtype)
        # Aim just under the budget, so that rounding cannot take the true KL over it.
        slack = float(precision.eps) ** 0.7 * (1 + budget)
        target = max(budget - slack, 0)
        trial = within
        for _ in range(_MOST_ITERATIONS):
            point = self.at(trial)
            fits = point.kl <= target + slack / 2
            within, beyond = xp.where(fits, trial, within), xp.where(fits, beyond, trial)
            done = (abs(point.kl - target) <= slack / 2) | (
                abs(beyond - within) <= 2 * precision.eps * (1 + within)
            )
            if done.all():
                break
            # d√KL/d|t| = |t|·Var / 2√KL, which tends to √(Var/2) at t = 0.
            root = xp.sqrt(point.kl)
            slope = abs(trial - 1) * point.variance / (2 * root + precision.eps)
            slope = xp.where(trial == 1, xp.sqrt(point.variance / 2), slope)
            newton = trial + sign * (math.sqrt(target) - root) / (slope + precision.eps)
            inside = (sign * (newton - within) > 0) & (sign * (beyond - newton) > 0)
            trial = xp.where(done, trial, xp.where(inside, newton, (within + beyond) / 2))
        return within


def _masks(branch: Array) -> Array:
    xp, (wide,) = namespace(branch), widened([branch])
    far_below = wide < xp.amax(wide, axis=-1, keepdims=True) - _MASKING_GAP
    return far_below | (branch <= xp.finfo(branch.dtype).min)


def _total(values: Array) -> Array:
    return namespace(values).sum(values, axis=-1, keepdims=True)


def _log_softmax(values: Array) -> Array:
    xp = namespace(values)
    shifted = values - xp.amax(values, axis=-1, keepdims=True)
    return shifted - xp.log(_total(xp.exp(shifted)))
