"""`solve`: the solver on plain arrays."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from leastsurprise.errors import Error, InputError
from leastsurprise.information import as_numbers, as_weights
from leastsurprise.solver.blocks import Block, Dense, Floats, Sparse
from leastsurprise.solver.constraints import Constraints
from leastsurprise.solver.newton import EPSILON, Unreachable
from leastsurprise.solver.projection import project
from leastsurprise.solver.rows import CHUNK_BYTES, ArrayRows


@dataclass(frozen=True)
class Solution:
    """What `solve` found.

    Attributes
    ----------
    probabilities : array
        One a row, summing to 1.
    multipliers : array
        λ, one a feature: the probabilities are in proportion to prior · exp(features @ λ).
    kl : float
        The divergence from the prior, in nats.
    """

    probabilities: Floats
    multipliers: Floats
    kl: float


def solve(
    features: Any, lower: ArrayLike, upper: ArrayLike, prior: ArrayLike | None = None
) -> Solution:
    """Find the probabilities nearest the prior under which each feature's mean is in its range.

    Parameters
    ----------
    features : array or SciPy sparse array, rows × k
        Never changed, and never copied whole unless it is small.
    lower, upper : array of k numbers
        Equal limits make an equality, and an infinite one leaves that side open.
    prior : array, optional
        A weight for each row, on any scale. Uniform by default.

    Examples
    --------
    >>> solve([[1], [2], [3], [4], [5], [6]], [4], [4]).probabilities.round(3)
    array([0.103, 0.123, 0.146, 0.174, 0.207, 0.247])
    """
    block, centre = _block(features)
    low, high = _limits(lower, upper, block.width)
    weights = None if prior is None else as_weights(prior, "prior", block.height)
    rows = ArrayRows.of([block], weights)
    constraints = Constraints(low - centre, high - centre, noise=2 * EPSILON * np.abs(centre))
    try:
        found = project(rows, constraints)
    except Unreachable as proof:
        raise _explained(rows, constraints, proof.direction, centre) from None
    probabilities = rows.each(found.tilt.weights)
    probabilities /= rows.total
    probabilities.flags.writeable = found.multipliers.flags.writeable = False
    return Solution(probabilities, found.multipliers, max(found.kl, 0.0))


def _explained(rows: ArrayRows, constraints: Constraints, proof: Floats, centre: Floats) -> Error:
    from leastsurprise.solver.conflicts import Conflict, Member, between, infeasible
    from leastsurprise.solver.ranges import Ratio

    lower, upper = constraints.lower + centre, constraints.upper + centre
    members = [Member(f"feature {j}", np.array([j])) for j in range(rows.width)]
    conflict = Conflict(rows, constraints, members, proof)
    culprit = max(conflict.members, key=conflict.weight)
    (j,) = culprit.constraints
    low, high = conflict.reach(culprit, Ratio(1.0 * (np.arange(rows.width) == j), None, centre[j]))
    finding = between(f"the mean of {culprit.text}", low, high, np.clip(low, lower[j], upper[j]))
    remedy = f"Its limits are {lower[j]:.12g} and {upper[j]:.12g}; widen them, or another's."
    return infeasible(conflict.members, culprit, finding, remedy)


def _block(features: Any) -> tuple[Block, Floats]:
    """Wrap the features, less a centre wherever their offset would swamp their spread."""
    if hasattr(features, "tocsr"):
        from scipy import sparse

        values = sparse.csr_array(features.reshape(features.shape[0], -1), dtype=np.float64)
        if values.nnz > np.prod(values.shape) / 2:  # quicker dense, and it can then be centred
            values = values.toarray()
    else:
        values = as_numbers(features, "features")
    if values.ndim == 1:
        values = values.reshape(-1, 1)
    if values.ndim != 2 or not values.shape[0]:
        raise InputError(
            f"features must be a rows × k array with at least one row, not of shape {values.shape}."
        )
    height, width = values.shape
    if not isinstance(values, np.ndarray):
        return Sparse(values), np.zeros(width)
    with np.errstate(all="ignore"):
        glimpse = np.sort(values[:: 1 + height // 32].astype(np.float64), axis=0)
        centre = glimpse[len(glimpse) // 2]
        centre = np.where(np.abs(centre) > glimpse[-1] - glimpse[0], centre, 0.0)
        if values.size * 8 <= CHUNK_BYTES // 2:
            return Dense(np.subtract(values.T, centre[:, None], order="C").T), centre
        if (np.abs(centre) > 100 * (glimpse[-1] - glimpse[0])).any():
            return Dense(values, centre), centre
    return Dense(values), np.zeros(width)


def _limits(lower: ArrayLike, upper: ArrayLike, width: int) -> tuple[Floats, Floats]:
    low = as_numbers(lower, "lower").astype(np.float64).ravel()
    high = as_numbers(upper, "upper").astype(np.float64).ravel()
    if len(low) != width or len(high) != width:
        raise InputError(
            f"There are {width} features, but lower has {len(low)} values and upper {len(high)}."
        )
    if not (sound := (low <= high) & (low < np.inf) & (high > -np.inf)).all():
        j = int(sound.argmin())
        raise InputError(f"Feature {j} has lower = {low[j]} and upper = {high[j]}: not a range.")
    return low, high
