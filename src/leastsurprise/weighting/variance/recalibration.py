"""Repeat one fit on a replicate sample.

Mostly the constraints are the same as the full sample's. Then its features, multipliers and Hessian
are shared, and a replicate costs a few gradient passes. Otherwise the facts are compiled anew.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from leastsurprise.distributions.fit import Fit
from leastsurprise.distributions.households import Households, levelled
from leastsurprise.errors import Infeasible, InputError
from leastsurprise.facts.compiler import Compiler
from leastsurprise.facts.source import Table
from leastsurprise.solver.blocks import Flags, Floats
from leastsurprise.solver.chunk import Chunk
from leastsurprise.solver.curvature import Matrix
from leastsurprise.solver.dual import Dual
from leastsurprise.solver.newton import Start, Unreachable, minimise
from leastsurprise.solver.rows import ArrayRows
from leastsurprise.solver.starts import plain_start
from leastsurprise.solver.tilt import Bounds
from leastsurprise.weighting.variance import drift
from leastsurprise.weighting.variance.history import Step

_QUICK_STEPS = 60
_EMPTIED = 1e-3  # of a condition's share in the full sample
_ON_WEIGHTS = ("weight_bounds", "cap")


@dataclass(frozen=True)
class _EachCopy(Bounds):
    """A row that counts m times is m rows, so the bounds on its weight are m times as wide."""

    single: Floats | None = field(default=None, compare=False)  # one copy's prior weight

    def ratios(self, prior: Floats | None) -> tuple[Floats | float, Floats | float]:
        return super().ratios(self.single)


class _Inverted:
    """The full sample's Hessian, inverted once. The solver drops it if it converges slowly."""

    def __init__(self, hessian: Matrix) -> None:
        self._hessian, self.times = hessian, hessian.times
        self.diagonal, self.magnitude = hessian.diagonal, hessian.magnitude
        unit = np.where(self.magnitude > 0, self.magnitude, np.inf) ** -0.5
        scaled = np.linalg.pinv(hessian.matrix * unit * unit[:, None], 1e-10, hermitian=True)
        self._inverse = scaled * unit * unit[:, None]

    def solve(self, ridge: Floats, target: Floats, free: Flags | None) -> Floats:
        return self._inverse @ target if free is None else self._hessian.solve(ridge, target, free)


class _Solver:
    """Meets a step's constraints under other prior weights, starting from its own solution."""

    def __init__(self, step: Step) -> None:
        self._fit, self._prior = step.fit, step.prior
        self._chunk = step.chunk.loaded()
        features = step.fit.features
        self._events = [features.index[term] for term in features.terms if not term.powers]
        for quota, start in zip(step.fit.demands.quotas, features.starts):
            self._events += range(start, start + quota.coder.levels)
        self._least = _EMPTIED * step.fit.projection.means[self._events]

    def _dual(self, prior: Floats, bounds: Bounds | None) -> Dual:
        chunk = Chunk(self._chunk.blocks, prior, self._chunk.offset)
        rows = ArrayRows(chunk, chunk_rows=chunk.height)  # one chunk, which `_EachCopy` needs
        return Dual(rows, self._fit.demands.constraints, bounds, self._fit.tilt.cuts)

    @cached_property
    def shared(self) -> Start:
        """The step's solution, with the Hessian there."""
        tilt, multipliers = self._fit.tilt, self._fit.projection.finite
        dual = self._dual(self._prior, tilt.bounds)
        start = plain_start(dual, multipliers)
        point = start.point
        if tilt.bounds is not None:
            point = dual.at(np.append(multipliers, tilt.shift), curved=True)
        hessian = point.curvature or start.curvature
        return start._replace(
            point=point, curvature=_Inverted(hessian) if isinstance(hessian, Matrix) else hessian
        )

    def _empties(self, means: Floats) -> bool:
        """Whether a condition has lost nearly all its weight, so that its fact says nothing."""
        return bool((means[self._events] < self._least).any())

    def solve(
        self, prior: Floats, bounds: Bounds | None, guess: Floats | None, steps: int
    ) -> tuple[Floats, Floats] | None:
        """Verified weights with the prior's sum, and their multipliers; None if none were found."""
        dual = self._dual(prior, bounds)
        if (bounds is None) == (self._fit.tilt.bounds is None):
            first = self.shared.point.multipliers if guess is None else guess
            start = self.shared._replace(point=dual.at(first, curved=False))
        else:
            start = plain_start(dual, self._fit.projection.finite)
        try:
            finish = minimise(dual, start, steps)
        except Unreachable:
            return None
        if not finish.solved or self._empties(finish.point.evaluation.means):
            return None
        tilt = dual.tilt(finish.point.multipliers)
        if bounds is None:
            tilt = replace(tilt, shift=-finish.point.evaluation.value)
        assert isinstance(dual.rows, ArrayRows)
        weights = dual.rows.each(tilt.weights)
        return (weights, finish.point.multipliers) if np.isfinite(weights.sum()) else None


