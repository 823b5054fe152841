"""A prior, the updates so far, and a cloud that follows their product."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from leastsurprise.distributions.particles.cloud import Cloud
from leastsurprise.distributions.particles.sampling import draw_target
from leastsurprise.distributions.particles.space import Space
from leastsurprise.distributions.particles.target import LogRatio, Target
from leastsurprise.errors import InputError
from leastsurprise.facts.columns import Columns
from leastsurprise.facts.source import Table
from leastsurprise.solver.blocks import Floats

FRESH_SHARE = 1 / 4  # of the particles, as an effective size, below which they are drawn anew
_WITNESSES = 4


@dataclass(frozen=True)
class _Settled:
    """An earlier update's log ratio, with what it gave then for a few particles."""

    ratio: LogRatio
    values: Floats
    gave: Floats


@dataclass(frozen=True)
class State:
    """The cloud's total estimates the normaliser of the prior times every settled ratio."""

    space: Space
    size: int
    cloud: Cloud
    settled: tuple[_Settled, ...] = ()

    @cached_property
    def table(self) -> Table:
        """The particles as rows for the solver and for statistics."""
        columns = Columns(self.space.variables(self.cloud.values))
        return Table(columns, log_prior=self.cloud.log_weights - self.cloud.log_total)

    def at(self, ratio: LogRatio, values: Floats) -> Floats:
        return ratio(self.space.variables(values))

    def target(self, step: LogRatio) -> Target:
        """Aim at this distribution times exp(step)."""
        return Target(self.space, self.ratios(), step)

    def ratios(self) -> tuple[LogRatio, ...]:
        """Return the earlier updates' log ratios, having checked that they are as they were."""
        for earlier in self.settled:
            if not np.allclose(self.at(earlier.ratio, earlier.values), earlier.gave, 1e-6, 1e-6):
                raise InputError(
                    "An earlier log-likelihood no longer gives the values it gave. It is called "
                    "again when the particles move, so it must not be random, nor read data that "
                    "changes. In a loop, bind the batch: lambda mu, batch=batch: ..."
                )
        return tuple(earlier.ratio for earlier in self.settled)

    def redraw(self, step: LogRatio, start: Cloud, rng: np.random.Generator) -> Cloud:
        """Draw a fresh cloud for this distribution times exp(step), tempering from `start`."""
        return draw_target(self.target(step), start, self.size, rng)

    def is_fresh(self, cloud: Cloud) -> bool:
        return cloud.is_sound(FRESH_SHARE * self.size)

    def then(self, step: LogRatio, cloud: Cloud) -> "State":
        """The state after an update whose result `cloud` follows."""
        values = cloud.values[np.argpartition(-cloud.log_weights, _WITNESSES)[:_WITNESSES]]
        settled = (*self.settled, _Settled(step, values, self.at(step, values)))
        return replace(self, cloud=cloud, settled=settled)
