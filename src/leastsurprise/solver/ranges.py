"""How low and how high a statistic can go under some constraints.

That is a linear program, and the limit of the solver's own problem as the statistic's multiplier
grows. So the same solver finds it, on any kind of rows and under bounds.
"""

from math import nan
from typing import NamedTuple

import numpy as np

from leastsurprise import progress
from leastsurprise.solver.blocks import Floats
from leastsurprise.solver.constraints import Constraints
from leastsurprise.solver.dual import Dual
from leastsurprise.solver.newton import Unreachable, minimise
from leastsurprise.solver.starts import begin
from leastsurprise.solver.tilt import Tilt

_PULLS = 4.0 ** np.arange(15)  # the multiplier, in inverse standard deviations


class Ratio(NamedTuple):
    """shift + (top·m) / (bottom·m), for the features' means m. A bottom of None is 1."""

    top: Floats
    bottom: Floats | None = None
    shift: float = 0.0

    def quotient(self, means: Floats) -> float:
        means = means[: len(self.top)]
        return float(self.top @ means / (1.0 if self.bottom is None else self.bottom @ means))


def reachable(dual: Dual, ratio: Ratio) -> tuple[float, float]:
    """The range, to about five digits of its width. NaN if the ratio's bottom must be zero."""
    try:
        if dual.bounds is None and not len(dual.given) and ratio.bottom is None:
            low, high = -dual.rows.reach(Tilt(-ratio.top)), dual.rows.reach(Tilt(ratio.top))
        else:
            low, high = -_highest(dual, ratio._replace(top=-ratio.top)), _highest(dual, ratio)
    except Unreachable:
        return nan, nan
    return low + ratio.shift, high + ratio.shift


def _highest(dual: Dual, ratio: Ratio) -> float:
    """Pull ever harder, by a measurement that lies far beyond what the statistic can reach."""
    idle = _pulled(dual, ratio, 0.0, None, 0.0)
    start = begin(idle)
    finish = minimise(idle, start)
    first = best = ratio.quotient(finish.point.evaluation.means)
    multipliers, place = finish.point.multipliers, len(dual.given)
    if ratio.bottom is not None:
        if not ratio.bottom @ finish.point.evaluation.means[: len(ratio.top)] > 1e-8:
            return nan
        start = begin(_pulled(dual, ratio, best, None, 0.0))
    spread, gain = float(start.scale[place]), np.inf
    for pull in _PULLS:
        progress.advance("Finding what can be reached")
        aim = (best if ratio.bottom is None else 0.0) + 100 * spread
        pulled = _pulled(dual, ratio, best, aim, 100 * spread * spread / pull)
        point = pulled.at(multipliers, curved=True)
        assert point.curvature is not None
        loose = start._replace(point=point, curvature=point.curvature, rounding=1e-9 * start.scale)
        finish = minimise(pulled, loose, most_steps=60)
        if not finish.solved:
            break
        value = ratio.quotient(finish.point.evaluation.means)
        travelled = value - first
        settled = pull > 200 and value - best <= 1e-5 * travelled and gain <= 1e-2 * travelled
        if settled or (pull > 1e4 and not travelled > 1e-8 * spread):
            return max(best, value)
        best, gain = max(best, value), value - best
        multipliers = finish.point.multipliers * (4 if pull > 1 else 1)
    return best


def _pulled(dual: Dual, ratio: Ratio, level: float, aim: float | None, slack: float) -> Dual:
    """Add a constraint on top − level·bottom (Dinkelbach's form of a ratio); idle if no aim."""
    given = dual.given
    row = ratio.top if ratio.bottom is None else ratio.top - level * ratio.bottom
    if isinstance(given.matrix, np.ndarray):
        matrix = np.vstack([given.matrix, row])
    else:
        from scipy import sparse

        matrix = sparse.vstack([given.matrix, sparse.csr_array(row[None])], format="csr")
    constraints = Constraints(
        np.append(given.lower, -np.inf if aim is None else aim),
        np.append(given.upper, np.inf if aim is None else aim),
        matrix,
        np.append(np.zeros(len(given)) if given.slack is None else given.slack, slack),
        np.append(given.noise, 0.0),
    )
    return Dual(dual.rows, constraints, dual.bounds)