class Recalibration:
    """One step, ready to be repeated. `estimated` says that its population varies by sample."""

    def __init__(self, step: Step, estimated: bool) -> None:
        self.step, self._fit = step, step.fit
        fit = step.fit
        linear = all(limit.linear for claim in fit.demands.claims for limit in claim.limits)
        budgeted = any(each.likelihood.budget is not None for each in fit.evidence)
        steady = linear and not budgeted and not drift.moves_with_sample(step, estimated)
        self._solver = _Solver(step) if steady else None
        self._limits = [name for name in _ON_WEIGHTS if getattr(fit.options, name)]
        if self._limits and (budgeted or not linear):
            raise InputError(
                f"Replicates cannot combine {self._limits[0]} with a non-linear fact or a budget. "
                'Use ratio_bounds instead, or method="taylor".'
            )
        self._solutions: dict[int, Floats] = {}

    def weights(self, number: int, prior: Floats, copies: Floats, growth: float) -> Floats:
        """A replicate's new weights. `copies` is how many times each of its rows counts."""
        if not (total := float(prior.sum())):
            raise InputError("No row is left.")
        if isinstance(source := self.step.source, Households):
            prior = levelled(prior, source.homes)[0]
        population = self._fit.population * growth
        bounds = self._bounds(prior, copies, population / total)
        found = None
        if self._solver is not None:
            found = self._solver.solve(prior, bounds, self._solutions.get(number), _QUICK_STEPS)
        if found is None:
            return self._afresh(prior, bounds, population)
        weights, self._solutions[number] = found
        weights *= population / total
        return weights

    def _bounds(self, prior: Floats, copies: Floats, mean_ratio: float) -> Bounds | None:
        """The step's bounds in the solver's units, which depend on the prior weights' sum."""
        if (bounds := self._fit.tilt.bounds) is None:
            return None
        unit = self._fit.population / self.step.source.total / mean_ratio
        (low, high), (least, most) = bounds.ratio, bounds.weight
        single = prior / np.where(copies > 0, copies, 1.0) if self._limits else None
        return _EachCopy((low * unit, high * unit), (least * unit, most * unit), single)

    def _afresh(self, prior: Floats, bounds: Bounds | None, population: float) -> Floats:
        """Make the update from the start, which also explains any failure."""
        fit, source = self._fit, self.step.source
        # Without prior weights, ratio_bounds compare with the mean weight.
        given = prior if source.weighted else prior * (fit.population / source.total)
        table = (
            Households(source.homes, given)
            if isinstance(source, Households)
            else Table(source.columns, given)
        )
        options = replace(fit.options, population=population, weight_bounds=None, cap=None)
        before = Compiler(Table(source.columns, prior), options.missing).measure
        again = Fit(table, fit.facts, options, prior=before)
        assert again.weights is not None
        if not self._limits:
            return again.weights
        found = _Solver(Step(again, self.step.rows)).solve(prior, bounds, None, 5 * _QUICK_STEPS)
        if found is None:
            raise Infeasible(
                f"No weights were found that meet the facts within {' and '.join(self._limits)}.",
                self._limits,
            )
        return found[0] * (population / float(prior.sum()))
