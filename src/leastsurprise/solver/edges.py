"""Find the rows that the constraints force to exactly zero.

Targets on the edge of what is possible have no finite multipliers. The edge is a face of the
features' hull: some direction d has d·f ≤ d·t on every row, so rows with d·f < d·t get nothing.
"""

from dataclasses import replace
from math import inf

import numpy as np

from leastsurprise.solver.blocks import Floats
from leastsurprise.solver.constraints import Constraints
from leastsurprise.solver.curvature import Matrix
from leastsurprise.solver.dual import Dual
from leastsurprise.solver.newton import Finish, Start
from leastsurprise.solver.rows import Rows
from leastsurprise.solver.tilt import Cut, Tilt

_ON_FACE = 1e-10  # in standard deviations
_VANISHED = 1e-6
_MOST_ROUNDS = 200


def evident_edge(rows: Rows, constraints: Constraints) -> tuple[Floats, Cut] | None:
    """The edge that needs no search: a share of exactly 0 or 1. Returns its direction and cut."""
    if not rows.binary.any():
        return None
    matrix, lower, upper = constraints.matrix, constraints.lower, constraints.upper
    if matrix is None:
        binary, least, most = rows.binary, np.zeros(len(lower)), np.ones(len(lower))
    else:
        binary = abs(matrix) @ ~rows.binary == 0
        sums, sizes = matrix @ np.ones(rows.width), abs(matrix) @ np.ones(rows.width)
        least, most = (sums - sizes) / 2, (sums + sizes) / 2
    if constraints.slack is not None:
        binary = binary & (constraints.slack == 0)
    direction = binary * (1.0 * (lower == most) - (upper == least))
    if not direction.any():
        return None
    signs = direction if matrix is None else ((matrix > 0) * 1.0 - (matrix < 0)).T @ direction
    return direction, Cut(signs, float(signs[signs > 0].sum()) - 0.5)


def looks_like_edge(dual: Dual, start: Start, finish: Finish, warm: bool) -> bool:
    """Whether some combination of features has all but lost its variance on the way."""
    if not (warm or finish.steps >= 8 or finish.point.evaluation.kl > 2):
        return False
    first, last = start.curvature, finish.curvature
    if not (isinstance(first, Matrix) and isinstance(last, Matrix)):
        return False
    if warm:
        first = dual.at(np.zeros(len(start.scale)), curved=True).curvature or first
        assert isinstance(first, Matrix)
    unit = np.outer(start.scale, start.scale)
    spreads, axes = np.linalg.eigh(first.matrix / unit)
    varying = spreads > 1e-10 * spreads.max(initial=0.0)
    whiten = axes[:, varying] / np.sqrt(spreads[varying])
    return bool(np.linalg.eigvalsh(whiten.T @ (last.matrix / unit) @ whiten).min(initial=1) < 1e-4)


def is_confirmed(dual: Dual, finish: Finish, cut: Cut) -> bool:
    """Whether the result agrees: it has all but left the cut rows, and the rest lie on one face.

    The search works in the prior's units, which are too coarse if the result is far narrower.
    """
    tilt = Tilt(dual.tilt(finish.point.multipliers).multipliers, cuts=dual.cuts)
    kept = dual.rows.evaluate(replace(tilt, cuts=(*dual.cuts, cut)), "matrix")
    if kept.second is None or dual.rows.evaluate(tilt).value - kept.value > _VANISHED:
        return False
    size = np.abs(cut.direction) @ np.sqrt(np.abs(kept.second.diagonal()) + kept.means**2)
    return bool(cut.direction @ kept.second @ cut.direction <= 1e-10 * size**2)


def find_edge(dual: Dual, scale: Floats, multipliers: Floats) -> tuple[Floats, Cut] | None:
    """Search by linear programming on a few rows, adding rows until the face holds for all."""
    from scipy.optimize import linprog

    given, rows = dual.given, dual.rows
    scale, multipliers = scale[: len(given)], multipliers[: len(given)]
    hard = np.ones(len(given), bool) if given.slack is None else given.slack == 0
    hard &= given.noise < 1e-4 * scale  # the rest are constant but for rounding
    # d = up − down, each part at most 1 in standard units, and only toward a finite limit.
    up, down = hard & (given.lower > -inf), hard & (given.upper < inf)
    if not (up.any() or down.any()):
        return None
    blur = _ON_FACE + float(np.sum((given.noise / scale)[hard]))
    margin = 100 * _ON_FACE + 4 * blur

    def extremes(direction: Floats, count: int) -> Floats:
        tilt = Tilt(given.on_features(direction), cuts=dual.cuts)
        values = given.apply(rows.extreme_rows(tilt, count).dense().T).T
        sides = np.hstack(
            [((values - given.lower) / scale)[:, up], ((given.upper - values) / scale)[:, down]]
        )
        return np.clip(sides, -1e9, 1e9)  # a constant feature is endlessly far from its limits

    count = 2 * len(given) + 20
    vanishing = extremes(-multipliers, count)
    known = np.vstack([vanishing, extremes(multipliers, count)])
    for _ in range(_MOST_ROUNDS):
        result = linprog(
            vanishing.sum(axis=0),
            known,
            np.full(len(known), blur - _ON_FACE),
            bounds=(0, 1),
            method="highs-ds",
            options={"primal_feasibility_tolerance": _ON_FACE},
        )
        if result.x is None or (vanishing @ result.x).min(initial=0) > -10 * margin:
            return None
        direction = np.zeros(len(given))
        direction[up] += result.x[: up.sum()]
        direction[down] -= result.x[up.sum() :]
        direction /= scale
        highest = extremes(direction, count)
        beyond = highest @ result.x > 2 * blur
        if not beyond.any():
            threshold = given.floor(direction) - margin
            return direction, Cut(given.on_features(direction), threshold)
        known = np.vstack([known, highest[beyond]])
    return None
