"""How a result's weights came about: the design weights, and each update since."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from leastsurprise.distributions import tempering
from leastsurprise.distributions.discrete import Discrete
from leastsurprise.distributions.fit import Fit
from leastsurprise.distributions.groups import Grouped
from leastsurprise.distributions.households import Households
from leastsurprise.distributions.partition import Partition
from leastsurprise.distributions.pooling import Pooled
from leastsurprise.distributions.population import counted_population
from leastsurprise.errors import InputError
from leastsurprise.facts.margins import Margins
from leastsurprise.facts.quotas import read_targets
from leastsurprise.facts.source import Table
from leastsurprise.solver.blocks import Floats, Ints
from leastsurprise.solver.chunk import Chunk


@dataclass(frozen=True, eq=False)
class Step:
    """One fit: of all the rows, or of one group's under ``separately=``."""

    fit: Fit
    rows: Ints | slice
    group: object = None

    @property
    def source(self) -> Table:
        assert isinstance(self.fit.source, Table)
        return self.fit.source

    @property
    def given(self) -> Table:
        """The source before any household's prior weights were made equal."""
        return self.source.given if isinstance(self.source, Households) else self.source

    @cached_property
    def prior(self) -> Floats:
        return self.source.shares * self.source.total

    @cached_property
    def chunk(self) -> Chunk:
        """The facts' features, the prior weights, and what the likelihoods add to their logs."""
        compiled = self.fit._compiled
        assert isinstance(compiled, Table)
        offset = tempering.offset_of(self.fit.evidence)
        if compiled.alive is not None:
            offset = np.where(compiled.alive, 0.0 if offset is None else offset, -np.inf)
        return Chunk(compiled.rows(self.fit.features).whole.blocks, self.prior, offset)

    @cached_property
    def counted(self) -> bool:
        """Whether the population was stated, rather than taken from the prior weights' sum."""
        facts, options = self.fit.facts, self.fit.options
        margins = [m for fact in facts if isinstance(fact, Margins) for m in fact.margins]
        texts = [fact for fact in facts if isinstance(fact, str)]
        return bool(
            options.population
            or read_targets(margins)[1]
            or counted_population(self.source, texts, options.missing)
        )


@dataclass(frozen=True, eq=False)
class Stage:
    """One update. If it `divides` the prior weights' sum, each group has a fixed share of that."""

    steps: tuple[Step, ...]
    divides: bool = False

    @cached_property
    def totals(self) -> Floats:
        """The sum of each step's prior weights."""
        return np.array([step.source.total for step in self.steps])

    @cached_property
    def estimated(self) -> Floats:
        """1 for each step whose population varies with the sample, and 0 for the others."""
        return np.array([self.divides or not step.counted for step in self.steps], float)

    def growths(self, totals: Floats) -> Floats:
        """By what factor each step's population changes if its prior weights have these sums."""
        ratios = totals.sum() / self.totals.sum() if self.divides else totals / self.totals
        return np.where(self.estimated, ratios, 1.0)

    def through_totals(self, slopes: Floats) -> Floats:
        """From derivatives by each step's log population, those by its log prior total."""
        slopes = slopes * self.estimated[:, None]
        if self.divides:
            return np.outer(self.totals / self.totals.sum(), slopes.sum(axis=0))
        return slopes


@dataclass(frozen=True, eq=False)
class History:
    """A result's rows at three times, and the updates between the first and the last."""

    first: Table
    before: Table  # the last update's prior
    last: Table
    stages: tuple[Stage, ...]
    households: tuple[Partition, ...]
    missing: str  # as in the last update

    @classmethod
    def of(cls, updated: object) -> "History":
        if not isinstance(updated, Discrete):
            raise InputError(
                "This needs a weighted sample: a Discrete, or the result of its update or of "
                f"rake. It was given {type(updated).__name__}."
            )
        if not isinstance(getattr(updated, "_table", None), Table):
            raise InputError("This needs the rows in memory. Collect the frame, and weight that.")
        chain = [updated]
        while (previous := chain[0]._previous) is not None:
            chain.insert(0, previous)
        if isinstance(chain[0], Pooled):
            raise InputError(
                "A pool blends opinions, and has no sampling error of its own. Estimate under each "
                "opinion, or treat its weights as given: Discrete(frame, pooled.weights)."
            )
        stages = tuple(map(_stage, chain[1:]))
        last = updated._table
        return cls(
            chain[0]._table,
            (updated._previous or updated)._table,
            last,
            stages,
            tuple(homes for stage in stages if (homes := _households(stage, last)) is not None),
            stages[-1].steps[0].fit.options.missing if stages else "error",
        )


def _stage(result: Discrete) -> Stage:
    if isinstance(result, Grouped):
        pairs = zip(result._fits, result._parts)
        steps = tuple(Step(fit, part.rows, part.group) for fit, part in pairs)
        return Stage(steps, result._divides_prior)
    assert result._fit is not None
    return Stage((Step(result._fit, slice(None)),))


def _households(stage: Stage, table: Table) -> Partition | None:
    """The sets of rows that share a weight. The same label in two groups is two households."""
    first = stage.steps[0]
    if not isinstance(first.source, Households):
        return None
    if isinstance(first.rows, slice):
        return first.source.homes
    groups = np.empty(table.height, np.intp)
    for number, step in enumerate(stage.steps, 1):
        groups[step.rows] = number
    homes = Partition(table.columns, first.source.homes.names, "constant_within")
    return Partition.of(table.columns, groups, "(group)").crossed(homes)
