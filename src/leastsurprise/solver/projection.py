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

_MOST_RESCALINGS = 12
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
            finish = minimise(dual, start)
            edge = (
                edges.hidden_edge(dual, start, finish, guess is not None) if zeros_allowed else None
            )
            if edge is None:
                finish = _refined(dual, start, finish)
        except Unreachable:
            if answer is None:
                raise
            break  # The targets were a hair inside the edge, so the last answer stands.
        miss = finish.miss
        if finish.solved:
            answer = _conclude(dual, start, finish, [direction for direction, _ in found])
        if edge is None:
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


def _refined(dual: Dual, start: Start, finish: Finish) -> Finish:
    """Go on in new units for as long as the spreads turn out far from those at the start.

    One huge value can make even the result's spread a poor unit, so each round also gains
    seven digits on the size of the mean itself, if it can.
    """
    sizes = np.zeros(len(start.scale))
    for _ in range(_MOST_RESCALINGS if dual.dense else 1):
        before, sizes = sizes, np.sqrt(dual.constraints.squares(finish.point.evaluation.means**2))
        shrunk = finish.curvature.diagonal < 1e-4 * start.curvature.diagonal
        shrunk |= sizes < 0.1 * before
        if finish.solved and not shrunk.any():
            break
        start = plain_start(dual, finish.point.multipliers[: len(dual.given)])
        sizes *= shrunk
        finer = np.where(sizes > 0, 1e-7 * sizes + dual.constraints.noise, np.inf)
        again = minimise(dual, start._replace(finer=finer))
        if not again.solved and (finish.solved or again.miss > finish.miss / 2):
            break
        finish = again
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
