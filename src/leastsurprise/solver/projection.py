"""The solver's entry: the least-KL tilt of some rows that meets some constraints."""

from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np

from leastsurprise.errors import NotConverged
from leastsurprise.solver import edges
from leastsurprise.solver.blocks import Floats
from leastsurprise.solver.constraints import Constraints
from leastsurprise.solver.dual import Dual
from leastsurprise.solver.newton import Finish, Start, Unreachable, minimise
from leastsurprise.solver.rows import Rows
from leastsurprise.solver.starts import begin, plain_start
from leastsurprise.solver.threads import one_blas_thread
from leastsurprise.solver.tilt import Bounds, Cut, Tilt

_MOST_RESCALINGS = 2
_SMALL = 30_000  # rows × features below which BLAS starts no threads anyway


@dataclass(frozen=True)
class Projection:
    """A tilt that was checked, on every row, to meet the constraints and be optimal.

    Attributes
    ----------
    multipliers : array
        One a constraint; infinite for those that force rows to zero.
    finite : array
        The multipliers on the rows that are left, fit to start another solve.
    spreads : array
        The standard deviation of each constraint's feature where the solver began.
    means : array
        E_q[f], one a feature.
    kl : float
        E_q[log(q / p) − offset].
    log_partition : float or None
        log E_p[exp(λ·f + offset)]; None if bounds bind or a multiplier is infinite.
    """

    tilt: Tilt
    multipliers: Floats
    finite: Floats
    spreads: Floats
    means: Floats
    kl: float
    log_partition: float | None


def project(
    rows: Rows, constraints: Constraints, bounds: Bounds | None = None, guess: Floats | None = None
) -> Projection:
    """Solve, optionally from a guess at the multipliers.

    Raises
    ------
    Unreachable
        With a proof that no weights meet the constraints; `conflicts.explain` words it.
    NotConverged
        If there is neither a solution nor such a proof.
    """
    small = rows.height * rows.width < _SMALL
    with np.errstate(all="ignore"), nullcontext() if small else one_blas_thread():
        return _project(rows, constraints, bounds, guess)


def _project(
    rows: Rows, constraints: Constraints, bounds: Bounds | None, guess: Floats | None
) -> Projection:
    zeros_allowed = bounds is None or bounds.allow_zero
    found: list[tuple[Floats, Cut]] = []
    if zeros_allowed and (edge := edges.evident_edge(rows, constraints)):
        found.append(edge)
    answer, miss = None, np.inf
    while True:
        dual = Dual(rows, constraints, bounds, tuple(cut for _, cut in found))
        try:
            start = begin(dual, guess)
            finish = _descend(dual, start)
        except Unreachable:
            if answer is None:
                raise
            break  # The targets were a hair inside the edge, so the last answer stands.
        miss = finish.miss
        if finish.solved:
            answer = _conclude(dual, start, finish, [direction for direction, _ in found])
        if not (zeros_allowed and dual.dense):
            break
        if finish.solved and not edges.looks_like_edge(dual, start, finish, guess is not None):
            break
        if not (edge := edges.find_edge(dual, start.scale, finish.point.multipliers)):
            break
        if finish.solved and not edges.is_confirmed(dual, finish, edge[1]):
            break
        found.append(edge)
        guess = None
    if answer is not None:
        return answer
    if guess is not None:
        return _project(rows, constraints, bounds, None)
    raise NotConverged(
        f"The solver stopped with a fact still off by {miss:.2g} standard deviations, and could "
        "not prove that the facts conflict. This is a bug in leastsurprise: please report it."
    )


def _descend(dual: Dual, start: Start) -> Finish:
    """Minimise, and again in new units if the spreads turn out far from those at the start."""
    finish = minimise(dual, start)
    for _ in range(_MOST_RESCALINGS):
        shrunk = finish.curvature.diagonal < 1e-4 * start.curvature.diagonal
        if finish.solved and (dual.bounds is not None or not shrunk.any()):
            break
        start = plain_start(dual, finish.point.multipliers[: len(dual.given)])
        again = minimise(dual, start)
        if finish.solved and not again.solved:
            break
        finish = again._replace(steps=finish.steps + again.steps)
    return finish


def _conclude(dual: Dual, start: Start, finish: Finish, directions: list[Floats]) -> Projection:
    found, count = finish.point.evaluation, len(dual.given)
    tilt = dual.tilt(finish.point.multipliers)
    multipliers = finite = finish.point.multipliers[:count]
    log_partition: float | None = found.value
    if dual.bounds is None:
        tilt = Tilt(tilt.multipliers, -found.value, tilt.cuts)
    else:
        # Where no row is clipped, λ₀ is minus the log partition function.
        free = dual.rows.evaluate(Tilt(tilt.multipliers, cuts=tilt.cuts))
        unclipped = abs(free.value + tilt.shift) < 1e-11 and abs(free.kl - found.kl) < 1e-11
        log_partition = free.value if unclipped else None
    if directions:
        start = plain_start(Dual(dual.rows, dual.given))
        cut = dual.rows.evaluate(Tilt(np.zeros_like(tilt.multipliers), cuts=tilt.cuts))
        if cut.value < start.point.evaluation.value:
            log_partition = None
            for direction in reversed(directions):
                multipliers = np.where(direction == 0, multipliers, np.copysign(np.inf, direction))
    means = found.means[: dual.rows.width]
    return Projection(
        tilt, multipliers, finite, start.scale[:count], means, found.kl, log_partition
    )
