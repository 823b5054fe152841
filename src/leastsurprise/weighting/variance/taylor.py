"""Taylor linearisation: carry a statistic's influences back through each update.

An influence is a derivative by one row's log weight. An update takes from it what the facts
explain, which is its regression on their features, and adds what the targets themselves owe to
that row. Both are of low rank, so one pair of sparse arrays serves any number of statistics.
"""

from functools import cached_property
from operator import matmul
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from leastsurprise.distributions.households import Households
from leastsurprise.errors import InputError
from leastsurprise.resampling import normalise
from leastsurprise.solver.blocks import Flags, Floats, scaled
from leastsurprise.weighting.variance import drift
from leastsurprise.weighting.variance.cells import Cells
from leastsurprise.weighting.variance.estimand import Estimand
from leastsurprise.weighting.variance.history import Stage, Step
from leastsurprise.weighting.variance.sample import Sample, one_hot

# Margins are always collinear. A ridge makes their matrix solvable; refining removes its effect.
# It must exceed the rounding of a sum over the rows, but no more, or it hides near collinearity.
_LEAST_RIDGE = 1e-13
_REFINEMENTS = 4
_FULL = 8  # cells for each that is not zero


class Regression:
    """What one step does to influences u: it adds ``left @ coefficients(right.T @ u)``.

    As in R's survey package, the regression is weighted by the prior weights, and rows at a bound
    count like any others. Rows left with no weight, and inequalities that do not bind, do not.
    """

    def __init__(self, step: Step, estimated: bool) -> None:
        fit, constraints = step.fit, step.fit.demands.constraints
        assert fit.weights is not None
        after = fit.weights / fit.population
        fitted = _regression_weights(step, after > 0)
        ones = sparse.csr_array(np.ones((len(after), 1)))
        features = _side_by_side(*(block.sparse() for block in step.chunk.blocks), ones)
        active = np.flatnonzero(
            (constraints.lower == constraints.upper) | (fit.projection.multipliers != 0)
        )
        width = fit.features.width
        matrix = sparse.eye_array(width) if constraints.matrix is None else constraints.matrix
        self._matrix = sparse.block_diag([sparse.csr_array(matrix)[active], [[1.0]]], "csr")
        slack = np.zeros(len(active)) if constraints.slack is None else constraints.slack[active]
        precise = features.astype(np.longdouble)
        gram = (precise.T @ scaled(fitted, precise)).astype(np.float64)
        ridge = max(_LEAST_RIDGE, len(after) * float(np.finfo(np.longdouble).eps))
        self._factorise(gram, np.append(slack, 0.0), ridge)
        self._errors = np.sqrt(slack / (fit.options.prior_strength or 1.0))[:, None]

        drifts = list(drift.drifts(step, features, _carried))
        growth = drift.population_slopes(step) if estimated else np.zeros(len(constraints))
        self._slopes = np.column_stack([*(each.slopes for each in drifts), growth])[active]
        # The last columns gather how the population moves the statistic, and spread it back.
        self.right = _side_by_side(scaled(fitted / np.maximum(after, 1e-300), features), ones)
        self.left = _side_by_side(
            scaled(-after, features),
            *(each.influences for each in drifts),
            scaled(step.given.shares, ones),
        )

    def _factorise(self, gram: Any, slack: Floats, ridge: float) -> None:
        normal = self._matrix @ gram @ self._matrix.T + sparse.diags_array(slack)
        magnitude = self._matrix.power(2) @ gram.diagonal() + slack
        self._unit = np.where(magnitude > 0, magnitude, np.inf) ** -0.5
        self._normal = scaled(self._unit, normal) @ sparse.diags_array(self._unit)
        damped = (self._normal + ridge * sparse.eye_array(len(slack))).tocsc()
        self._factors = splu(damped, "MMD_AT_PLUS_A", 0.0, options={"SymmetricMode": True})

    def _solve(self, target: Floats) -> Floats:
        unit, found = self._unit[:, None], np.zeros_like(target)
        for _ in range(_REFINEMENTS):
            found += self._factors.solve(unit * target - self._normal @ found)
        return unit * found

    def coefficients(self, sums: Floats) -> tuple[Floats, Floats]:
        """Those of `left`, and the variance that the measurements' own errors add."""
        slopes = self._solve(self._matrix @ sums[:-1])
        found = np.vstack([self._matrix.T @ slopes, self._slopes.T @ slopes[:-1]])
        found[-1] += sums[-1]
        return found, np.square(self._errors * slopes[:-1]).sum(axis=0)


