"""The one solver loop: damped Newton steps on the dual, until it is solved or refuted."""

from math import ceil, inf, isfinite, log
from typing import NamedTuple

import numpy as np

from leastsurprise import progress
from leastsurprise.solver.blocks import Floats
from leastsurprise.solver.constraints import PRECISION
from leastsurprise.solver.curvature import Curvature, Matrix, newton_step
from leastsurprise.solver.dual import Dual, Point

EPSILON = float(np.finfo(np.float64).eps)
_MOST_STEPS = 300
_MOST_TRIALS = 12
_PATIENCE = 25


class Unreachable(Exception):
    """No weights meet the constraints. `direction`, one number a constraint, is the proof.

    Under bounds, `whole` has λ₀ at its end as well.
    """

    def __init__(self, direction: Floats, whole: Floats | None = None) -> None:
        self.direction, self.whole = direction, whole


class Start(NamedTuple):
    """Where to begin, and the units in which to measure."""

    point: Point
    curvature: Curvature  # the point's own, or an estimate
    scale: Floats  # each constraint's standard deviation, never zero
    rounding: Floats  # how well each can be met in double precision
    finer: Floats | None = None  # a tolerance to try for, though it is not promised


class Finish(NamedTuple):
    """The best point that was found."""

    point: Point
    curvature: Curvature
    steps: int
    solved: bool
    miss: float  # the worst, in standard deviations


def minimise(
    dual: Dual, start: Start, most_steps: int = _MOST_STEPS, refute: bool = True
) -> Finish:
    """Descend until the optimality conditions hold. Raise `Unreachable` on a proof that none can.

    An estimated curvature is kept up by BFGS, which needs only gradients, for as long as that
    converges quickly. Damping in proportion to the residual copes with collinear constraints and
    flat regions, and vanishes fast enough to keep Newton's quadratic finish.
    """
    point, curvature, scale, _, finer = start
    constraints, limits = dual.constraints, _Tolerances.of(dual, start)
    exact, damping, previous = point.curvature is not None, 1e-3, inf
    refreshed = False
    best, least, idle, step, radius = None, inf, 0, None, inf
    for steps in range(most_steps):
        progress.advance("Solving")
        aim = constraints.aim(point.multipliers, point.values)
        point = limits.rounded(point, aim)
        residual = np.abs(aim - point.values)
        miss = float((residual / scale).max(initial=0.0))
        if miss < 1e-4 and _met(residual, limits.wanted, dual, curvature, start):
            return Finish(point, curvature, steps, True, miss)
        idle += 1
        excess = miss if finer is None else float((residual / limits.wanted).max())
        if best is None or excess < least:
            idle, least = idle * (excess > 0.9 * least), excess
            best = Finish(point, curvature, steps, bool((residual <= limits.promised).all()), miss)
        if best.solved and idle > 2:
            break
        slow = miss > 0.3 * previous
        if refute and step is None and miss > 1e3:  # the worst fact alone may be far out of range
            limits.refute(dual, np.sign(aim - point.values) * (residual / scale == miss))
        elif refute and step is not None and slow and (steps > 6 or point.objective < -2):
            limits.refute(dual, step, point.multipliers)
        exact = exact or steps > 12
        ridge = damping * miss * scale * scale + 100 * EPSILON * curvature.magnitude
        if not exact:  # long steps along collinear facts would feed rounding errors to BFGS
            ridge += 1e-9 * scale * scale
        if limits.constant is not None:
            ridge += 1e12 * limits.constant**2  # holding a constant still must not tie the others
        step = newton_step(curvature, ridge, constraints, point.multipliers, point.values)
        if radius < inf:  # after a step that overshot, the next is apt to as well
            step *= min(1.0, radius / _length(step, scale))
        last = miss <= 3e-4 and not slow and finer is None and dual.dense  # needs no new Hessian
        stale = slow and steps > 2
        if not (exact or refreshed) and _repays(dual.rows.hessian_cost, miss, previous):
            stale = refreshed = True
        reached, share = _search(dual, point, step, curved=(exact and not last) or stale)
        radius = share * _length(step, scale) if reached and share < 1 else inf
        damping = max(damping / 10, 1e-14) if share == 1 else max(damping, 1e-4) * 2 / share
        if reached is None:
            if idle > _PATIENCE:
                break
            reached = point if point.curvature is not None else dual.at(point.multipliers, True)
        if reached.curvature is not None:
            curvature = reached.curvature
        elif isinstance(curvature, Matrix) and not exact:
            curvature = curvature.updated(share * step, reached.values - point.values)
        point, previous = reached, miss
    assert best is not None
    return best._replace(steps=steps)


