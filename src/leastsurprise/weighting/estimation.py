"""`estimate`: a statistic of a weighted sample, with an error that accounts for the weighting."""

from dataclasses import dataclass
from math import sqrt
from typing import Any

import numpy as np

from leastsurprise.distributions import frames
from leastsurprise.distributions.discrete import Discrete
from leastsurprise.errors import InputError
from leastsurprise.facts.parser import parse
from leastsurprise.report.wording import number, on_scale, visible
from leastsurprise.solver.blocks import Floats
from leastsurprise.weighting.design import Design
from leastsurprise.weighting.variance.estimand import Estimand, Estimands
from leastsurprise.weighting.variance.methods import analysis_of, critical_value
from leastsurprise.weighting.variance.replication import Replication

_MOST_EXPORTED = 1 << 29  # weights, which take 4 GiB


@dataclass(frozen=True)
class Estimate:
    """A statistic's value, its standard error, and an interval of confidence `level`."""

    text: str
    value: float
    se: float
    interval: tuple[float, float]
    level: float
    degrees_of_freedom: float

    def __str__(self) -> str:
        value, low, high = (on_scale(each, self.se) for each in (self.value, *self.interval))
        return (
            f"{visible(self.text)} = {value} (standard error {number(self.se, 4)}; "
            f"{100 * self.level:g}% interval {low} to {high})"
        )


def estimate(
    updated: Discrete,
    text: str,
    design: Design | None = None,
    method: str | None = None,
    *,
    replicates: int = 200,
    seed: Any = None,
    missing: str | None = None,
    level: float = 0.95,
) -> Estimate:
    """Estimate a statistic of the population, with its sampling error.

    The error accounts for every update since the design weights. What that takes is kept with
    the result, so further statistics cost little.

    Parameters
    ----------
    updated : Discrete
        A sample, with or without updates.
    text : str
        Any statistic, such as ``"total(x)"`` or ``"P(a | b) - P(a | not b)"``.
    design : Design, optional
        By default the rows were drawn one by one.
    method : "taylor", "jackknife" or "bootstrap"
        Taylor linearisation by default, unless the design has its own replicate weights.
    replicates : int
        How many the bootstrap draws.
    seed : int or Generator, optional
        For the bootstrap.
    missing : "error" or "ignore"
        As in the last update by default.
    level : float
        The confidence of the interval, which is Student's t on the design's degrees of freedom;
        a quantile's is Woodruff's.

    Raises
    ------
    InputError
        If the design cannot give an error, as when a stratum has only one cluster.
    Infeasible
        If some replicate cannot meet the facts.

    Examples
    --------
    >>> poll = Discrete({"sex": list("FFFFMM"), "x": [1, 2, 3, 2, 7, 9]})
    >>> print(estimate(poll, "mean(x)"))
    mean(x) = 4 (standard error 1.317; 95% interval 0.615672 to 7.38433)
    >>> print(estimate(poll.update("P(sex = 'F') = 0.5"), "mean(x)"))
    mean(x) = 5 (standard error 0.433; 95% interval 3.88691 to 6.11309)
    """
    analysis = analysis_of(updated)
    history, variances = analysis.history, analysis.method(design, method, replicates, seed)
    reach = critical_value(level, variances.degrees_of_freedom)

    def margin(estimand: Estimand) -> float:
        return reach * sqrt(variances.variance(estimand))

    node = parse(text)
    compiler = Estimands(history.last, history.before, missing or history.missing, margin)
    estimand = compiler.estimand(node)
    if not estimand.smooth:
        raise InputError(
            f"{text} has no standard error here, since it or its slope is undefined. Is a spread "
            "or a share zero, or a share 1?"
        )
    value, se = estimand.value, sqrt(variances.variance(estimand))
    interval = compiler.intervals.get(node, (value - reach * se, value + reach * se))
    return Estimate(text, value, se, interval, level, variances.degrees_of_freedom)


@dataclass(frozen=True, eq=False)
class ReplicateWeights:
    """Weights from which others can find standard errors without knowing the design or the facts.

    Attributes
    ----------
    weights : array
        Rows × replicates. Each column meets the facts.
    scales : array
        The variance is Σ scale·(replicate's value − value)².
    """

    weights: Floats
    scales: Floats
    degrees_of_freedom: float
    _updated: Discrete

    @property
    def design(self) -> Design:
        """The design under which the final weights, as a prior, have these replicates."""
        freedom = self.degrees_of_freedom
        return Design(replicate_weights=self.weights, scale=self.scales, degrees_of_freedom=freedom)

    def to_frame(self, column: str = "weight") -> Any:
        """The rows, the final weights in `column`, and the replicates in `column`_1, _2, ..."""
        import narwhals as nw

        frame = nw.from_native(self._updated.to_frame(column), eager_only=True)
        added = {f"{column}_{place}": own.copy() for place, own in enumerate(self.weights.T, 1)}
        for name in added:
            frames.check_free(name, self._updated._table.columns.names)
        backend = frame.implementation
        series = (nw.new_series(name, own, backend=backend) for name, own in added.items())
        return frame.with_columns(*series).to_native()

    def __repr__(self) -> str:
        return "<ReplicateWeights: {:,} rows, {:,} replicates>".format(*self.weights.shape)


def replicate_weights(
    updated: Discrete,
    design: Design | None = None,
    method: str | None = None,
    *,
    replicates: int = 200,
    seed: Any = None,
) -> ReplicateWeights:
    """Make replicate weights, each put through the same updates as the sample.

    The arguments are those of `estimate`, but the default method is the bootstrap.

    Examples
    --------
    >>> poll = Discrete({"sex": list("FFFMM")}).update("P(sex = 'F') = 0.5", population=12)
    >>> replicate_weights(poll, method="jackknife").weights[:, 0].round(6)
    array([0., 3., 3., 3., 3.])
    """
    if method is None and getattr(design, "replicate_weights", None) is None:
        method = "bootstrap"
    found = analysis_of(updated).method(design, method, replicates, seed)
    if not isinstance(found, Replication):
        raise InputError('Taylor linearisation has no replicates. Use "jackknife" or "bootstrap".')
    shape = len(found.scales), len(updated.weights)
    if shape[0] * shape[1] > _MOST_EXPORTED:
        raise InputError(
            f"{shape[0]:,} replicates of {shape[1]:,} rows are more than the {_MOST_EXPORTED:,} "
            'weights that can be exported. Use method="bootstrap" with fewer replicates.'
        )
    weights, scales = np.empty(shape), found.scales.copy()
    found.each(lambda place: np.copyto(weights[place], found.weights(place)))
    weights.flags.writeable = scales.flags.writeable = False
    return ReplicateWeights(weights.T, scales, found.degrees_of_freedom, updated)
