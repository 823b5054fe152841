"""Find the rows that the constraints force to exactly zero.

Targets on the edge of what is possible have no finite multipliers. The edge is a face of the
features' hull: some direction d has d·f ≤ d·t on every row, so rows with d·f < d·t get nothing.
"""

from dataclasses import replace
from math import inf
from typing import Any

import numpy as np

from leastsurprise.solver.blocks import Flags, Floats
from leastsurprise.solver.constraints import Constraints
from leastsurprise.solver.curvature import Matrix
from leastsurprise.solver.dual import Dual
from leastsurprise.solver.newton import Finish, Start
from leastsurprise.solver.rows import Rows
from leastsurprise.solver.tilt import Cut, Tilt

_ON_FACE = 1e-10  # in standard deviations
_VANISHED = 1e-6
_FEW_ROWS = 1000
_MOST_ROUNDS = 25
_LARGEST_WIDE = 50_000_000  # rows × features, for a search among more than 800 constraints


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


def hidden_edge(dual: Dual, start: Start, finish: Finish, warm: bool) -> tuple[Floats, Cut] | None:
    """The edge that a descent was heading for, if it was."""
    if finish.solved and not _looks_like_edge(dual, start, finish, warm):
        return None
    edge = _search(dual, start.scale, finish.point.multipliers)
    return None if edge and finish.solved and not _is_confirmed(dual, finish, edge[1]) else edge


def _looks_like_edge(dual: Dual, start: Start, finish: Finish, warm: bool) -> bool:
    """Whether some combination of features has all but lost its variance on the way."""
    if not (warm or finish.steps >= 8 or finish.point.evaluation.kl > 2):
        return False
    first, last = start.curvature, finish.curvature
    if not (isinstance(first, Matrix) and isinstance(last, Matrix)):
        return finish.steps >= 14  # on an edge, each step gains only a factor of e
    if warm:
        first = dual.at(np.zeros(len(start.scale)), curved=True).curvature or first
        assert isinstance(first, Matrix)
    unit = np.outer(start.scale, start.scale)
    spreads, axes = np.linalg.eigh(first.matrix / unit)
    varying = spreads > 1e-10 * spreads.max(initial=0.0)
    whiten = axes[:, varying] / np.sqrt(spreads[varying])
    return bool(np.linalg.eigvalsh(whiten.T @ (last.matrix / unit) @ whiten).min(initial=1) < 1e-4)


def _is_confirmed(dual: Dual, finish: Finish, cut: Cut) -> bool:
    """Whether the result agrees: it has all but left the cut rows, and the rest lie on one face.

    The search works in the prior's units, which are too coarse if the result is far narrower.
    """
    tilt = Tilt(dual.tilt(finish.point.multipliers).multipliers, cuts=dual.cuts)
    on_face = replace(tilt, cuts=(*dual.cuts, cut))
    kept, along = (
        dual.rows.evaluate(on_face, "diagonal"),
        dual.rows.evaluate(on_face, cut.direction),
    )
    if kept.second is None or along.second is None:
        return False
    if dual.rows.evaluate(tilt).value - kept.value > _VANISHED:
        return False
    size = np.abs(cut.direction) @ np.sqrt(np.abs(kept.second) + kept.means**2)
    return bool(cut.direction @ along.second <= 1e-10 * size**2)


def _search(dual: Dual, scale: Floats, multipliers: Floats) -> tuple[Floats, Cut] | None:
    """Solve a linear program on a few rows, adding rows until the face holds for all."""
    given, rows = dual.given, dual.rows
    if not dual.dense and rows.height * rows.width > _LARGEST_WIDE:
        return None
    scale, multipliers = scale[: len(given)], multipliers[: len(given)]
    hard = np.ones(len(given), bool) if given.slack is None else given.slack == 0
    hard &= (given.noise < 1e-4 * scale) & (scale > 1e-30)  # the rest are constant
    margin = 100 * _ON_FACE + 4 * float(np.sum((given.noise / scale)[hard]))
    from scipy import sparse

    def extremes(direction: Floats, count: int) -> Any:
        chunk = rows.extreme_rows(Tilt(given.on_features(direction), cuts=dual.cuts), count)
        parts = (chunk.take(slice(i, i + 500)).dense() for i in range(0, chunk.height, 500))
        return sparse.vstack([sparse.csr_array(given.apply(f.T).T * hard / scale) for f in parts])

    count = max(2 * len(given) + 20, _FEW_ROWS)
    known = vanishing = extremes(-multipliers, count)
    for _ in range(_MOST_ROUNDS):
        unit = _deepest(given, scale, hard, known, vanishing)
        level = given.floor(direction := unit / scale)
        if (vanishing @ unit).min(initial=inf) > level - 10 * margin:
            return None
        highest = extremes(direction, count)
        if not (beyond := highest @ unit > level + margin / 2).any():
            return direction, Cut(given.on_features(direction), level - margin)
        known = sparse.vstack([known, highest.tocsr()[np.flatnonzero(beyond)]])
        count += count // 2
    return None


def _deepest(given: Constraints, scale: Floats, hard: Flags, known: Any, vanishing: Any) -> Floats:
    """The direction, at most 1 in each standard unit, that leaves the vanishing rows furthest
    below the targets while no known row is above them. Zero if there is none.

    The unknowns are its upward part, its downward part, and its product with the targets.
    """
    from scipy import sparse
    from scipy.optimize import linprog

    blur = given.noise / scale
    ends = np.concatenate([given.lower / scale + blur, blur - given.upper / scale])
    usable = np.tile(hard, 2) & (ends > -1e9)
    limits = sparse.hstack([known, -known, -np.ones((known.shape[0], 1))])
    mean = np.asarray(vanishing.mean(axis=0)).ravel()
    result = linprog(
        np.concatenate([mean, -mean, [-1.0]]) * vanishing.shape[0],
        limits,
        np.zeros(known.shape[0]),
        [np.append(np.where(usable, ends, 0.0), -1.0)],
        [0.0],
        [*((0, int(use)) for use in usable), (None, None)],
        method="highs-ds",
        options={"primal_feasibility_tolerance": _ON_FACE},
    )
    if result.x is None:
        return np.zeros(len(given))
    unit: Floats = result.x[: len(given)] - result.x[len(given) : -1]
    return given.admissible(np.where(np.abs(unit) > 1e-12, unit, 0.0))
