"""Problems about a density of one variable, graded on a fine rule or against a closed form."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from benchmarks.case import Grade

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(500)


@dataclass(frozen=True)
class PowerMoments:
    """The density of greatest entropy on (0, 1) is wanted with these means of x, x², and so on.

    An answer is a density function, or points with their probabilities.
    """

    targets: np.ndarray

    def grade(self, answer) -> Grade:
        if callable(answer):
            x, widths = (_NODES + 1) / 2, _WEIGHTS / 2
            shares = np.asarray(answer(x)) * widths
        else:
            x, widths, shares = answer
        shares = shares / shares.sum()
        powers = x[:, None] ** np.arange(1, len(self.targets) + 1)
        means = shares @ powers
        misses = np.abs(means - self.targets) / np.sqrt(shares @ (powers - means) ** 2)
        return Grade(float(misses.max()), float(stats.entropy(shares, widths)))


@dataclass(frozen=True)
class Chain:
    """A normal mean with a standard normal prior, updated by one observation at a time.

    An answer is the posterior's mean and standard deviation.
    """

    observations: np.ndarray

    def grade(self, answer) -> Grade:
        precision = 1 + len(self.observations)
        exact = np.array([self.observations.sum() / precision, precision**-0.5])
        return Grade(float(np.abs(np.array(answer) - exact).max() / exact[1]))


def two_humps(moments: int, seed: int) -> PowerMoments:
    """The moments of a mixture of beta(3, 9) and beta(12, 4); seed 0 mixes them 40 to 60."""
    share = 0.4 if seed == 0 else np.random.default_rng(seed).uniform(0.25, 0.75)
    low, high = stats.beta(3, 9), stats.beta(12, 4)
    orders = range(1, moments + 1)
    return PowerMoments(
        np.array([share * low.moment(k) + (1 - share) * high.moment(k) for k in orders])
    )


def chain(updates: int, seed: int) -> Chain:
    return Chain(np.random.default_rng(seed).normal(0.7, 1, updates))
