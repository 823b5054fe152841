"""Posteriors whose evidence is known, for `evidence.py`.

Each has independent normal priors about 0, and a log-likelihood of rows of parameters that is
written for either NumPy or JAX, so that every tool gets the same function.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import integrate, stats


@dataclass(frozen=True)
class Posterior:
    scales: np.ndarray  # the priors' standard deviations
    loglik: Callable  # (draws × parameters, array library) -> one value a draw
    log_evidence: float


def logistic(rows: int, count: int, log_evidence: float) -> Posterior:
    """A regression on correlated columns. Its evidence comes from long runs, not a formula."""
    rng = np.random.default_rng(0)
    x = (rng.normal(size=(rows, count)) + rng.normal(size=(rows, 1))) / np.sqrt(2)
    slopes = rng.normal(0, 2 / np.sqrt(count), count)
    y = rng.random(rows) < 1 / (1 + np.exp(-x @ slopes))
    against = np.ascontiguousarray(x.T * np.where(y, -1, 1))
    return Posterior(
        np.full(count, 2.5), lambda b, xp: -xp.logaddexp(0, b @ against).sum(-1), log_evidence
    )


def skewed() -> Posterior:
    """The log rates behind five small Poisson counts."""
    counts = np.array([0.0, 1, 0, 2, 1])
    exact = sum(_log_mean(lambda r, k=k: np.exp(k * r - np.exp(r)), 3) for k in counts)
    return Posterior(np.full(5, 3.0), lambda r, xp: (counts * r - xp.exp(r)).sum(-1), exact)


def curved() -> Posterior:
    """Three bananas, each of which holds one parameter near another's square."""

    def loglik(t, xp):
        return _normal(t[..., 3:], t[..., :3] ** 2 - 1, 0.1, xp).sum(-1)

    exact = 3 * _log_mean(lambda a: stats.norm.pdf(a**2 - 1, 0, np.hypot(2, 0.1)), 2)
    return Posterior(np.full(6, 2.0), loglik, exact)


def two_modes() -> Posterior:
    """Two modes in four dimensions, far apart, of unequal mass and width."""
    modes = [(0.2, -1, 0.05), (0.8, 1, 0.1)]

    def loglik(t, xp):
        return xp.logaddexp(*(np.log(p) + _normal(t, m, sd, xp).sum(-1) for p, m, sd in modes))

    exact = np.log(sum(p * stats.norm.pdf(m, 0, np.hypot(1, sd)) ** 4 for p, m, sd in modes))
    return Posterior(np.ones(4), loglik, exact)


def funnel() -> Posterior:
    """Neal's funnel in ten dimensions, hidden in the likelihood where no tool can undo it."""

    def loglik(t, xp):
        return _normal(t[..., 1:], 0, xp.exp(t[..., :1] / 2), xp).sum(-1)

    exact = _log_mean(lambda v: stats.norm.pdf(0, 0, np.sqrt(25 + np.exp(v))) ** 9, 3)
    return Posterior(np.array([3.0] + 9 * [5.0]), loglik, exact)


def _normal(x, mean, sd, xp):
    return -0.5 * ((x - mean) / sd) ** 2 - xp.log(sd) - 0.5 * np.log(2 * np.pi)


def _log_mean(function: Callable[[float], float], sd: float) -> float:
    """log E[function(x)] for x ~ N(0, sd), by quadrature."""
    mean, _ = integrate.quad(
        lambda x: function(x) * stats.norm.pdf(x, 0, sd), -12 * sd, 12 * sd, epsabs=0, limit=200
    )
    return float(np.log(mean))


LOGISTIC = {
    "logistic-10": logistic(500, 10, -240.16801),
    "logistic-25": logistic(1000, 25, -517.4548),
}
NON_GAUSSIAN = {
    "skewed": skewed(),
    "curved": curved(),
    "two-modes": two_modes(),
    "funnel": funnel(),
}
