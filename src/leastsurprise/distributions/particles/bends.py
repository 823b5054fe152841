"""Straighten bananas and funnels, which a mixture of normals can follow only as far as it has seen.

A bend rewrites one coordinate as (x − centre) / width. The centre is linear in the others and
quadratic in one of them, the *driver*; the log of the width is asymptotically linear in the
driver. So a fit to the mouth of a funnel carries on down its neck.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from leastsurprise.resampling import effective_size
from leastsurprise.solver.blocks import Floats

_MOST_DRIVERS = 12
_DRIVERS_TRIED = 3
_LEAST_GAIN = 0.03  # nats a point
_CLEAR = 4.0  # standard errors
_REACH = 12.0  # the driver's standard deviations, beyond which a bend stops growing
_WIDEST = 25.0  # the log of a width, either way


@dataclass(frozen=True)
class Bend:
    """One coordinate's centre and width, as functions of the others."""

    column: int
    driver: int
    origin: Floats  # the mean point
    unit: float  # the driver's standard deviation
    centring: Floats  # of `_centre_terms`; zero for the column itself
    widening: Floats  # of `_width_terms`

    def at(self, points: Floats) -> tuple[Floats, Floats]:
        """Return the centre and the log width at each point."""
        drive = _drive(points, self.driver, self.origin, self.unit)
        slopes, (level, curve) = self.centring[:-2], self.centring[-2:]
        centre = points @ slopes + (level - self.origin @ slopes) + curve * drive**2
        return centre, np.clip(_width_terms(drive) @ self.widening, -_WIDEST, _WIDEST)


def restore(points: Floats, bends: tuple[Bend, ...]) -> tuple[Floats, Floats]:
    """Undo `straighten`. Return the points, and the log volume of the map at each."""
    points, log_volume = points.copy(), np.zeros(len(points))
    for bend in reversed(bends):
        centre, log_width = bend.at(points)
        points[:, bend.column] = centre + points[:, bend.column] * np.exp(log_width)
        log_volume += log_width
    return points, log_volume


def straighten(points: Floats, shares: Floats) -> tuple[tuple[Bend, ...], Floats, Floats]:
    """Apply the bends that pay. Return them, the new points, and the log volume of `restore`."""
    best = _Straightened((), points, np.zeros(len(points)), 0.0)
    count = effective_size(shares)
    if points.shape[1] > 1 and count > 10 * (points.shape[1] + 2):
        least = _LEAST_GAIN + 12 / count
        for _ in range(_MOST_DRIVERS):
            signs = _signs_of_bending(best.points, shares)
            signs[signs < least / 2] = 0
            trials = [
                _bend_by(best, shares, int(driver), np.flatnonzero(signs[driver]).tolist(), least)
                for driver in np.argsort(-signs.sum(1))[:_DRIVERS_TRIED]
            ]
            better = max(trials, key=lambda trial: trial.gain)
            if better.gain <= best.gain:
                break
            best = better
    return best.bends, best.points, best.log_volume


@dataclass(frozen=True)
class _Straightened:
    bends: tuple[Bend, ...]
    points: Floats
    log_volume: Floats
    gain: float


def _signs_of_bending(points: Floats, shares: Floats) -> Floats:
    """Return drivers × columns: roughly the nats that each bend would gain."""
    standard = _standardise(points, shares)
    correlation = (standard.T * shares) @ standard + 1e-12 * np.eye(points.shape[1])
    residuals = _standardise(standard @ np.linalg.inv(correlation), shares)
    sizes = _standardise(abs(residuals), shares)
    squares = _standardise(standard**2, shares).T * shares
    signs: Floats = (squares @ residuals) ** 2 + ((standard.T * shares) @ sizes) ** 2
    signs += (squares @ sizes) ** 2
    np.fill_diagonal(signs, 0)
    return signs / 2


def _bend_by(
    state: _Straightened, shares: Floats, driver: int, columns: Iterable[int], least: float
) -> _Straightened:
    """Bend the last column first, so that each is centred on the variables declared before it."""
    for column in sorted(columns, reverse=True):
        bend, gain = _fit_bend(state.points, shares, column, driver)
        if gain > least:
            centre, log_width = bend.at(state.points)
            points = state.points.copy()
            points[:, bend.column] = (points[:, bend.column] - centre) * np.exp(-log_width)
            log_volume = state.log_volume + log_width
            state = _Straightened((*state.bends, bend), points, log_volume, state.gain + gain)
    return state


def _fit_bend(points: Floats, shares: Floats, column: int, driver: int) -> tuple[Bend, float]:
    """Fit a normal regression with varying width; the gain is over one that is plainly linear."""
    origin = shares @ points
    unit = float(np.sqrt(shares @ (points[:, driver] - origin[driver]) ** 2))
    drive, outcome = _drive(points, driver, origin, unit), points[:, column]
    terms = np.column_stack([points - origin, np.ones(len(points)), drive**2])
    terms[:, column] = 0
    plain = outcome - terms[:, :-1] @ (_least_squares(terms[:, :-1], shares) @ outcome)
    widths = _width_terms(drive)
    onto_widths, log_width = _least_squares(widths, shares), np.zeros(len(points))
    for _ in range(3):
        centring = _regress_sparsely(terms, outcome, shares, np.exp(-2 * log_width))
        sizes = abs(outcome - terms @ centring) + 1e-150
        # Logs give a start from anywhere; a scoring step then makes the estimate efficient.
        widening = onto_widths @ (np.log(sizes) + 0.635)
        surprise = np.minimum((sizes * np.exp(-widths @ widening)) ** 2, 25)
        widening += onto_widths @ (surprise - 1) / 2
        widening[0] = 0.0  # the coordinate keeps its units
        log_width = np.clip(widths @ widening, -_WIDEST, _WIDEST)
    spread = shares @ (sizes * np.exp(-log_width)) ** 2
    gain = np.log((shares @ plain**2 + 1e-300) / spread) / 2 - shares @ log_width
    return Bend(column, driver, origin, unit, centring, widening), float(gain)


def _regress_sparsely(terms: Floats, outcome: Floats, shares: Floats, precisions: Floats) -> Floats:
    """Regress on the terms that clearly matter: a stray slope would miss a funnel's neck."""
    weights = shares * precisions
    solver = _least_squares(terms, weights)
    coefficients = solver @ outcome
    errors = np.sqrt(solver**2 @ (outcome - terms @ coefficients) ** 2)
    clear = abs(coefficients) > _CLEAR * errors
    clear[-2] = True  # the constant
    coefficients[~clear] = 0
    coefficients[clear] = _least_squares(terms[:, clear], weights) @ outcome
    return coefficients


def _least_squares(terms: Floats, weights: Floats) -> Floats:
    """Return the matrix that turns outcomes into coefficients, whatever the terms' units."""
    weighted = terms.T * weights
    gram = weighted @ terms
    units = np.outer(*[np.sqrt(np.diagonal(gram)) + 1e-75] * 2)
    solver: Floats = (np.linalg.inv(gram / units + 1e-12 * np.eye(len(gram))) / units) @ weighted
    return solver


def _drive(points: Floats, driver: int, origin: Floats, unit: float) -> Floats:
    drive: Floats = np.clip((points[:, driver] - origin[driver]) / unit, -_REACH, _REACH)
    return drive


def _width_terms(drive: Floats) -> Floats:
    return np.column_stack([np.ones(len(drive)), drive, np.sqrt(1 + drive**2)])


def _standardise(columns: Floats, shares: Floats) -> Floats:
    centred = columns - shares @ columns
    standard: Floats = centred / (np.sqrt(shares @ centred**2) + 1e-150)
    return standard
