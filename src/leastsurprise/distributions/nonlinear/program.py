"""A problem whose limits are in part curved, and what is known at one of its trial solutions."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from math import sqrt
from typing import Any

import numpy as np

from leastsurprise.distributions.nonlinear.leaning import Budget, Leaning
from leastsurprise.distributions.nonlinear.tape import Tape
from leastsurprise.facts.claims import Limit
from leastsurprise.facts.features import Features
from leastsurprise.solver.blocks import Floats
from leastsurprise.solver.constraints import PRECISION, WIDEST_DENSE, Constraints
from leastsurprise.solver.newton import EPSILON
from leastsurprise.solver.projection import Projection, project
from leastsurprise.solver.rows import Rows
from leastsurprise.solver.tilt import Bounds, Tilt

FINE = 1e-11  # how closely a final linear problem is solved, so that what is built on it holds too


class Program:
    """Linear constraints and curved limits on the means of some features.

    Attributes
    ----------
    curved : Constraints
        The ends and slacks of the curved limits.
    columns : array
        The features that the curved limits depend on.
    seen : array
        The features whose covariances are computed: all, unless there are too many.
    inner : array
        Where `columns` are among those seen.
    """

    def __init__(
        self,
        features: Features,
        rows: Rows,
        linear: Constraints,
        limits: Sequence[Limit],
        bounds: Bounds | None,
    ) -> None:
        self.features, self.rows, self.limits, self.bounds = features, rows, limits, bounds
        self.linear = linear.subset(np.arange(len(linear)), features.width)
        terms = list(dict.fromkeys(term for limit in limits for term in limit.statistic.terms))
        index = {term: place for place, term in enumerate(terms)}
        self.tapes = [Tape(limit.statistic, index) for limit in limits]
        self.columns = np.array([features.index[term] for term in terms], dtype=np.intp)
        lower, upper, slack = np.array([(k.lower, k.upper, k.slack) for k in limits]).T
        self.curved, self.slack = Constraints(lower, upper, slack=slack), slack
        self.budget = Budget(rows)
        self.narrow = max(features.width, len(linear)) <= WIDEST_DENSE
        self.seen = np.arange(features.width) if self.narrow else self.columns
        self.inner = self.columns if self.narrow else np.arange(len(terms))

    @cached_property
    def sizes(self) -> Floats:
        """The root mean square of each feature under the prior; never zero."""
        prior = self.rows.evaluate(Tilt(np.zeros(self.rows.width)), "diagonal")
        assert prior.second is not None
        return np.sqrt(np.abs(prior.second) + prior.means**2 + 1e-200)

    def on(self, features: Features, rows: Rows) -> "Program":
        """The same, with other features in the same places."""
        other = copy(self)
        other.features, other.rows = features, rows
        vars(other).pop("sizes", None)
        return other

    def with_rows(self, extra: Constraints) -> Constraints:
        """The linear constraints, and then some more whose matrix is over `columns`."""
        linear = self.linear
        block: Any = np.zeros((len(extra), self.features.width))
        block[:, self.columns] = extra.matrix
        if isinstance(linear.matrix, np.ndarray):
            matrix = np.concatenate([linear.matrix, block])
        else:
            from scipy import sparse

            matrix = sparse.vstack([linear.matrix, sparse.csr_array(block)], format="csr")
        slack = np.concatenate(
            [np.zeros(len(k)) if k.slack is None else k.slack for k in (linear, extra)]
        )
        return Constraints(
            np.concatenate([linear.lower, extra.lower]),
            np.concatenate([linear.upper, extra.upper]),
            matrix,
            slack if slack.any() else None,
            np.append(linear.noise, extra.noise),
            extra.precision,
        )

    def solve(
        self, constraints: Constraints, force: Floats | None, guess: Floats | None
    ) -> "State":
        """Minimise KL − force·(the features' means) under these constraints."""
        found = project(Leaning(self.rows, force, self.budget), constraints, self.bounds, guess)
        if force is not None:
            tilt = replace(found.tilt, multipliers=found.tilt.multipliers + force)
            found = replace(found, tilt=tilt, kl=found.kl + float(force @ found.means))
        return State(self, found, constraints.precision <= FINE)

    def at(self, multipliers: Floats, pulls: Floats) -> "State":
        """The state with these multipliers of the features and of the constraints, unsolved."""
        seen = Leaning(self.rows, None, self.budget).evaluate(Tilt(multipliers), "matrix")
        tilt = Tilt(multipliers, -seen.value)
        found = Projection(tilt, pulls, pulls, np.zeros(0), seen.means, seen.kl, seen.value)
        state = State(self, found, fine=True, glanced=True)
        vars(state)["covariance"] = seen.second
        return state

    def covariance(self, tilt: Tilt) -> Floats:
        """How the seen features' means respond to their multipliers."""
        if self.narrow:
            second = self.rows.evaluate(tilt, "matrix").second
        else:
            size = self.features.width + (tilt.bounds is not None)
            places = self.seen if tilt.bounds is None else np.append(self.seen, size - 1)
            products = (self.rows.evaluate(tilt, np.eye(1, size, k)[0]).second for k in places)
            second = np.array(list(products))[:, places]
        assert second is not None
        if tilt.bounds is None:
            return second
        # λ₀ moves to keep the mass. Rows at a bound do not respond, but may after a small step.
        moving = second[:-1, :-1] - np.outer(second[-1, :-1], second[-1, :-1]) / (
            second[-1, -1] or 1
        )
        return moving + 1e-6 * self.covariance(Tilt(0 * tilt.multipliers))


@dataclass(frozen=True, eq=False)
class State:
    """Weights that meet the linear constraints, with the curved limits expanded there.

    The projection's constraints are the linear ones, then any tangents, then any others. It is
    `fine` if it was solved to full precision, or if it was only `glanced` at: then the linear
    constraints count in the residual.
    """

    program: Program
    found: Projection
    fine: bool = False
    glanced: bool = False

    def borrowed_by(self, program: Program) -> "State":
        """This state as a guess for a program on slightly different rows."""
        other = copy(self)
        vars(other).update(program=program, fine=False, covariance=self.covariance)
        return other

    @cached_property
    def multipliers(self) -> Floats:
        """Of the linear constraints and then the curved limits."""
        multipliers = np.zeros(len(self.program.linear) + len(self.program.limits))
        given = self.found.finite[: len(multipliers)]
        multipliers[: len(given)] = given
        return multipliers

    @cached_property
    def pulls(self) -> Floats:
        """The multipliers of the curved limits."""
        return self.multipliers[len(self.program.linear) :]

    @cached_property
    def point(self) -> Floats:
        return self.found.means[self.program.columns]

    @cached_property
    def expansion(self) -> tuple[Floats, Floats, Floats]:
        """The statistics, their Jacobian, and what they add to the Lagrangian's Hessian."""
        count, width = len(self.pulls), len(self.point)
        values, jacobian, hessian = (
            np.empty(count),
            np.zeros((count, width)),
            np.zeros((width, width)),
        )
        for row, (tape, pull) in enumerate(zip(self.program.tapes, self.pulls)):
            values[row], jacobian[row, tape.places], own = tape.expand(self.point)
            if pull:
                hessian[tape.places[:, None], tape.places] -= pull * own
        return values, jacobian, hessian

    @cached_property
    def defined(self) -> bool:
        return all(np.isfinite(part).all() for part in self.expansion)

    @cached_property
    def covariance(self) -> Floats:
        return self.program.covariance(self.found.tilt)

    @cached_property
    def sizes(self) -> Floats:
        """The root mean square of each seen feature."""
        means = self.found.means[self.program.seen]
        return np.sqrt(np.abs(self.covariance.diagonal()) + means * means)

    @cached_property
    def own_covariance(self) -> Floats:
        """Of the features that the curved limits depend on."""
        return self.covariance[self.program.inner[:, None], self.program.inner]

    @cached_property
    def spreads(self) -> Floats:
        """The standard deviation of each statistic's tangent."""
        jacobian = self.expansion[1]
        variances = (jacobian @ self.own_covariance * jacobian).sum(axis=1)
        spreads: Floats = np.sqrt(np.maximum(variances, 0.0))
        return spreads

    @cached_property
    def rounding(self) -> Floats:
        """The error with which each statistic is computed."""
        values, jacobian, _ = self.expansion
        sizes = self.sizes[self.program.inner]
        rounding: Floats = EPSILON * (32 * np.abs(jacobian) @ sizes + 4 * np.abs(values))
        return rounding

    @cached_property
    def misses(self) -> Floats:
        """How far each statistic is outside its limits, or from its measurement."""
        values, curved = self.expansion[0], self.program.curved
        misses: Floats = values - np.minimum(np.maximum(values, curved.lower), curved.upper)
        return misses

    @cached_property
    def cost(self) -> float:
        """The objective: the divergence, plus what the measurements' misses cost."""
        program, cost = self.program, self.found.kl
        if program.linear.slack is not None:
            cost += 0.5 * float(program.linear.slack @ self.multipliers[: len(program.linear)] ** 2)
        if (soft := program.slack > 0).any():
            cost += 0.5 * float(np.sum(self.misses[soft] ** 2 / program.slack[soft]))
        return cost

    @cached_property
    def repaired_cost(self) -> float:
        """About what the cost would be, erring upward, once the curved limits were met."""
        values, hard = self.expansion[0], self.program.slack == 0
        gaps = (self.program.curved.aim(self.pulls, values) - values) * hard
        return self.cost + float(self.pulls @ gaps + np.sum((gaps / self.spreads)[gaps != 0] ** 2))

    def violation(self, units: Floats) -> float:
        """The size of the misses that are not allowed."""
        scaled = self.misses * (self.program.slack == 0) / units
        return sqrt(scaled @ scaled)

    def residual(self, units: Floats) -> float:
        """How far the first-order conditions are from holding, in standard deviations."""
        program, (values, jacobian, _) = self.program, self.expansion
        values = values + program.slack * self.pulls
        gaps = np.abs(program.curved.aim(self.pulls, values) - values) - self.rounding
        worst = float((gaps / np.minimum(np.maximum(self.spreads, 1e-3 * units), units)).max())
        linear = program.linear.on_features(self.multipliers[: len(program.linear)])
        stray = (self.found.tilt.multipliers - linear)[program.columns] - self.pulls @ jacobian
        size = max(1.0, float(np.abs(self.pulls) @ self.spreads))
        if self.glanced and len(program.linear):
            worst = max(worst, self._linear_miss())
        return max(worst, 0.1 * sqrt(abs(stray @ self.own_covariance @ stray)) / size)

    def _linear_miss(self) -> float:
        linear, means = self.program.linear, self.found.means
        pulls, values = self.multipliers[: len(linear)], linear.apply(means)
        if linear.slack is not None:
            values = values + linear.slack * pulls
        sizes = np.sqrt(linear.squares(self.sizes**2))
        gaps = np.abs(linear.aim(pulls, values) - values) - 16 * EPSILON * sizes - linear.noise
        spreads = np.sqrt(np.abs(linear.sandwich(self.covariance).diagonal())) + 1e-300
        return float((gaps / spreads).max()) * PRECISION / linear.precision
