"""What the samplers aim at: prior × exp(settled + β · step), for β from 0 to 1."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from leastsurprise.distributions.particles.proposal import Proposal
from leastsurprise.distributions.particles.space import Space, Variables
from leastsurprise.solver.blocks import Flags, Floats

LogRatio = Callable[[Variables], Floats]


@dataclass(frozen=True)
class Target:
    """A prior, the log ratios of earlier updates, and the log ratio of this one."""

    space: Space
    settled: tuple[LogRatio, ...]
    step: LogRatio

    def at(self, points: Floats, proposal: Proposal) -> tuple[Floats, Floats, Floats, Floats]:
        """Return the values, the log prior, and the settled and new log ratios at `points`.

        No ratio is asked about a point that the prior or an earlier update has ruled out.
        """
        values, log_prior = proposal.place(points)
        settled = total(self.space, self.settled, values, log_prior > -np.inf)
        return values, log_prior, settled, total(self.space, [self.step], values, settled > -np.inf)


def total(
    space: Space, ratios: Iterable[LogRatio], values: Floats, alive: Flags | None = None
) -> Floats:
    """Sum log ratios over the rows that are alive; the rest get −inf."""
    rows = np.arange(len(values)) if alive is None else np.flatnonzero(alive)
    sums = np.full(len(values), -np.inf)
    sums[rows] = 0.0
    variables = None
    for ratio in ratios:
        if not len(rows):
            break
        variables = variables or space.variables(values[rows])
        sums[rows] += (found := ratio(variables))
        if found.min() == -np.inf:
            rows, variables = rows[found > -np.inf], None
    return sums
