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
from leastsurprise.solver.newton import Finish, Start, minimise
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


def highest(dual: Dual, ratio: Ratio, precision: float = 1e-9) -> tuple[float, Tilt]:
    """The ratio's greatest value, without its shift, and a tilt toward the rows that give it.

    The value is good to about four digits of the range. It is NaN if the bottom must be zero.
    The pull on the statistic comes from a measurement far beyond what it can reach.
    """
    if dual.bounds is None and not len(dual.given) and ratio.bottom is None:
        return dual.rows.reach(Tilt(ratio.top)), Tilt(ratio.top)
    pulled = _pulled(dual, ratio, 0.0, None, 0.0)
    start = begin(pulled)
    point = minimise(pulled, start, refute=False).point
    if (
        ratio.bottom is not None
        and not ratio.bottom @ point.evaluation.means[: len(ratio.top)] > 1e-8
    ):
        return nan, pulled.tilt(point.multipliers)
    first = best = ratio.quotient(point.evaluation.means)
    if ratio.bottom is not None:
        start = begin(_pulled(dual, ratio, best, None, 0.0))
    spread, gain = float(start.scale[len(dual.given)]), np.inf
    start, drift = start._replace(rounding=precision * start.scale), 0.0 * point.multipliers
    for pull in _PULLS:
        progress.advance("Finding what can be reached")
        aim = (best if ratio.bottom is None else 0.0) + 100 * spread
        pulled = _pulled(dual, ratio, best, aim, 100 * spread * spread / pull)
        # The multipliers become linear in the pull, so extrapolate them. Early on that overshoots.
        finish = _from(pulled, start, point.multipliers + 4 * drift)
        if not finish.solved and drift.any():
            finish = _from(pulled, start, point.multipliers)
        if not finish.solved:
            break
        drift, point = finish.point.multipliers - point.multipliers, finish.point
        value = ratio.quotient(point.evaluation.means)
        travelled = value - first
        settled = pull > 200 and value - best <= 1e-4 * travelled and gain <= 1e-2 * travelled
        best, gain = max(best, value), value - best
        if settled or (pull > 1e4 and not travelled > 10 * precision * spread):
            break
    return best, pulled.tilt(point.multipliers)


def _from(dual: Dual, units: Start, multipliers: Floats) -> Finish:
    guess = dual.at(dual.constraints.admissible(multipliers), curved=True)
    assert guess.curvature is not None
    return minimise(dual, units._replace(point=guess, curvature=guess.curvature), 60, False)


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