class Correction:
    """The regressions of one update's steps, together."""

    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._parts = [Regression(step, bool(e)) for step, e in zip(stage.steps, stage.estimated)]
        self.left = self._placed([part.left for part in self._parts])
        self.right = self._placed([part.right for part in self._parts])

    @cached_property
    def _homes(self) -> Any:
        """H, such that H Hᵀ takes household means; None if the update had no households."""
        sources = [step.source for step in self._stage.steps]
        roots = [
            one_hot(source.homes.codes, np.sqrt(source.portions))
            for source in sources
            if isinstance(source, Households)
        ]
        return self._placed(roots) if roots else None

    def shared(self, influences: Any) -> Any:
        """A household's weight answers to each of its rows' log prior weights alike."""
        return influences if self._homes is None else self._homes @ (self._homes.T @ influences)

    def _placed(self, arrays: list[Any]) -> Any:
        if len(arrays) == 1:
            return arrays[0]
        order = np.argsort(np.concatenate([step.rows for step in self._stage.steps]))
        return sparse.block_diag(arrays, "csr")[order]

    def coefficients(self, sums: Floats) -> tuple[Floats, Floats]:
        ends = np.cumsum([part.right.shape[1] for part in self._parts])
        pairs = zip(self._parts, np.split(sums, ends[:-1]))
        each, noises = zip(*(part.coefficients(own) for part, own in pairs))
        found, lasts = np.vstack(each), np.cumsum([len(own) for own in each]) - 1
        found[lasts] = self._stage.through_totals(found[lasts])
        return found, np.sum(noises, axis=0)

    def applied(self, influences: Floats) -> tuple[Floats, float]:
        """One statistic's influences before the update, and the variance that measurements add."""
        found, noise = self.coefficients((influences @ self.right)[:, None])
        return self.shared(influences) + self.left @ found[:, 0], float(noise[0])


def _regression_weights(step: Step, kept: Flags) -> Floats:
    """The prior times any likelihood, which is what the facts were met from."""
    logs = np.full(len(kept), -np.inf)
    logs[kept] = np.log(np.maximum(step.source.shares[kept], 1e-300))
    return normalise(logs if step.chunk.offset is None else logs + step.chunk.offset)[0]


def _carried(step: Step, influences: Floats) -> Floats:
    return Correction(Stage((step,))).applied(influences)[0]


class Linearisation:
    """The corrections of a chain of updates, last first."""

    def __init__(self, stages: tuple[Stage, ...]) -> None:
        self.corrections = [Correction(stage) for stage in reversed(stages)]

    def carry_back(self, estimand: Estimand) -> tuple[Floats, float]:
        """The influences of the design weights, and the variance that measurements add."""
        influences, earlier = estimand.influences()
        noise = 0.0
        for correction in self.corrections:
            carried, added = correction.applied(influences)
            influences, earlier, noise = carried + earlier, 0.0, noise + added
        return influences + earlier, noise

    @cached_property
    def left(self) -> Any:
        return _side_by_side(*(correction.left for correction in self.corrections))

    @cached_property
    def _reaches(self) -> list[tuple[Any, list[Any]]]:
        """Each `right` as it meets the last influences, and its products with later `left`s."""
        found = []
        for place, correction in enumerate(self.corrections):
            right, overlaps = correction.right, []
            for later in reversed(self.corrections[:place]):
                overlaps.append(right.T @ later.left)
                right = later.shared(right)
            found.append((_packed(right), overlaps[::-1]))
        return found

    def coefficients(self, cells: Cells) -> tuple[Floats, Floats]:
        """Those of `left` for each share, and the variances that measurements add."""
        found: list[Floats] = []
        noise = np.zeros(cells.shares.size)
        for correction, (right, overlaps) in zip(self.corrections, self._reaches):
            sums = cells.products(right) + sum(map(matmul, overlaps, found))
            own, added = correction.coefficients(sums)
            found.append(own)
            noise += added
        return np.vstack(found), noise


class Taylor:
    """Variances by linearisation, for one result under one design."""

    def __init__(self, linearisation: Linearisation, sample: Sample) -> None:
        self._linearisation, self._sample = linearisation, sample
        self.degrees_of_freedom = sample.degrees_of_freedom

    def variance(self, estimand: Estimand) -> float:
        for rows in estimand.conditions() if self._sample.clustered else ():
            clusters = self._sample.clusters[rows]
            if self._sample.confined(clusters.min(), clusters.max()):
                raise InputError(
                    "The rows that meet the statistic's condition all lie in one cluster, which "
                    "shows no variation between clusters to measure. Widen the condition."
                )
        influences, noise = self._linearisation.carry_back(estimand)
        return self._sample.variance(influences) + noise

    @cached_property
    def _left(self) -> list[tuple[Any, Any]]:
        """Each of the two spreads of `left`, with its Gram matrix."""
        spreads = (spread @ self._linearisation.left for spread in self._sample.spreads)
        return [(spread, spread.T @ spread) for spread in map(_packed, spreads)]

    def share_variances(self, cells: Cells) -> Floats:
        """Of each share, without a pass over the rows for each; NaN within a single cluster."""
        spreads = [cells.summed(spread) for spread in self._sample.spreads]
        parts = [spread.squared_lengths() for spread in spreads]
        if self._linearisation.corrections:
            found, noise = self._linearisation.coefficients(cells)
            parts[0] += noise
            for part, spread, (left, gram) in zip(parts, spreads, self._left):
                part += ((2 * spread.products(left) + gram @ found) * found).sum(axis=0)
        variances: Floats = np.maximum(parts[0] - parts[1], 0.0).reshape(cells.shares.shape)
        if self._sample.clustered:
            clusters, count = self._sample.clusters, len(self._sample.strata)
            first, last = count - cells.largest(count - clusters), cells.largest(clusters)
            variances[self._sample.confined(first, last)] = np.nan
        return variances


def _packed(array: Any) -> Any:
    """A sparse array in the form that is quickest in many products: dense, if it is fairly full."""
    full = array.nnz * _FULL > array.shape[0] * array.shape[1]
    return array.toarray(order="C") if full else array.tocsc()


def _side_by_side(*arrays: Any) -> Any:
    return sparse.hstack([sparse.csr_array(array) for array in arrays], format="csr")
