"""Taylor linearisation: carry a statistic's influences back through each update.

An influence is a derivative by one row's log weight. An update takes from it what the facts
explain, which is its regression on their features, and adds what the targets themselves owe to
that row. Both are of low rank, so one pair of sparse arrays serves any number of statistics.
"""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from leastsurprise.distributions.households import Repeated
from leastsurprise.resampling import normalise
from leastsurprise.solver.blocks import Block, Codes, Flags, Floats, Ints, Sparse, tally
from leastsurprise.weighting.variance import drift
from leastsurprise.weighting.variance.estimand import Estimand
from leastsurprise.weighting.variance.history import Stage, Step
from leastsurprise.weighting.variance.sample import Sample, one_hot

# Margins are always collinear. A ridge makes their matrix solvable; refining removes its effect.
_RIDGE = 1e-10
_REFINEMENTS = 4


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
        features = _side_by_side(*map(_as_sparse, step.chunk.blocks), ones)
        active = np.flatnonzero(
            (constraints.lower == constraints.upper) | (fit.projection.multipliers != 0)
        )
        width = fit.features.width
        matrix = sparse.eye_array(width) if constraints.matrix is None else constraints.matrix
        self._matrix = sparse.block_diag([sparse.csr_array(matrix)[active], [[1.0]]], "csr")
        slack = np.zeros(len(active)) if constraints.slack is None else constraints.slack[active]
        self._factorise(features.T @ _scaled(fitted, features), np.append(slack, 0.0))
        self._errors = np.sqrt(slack / (fit.options.prior_strength or 1.0))[:, None]

        drifts = list(drift.drifts(step, features, _carried))
        growth = drift.population_slopes(step) if estimated else np.zeros(len(constraints))
        self._slopes = np.column_stack([*(each.slopes for each in drifts), growth])[active]
        # The last columns gather how the population moves the statistic, and spread it back.
        self.right = _side_by_side(_scaled(fitted / np.maximum(after, 1e-300), features), ones)
        self.left = _side_by_side(
            _scaled(-after, features),
            *(each.influences for each in drifts),
            _scaled(step.source.shares, ones),
        )

    def _factorise(self, gram: Any, slack: Floats) -> None:
        normal = self._matrix @ gram @ self._matrix.T + sparse.diags_array(slack)
        magnitude = self._matrix.power(2) @ gram.diagonal() + slack
        self._unit = np.where(magnitude > 0, magnitude, np.inf) ** -0.5
        self._normal = _scaled(self._unit, normal) @ sparse.diags_array(self._unit)
        damped = (self._normal + _RIDGE * sparse.eye_array(len(slack))).tocsc()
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
        return influences + self.left @ found[:, 0], float(noise[0])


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
    def _overlaps(self) -> list[Any]:
        return [correction.right.T @ self.left for correction in self.corrections[1:]]

    def coefficients(self, cells: Any, mix: Any) -> tuple[Floats, Floats]:
        """Those of `left` for the influences ``cells @ mix``, and the measurements' variances."""
        found, noise = np.zeros((self.left.shape[1], mix.shape[1])), np.zeros(mix.shape[1])
        start = 0
        for correction, overlap in zip(self.corrections, [None, *self._overlaps]):
            sums = (correction.right.T @ cells @ mix).toarray()
            own, added = correction.coefficients(
                sums if overlap is None else sums + overlap @ found
            )
            found[start : start + len(own)] = own
            start, noise = start + len(own), noise + added
        return found, noise


class Taylor:
    """Variances by linearisation, for one result under one design."""

    def __init__(self, linearisation: Linearisation, sample: Sample) -> None:
        self._linearisation, self._sample = linearisation, sample
        self.degrees_of_freedom = sample.degrees_of_freedom

    def variance(self, estimand: Estimand) -> float:
        influences, noise = self._linearisation.carry_back(estimand)
        return self._sample.variance(influences) + noise

    @cached_property
    def _left(self) -> list[tuple[Any, Any]]:
        """Each of the two spreads of `left`, transposed, with its Gram matrix."""
        spreads = self._sample.spreads(self._linearisation.left)
        return [(spread.T.tocsr(), spread.T @ spread) for spread in spreads]

    def share_variances(self, codes: Ints, weights: Floats, totals: Floats) -> Floats:
        """Of each answer's share in each group, without a pass over the rows for each.

        `totals` is the weight of each cell, groups × answers, and `codes` each row's cell in it.
        """
        cells = one_hot(codes, weights, totals.size + 1)[:, :-1]
        sizes = np.maximum(totals.sum(axis=1), 1e-300)
        # A row moves the share of answer a in its group by (1 if it gave a − share) ÷ group's size.
        identity = np.eye(totals.shape[1])
        mix = sparse.block_diag(
            [(identity - row / size) / size for row, size in zip(totals, sizes)]
        )
        spreads = self._sample.spreads(cells)
        parts = [_squared_lengths(spread @ mix) for spread in spreads]
        if self._linearisation.corrections:
            found, noise = self._linearisation.coefficients(cells, mix)
            parts[0] += noise
            for part, spread, (left, gram) in zip(parts, spreads, self._left):
                part += ((2 * (left @ spread @ mix).toarray() + gram @ found) * found).sum(axis=0)
        variances: Floats = np.maximum(parts[0] - parts[1], 0.0)
        return variances.reshape(totals.shape)


def _squared_lengths(array: Any) -> Floats:
    """Of a CSR array's columns."""
    return tally(array.indices, array.data**2, array.shape[1])


def _as_sparse(block: Block) -> Any:
    if isinstance(block, Repeated):
        return _as_sparse(block.distinct)[block.index]
    if isinstance(block, Codes):
        ones = np.ones(block.height)
        return _side_by_side(*map(one_hot, block.columns, [ones] * len(block.sizes), block.sizes))
    return sparse.csr_array(block.values if isinstance(block, Sparse) else block.loaded().dense())


def _side_by_side(*arrays: Any) -> Any:
    return sparse.hstack([sparse.csr_array(array) for array in arrays], format="csr")


def _scaled(factors: Floats, array: Any) -> Any:
    """Each row of a sparse array times its factor."""
    array = sparse.csr_array(array)
    data = array.data * np.repeat(factors, np.diff(array.indptr))
    return sparse.csr_array((data, array.indices.copy(), array.indptr), shape=array.shape)
