"""Variances from replicates, each of which goes through all the updates that the sample did."""

from collections.abc import Callable
from contextvars import Context
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from leastsurprise import progress
from leastsurprise.errors import Error, Infeasible, InputError
from leastsurprise.solver.blocks import Floats
from leastsurprise.solver.threads import one_blas_thread, parallel_map
from leastsurprise.weighting.variance.cells import Cells
from leastsurprise.weighting.variance.estimand import Estimand
from leastsurprise.weighting.variance.history import Stage
from leastsurprise.weighting.variance.recalibration import Recalibration
from leastsurprise.weighting.variance.schemes import Scheme

Result = TypeVar("Result")

_MOST_KEPT = 1 << 24  # weights; of other replicates only the multipliers are kept
_THREADED_ROWS = 200_000  # with fewer, the threads would only wait for each other


class Replication:
    """One result's replicates.

    Parameters
    ----------
    base : array
        The design weights.
    noise : callable
        The variance that measurements' own errors give an estimand, which no resampling shows.
    """

    def __init__(
        self,
        base: Floats,
        stages: tuple[Stage, ...],
        scheme: Scheme,
        noise: Callable[[Estimand], float],
    ) -> None:
        self._base, self._stages, self._scheme, self._noise = base, stages, scheme, noise
        self.scales, self.degrees_of_freedom = scheme.scales, scheme.degrees_of_freedom
        self._repeats = [
            [Recalibration(step, bool(e)) for step, e in zip(stage.steps, stage.estimated)]
            for stage in stages
        ]
        self._kept: dict[int, Floats] = {}

    @cached_property
    def _earlier(self) -> "Replication":
        """The same replicates before the last update."""
        return Replication(self._base, self._stages[:-1], self._scheme, self._noise)

    def weights(self, number: int) -> Floats:
        if (weights := self._kept.get(number)) is not None:
            return weights
        copies = self._scheme.factors(number)
        weights = self._base * copies
        for stage, repeats in zip(self._stages, self._repeats):
            priors = [weights[step.rows] for step in stage.steps]
            growths = stage.growths(np.array([prior.sum() for prior in priors]))
            for repeat, prior, growth in zip(repeats, priors, growths):
                rows = repeat.step.rows
                try:
                    weights[rows] = repeat.weights(number, prior, copies[rows], growth)
                except Error as error:
                    raise self._failure(number, repeat.step.group, error) from None
        if self._stages and (number + 1) * len(weights) <= _MOST_KEPT:
            self._kept[number] = weights
        return weights

    def _failure(self, number: int, group: object, error: Error) -> Error:
        where = "" if group is None else f" in the group {group!r}"
        message = (
            f"Replicate {number + 1:,} of {len(self.scales):,} cannot be weighted{where}, since it "
            f"leaves out rows that the facts need:\n{error}\nMerge thin levels or loosen the "
            'bounds, so that no fact rests on a few clusters; or use method="taylor".'
        )
        if isinstance(error, Infeasible | InputError):
            return Infeasible(message, getattr(error, "conflict", ()))
        return type(error)(message)

    def each(self, function: Callable[[int], Result]) -> list[Result]:
        """Call a function with each replicate's number. An error is that of the first to fail."""
        failures: dict[int, Error] = {}

        def attempt(number: int) -> Any:
            try:
                with np.errstate(all="ignore"):
                    return None if failures and min(failures) < number else function(number)
            except Error as error:
                failures[number] = error

        def shown(number: int) -> Any:
            progress.advance("Replicates", number / len(numbers))
            return Context().run(attempt, number)  # there, the solver's own progress is not shown

        numbers = range(len(self.scales))
        run = parallel_map if len(self._base) >= _THREADED_ROWS else map
        with progress.showing(), one_blas_thread():
            # The first goes alone, so that what the others share is made once.
            found = [*map(shown, numbers[:1]), *run(shown, numbers[1:])]
        if failures:
            raise failures[min(failures)]
        return found

    def variance(self, estimand: Estimand) -> float:
        before = self._earlier if estimand.looks_back else self

        def value(number: int) -> float:
            weights = self.weights(number)
            return estimand.at(weights, weights if before is self else before.weights(number))

        values = np.array(self.each(value))
        if count := np.count_nonzero(~np.isfinite(values)):
            raise InputError(
                f"The statistic has no value in {count:,} of {len(values):,} replicates, as its "
                'condition or event rests on too few clusters. Widen it, or use method="taylor".'
            )
        return float(self.scales @ (values - estimand.value) ** 2) + self._noise(estimand)

    def share_variances(self, cells: Cells) -> Floats:
        """Of each share; NaN for a group that some replicate has no row of."""
        misses = self.each(lambda number: cells.shares_under(self.weights(number)) - cells.shares)
        return np.tensordot(self.scales, np.square(misses), axes=1)
