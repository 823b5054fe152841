"""Information matching (Lyddon, Holmes and Walker 2019): γ = tr(J I⁻¹ Jᵀ) / tr(J).

J is the mean Hessian of the rows' losses at the best fit, and I the mean outer product of their
gradients. Both come from finite differences, in units of the posterior's spread.
"""

from dataclasses import dataclass

import numpy as np

from leastsurprise.bayes.model import Model, Variables
from leastsurprise.bayes.nodes import nodes_of, supports
from leastsurprise.errors import InputError, NotConverged, listing
from leastsurprise.resampling import effective_size
from leastsurprise.solver.blocks import Flags, Floats

_FINE, _COARSE = 0.01, 2.0  # steps in standard deviations, for a smooth loss and one with kinks
_MOST_STEPS = 100
_STRIDES = 2.0 ** np.arange(2, -12, -1)


@dataclass(frozen=True)
class _Surface:
    """The log-likelihood about a draw, along the elements that it depends on."""

    model: Model
    draw: Variables
    moving: Flags  # which of the model's scalars
    axes: Floats  # each row is what a unit step along one coordinate adds to them
    low: Floats  # the prior's support, less the draw
    high: Floats

    def variables(self, points: Floats) -> Variables:
        scalars = np.repeat(self.model.scalars(self.draw), len(points), axis=0)
        scalars[:, self.moving] += points @ self.axes
        found = {}
        for name in self.model.used(self.draw):
            own, scalars = np.split(scalars, [self.draw[name].size], axis=1)
            found[name] = own.reshape(len(points), *self.draw[name].shape[1:])
        return found

    def inside(self, points: Floats, step: float) -> Flags:
        """Which points leave room for a stencil."""
        moves, margin = points @ self.axes, 2 * step * abs(self.axes).max(0)
        room = (self.low + margin < moves) & (moves < self.high - margin)
        return np.asarray(room.all(-1))

    def derivatives(self, point: Floats, step: float) -> tuple[Floats, Floats]:
        """Return the total log-likelihood's gradient, and minus its Hessian."""
        if not self.inside(point, step):
            raise _no_interior_fit()
        axes = step * np.eye(len(point))

        def totals(offsets: Floats) -> Floats:
            return self.model.totals(self.variables(point + offsets))

        up, down, (centre,) = totals(axes), totals(-axes), totals(0 * axes[:1])
        single = up + down - 2 * centre
        # The second difference along a + b is that along a, plus that along b, plus twice theirs.
        double = (
            np.array([totals(axes + axis) + totals(-axes - axis) for axis in axes]) - 2 * centre
        )
        if not np.isfinite(double).all():
            raise _no_interior_fit()
        return (up - down) / (2 * step), (np.add.outer(single, single) - double) / (2 * step**2)

    def information(self, point: Floats, step: float) -> Floats:
        """Return the sum over rows of each gradient's outer product."""
        axes = step * np.eye(len(point))
        total = np.zeros_like(axes)
        for terms in self.model.blocks(self.variables(point + np.vstack([axes, -axes]))):
            gradients = (terms[: len(point)] - terms[len(point) :]) / (2 * step)
            total += gradients @ gradients.T
        return total


def matching(model: Model) -> float:
    """Return the γ at which the posterior holds as much information as the sandwich allows."""
    surface, point = _surface(model)
    step = _FINE if _is_smooth(surface, point) else _COARSE
    point = _best_fit(surface, point, step)
    if step == _FINE and not _is_smooth(surface, point):
        step = _COARSE
    hessian, information = surface.derivatives(point, step)[1], surface.information(point, _FINE)
    if min(np.linalg.eigvalsh(each)[0] / np.trace(each) for each in (hessian, information)) < 1e-9:
        raise _no_interior_fit()
    # The traces are taken in the user's units. The number of rows cancels.
    matched, back = hessian @ np.linalg.solve(information, hessian), np.linalg.inv(surface.axes)
    return float(np.trace(back @ matched @ back.T) / np.trace(back @ hessian @ back.T))


