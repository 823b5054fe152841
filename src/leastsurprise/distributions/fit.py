"""The update that all distributions share: a source and facts in, a verified `Fit` out."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from math import inf
from typing import Any

import numpy as np

from leastsurprise.distributions import tempering
from leastsurprise.distributions.options import Options
from leastsurprise.distributions.problem import Problem, Solved, with_offset
from leastsurprise.distributions.tempering import Evidence
from leastsurprise.errors import Infeasible, InputError
from leastsurprise.facts.columns import Columns
from leastsurprise.facts.features import Features
from leastsurprise.facts.likelihood import Likelihood
from leastsurprise.facts.margins import Margins
from leastsurprise.facts.quotas import Quota
from leastsurprise.facts.source import Source, Table, means_of
from leastsurprise.facts.tree import Node
from leastsurprise.report.summary import FactRecord
from leastsurprise.solver.blocks import Floats
from leastsurprise.solver.chunk import Chunk
from leastsurprise.solver.projection import Projection
from leastsurprise.solver.rows import ArrayRows, Rows
from leastsurprise.solver.tilt import Tilt

Fact = str | Margins | Likelihood


def flatten(facts: Iterable[Any]) -> list[Fact]:
    """Open lists of facts, and refuse what is no fact."""
    flat: list[Fact] = []
    for fact in facts:
        if isinstance(fact, list | tuple):
            flat += flatten(fact)
        elif isinstance(fact, Fact):
            flat.append(fact)
        else:
            raise InputError(
                f"A fact is text, Margins(...) or Likelihood(...), not {type(fact).__name__}."
            )
    return flat


def _raised(found: Projection, level: float) -> Projection:
    """The same solution, for offsets that are all higher by the level."""
    return replace(
        found,
        tilt=replace(found.tilt, shift=found.tilt.shift - level),
        kl=found.kl - level,
        log_partition=None if found.log_partition is None else found.log_partition + level,
    )


class Fit:
    """Facts solved on a source. Making one does the work, and raises if there is no answer.

    Parameters
    ----------
    guess : array, optional
        The `finite` multipliers of a similar fit's projection, to start from.
    prior : callable, optional
        The value of a tree inside ``prior(...)``, if the source's own would not do.
    kind : type, optional
        A subclass of `Problem` that solves with more care.

    Attributes
    ----------
    weights : array or None
        For a `Table`, the new weights, which sum to the population.
    log_evidence : float or None
        log E_p[Π likelihood^γ]; None without a likelihood, or if the prior already held one.
    """

    def __init__(
        self,
        source: Source,
        facts: Sequence[Fact],
        options: Options,
        guess: Floats | None = None,
        prior: Callable[[Node], float] | None = None,
        kind: type[Problem] = Problem,
    ) -> None:
        self.source, self.facts, self.options = source, tuple(facts), options
        self.evidence = self._gather([fact for fact in facts if isinstance(fact, Likelihood)])
        words = [fact for fact in facts if not isinstance(fact, Likelihood)]
        if hidden := [each.fact for each in self.evidence if each.fact]:
            source = copy(source)
            source.columns = tempering.with_columns(source.columns, self.evidence)  # type: ignore[misc]
        problem = kind(source, [*words, *hidden], options, prior)
        try:
            if any(each.likelihood.budget is not None for each in self.evidence):
                self.evidence = tempering.within_budgets(
                    self.evidence, lambda evidence: self._solve(problem, evidence, None)[2]
                )
            self.solved, self.weights, self.kl = self._solve(problem, self.evidence, guess)
        except Infeasible as error:
            raise tempering.reworded(error, self.evidence) if hidden else error from None
        self.population, self.notes = problem.population, (*problem.notes, *self.solved.notes)
        self.demands, self.projection = self.solved.demands, self.solved.projection
        self.features, self.tilt = self.demands.features, self.projection.tilt
        self.gammas = [self._gamma(each) for each in self.evidence]
        self.log_evidence = self._log_evidence()
        self._compiled = source

    def _gather(self, likelihoods: list[Likelihood]) -> list[Evidence]:
        if not likelihoods:
            return []
        if not isinstance(self.source, Table):
            raise InputError("A Likelihood needs the rows in memory. Collect the frame first.")
        evidence = tempering.gather(likelihoods, self.source.columns, self.source.alive)
        tempering.check_possible(evidence, self.source.alive)
        return evidence

    @staticmethod
    def _solve(
        problem: Problem, evidence: Sequence[Evidence], guess: Floats | None
    ) -> tuple[Solved, Floats | None, float]:
        offset, source = tempering.offset_of(evidence), problem.source
        if offset is not None and problem.bounds and not problem.bounds.allow_zero:
            assert isinstance(source, Table)
            if (offset[source.shares > 0] == -inf).any():
                raise Infeasible(
                    "The likelihood rules out some rows, but the bounds give each some weight.",
                    [*(each.text for each in evidence), *problem.named_bounds],
                )
        # A log-likelihood's level is arbitrary, and a large one would swamp the tilt in rounding.
        level = 0.0 if offset is None else float(offset.max())
        offset = None if offset is None else offset - level
        solved = problem.solve(offset, guess)
        kl, weights = solved.projection.kl, None
        if isinstance(source, Table):
            rows = with_offset(problem.rows_for(solved.demands.features), offset)
            assert isinstance(rows, ArrayRows)
            weights = rows.each(solved.projection.tilt.weights)
            weights *= problem.population / (rows.total if problem.bounds else weights.sum())
            if offset is not None:
                kl += tempering.expectation(offset, weights / problem.population)
        if level:
            solved = replace(solved, projection=_raised(solved.projection, level))
        return solved, weights, max(kl, 0.0)

    def _gamma(self, each: Evidence) -> float:
        if not each.fact:
            return each.gamma
        claims = zip(self.demands.claims, self.demands.claim_rows)
        row = next(spans[0][0] for claim, spans in claims if claim.text == each.fact)
        gamma = each.gamma + float(self.projection.multipliers[row])
        if gamma * self.projection.spreads[row] < -1e-8:
            raise Infeasible(
                f"An expected log-likelihood of {each.likelihood.expected:g} is below what the "
                f"prior expects, and would need gamma = {gamma:.6g}. Raise it.",
                [each.text],
            )
        return max(gamma, 0.0)

    def _log_evidence(self) -> float | None:
        if not self.evidence or any(each.likelihood.already for each in self.evidence):
            return None
        if inf in self.gammas:
            return None
        offset = tempering.offset_of(
            [replace(e, gamma=g) for e, g in zip(self.evidence, self.gammas)]
        )
        rows = with_offset(self.source.rows(Features()), offset)
        return 0.0 if offset is None else rows.evaluate(Tilt(np.zeros(0))).value

    def rows(self) -> Rows:
        """The source's rows as the solver saw them."""
        return with_offset(self._compiled.rows(self.features), tempering.offset_of(self.evidence))

    def amended(self, projection: Projection) -> "Fit":
        """A copy with another solution of the same demands, to within their precision."""
        other = copy(self)
        other.projection, other.tilt = projection, projection.tilt
        return other

    def log_ratios(self, columns: Columns) -> Floats:
        """log(q / p) on any rows, the source's or new ones, if there are no bounds on weights."""
        evidence = self.evidence
        if evidence and columns is not self.source.columns:
            fresh = tempering.gather([each.likelihood for each in evidence], columns, None)
            evidence = [replace(each, values=new.values) for each, new in zip(evidence, fresh)]
        alive = getattr(self.source, "alive", None) if columns is self.source.columns else None
        blocks = self.features.blocks(tempering.with_columns(columns, evidence), alive)
        chunk = Chunk(blocks, None, tempering.offset_of(evidence))
        return ArrayRows(chunk).each(self.tilt.log_ratios)

    def records(self, counts: Floats | None = None) -> tuple[FactRecord, ...]:
        """One for each fact, level and likelihood, in the order given."""
        found = self.projection
        places: dict[Any, list[FactRecord]] = {}
        for origin, record in self.demands.records(
            found.means, found.multipliers, found.spreads, counts
        ):
            key = origin.margin if isinstance(origin, Quota) else origin.text
            places.setdefault(key, []).append(record)
        ordered, likelihoods = [], self._likelihood_records()
        for fact in self.facts:
            if isinstance(fact, Likelihood):
                ordered.append(next(likelihoods))
            else:
                keys: Sequence[object] = [fact] if isinstance(fact, str) else fact.margins
                ordered += [record for key in keys for record in places.pop(key, [])]
        hidden = {each.fact for each in self.evidence}
        return (*ordered, *(r for key, rest in places.items() if key not in hidden for r in rest))

    def _likelihood_records(self) -> Iterator[FactRecord]:
        for each, gamma in zip(self.evidence, self.gammas):
            assert isinstance(self.source, Table) and self.weights is not None
            before = tempering.expectation(each.values, self.source.shares)
            after = tempering.expectation(each.values, self.weights / self.population)
            yield FactRecord(each.text, None, None, before, after, gamma, "likelihood")

    @cached_property
    def counts(self) -> Floats | None:
        """Each feature's plain sum over the rows in memory: for a level, how many rows it has."""
        if not isinstance(self._compiled, Table):
            return None
        alive = self._compiled.alive
        plain = Table(self._compiled.columns, None if alive is None else alive.astype(float))
        return means_of(plain.rows(self.features)) * plain.total
