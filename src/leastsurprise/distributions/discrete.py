"""`Discrete`: a distribution over a list of outcomes, or over the rows of a table."""

from collections.abc import Hashable, Iterable, Mapping
from functools import cached_property
from math import log
from typing import Any, NamedTuple, Self, cast

import numpy as np

from leastsurprise import information, progress
from leastsurprise.distributions import frames
from leastsurprise.distributions.base import Distribution, draw_count
from leastsurprise.distributions.fit import Fact, Fit, flatten
from leastsurprise.distributions.options import Options
from leastsurprise.facts.columns import Columns, ValueLabels
from leastsurprise.facts.compiler import measure
from leastsurprise.facts.margins import prior_weights
from leastsurprise.facts.source import Table
from leastsurprise.report.summary import Summary
from leastsurprise.resampling import effective_size
from leastsurprise.solver.blocks import Floats, Ints

_UNDERFLOW = 1e-290


class Part(NamedTuple):
    """One group of an update with `separately=`."""

    group: Hashable
    rows: Ints
    result: "Discrete"


class Discrete(Distribution):
    """A distribution over outcomes, or over the rows of a table.

    Parameters
    ----------
    outcomes : sequence, dict of columns, or frame
        A sequence is the variable ``x``. A frame may be pandas, Polars or Arrow; a lazy Polars or
        Dask frame is never collected.
    weights : str or array, optional
        Prior weights on any scale, or the name of their column. Equal by default.
    value_labels : mapping, optional
        ``{column: {code: label}}``, so that facts and margins can name a level either way.

    Examples
    --------
    >>> die = Discrete(range(1, 7)).update("mean(x) = 4")
    >>> die.probabilities.round(3)
    array([0.103, 0.123, 0.146, 0.174, 0.207, 0.247])
    >>> round(die.multipliers["mean(x) = 4"], 6)
    0.174629
    """

    _parts: tuple[Part, ...] = ()
    _previous: "Discrete | None" = None  # the prior, through which standard errors follow a chain

    def __new__(cls, outcomes: Any = None, *_args: Any, **_kwargs: Any) -> Self:
        if cls is Discrete and frames.is_lazy(outcomes):
            from leastsurprise.distributions.lazy import LazyDiscrete

            return cast(Self, object.__new__(LazyDiscrete))
        return object.__new__(cls)

    def __init__(
        self, outcomes: Any, weights: Any = None, value_labels: ValueLabels | None = None
    ) -> None:
        columns = Columns(outcomes, value_labels)
        self._table = Table(columns, prior_weights(columns, weights))

    @classmethod
    def _of(cls, table: Table) -> Self:
        result = object.__new__(cls)
        result._table = table
        return result

    def update(self, *facts: Fact | Mapping[Any, Any], **options: Any) -> Self:
        """Return the distribution nearest this one, in KL divergence, that meets the facts.

        Parameters
        ----------
        *facts : str, Margins or Likelihood
            All are met together. With `separately`, ``{group: facts}`` gives each group its own.
        population : float, optional
            What the weights sum to. By default what counts among the facts fix, else the prior
            weights' sum. With `separately` it is each group's, or ``{group: population}``.
        ratio_bounds, weight_bounds : (float, float), optional
            Limits on each weight ÷ its prior weight, and on the weight itself.
        cap : float, optional
            A limit on each weight ÷ the mean weight.
        missing : "error" or "ignore"
            With "ignore", each fact holds among the rows where it is known.
        prior_strength : float, optional
            How many observations the prior is worth, against measurements (``~ normal``).
        hold : "means", optional
            Keep the prior mean of each expression that a non-linear fact uses.
        constant_within : str or list of str, optional
            Give one weight to all rows of a household.
        separately : str or list of str, optional
            Weight each group by itself. A margin that includes these columns holds each group's
            own targets.

        Raises
        ------
        InputError, Infeasible, NotConverged
            A result is only ever returned once it has been verified.
        """
        with progress.showing():
            return self._updated(facts, Options.of(options))

    def _updated(self, given: Iterable[Any], options: Options) -> Self:
        table = self._table
        if table.log_prior is not None and options.needs_plain_weights:
            table = Table(table.columns, self.weights)
        if options.separately is not None:
            from leastsurprise.distributions.groups import Grouped

            grouped = Grouped(table, given, options)
            grouped._previous = self
            return cast(Self, grouped)
        facts = flatten(given)
        if options.constant_within is not None:
            from leastsurprise.distributions.households import HouseholdFit

            return self._adopt(HouseholdFit(table, facts, options))
        return self._adopt(Fit(table, facts, options))

    def _adopt(self, fit: Fit) -> Self:
        """The distribution that a fit on this one's rows gives."""
        assert fit.weights is not None and isinstance(fit.source, Table)
        result = self._of(Table(self._table.columns, fit.weights))
        result._fit, result._previous, result._log_evidence = fit, self, self._evidence_after(fit)
        if (fit.evidence or fit.source.log_prior is not None) and fit.tilt.bounds is None:
            result._keep_small_weights(fit.source, fit)
        return result

    def _keep_small_weights(self, prior: Table, fit: Fit) -> None:
        """Hold logs if weights underflow, since later data may bring those rows back."""
        if self.weights.min() < _UNDERFLOW * fit.population:
            with np.errstate(divide="ignore"):
                logs = (
                    np.log(prior.shares)
                    if prior.log_prior is None
                    else prior.log_prior - log(prior.total)
                )
            logs = logs + fit.log_ratios(prior.columns) + log(fit.population)
            if (logs[self.weights < _UNDERFLOW * fit.population] > -np.inf).any():
                self._table = Table(prior.columns, log_prior=logs, total=fit.population)

    @cached_property
    def weights(self) -> Floats:
        """One a row. They sum to the population size."""
        given = self._table.prior if self._fit is None else self._fit.weights
        return _read_only(np.ones(self._table.height) if given is None else given)

    @cached_property
    def probabilities(self) -> Floats:
        """One a row. They sum to 1."""
        return _read_only(self.weights / self.weights.sum())

    @property
    def entropy(self) -> float:
        """In nats, over the rows."""
        return information.entropy(self.weights)

    @property
    def ess(self) -> float:
        """Kish's effective sample size."""
        return effective_size(self.weights)

    @property
    def design_effect(self) -> float:
        """The number of rows ÷ the effective sample size."""
        return self._table.height / self.ess

    def stat(self, text: str, missing: str | None = None) -> float:
        """The value of a statistic. `missing` is as in the last update unless it is given.

        Examples
        --------
        >>> Discrete(range(1, 7)).stat("mean(x | x > 3)")
        5.0
        """
        if self._fit is None:
            return measure(text, self._table, missing or "error")
        prior = (self._previous or self)._table
        return measure(text, self._table, missing or self._fit.options.missing, prior)

    def sample(self, n: int, seed: Any = None) -> Any:
        """Draw with replacement: an array for a sequence of outcomes, else rows of the frame."""
        rows = np.random.default_rng(seed).choice(
            len(self.weights), draw_count(n), p=self.probabilities
        )
        return frames.taken(self._table.columns, rows)

    def to_frame(self, column: str = "weight") -> Any:
        """The rows in the caller's kind of frame (else Polars), plus a column of the weights."""
        return frames.with_weights(self._table.columns, column, self.weights)

    def _summary(self, variable: str | None = None) -> Summary:
        from leastsurprise.distributions import describe

        fit, columns = self._fit, self._table.columns
        prior = (self._previous or self)._table
        outcomes = frames.is_sequence(columns) and not (fit and fit.features.coders)
        noun = "outcomes" if outcomes else "rows"
        return Summary(
            title=f"{'Prior' if fit is None else 'Update'} of {columns.height:,} {noun}",
            facts=() if fit is None else fit.records(fit.counts),
            kl=self.kl,
            entropy=self.entropy,
            weights=describe.weight_summary(self.weights, fit, outcomes),
            formula=describe.formula(
                fit, columns.names[0] if outcomes else "row", not prior.weighted
            ),
            figures=self._figures(),
            notes=() if fit is None else fit.notes,
            warnings=() if fit is None else fit.solved.warnings,
            profiles=describe.profiles(columns, prior.shares, self.probabilities, fit, variable),
            tables=() if fit is None else fit.solved.tables,
        )

    def __repr__(self) -> str:
        return f"<Discrete: {self._table.height:,} rows, kl={self.kl:.6g}, ess={self.ess:.6g}>"


def _read_only(values: Floats) -> Floats:
    view = values.view()
    view.flags.writeable = False
    return view
