"""The dual's Hessian, as a matrix or as a product, and the Newton step that it implies."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from leastsurprise.solver.blocks import Flags, Floats
from leastsurprise.solver.constraints import Constraints

_MOST_PIVOTS = 100
_MOST_PRODUCTS = 200


class Curvature(Protocol):
    diagonal: Floats
    magnitude: Floats  # the second moments from which the diagonal was got by subtraction

    def times(self, vector: Floats) -> Floats:
        """H·v."""

    def solve(self, ridge: Floats, target: Floats, free: Flags | None) -> Floats:
        """Solve (H + diag(ridge))·x = target over the free coordinates; the others are 0."""


class Matrix:
    """A Hessian that is held whole."""

    def __init__(self, matrix: Floats, magnitude: Floats) -> None:
        self.matrix, self.magnitude = matrix, magnitude
        self.diagonal = np.maximum(matrix.diagonal(), 0.0)

    def times(self, vector: Floats) -> Floats:
        return self.matrix @ vector

    def solve(self, ridge: Floats, target: Floats, free: Flags | None) -> Floats:
        unit = (self.diagonal + ridge) ** -0.5  # so that pivoting does not depend on the units
        if free is not None:
            unit *= free
        matrix = self.matrix * unit * unit[:, None]
        matrix.ravel("K")[:: len(unit) + 1] = 1.0
        return np.linalg.solve(matrix, target * unit) * unit

    def updated(self, step: Floats, change: Floats) -> "Matrix":
        """The BFGS update, for a step and the change in the gradient over it."""
        expected = self.matrix @ step
        modelled, seen = float(step @ expected), float(step @ change)
        if not (modelled > 0 and 0.01 * modelled < seen < 100 * modelled):
            return self
        correction = change[:, None] * (change / seen) - expected[:, None] * (expected / modelled)
        return Matrix(self.matrix + correction, self.magnitude)


class Product:
    """A Hessian too large to hold, known by its diagonal and its product with a vector."""

    def __init__(
        self, times: Callable[[Floats], Floats], diagonal: Floats, magnitude: Floats
    ) -> None:
        self._times, self.magnitude = times, magnitude
        self.diagonal = np.maximum(diagonal, 0.0)

    def times(self, vector: Floats) -> Floats:
        return self._times(vector)

    def solve(self, ridge: Floats, target: Floats, free: Flags | None) -> Floats:
        """Conjugate gradients, to a relative error that tightens as the optimum nears."""
        inverse = (1.0 if free is None else free) / (self.diagonal + ridge)
        found, left = np.zeros_like(target), target.copy()
        direction = inverse * left
        size = float(left @ direction)
        goal = size * min(1e-2, max(size, 1e-22 / max(size, 1e-300)))
        for _ in range(_MOST_PRODUCTS):
            if size <= goal:
                break
            image = self.times(direction) + ridge * direction
            if (bend := float(direction @ image)) <= 0:
                return found if found.any() else direction
            found += size / bend * direction
            left -= size / bend * image
            previous, size = size, float(left @ (inverse * left))
            direction = inverse * left + size / previous * direction
        return found


def newton_step(
    curvature: Curvature,
    ridge: Floats,
    constraints: Constraints,
    multipliers: Floats,
    values: Floats,
) -> Floats:
    """Minimise the dual's quadratic model, which has a kink where an inequality's λ is 0.

    An active-set method: every move lowers the model, so stopping early still gives descent.
    """
    ranged = constraints.ranged
    if ranged is None:
        return curvature.solve(ridge, constraints.lower - values, None)
    found, settled = multipliers, False
    for _ in range(_MOST_PIVOTS):
        push = constraints.aim(found, values) - values
        resting = ranged & (found == 0)
        entering = resting & (push != 0)
        if settled and not entering.any():
            break
        while True:
            move = curvature.solve(ridge, push, entering | ~resting)
            if not (backward := entering & (move * push <= 0)).any():
                break
            entering &= ~backward
        if settled and not entering.any():
            break
        crossing = ranged & (found * (found + move) < 0)
        settled = not crossing.any()
        if not settled:
            shares = np.where(crossing, -found / move, np.inf)
            move *= shares.min()
            first = shares.argmin()
            move[first] = -found[first]
        found = found + move
        values = values + curvature.times(move) + ridge * move
    return found - multipliers