def _is_smooth(surface: _Surface, point: Floats) -> bool:
    """A loss with kinks, such as a median's, has a curvature that depends on the step."""
    fine, finer = (np.trace(surface.derivatives(point, step)[1]) for step in (_FINE, _FINE / 3))
    return bool(abs(fine - finer) < 0.01 * abs(fine) and abs(fine) > 1e-6)


def _best_fit(surface: _Surface, point: Floats, step: float) -> Floats:
    """Newton's method, with every stride along its direction tried at once."""
    for _ in range(_MOST_STEPS):
        gradient, hessian = surface.derivatives(point, step)
        curvatures, axes = np.linalg.eigh(hessian)
        direction = axes @ (gradient @ axes / np.maximum(abs(curvatures), 1e-9))
        if gradient @ direction < 1e-8:
            return point
        trials = np.vstack([point, point + _STRIDES[:, None] * direction])
        allowed = trials[surface.inside(trials, step)]
        if not (best := int(surface.model.totals(surface.variables(allowed)).argmax())):
            if gradient @ direction > (1e-3 if step == _FINE else 1):
                raise _no_interior_fit()
            return point
        point = allowed[best]
    raise NotConverged(f"The best fit was not found in {_MOST_STEPS} Newton steps.")


def _surface(model: Model) -> tuple[_Surface, Floats]:
    """Centre a surface on the posterior's best-fitting node. Also return a point to start from."""
    posterior = model.prior.update(model.likelihood(1.0))
    nodes = nodes_of(posterior)
    draw = nodes.take([model.totals(nodes.variables).argmax()]).variables
    ranges, used = supports(posterior, draw), model.used(draw)
    if fixed := [name for name in used if name not in ranges]:
        raise InputError(
            f'"matching" differentiates the log-likelihood, but {listing(fixed)} cannot vary '
            'freely, being discrete or on a simplex. Use method="safebayes".'
        )
    scalars, origin = model.scalars(nodes.variables), model.scalars(draw)[0]
    low, high = (
        model.scalars({n: np.broadcast_to(ranges[n][end], draw[n].shape) for n in used})[0]
        for end in (0, 1)
    )
    # On a coarse grid the posterior may have no spread, but the grid has a spacing.
    gaps = abs(offsets := scalars - origin)
    nearest = np.where(gaps > 0, gaps, np.inf).min(0)
    units = np.maximum(np.sqrt(nodes.weights @ gaps**2), nearest * 1e-2)

    def along(moving: Flags, turned: bool) -> tuple[_Surface, Floats]:
        axes = np.diag(units[moving])
        if turned:  # to follow the posterior's ridges, or collinear covariates drown in rounding
            spread = offsets[:, moving] / units[moving] * np.sqrt(nodes.weights)[:, None]
            lengths, directions = np.linalg.svd(spread, full_matrices=False)[1:]
            axes = np.maximum(lengths, 1e-12)[:, None] * directions @ axes
        surface = _Surface(model, draw, moving, axes, *((e - origin)[moving] for e in (low, high)))
        margin = 3 * _FINE * abs(axes).max(0)
        start = np.clip(0, surface.low + margin, surface.high - margin)
        return surface, np.linalg.solve(axes.T, start)

    moving = units < np.inf
    surface, point = along(moving.copy(), False)
    moving[moving.copy()] = np.diagonal(surface.information(point, _FINE)) != 0
    if not moving.any():
        raise _no_interior_fit()
    return along(moving, effective_size(nodes.weights) > 10 * moving.sum())


def _no_interior_fit() -> InputError:
    return InputError(
        '"matching" needs one best fit inside the support, where the log-likelihood curves in '
        "every direction. Here the fit is on an edge, or the data do not fix every parameter. "
        'Use method="safebayes".'
    )
