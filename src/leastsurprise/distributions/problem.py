"""Facts in words and margins, compiled against a source and solved."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from math import inf
from typing import NamedTuple

import numpy as np

from leastsurprise.distributions.demands import Demands
from leastsurprise.distributions.options import Options
from leastsurprise.errors import InputError, NotConverged
from leastsurprise.facts.claims import Claim, compile_fact
from leastsurprise.facts.compiler import Compiler, check_conditions
from leastsurprise.facts.features import Features
from leastsurprise.facts.margins import Margins
from leastsurprise.facts.quotas import compile_margins, read_targets
from leastsurprise.facts.source import Source, means_of
from leastsurprise.facts.statistic import constant
from leastsurprise.facts.tree import Node
from leastsurprise.report.summary import Table
from leastsurprise.solver.blocks import Floats
from leastsurprise.solver.chunk import Chunk
from leastsurprise.solver.constraints import Constraints
from leastsurprise.solver.newton import Unreachable
from leastsurprise.solver.projection import Projection, project
from leastsurprise.solver.rows import ArrayRows, Rows
from leastsurprise.solver.tilt import Bounds

MOST_FACTS = 5_000  # in words; a margin's levels do not count


class Remarks(NamedTuple):
    """What a report should add."""

    warnings: tuple[str, ...] = ()
    tables: tuple[Table, ...] = ()


@dataclass(frozen=True)
class Solved:
    """A verified solution, with the demands that it meets and what its report should add.

    `remark` is called only when a report is made, since it may read the rows again.
    """

    demands: Demands
    projection: Projection
    notes: tuple[str, ...] = ()
    remark: Callable[[], Remarks] = Remarks

    @cached_property
    def _remarks(self) -> Remarks:
        return self.remark()

    @property
    def warnings(self) -> tuple[str, ...]:
        return self._remarks.warnings

    @property
    def tables(self) -> tuple[Table, ...]:
        return self._remarks.tables


class Problem:
    """Everything about an update but its likelihoods.

    Parameters
    ----------
    prior : callable, optional
        The value of a tree inside ``prior(...)``, if the source's own would not do.
    """

    def __init__(
        self,
        source: Source,
        facts: Sequence[str | Margins],
        options: Options,
        prior: Callable[[Node], float] | None = None,
    ) -> None:
        texts = Counter(fact for fact in facts if isinstance(fact, str))
        if len(texts) > MOST_FACTS:
            raise InputError(
                f"An update takes at most {MOST_FACTS:,} facts in words, and this has "
                f"{len(texts):,}. State shares of levels as Margins, which has no such limit."
            )
        margins = [m for fact in facts if isinstance(fact, Margins) for m in fact.margins]
        for name in (name for margin in margins for name in margin.columns):
            source.columns.resolve(name)  # so that a misspelt column is named before its targets
        shares, counted, self.notes = read_targets(margins)
        self.source, self.options = source, options
        self._prepared: tuple[Features, Rows] | None = None
        self.population = options.population or counted or self._default_population([*texts])
        self.compiler = Compiler(source, options.missing, constant(self.population), prior)
        self.quotas = compile_margins(margins, shares, self.compiler)
        strength = options.prior_strength
        self.claims = [
            claim
            for text, times in texts.items()  # a measurement made n times has 1/n of the variance
            for claim in compile_fact(text, self.compiler, strength and strength / times)
        ]
        self.named_bounds = options.bounds(source, self.population)
        self.bounds = (
            reduce(Bounds.__and__, self.named_bounds.values()) if self.named_bounds else None
        )

    def _default_population(self, texts: list[str]) -> float:
        counted = None
        if any("count" in text or "total" in text for text in texts):
            from leastsurprise.distributions.population import counted_population

            counted = counted_population(self.source, texts, self.options.missing)
        return counted or self.source.total

    def prepare(self, claims: Sequence[Claim]) -> tuple[Features, Rows, Floats]:
        """The features of the margins and these claims, their rows, and their prior means."""
        statistics = [limit.statistic for claim in claims for limit in claim.limits]
        features = Features(
            (term for statistic in statistics for term in statistic.terms),
            [quota.coder for quota in self.quotas],
        )
        rows = self.source.rows(features)
        before = means_of(rows)
        prior = features.by_term(before)
        for statistic in statistics:
            check_conditions(statistic, prior)
        for quota, start in zip(self.quotas, features.starts):
            quota.check(before[start : start + quota.coder.size], self.source)
        self._prepared = features, rows
        return features, rows, before

    @cached_property
    def _linear(self) -> tuple[Rows, Demands]:
        features, rows, before = self.prepare(self.claims)
        return rows, Demands(features, self.quotas, self.claims, before)

    def solve(self, offset: Floats | None = None, guess: Floats | None = None) -> Solved:
        """Meet the facts. `offset` adds to each row's log weight, and needs rows in memory."""
        if not all(limit.linear for claim in self.claims for limit in claim.limits):
            from leastsurprise.distributions.nonlinear import solve_nonlinear

            return solve_nonlinear(self, offset)
        rows, demands = self._linear
        return Solved(demands, self.meet(with_offset(rows, offset), demands, guess))

    def project(
        self, rows: Rows, constraints: Constraints, guess: Floats | None = None
    ) -> Projection:
        """Call the solver. A subclass that knows its rows can choose a better start."""
        return project(rows, constraints, self.bounds, guess)

    def meet(self, rows: Rows, demands: Demands, guess: Floats | None = None) -> Projection:
        """Solve linear demands and verify the facts, or explain why they conflict."""
        proof = None
        try:
            found = self.project(rows, demands.constraints, guess)
            if not demands.emptied(found.means):
                if demands.unmet(found.means, found.spreads):
                    # A condition that has shrunk carries less rounding than it did in the prior.
                    finer = self.project(rows, replace(demands.constraints, noise=0), found.finite)
                    found = replace(finer, spreads=found.spreads)
                if text := demands.unmet(found.means, found.spreads):
                    raise NotConverged(
                        f"This could not be met to full precision, since its condition or "
                        f"denominator is left almost nothing: {text}"
                    )
                return found
        except Unreachable as error:
            proof = error.direction
        from leastsurprise.distributions.explanation import explain

        raise explain(rows, demands, self.named_bounds, proof)

    def rows_for(self, features: Features) -> Rows:
        """The source's rows with these features, reusing those of the solve if it can."""
        if self._prepared is not None and self._prepared[0] is features:
            return self._prepared[1]
        return self.source.rows(features)


def with_offset(rows: Rows, offset: Floats | None) -> Rows:
    """The same rows, with something added to their log weights."""
    if offset is None:
        return rows
    assert isinstance(rows, ArrayRows)
    whole = rows.whole
    if whole.offset is not None:
        offset = np.where(whole.offset > -inf, whole.offset + offset, -inf)
    return ArrayRows(Chunk(whole.blocks, whole.prior, offset), rows.total)
