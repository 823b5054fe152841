"""Whether a solution on nodes is a density that meets the facts."""

import numpy as np

from leastsurprise.distributions.continuous.rules import FINE
from leastsurprise.distributions.continuous.survey import Survey
from leastsurprise.distributions.fit import Fit
from leastsurprise.errors import NoDistribution
from leastsurprise.solver.blocks import Floats
from leastsurprise.solver.constraints import PRECISION
from leastsurprise.solver.newton import EPSILON


def confirms(survey: Survey, fit: Fit) -> bool:
    """Whether the finer rule finds every constraint met, with its multiplier on the right side."""
    constraints, multipliers = fit.demands.constraints, fit.projection.finite
    matrix = _matrix(fit)
    values = np.where(matrix != 0, matrix * survey.means[: matrix.shape[1]], 0.0).sum(axis=1)
    if constraints.slack is not None:
        values = values + constraints.slack * multipliers
    aims = constraints.aim(multipliers, values)
    misses = np.where(aims == values, 0.0, np.abs(aims - values))
    spreads = survey.spreads(_padded(matrix, survey))
    return bool((misses <= (PRECISION + survey.error) * spreads + 4 * _rounding(fit, survey)).all())


def collapsed(fit: Fit, survey: Survey) -> bool:
    """Whether the density is so narrow that the targets' rounding errors decide its shape."""
    return bool(np.abs(fit.projection.finite) @ _rounding(fit, survey) > 0.05)


def only_points(survey: Survey) -> NoDistribution:
    peak = survey.mesh.x.ravel()[survey.shares.argmax()]
    return NoDistribution(
        f"The facts leave no room for a density: they hold only if all the mass is on single "
        f"points, such as x = {peak:.6g}, or nearer to that than floating point resolves. Loosen "
        "a fact, state a spread about the mean with sd(x), or use Discrete."
    )


def _matrix(fit: Fit) -> Floats:
    constraints = fit.demands.constraints
    return np.asarray(constraints.apply(np.eye(fit.features.width)))


def _padded(matrix: Floats, survey: Survey) -> Floats:
    return np.pad(matrix, ((0, 0), (0, len(survey.values) - matrix.shape[1])))


def _rounding(fit: Fit, survey: Survey) -> Floats:
    sizes = np.where(survey.shares > 0, np.abs(survey.values) * survey.shares, 0.0)
    sizes = np.nan_to_num(sizes[: fit.features.width, :, FINE].sum(axis=(1, 2)), posinf=0.0)
    return np.asarray(16 * EPSILON * np.abs(_matrix(fit)) @ sizes + fit.demands.constraints.noise)
