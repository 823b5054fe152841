"""Weighted particles, and how far they can be trusted.

The particles come in independent replicates. The weights sum to an estimate of the normaliser,
and the spread of the replicates' sums is its error bar, however the particles within a replicate
depend on each other.
"""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from leastsurprise.distributions.particles.mixture import Labels
from leastsurprise.distributions.particles.pareto import RELIABLE_K, smooth
from leastsurprise.resampling import effective_size, normalise
from leastsurprise.solver.blocks import Floats

REPLICATES = 16
_STUDENT = 2.131 / 1.960  # t(15) over the normal at 97.5%: the spread is itself an estimate
_NEGLIGIBLE_SHARE = 1e-3


@dataclass(frozen=True)
class Cloud:
    """Rows of values, their log weights, and the replicate that each belongs to.

    `steps` is the log ratio of the update at hand, whether or not the weights hold it yet.
    """

    values: Floats
    log_weights: Floats
    replicates: Labels
    steps: Floats

    def __len__(self) -> int:
        return len(self.log_weights)

    def take(self, rows: Any) -> "Cloud":
        return Cloud(*(getattr(self, field.name)[rows] for field in fields(self)))

    def tilted(self, log_ratios: Floats | float) -> "Cloud":
        return replace(self, log_weights=self.log_weights + log_ratios)

    def stepped(self) -> "Cloud":
        """Apply the steps to the weights, and drop the rows that they rule out."""
        alive = self.steps > -np.inf
        return self.tilted(self.steps) if alive.all() else self.tilted(self.steps).take(alive)

    @property
    def weights(self) -> Floats:
        return self._normalised[0]

    @property
    def log_total(self) -> float:
        return self._normalised[1]

    @cached_property
    def ess(self) -> float:
        return effective_size(self.weights) if len(self) else 0.0

    @cached_property
    def pareto_k(self) -> float:
        """The shape of the weights' tail.

        A fit sees only shape, so ripples on all but equal weights can give any k. Where no
        particle holds much, k is at most that of a tail which would reach the largest weight.
        """
        fitted, largest = smooth(self.log_weights)[1], float(self.weights.max())
        if largest < _NEGLIGIBLE_SHARE:
            return min(fitted, 1 + float(np.log(largest) / np.log(len(self))))
        return fitted

    @property
    def errors(self) -> Floats:
        """Each replicate's part in the error of `log_total`; their norm is the standard error."""
        sums = np.bincount(self.replicates, self.weights, REPLICATES)
        return (sums - 1 / REPLICATES) * _STUDENT * float(np.sqrt(REPLICATES / (REPLICATES - 1)))

    def is_sound(self, least_ess: float) -> bool:
        """Whether enough particles count, and the weights' tail is light or holds very little."""
        if self.ess < least_ess:
            return False
        return bool(self.weights.max() < _NEGLIGIBLE_SHARE or self.pareto_k < RELIABLE_K)

    @cached_property
    def _normalised(self) -> tuple[Floats, float]:
        return normalise(self.log_weights)


def join(*clouds: Cloud) -> Cloud:
    """Put clouds together; the result's total is the sum of theirs."""
    names = (field.name for field in fields(Cloud))
    return Cloud(*(np.concatenate([getattr(cloud, name) for cloud in clouds]) for name in names))
