"""Fit a mixture to weighted points by EM, adding components for as long as they pay."""

from dataclasses import dataclass

import numpy as np

from leastsurprise.distributions.particles.mixture import Mixture, memberships
from leastsurprise.resampling import effective_size
from leastsurprise.solver.blocks import Floats

_MOST_COMPONENTS = 32
_LEAST_GAIN = 0.03  # nats a point, below which a split is not worth its cost in time
_SWEEPS = 3
_SPLITS = 2
_LEAST_SHARE = 1e-5


@dataclass(frozen=True)
class _Fit:
    mixture: Mixture
    members: Floats  # components × points
    score: float  # the mean log density


def fit_mixture(points: Floats, weights: Floats, members: Floats) -> Mixture:
    """Refine the groups in `members` (groups × points), and try to split each; Σ weights = 1."""
    fit = _refine(points, weights, members)
    for _ in range(_SPLITS):
        groups, room = [], _MOST_COMPONENTS - len(fit.members)
        for k in np.argsort(-fit.mixture.shares):
            halves = _split(points, weights, fit, k) if room else None
            groups += [fit.members[k]] if halves is None else list(halves)
            room -= halves is not None
        if len(groups) == len(fit.members):
            break
        fit = _refine(points, weights, np.array(groups))
    while (smaller := _drop_one(points, weights, fit)) is not None:
        fit = smaller
    return fit.mixture


def _price(share: float, count: float, dimensions: int) -> float:
    """What a component must gain, in nats a point, to be more than overfit.

    A few outliers cost little, and may be all that has been seen of another mode.
    """
    overfit = (dimensions + 2) * min((dimensions + 1) / count, share / 3)
    return overfit + _LEAST_GAIN * min(1, 10 * share)


def _drop_one(points: Floats, weights: Floats, fit: _Fit) -> _Fit | None:
    """Return the fit without the component that the others cover best, if it did not pay."""
    if len(fit.members) == 1:
        return None
    shares, count = fit.mixture.shares, effective_size(weights)
    k = int(np.argmin(fit.members**2 @ weights / shares))
    rest = np.delete(fit.members, k, axis=0)
    smaller = _refine(points, weights, rest / rest.sum(0), 2)
    price = _price(shares[k], count, points.shape[1]) / 2  # less than a split's, lest they cycle
    return smaller if fit.score - smaller.score < price else None


def _refine(points: Floats, weights: Floats, members: Floats, sweeps: int = _SWEEPS) -> _Fit:
    for _ in range(sweeps):
        mixture = _normals(points, members * weights)
        members, log_density = memberships(mixture.log_parts(points))
        if len(members) == 1:
            break
    return _Fit(mixture, members, float(weights @ log_density))


def _normals(points: Floats, masses: Floats) -> Mixture:
    """Match each group's moments. One with too few points for that borrows the largest's shape."""
    masses = masses[masses.sum(1) > _LEAST_SHARE]
    totals = masses.sum(1)
    shares = masses / totals[:, None]
    means = shares @ points
    covariances = np.array([_scatter(points - mean, own) for mean, own in zip(means, shares)])
    counts = 1 / np.square(shares).sum(1)
    lack = np.maximum(1 - counts / (3 * (points.shape[1] + 1)), 0)
    covariances += lack[:, None, None] * covariances[counts.argmax()]
    return Mixture(totals / totals.sum(), means, np.linalg.cholesky(covariances))


def _scatter(centred: Floats, shares: Floats) -> Floats:
    scaled = centred * np.sqrt(shares)[:, None]
    covariance: Floats = scaled.T @ scaled
    # A few points span too little; the floor gives the moves somewhere to start.
    floor = 1e-12 if np.count_nonzero(shares) > 2 * centred.shape[1] else 0.1
    return covariance + np.diag(floor * np.diagonal(covariance) + 1e-30)


def _split(points: Floats, weights: Floats, fit: _Fit, k: int) -> Floats | None:
    """Return the members of component k's two halves, if they beat it by more than overfit."""
    own = np.flatnonzero(fit.members[k] > 0.02)
    masses, dimensions = (weights * fit.members[k])[own], points.shape[1]
    if not masses.sum() or (count := effective_size(masses)) < 8 * (dimensions + 2):
        return None
    shares, inside = masses / masses.sum(), points[own]
    whole = _refine(inside, shares, np.ones((1, len(own))))
    trials = [
        _refine(inside, shares, np.array([side, ~side], dtype=float), 1)
        for side in _cuts(whole.mixture, inside, shares)
        if side.any()
    ]
    start = max(trials, key=lambda trial: trial.score, default=whole)
    best = _refine(inside, shares, start.members)
    price = _price(best.mixture.shares.min(), count, dimensions)
    if len(best.members) < 2 or best.score - whole.score < price:
        return None
    halves = np.zeros((2, len(points)))
    halves[:, own] = best.members * fit.members[k, own]
    return halves


def _cuts(whole: Mixture, points: Floats, shares: Floats) -> Floats:
    """Cut across the most skewed, the flattest and the longest direction, and round the core."""
    white, factor = whole.whiten(points, 0), whole.factors[0]
    squares = np.einsum("ij,ij->i", white, white)
    pull = white * (shares * squares)[:, None]
    flattest = np.linalg.eigh(pull.T @ white).eigenvectors[:, 0]
    longest = np.linalg.eigh(factor.T @ factor).eigenvectors[:, -1]
    sides = np.array([pull.sum(0), flattest, longest]) @ white.T > 0
    return np.vstack([sides, np.sqrt(squares) > np.sqrt(points.shape[1]) + 3])
