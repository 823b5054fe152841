"""Linear demands on the features' means: lower ≤ A·E_q[f] ≤ upper."""

from dataclasses import dataclass
from functools import cached_property
from math import inf
from typing import Any

import numpy as np

from leastsurprise.solver.blocks import Flags, Floats, Ints

PRECISION = 1e-9
WIDEST_DENSE = 800  # beyond this many features or constraints, no k × k matrix is formed


@dataclass(frozen=True)
class Constraints:
    """Equalities, inequalities, intervals and measurements.

    Attributes
    ----------
    lower, upper : array
        Equal for an equality or a measurement; either may be infinite.
    matrix : array, sparse array or None
        A, constraints × features. None stands for the identity.
    slack : array or None
        A measurement is not enforced but costs miss² / (2·slack). Zero for the others.
    noise : array or float
        The rounding error that the targets already carry.
    precision : float
        How closely to meet each, in standard deviations of its feature.
    """

    lower: Floats
    upper: Floats
    matrix: Any = None
    slack: Floats | None = None
    noise: Floats | float = 0.0
    precision: float = PRECISION

    def __len__(self) -> int:
        return len(self.lower)

    @cached_property
    def ranged(self) -> Flags | None:
        """Which are not equalities; None if all are."""
        ranged: Flags = self.lower != self.upper
        return ranged if ranged.any() else None

    def apply(self, means: Floats) -> Floats:
        """From features to constraints: A·m."""
        return means if self.matrix is None else self.matrix @ means

    def on_features(self, multipliers: Floats) -> Floats:
        """From constraints to features: Aᵀ·λ."""
        return multipliers if self.matrix is None else self.matrix.T @ multipliers

    def squares(self, values: Floats) -> Floats:
        """(A∘A)·v: what variances would become if the features were uncorrelated."""
        return values if self.matrix is None else (self.matrix * self.matrix) @ values

    def sandwich(self, covariance: Floats) -> Floats:
        """A·C·Aᵀ."""
        return self.apply(self.apply(covariance).T)

    def aim(self, multipliers: Floats, values: Floats) -> Floats:
        """Where each value must be for these multipliers to be optimal."""
        if self.ranged is None:
            return self.lower
        nearest = np.minimum(np.maximum(values, self.lower), self.upper)
        return np.where(multipliers > 0, self.lower, np.where(multipliers < 0, self.upper, nearest))

    def floor(self, multipliers: Floats) -> float:
        """The least λ·t over the targets t that the constraints allow."""
        if self.ranged is None:
            return float(multipliers @ self.lower)
        side = np.where(multipliers > 0, self.lower, np.where(multipliers < 0, self.upper, 0.0))
        return float(multipliers @ side)

    def admissible(self, multipliers: Floats) -> Floats:
        """Zero the multipliers that push against an infinite limit."""
        return np.where(np.where(multipliers > 0, self.lower, -self.upper) > -inf, multipliers, 0.0)

    def subset(self, keep: Ints, width: int) -> "Constraints":
        """Only these constraints, on the same `width` features."""
        matrix = self.matrix
        if matrix is None:
            matrix = matrix_of(np.arange(width), np.arange(width), np.ones(width), (width, width))
        return Constraints(
            self.lower[keep],
            self.upper[keep],
            matrix[keep],
            None if self.slack is None else self.slack[keep],
            np.broadcast_to(self.noise, len(self))[keep],
            self.precision,
        )

    def with_unit_mass(self) -> "Constraints":
        """Add the demand that one more feature, the constant 1, has mean 1."""
        matrix = self.matrix
        if isinstance(matrix, np.ndarray):
            matrix = np.pad(matrix, (0, 1))
            matrix[-1, -1] = 1.0
        elif matrix is not None:
            from scipy import sparse

            matrix = sparse.block_diag([matrix, sparse.eye_array(1)], format="csr")
        return Constraints(
            np.append(self.lower, 1.0),
            np.append(self.upper, 1.0),
            matrix,
            None if self.slack is None else np.append(self.slack, 0.0),
            np.append(np.broadcast_to(self.noise, len(self)), 0.0),
            self.precision,
        )


def matrix_of(rows: Ints, columns: Ints, values: Floats, shape: tuple[int, int]) -> Any:
    """Build A from its entries: dense while it is small, so that SciPy need not be loaded."""
    if max(shape) > WIDEST_DENSE:
        from scipy import sparse

        return sparse.csr_array((values, (rows, columns)), shape=shape)
    matrix = np.zeros(shape)
    matrix[rows, columns] = values
    return matrix
