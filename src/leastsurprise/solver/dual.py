"""The function that the solver minimises.

    D(λ) = log E_p[exp(λ·Af + offset)] − min_t λ·t + ½ Σ slack·λ²

where t ranges over the targets that the constraints allow. At its minimum the tilt meets the
constraints with the least KL divergence, and −D is that divergence.
"""

from typing import NamedTuple

import numpy as np

from leastsurprise.solver.blocks import Floats
from leastsurprise.solver.constraints import WIDEST_DENSE, Constraints
from leastsurprise.solver.curvature import Curvature, Matrix, Product
from leastsurprise.solver.passes import Order
from leastsurprise.solver.rows import Evaluation, Rows
from leastsurprise.solver.tilt import Bounds, Cut, Tilt


class Point(NamedTuple):
    """The dual at some multipliers."""

    multipliers: Floats
    objective: float
    values: Floats  # A·E_q[f] + slack·λ, which the optimum brings to the targets
    evaluation: Evaluation
    curvature: Curvature | None


class Dual:
    """Rows and constraints together. Under bounds, λ₀ is one more multiplier, the last."""

    def __init__(
        self,
        rows: Rows,
        constraints: Constraints,
        bounds: Bounds | None = None,
        cuts: tuple[Cut, ...] = (),
    ) -> None:
        self.rows, self.given, self.bounds, self.cuts = rows, constraints, bounds, cuts
        self.constraints = constraints if bounds is None else constraints.with_unit_mass()
        self.dense = max(rows.width, len(constraints)) <= WIDEST_DENSE

    def tilt(self, multipliers: Floats) -> Tilt:
        on_features = self.constraints.on_features(multipliers)
        if self.bounds is None:
            return Tilt(on_features, 0.0, self.cuts)
        return Tilt(on_features[:-1], float(on_features[-1]), self.cuts, self.bounds)

    def at(self, multipliers: Floats, curved: bool) -> Point:
        """Make one pass over the rows, with second derivatives if `curved`."""
        constraints, tilt = self.constraints, self.tilt(multipliers)
        order: Order = None if not curved else "matrix" if self.dense else "diagonal"
        found = self.rows.evaluate(tilt, order)
        objective = found.value - constraints.floor(multipliers)
        values = constraints.apply(found.means)
        if constraints.slack is not None:
            values = values + constraints.slack * multipliers
            objective += 0.5 * float(constraints.slack @ multipliers**2)
        curvature = None if found.second is None else self._curvature(tilt, found, found.second)
        return Point(multipliers, objective, values, found, curvature)

    def _curvature(self, tilt: Tilt, found: Evaluation, second: Floats) -> Curvature:
        constraints = self.constraints
        slack = 0.0 if constraints.slack is None else constraints.slack
        variances = second.diagonal() if self.dense else second
        magnitude = constraints.squares(np.abs(variances) + found.means * found.means)
        if self.dense:
            matrix = constraints.sandwich(second)
            if constraints.slack is not None:
                matrix = matrix + np.diag(slack)
            return Matrix(matrix, magnitude)

        def times(vector: Floats) -> Floats:
            product = self.rows.evaluate(tilt, constraints.on_features(vector)).second
            assert product is not None
            return constraints.apply(product) + slack * vector

        return Product(times, constraints.squares(variances) + slack, magnitude)

    def refutes(self, direction: Floats, tolerance: Floats) -> Floats | None:
        """Return the direction if it proves that no weights meet the constraints.

        That is Farkas' lemma: every allowed target has a greater λ·t than any weights can give.
        """
        given = self.given
        direction = self.constraints.admissible(direction)
        if self.constraints.slack is not None:
            direction[self.constraints.slack > 0] = 0.0
        proof = direction[: len(given)]
        margin = float(np.abs(proof) @ tolerance[: len(given)])
        gap = given.floor(proof) - self.rows.reach(self.tilt(direction))
        return proof if margin < gap else None
