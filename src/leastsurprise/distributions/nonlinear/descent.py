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
_LEAST_CAUTION, _MOST_CAUTION = 0.03, 1e7
_HOPELESS = 1e6  # nats of penalty, far beyond any divergence
_PATIENCE = 4
_NEAR = 0.5


def units_at(state: State) -> Floats:
    """A scale for each curved limit: its spread, or if its tangent is flat, its miss."""
    fallback = np.where(state.misses == 0, 1.0, np.abs(state.misses))
    return np.where(state.spreads > 1e-7 * np.abs(state.misses), state.spreads, fallback)


class Descent:
    """The way down from one start.

    Parameters
    ----------
    borrowed : bool
        The start is only a guess, from slightly different rows, so no step is compared with it.

    Attributes
    ----------
    state : State
        The latest that was kept.
    residual : float
        Of its first-order conditions; infinite until a step has been kept.
    """

    def __init__(self, state: State, units: Floats, borrowed: bool = False) -> None:
        self.state, self.units, self.residual, self._borrowed = state, units, inf, borrowed
        self._caution, self._penalty, self._soft = 0.0, 0.0, False
        self._least_residual = self._least_cost = inf

    @property
    def solved(self) -> bool:
        return self.state.fine and self.residual <= TOLERANCE

    @property
    def _warm(self) -> bool:
        """Whether the state comes from a step, and so is more than a start."""
        return self.residual < inf or bool(self.state.pulls.any())

    def run(self, tolerance: float = TOLERANCE, stubborn: bool = True) -> bool:
        """Step until the residual is this small, or unless `stubborn` until a step is out of reach.

        Returns whether the residual was reached.
        """
        stalls = 0
        for _ in range(_MOST_STEPS):
            if self.solved or TOLERANCE < tolerance >= self.residual:
                return True
            progress.advance("Meeting non-linear facts")
            violation = self.state.violation(self.units)
            price = self._penalty * violation
            stuck = self._caution > _MOST_CAUTION or price > _HOPELESS or stalls > _PATIENCE
            if stuck or self.state.program.budget.spent:
                break
            step = self._step(violation, tolerance)
            if self._glance(step):
                continue
            trial = self._attempt(step)
            if trial is None and not stubborn:
                break
            if trial is None and not self._soft:
                self._soft = True
            elif trial is not None and self._keep(trial, violation):
                after = trial.violation(self.units)
                stalls = stalls + 1 if price > 10 and after > 0.999 * violation else 0
                self._soft &= after > 0.5 * violation or self._caution > 1
                self._caution = self._caution / 4 if self._caution > _LEAST_CAUTION else 0.0
            else:
                self._caution, self._soft = max(6 * self._caution, _LEAST_CAUTION), True
        return False

    def _step(self, violation: float, tolerance: float) -> Step:
        softness: Floats | float = 0.0
        if self._soft:
            # r² / 2·slack then touches penalty·|r| from above, so it lowers the merit too.
            violation = max(violation, 0.1) if self._borrowed else violation
            self._penalty = self._penalty or 1.0
            softness = self.units**2 * violation / self._penalty
        # A step leaves about the square of the residual, so there is no use in solving it better.
        left = max(self.residual**2, tolerance) if self.residual < inf else tolerance
        precision = FINE if left < 1e-7 else min(1e-2 * left, 1e-7 if self._soft else 1e-4)
        if self.residual == inf and not (self._borrowed and self._warm):
            precision = 1e-4
        return Step(self.state, precision, self._caution, softness)

    def _glance(self, step: Step) -> bool:
        """Skip the linear solve while the model's own multipliers converge quickly."""
        least = _NEAR if self._borrowed and self._least_residual == inf else self._least_residual
        if self._soft or self._caution or least > _NEAR or not self._warm:
            return False
        trial = step.glance()
        residual = trial.residual(self.units) if trial and trial.defined else inf
        if trial is None or not residual < max(0.5 * least, TOLERANCE):
            self._borrowed |= self.state.glanced  # it misses the linear constraints
            return False
        self.state, self._borrowed = trial, False
        self.residual = self._least_residual = residual
        return True

    def _attempt(self, step: Step) -> State | None:
        try:
            near = self.residual <= 0.1 or (self._borrowed and self._warm)
            trial = step.take(far=self._soft or not near)
        except (Unreachable, NotConverged):
            return None
        return trial if trial.defined else None

    def _keep(self, trial: State, violation: float) -> bool:
        pull = float(np.linalg.norm(trial.pulls * self.units * (trial.program.slack == 0)))
        penalty = max(2 * pull, 0.5 * self._penalty)
        gain = self.state.cost - trial.cost + penalty * (violation - trial.violation(self.units))
        residual = trial.residual(self.units)
        # Near the limits a good step can raise that merit, through their curvature. It is kept
        # if it sets a record, which cannot happen in a cycle.
        cost = trial.repaired_cost if residual < 0.3 else inf
        record = cost < self._least_cost < inf or residual < 0.5 * self._least_residual < 0.01
        if not (self._borrowed or record or gain > 0 or residual <= TOLERANCE):
            return False
        self.state, self.residual, self._borrowed = trial, residual, False
        self._penalty = max(3 * pull, 0.5 * self._penalty)
        self._least_residual = min(self._least_residual, residual)
        self._least_cost = min(self._least_cost, cost)
        return True
