"""Where Newton begins: at zero, at a given guess, or at the solution of a sample of the rows."""

from math import inf

import numpy as np

from leastsurprise.errors import InputError
from leastsurprise.solver.blocks import Floats
from leastsurprise.solver.chunk import Chunk
from leastsurprise.solver.curvature import Curvature
from leastsurprise.solver.dual import Dual, Point
from leastsurprise.solver.newton import EPSILON, Start, Unreachable, minimise
from leastsurprise.solver.rows import ArrayRows, Rows
from leastsurprise.solver.tilt import Bounds, Tilt

_SAMPLE_ROWS_EACH, _EXTREMES = 200, 500
_LEAST_SAMPLE, _AMPLE_SAMPLE = 4000, 100_000


def begin(dual: Dual, guess: Floats | None = None) -> Start:
    """Choose a start. A sample can mislead, so whatever it suggests is checked on all rows."""
    size = max(_SAMPLE_ROWS_EACH * len(dual.given), _LEAST_SAMPLE)
    if dual.dense and dual.rows.height >= 4 * size:
        # Where passes are long, a better curvature saves more of them than its sample costs.
        size = max(size, min(dual.rows.height // 50, _AMPLE_SAMPLE))
        if start := _from_sample(dual, guess, dual.rows.sample(size).loaded()):
            return start
    return plain_start(dual, guess)


def plain_start(dual: Dual, guess: Floats | None = None) -> Start:
    """Start at the guess or at zero, with the exact curvature there."""
    multipliers = np.zeros(len(dual.given)) if guess is None else dual.given.admissible(guess)
    unbounded = dual if dual.bounds is None else Dual(dual.rows, dual.given, None, dual.cuts)
    point = unbounded.at(multipliers, curved=True)
    if point.evaluation.value == -inf:
        raise Unreachable(np.ones(len(dual.given)))
    curvature = _checked(point)
    variances, magnitude = curvature.diagonal, curvature.magnitude
    if dual.given.slack is not None:
        variances = np.maximum(variances - dual.given.slack, 0.0)
    if dual.bounds is not None:
        point = dual.at(np.append(multipliers, -point.evaluation.value), curved=True)
        curvature = _checked(point)
        variances, magnitude = np.append(variances, 1.0), np.append(magnitude, 1.0)
    size = np.sqrt(magnitude)
    scale, rounding = np.sqrt(variances), 16 * EPSILON * size + dual.constraints.noise
    if (constant := (scale <= 2e-7 * size) | (scale <= rounding)).any():
        # These have no spread to measure by. Their targets may carry the error of a long sum.
        scale = np.where(constant, np.maximum(size * 1e-3, 1e-30), scale)
        if guess is None and not dual.cuts:
            rounding = np.where(constant, 1e4 * rounding, rounding)
    return Start(point, curvature, scale, rounding)


def _checked(point: Point) -> Curvature:
    if point.curvature is None or not np.isfinite(point.curvature.magnitude).all():
        raise InputError(
            "The features hold NaN, infinite values, or values so large that their squares "
            "overflow. Remove or rescale them."
        )
    largest = np.abs(point.evaluation.means).max(initial=0)
    if not (point.curvature.magnitude.any() or point.multipliers.any()) and 0 < largest < 1e-150:
        raise InputError("These values are so small that their squares underflow. Rescale them.")
    return point.curvature


def _from_sample(dual: Dual, guess: Floats | None, chunk: Chunk, mend: bool = True) -> Start | None:
    rows, bounds = ArrayRows(chunk), dual.bounds
    if bounds is not None:
        each = dual.rows.height / rows.height  # a sampled row carries the weight of this many
        bounds = Bounds(bounds.ratio, (bounds.weight[0] * each, bounds.weight[1] * each))
    sample = Dual(rows, dual.given, bounds, dual.cuts)
    try:
        start = plain_start(sample, guess)
        rough = minimise(sample, start._replace(rounding=start.scale * 1e-5), most_steps=15)
    except Unreachable as failure:
        # Bounds on the bulk of the rows rule out as much for a sample as for all.
        tried = None if bounds is None else failure.whole
        if tried is not None and (proof := dual.refutes(tried, start.scale * 1e-5)) is not None:
            raise Unreachable(proof) from None
        return None
    if not rough.solved:
        return None
    point = dual.at(rough.point.multipliers, curved=False)
    promised = start.point.objective - rough.point.objective
    gained = start.point.objective - point.objective
    if mend and bounds is None and not gained > 0.9 * promised - 0.01:  # a heavy tail holds mass
        mended = _with_extremes(dual.rows, chunk, dual.tilt(point.multipliers))
        if better := _from_sample(dual, guess, mended, mend=False):
            return better
    # Rare rows that the sample lacks can make its units useless, or its solution worse than none.
    alike = np.abs(point.values - rough.point.values) <= 5 * start.scale + start.rounding
    if not (alike.all() and gained > -0.05):
        return None
    return Start(point, rough.curvature, start.scale, start.rounding)


def _with_extremes(rows: Rows, sample: Chunk, tilt: Tilt) -> Chunk:
    """A sample in which the rows that a tilt favours most stand for themselves."""
    extremes = rows.extreme_rows(tilt, _EXTREMES).loaded()
    least = extremes.dot(tilt.multipliers).min(initial=inf)
    return sample.take(np.flatnonzero(sample.dot(tilt.multipliers) < least)).stacked(extremes)
