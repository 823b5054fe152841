"""A distribution fitted to particles: a chart, the bends that straighten it, and a mixture."""

from dataclasses import dataclass, replace

import numpy as np

from leastsurprise.distributions.particles.bends import Bend, restore, straighten
from leastsurprise.distributions.particles.fitting import fit_mixture
from leastsurprise.distributions.particles.mixture import GUARDED, Labels, Mixture, Tails
from leastsurprise.distributions.particles.space import Chart, Space
from leastsurprise.errors import NoDistribution
from leastsurprise.solver.blocks import Floats

_RUNAWAY = 1e50


@dataclass(frozen=True)
class Proposal:
    """The mixture lives on straightened points."""

    space: Space
    chart: Chart
    bends: tuple[Bend, ...]
    mixture: Mixture

    def place(self, points: Floats) -> tuple[Floats, Floats]:
        """Return the values at straightened points, and the prior's log density there."""
        points, log_volume = restore(points, self.bends)
        values, log_prior = self.space.place(points, self.chart)
        return values, log_prior + log_volume

    def with_tails(self, tails: Tails) -> "Proposal":
        return replace(self, mixture=replace(self.mixture, tails=tails))


@dataclass(frozen=True)
class Sample:
    """Weighted rows of values, and the groups (groups × rows) that an earlier fit put them in."""

    values: Floats
    weights: Floats
    members: Floats

    def fit(self, space: Space, rng: np.random.Generator) -> tuple[Proposal, Floats, Floats]:
        """Return a proposal, and the sample's straightened points and log prior under it."""
        shares = self.weights / self.weights.sum()
        chart, points, log_prior = space.locate(self.values, shares, rng)
        if not abs(points).max() < _RUNAWAY:
            raise NoDistribution(
                "The particles ran off to infinity, so the posterior is improper: the "
                "log-likelihood grows faster than the prior falls. Check its sign."
            )
        bends, points, log_volume = straighten(points, shares)
        mixture = replace(fit_mixture(points, shares, self.members), tails=GUARDED)
        return Proposal(space, chart, bends, mixture), points, log_prior + log_volume


def thin(weights: Floats, size: int, rng: np.random.Generator) -> tuple[Labels, Floats]:
    """Keep about `size` rows at most, each once: return them and their new weights.

    Light rows are dropped at random, and those that stay take up their weight.
    """
    level = weights.sum() / size
    rows = np.flatnonzero(weights > level * rng.random(len(weights)))
    return rows, np.maximum(weights[rows], level)
