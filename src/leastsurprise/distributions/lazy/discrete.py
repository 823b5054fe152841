"""`LazyDiscrete`: what `Discrete` becomes when its frame is lazy."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, NoReturn, Self

import polars as pl

from leastsurprise import progress
from leastsurprise.distributions import describe
from leastsurprise.distributions.base import draw_count
from leastsurprise.distributions.discrete import Discrete
from leastsurprise.distributions.fit import Fact, Fit, flatten
from leastsurprise.distributions.frames import check_free
from leastsurprise.distributions.lazy.overview import Overview, Variables, overview
from leastsurprise.distributions.lazy.partitions import Partitions, PolarsPartitions
from leastsurprise.distributions.lazy.source import LazySource, SolvingSource, WrongGuess
from leastsurprise.distributions.lazy.table import LazyTable
from leastsurprise.distributions.lazy.weigher import Weigher
from leastsurprise.distributions.options import Options
from leastsurprise.errors import InputError, listing
from leastsurprise.facts.columns import Columns, ValueLabels
from leastsurprise.facts.compiler import measure
from leastsurprise.facts.likelihood import Likelihood
from leastsurprise.facts.margins import Margins
from leastsurprise.facts.parser import columns_in
from leastsurprise.facts.tree import names_in
from leastsurprise.report.summary import Summary
from leastsurprise.solver.blocks import Floats

_MOST_PROFILES = 2


class LazyDiscrete(Discrete):
    """A distribution over the rows of a Polars LazyFrame or a Dask DataFrame.

    `Discrete` returns one for such a frame. The rows are read a piece at a time and never
    collected, so the weights are a column of `to_frame()` and not an array.

    Examples
    --------
    >>> import leastsurprise as ls
    >>> die = ls.Discrete(pl.LazyFrame({"x": range(1, 7)})).update("mean(x) = 4")
    >>> die.to_frame().select(pl.col("weight").max().round(3)).collect().item()
    1.481
    """

    _prior: LazyTable | None = None  # the rows before the last update

    def __init__(
        self, outcomes: Any, weights: Any = None, value_labels: ValueLabels | None = None
    ) -> None:
        if not isinstance(weights, str | None):
            raise InputError("With a lazy frame, weights must be the name of one of its columns.")
        partitions = partitions_of(outcomes)
        head = Columns(partitions.head(), value_labels)
        if not head.height:
            raise InputError("The data has no rows.")
        weigher = Weigher(None if weights is None else head.resolve(weights))
        weigher.prior(head)  # refuses a column of text
        self._rows = LazyTable(partitions, head, weigher)

    @property
    def passes(self) -> int:
        """How many times the frame has been read, along the whole chain of updates."""
        return self._rows.partitions.passes

    def _updated(self, given: Iterable[Any], options: Options) -> Self:
        for option in ("separately", "constant_within"):
            if getattr(options, option) is not None:
                _refuse(f"{option}=")
        facts = flatten(given)
        if any(isinstance(fact, Likelihood) for fact in facts):
            _refuse("A Likelihood")
        self._survey(facts, options.missing)
        # A bound on the weight itself treats equal rows differently, by their prior weights.
        group = not (options.weight_bounds or options.cap)
        try:
            fit = Fit(SolvingSource(self._rows, group, guess=True), facts, options)
        except WrongGuess:
            fit = None
        fit = fit or Fit(SolvingSource(self._rows, group, guess=False), facts, options)
        result = object.__new__(type(self))
        result._fit, result._prior, result._rows = fit, self._rows, self._rows.after(fit)
        if not self._rows.repeats():  # another order is harmless, but other rows are not
            _ = result._overview  # its pass refuses them
        return result

    def _survey(self, facts: Sequence[Fact], missing: str) -> None:
        """Answer in one pass the questions that compiling would ask column by column."""
        margins = [fact for fact in facts if isinstance(fact, Margins)]
        texts = [fact for fact in facts if isinstance(fact, str)]
        texts += [margin.given for each in margins for margin in each.margins if margin.given]
        worded = self._resolved(name for text in texts for name in columns_in(text))
        used = worded + self._resolved(name for each in margins for name in each.columns())
        labelled = [name for name in worded if self._rows.head.kind(name) == "text"]
        self._rows.survey(used if missing == "ignore" else (), labelled)

    def _resolved(self, names: Iterable[str]) -> list[str]:
        """The names that are columns. Compiling has better words for the others."""
        found = []
        for name in names:
            with suppress(InputError):
                found.append(self._rows.head.resolve(name))
        return found

    def stat(self, text: str, missing: str | None = None) -> float:
        """The value of a statistic. `missing` is as in the last update unless it is given."""
        missing = missing or ("error" if self._fit is None else self._fit.options.missing)
        before = None if self._prior is None else LazySource(self._prior)
        with progress.showing():
            self._survey([text], missing)
            return measure(text, LazySource(self._rows), missing, before)

    def sample(self, n: int, seed: Any = None) -> Any:
        """Draw rows with replacement, into an eager Polars or pandas frame."""
        from leastsurprise.distributions.lazy.draws import draw

        with progress.showing():
            return draw(self._rows.checked(), draw_count(n), seed)

    def to_frame(self, column: str = "weight") -> Any:
        """The lazy frame plus a column that computes each row's weight when it is asked for."""
        rows = self._rows.checked()
        check_free(column, rows.head.names)
        return rows.partitions.with_column(column, rows.needs(), rows.weigher)

    def weigh(self, rows: Any) -> Floats:
        """The weights of some rows, given as an eager frame with the columns that facts used."""
        weigher, names = self._rows.checked().weigher, Columns(rows).names
        if absent := [name for name in dict.fromkeys(weigher.names) if name not in names]:
            raise InputError(f"The weights depend on {listing(absent)}, which these rows lack.")
        return weigher(rows)

    @property
    def _table(self) -> NoReturn:  # type: ignore[override]
        _refuse("A tool that works row by row, such as estimate, toplines or pool,")

    @property
    def weights(self) -> NoReturn:
        """Refused, since there is one a row. They are a column of `to_frame()`."""
        _refuse("weights", "Use to_frame(), which stays lazy, or collect the frame first.")

    @property
    def probabilities(self) -> NoReturn:
        """Refused, as `weights` is."""
        _refuse("probabilities", "Use to_frame(), which stays lazy, or collect the frame first.")

    @property
    def entropy(self) -> float:
        """In nats, over the rows."""
        return self._overview.entropy

    @property
    def ess(self) -> float:
        """Kish's effective sample size."""
        return self._overview.weight_summary().ess

    @property
    def design_effect(self) -> float:
        """The number of rows ÷ the effective sample size."""
        return self._overview.weight_summary().design_effect

    @cached_property
    def _overview(self) -> Overview:
        return self._look(self._variables(None))

    def _look(self, variables: Variables) -> Overview:
        step = None if self._prior is None else self._rows.weigher.steps[-1]
        with progress.showing():
            return overview(self._prior or self._rows, step, variables)

    def _variables(self, variable: str | None) -> Variables:
        """The one that is asked for, or else the first few that the facts in words use."""
        rows, terms = self._rows, () if self._fit is None else self._fit.features.terms
        if variable is not None:
            names = [rows.head.resolve(variable)]
        else:
            used = names_in(*(power.expression for term in terms for power in term.powers))
            names = [n for n in used if rows.head.kind(n) == "number" or rows.knows_labels(n)]
        return {name: self._bars(name) for name in names[:_MOST_PROFILES]}

    def _bars(self, name: str) -> Sequence[Any] | None:
        """The labels of a variable's profile; None for one of numbers."""
        head = self._rows.head
        if head.kind(name) != "number":
            return self._rows.labels(name)
        return (False, True) if head.array(name).dtype == bool else None

    def _summary(self, variable: str | None = None) -> Summary:
        fit, prior, variables = self._fit, self._prior or self._rows, self._variables(variable)
        found = self._overview if variables == self._variables(None) else self._look(variables)
        weights, totals = found.weight_summary(), (prior.total, self._rows.total)
        return Summary(
            title=f"{'Prior' if fit is None else 'Update'} of {weights.rows:,} rows",
            facts=() if fit is None else fit.records(found.counts),
            kl=self.kl,
            entropy=found.entropy,
            weights=weights,
            formula=describe.formula(fit, "row", not prior.weigher),
            figures=self._figures(),
            notes=() if fit is None else fit.notes,
            warnings=() if fit is None else fit.solved.warnings,
            profiles=tuple(found.profile(*each, totals) for each in variables.items()),
            tables=() if fit is None else fit.solved.tables,
        )

    def __repr__(self) -> str:
        height = self._rows.partitions.height  # showing a result must not start a pass
        return f"<Discrete: {f'{height:,} ' if height else ''}lazy rows, kl={self.kl:.6g}>"


def partitions_of(frame: Any) -> Partitions:
    """A Polars LazyFrame or a Dask DataFrame, as pieces to fold over."""
    if isinstance(frame, pl.LazyFrame):
        return PolarsPartitions(frame)
    from leastsurprise.distributions.lazy.cluster import DaskPartitions

    return DaskPartitions(frame)


def _refuse(what: str, remedy: str = "Collect the frame, or a sample of it, first.") -> NoReturn:
    raise InputError(f"{what} needs all rows in memory, but this frame is lazy. {remedy}")