def _repays(cost: float, miss: float, previous: float) -> bool:
    """Whether an exact Hessian at the next point saves more passes than it costs.

    Each step then shrinks the miss by about its size at that point, and not by the present rate.
    """
    rate = miss / previous
    if not (0 < rate < 1 and PRECISION < (coming := miss * rate) < 1e-3):
        return False
    left = log(PRECISION / coming)
    return cost - 1 + ceil(left / log(coming)) < left / log(rate)


def _length(step: Floats, scale: Floats) -> float:
    return float(np.linalg.norm(step * scale)) + 1e-300


class _Tolerances(NamedTuple):
    """How close each constraint must come to its target."""

    promised: Floats
    wanted: Floats  # no looser, and given up for the promise only if progress stops
    rounding: Floats
    constant: Floats | None  # for features that vary by no more than rounding; 0 for the rest

    @classmethod
    def of(cls, dual: Dual, start: Start) -> "_Tolerances":
        scale, rounding = start.scale, start.rounding
        promised = np.maximum(PRECISION * scale, rounding)
        if dual.bounds is not None:
            promised[-1] = 1e-12  # rescaling the weights afterwards would break their bounds
        wanted = np.maximum(promised * (dual.constraints.precision / PRECISION), rounding)
        if start.finer is not None:
            wanted = np.minimum(wanted, start.finer)
        still = rounding > 1e-4 * scale
        return cls(promised, wanted, rounding, still * 4 * rounding if still.any() else None)

    def rounded(self, point: Point, aim: Floats) -> Point:
        """Count a constant feature as on target, so that it is not pushed for a rounding error."""
        if self.constant is None:
            return point
        met = np.abs(aim - point.values) <= self.constant
        return point._replace(values=np.where(met, aim, point.values))

    def refute(self, dual: Dual, *directions: Floats) -> None:
        for direction in directions:
            if (proof := dual.refutes(direction, 0.01 * self.promised + self.rounding)) is not None:
                raise Unreachable(proof, direction)


def _met(residual: Floats, wanted: Floats, dual: Dual, curvature: Curvature, start: Start) -> bool:
    """Judge by the narrower of the first and the present spread, down to a thousandth."""
    if not (residual <= wanted).all():
        return False
    if dual.bounds is not None:
        return True
    narrowing = np.maximum(np.sqrt(curvature.diagonal) / start.scale, 1e-3)
    return bool((residual <= np.maximum(wanted * narrowing, start.rounding)).all())


def _search(dual: Dual, point: Point, step: Floats, curved: bool) -> tuple[Point | None, float]:
    """Backtrack until the dual falls enough. Return the point, and the share of the step taken."""
    constraints, origin = dual.constraints, point.multipliers
    slope = float(step @ point.values)
    if constraints.ranged is None:
        slope -= constraints.floor(step)
    else:
        slope -= constraints.floor(origin + step) - constraints.floor(origin)
    size = 1 + abs(point.evaluation.value) + float(np.abs(origin) @ np.abs(point.values))
    noise, share = 50 * EPSILON * size, 1.0
    for _ in range(_MOST_TRIALS if slope < noise else 0):
        trial = dual.at(origin + share * step, curved)
        rise = trial.objective - point.objective
        if isfinite(rise) and rise <= 0.05 * share * slope + noise:
            return trial, share
        # The minimum of the parabola through both points, kept within sensible limits.
        vertex = -0.5 * share * slope / (rise - share * slope) if isfinite(rise) else 0.0
        share *= min(max(vertex, 0.1), 0.5)
    return None, min(share, 0.01)
