"""Take steps until the curved limits and the first-order conditions hold.

A step is kept if it lowers cost + penalty·violation. After one that does not, or whose tangents are
out of reach, steps are shortened and the tangents softened, which always gives descent.
"""

from math import inf

import numpy as np

from leastsurprise import progress
from leastsurprise.distributions.nonlinear.program import FINE, State
from leastsurprise.distributions.nonlinear.step import Step
from leastsurprise.errors import NotConverged
from leastsurprise.solver.blocks import Floats
from leastsurprise.solver.newton import Unreachable

TOLERANCE = 5e-10
_MOST_STEPS = 150
_LEAST_CAUTION, _MOST_CAUTION = 0.05, 1e9
_HOPELESS = 1e6  # nats of penalty, far beyond any divergence


def units_at(state: State) -> Floats:
    """A scale for each curved limit: its spread, or if its tangent is flat, its miss."""
    fallback = np.where(state.misses == 0, 1.0, np.abs(state.misses))
    return np.where(state.spreads > 1e-7 * np.abs(state.misses), state.spreads, fallback)


class Descent:
    """The way down from one start.

    Attributes
    ----------
    state : State
        The latest that was kept.
    residual : float
        Of its first-order conditions; infinite until a step has been taken on the present rows.
    """

    def __init__(self, state: State, units: Floats) -> None:
        self.state, self.units, self.residual = state, units, inf
        self._caution, self._penalty, self._soft, self._least = 0.0, 0.0, False, inf
        self._stale = False

    @property
    def solved(self) -> bool:
        return self.state.fine and self.residual <= TOLERANCE

    def carry(self, state: State) -> None:
        """Go on from a state of slightly different rows, which no step is compared with."""
        self.state, self.residual, self._least, self._stale = state, inf, inf, True
        self._caution, self._penalty, self._soft = 0.0, 0.0, False

    def run(self, tolerance: float = TOLERANCE) -> bool:
        """Step until the residual is this small. Returns whether that was reached."""
        for _ in range(_MOST_STEPS):
            if self.solved or TOLERANCE < tolerance >= self.residual:
                return True
            progress.advance("Meeting non-linear facts")
            violation = self.state.violation(self.units)
            if self._caution > _MOST_CAUTION or self._penalty * violation > _HOPELESS:
                break
            trial = self._attempt(violation, tolerance)
            if trial is not None and self._keep(trial, violation):
                self._soft &= trial.violation(self.units) > 0.5 * violation or self._caution > 1
                self._caution = self._caution / 4 if self._caution > _LEAST_CAUTION else 0.0
            else:
                self._caution = max(4 * self._caution, 4 * _LEAST_CAUTION) * (
                    self._soft or bool(trial)
                )
                self._soft = True
        return False

    def _attempt(self, violation: float, tolerance: float) -> State | None:
        softness: Floats | float = 0.0
        if self._soft:
            # r² / 2·slack then touches penalty·|r| from above, so it lowers the merit too.
            self._penalty = self._penalty or min(violation, 1.0) or 1.0
            softness = self.units**2 * max(violation, 1e-6 * self._stale) / self._penalty
        # A step leaves about the square of the residual, so there is no use in solving it better.
        left = min(self.residual, 1.0) ** 2 if self.residual < inf else tolerance
        precision = FINE if left < 1e-6 and tolerance <= TOLERANCE else min(1e-3 * left, 1e-5)
        if self._soft or (self.residual == inf and not self.state.pulls.any()):
            precision = min(precision, 1e-7)
        try:
            step = Step(self.state, max(precision, FINE), self._caution, softness)
            trial = step.take(far=self.residual > 0.02)
        except (Unreachable, NotConverged, np.linalg.LinAlgError):
            return None
        return trial if trial.defined else None

    def _keep(self, trial: State, violation: float) -> bool:
        state, after = self.state, trial.violation(self.units)
        hard = state.program.slack == 0
        pull = float(np.linalg.norm(trial.pulls * self.units * hard))
        penalty = max(2 * pull, 0.5 * self._penalty)
        gain = state.cost - trial.cost + penalty * (violation - after)
        residual = trial.residual(self.units)
        # Near the optimum a good step can raise the merit, through the limits' curvature.
        closing = residual < 0.5 * self._least < 0.05 or residual <= TOLERANCE
        if not (self._stale or closing or gain > 0):
            return False
        self.state, self.residual, self._stale = trial, residual, False
        self._penalty, self._least = max(3 * pull, 0.5 * self._penalty), min(self._least, residual)
        return True
