"""`separately=`: weight each wave or region by itself, and present the parts as one result."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from math import log
from typing import Any

import numpy as np

from leastsurprise import progress
from leastsurprise.distributions import describe
from leastsurprise.distributions.allotment import Allotment
from leastsurprise.distributions.discrete import Discrete, Part
from leastsurprise.distributions.fit import Fit
from leastsurprise.distributions.options import Options
from leastsurprise.distributions.partition import Partition, Subset
from leastsurprise.errors import Error, InputError
from leastsurprise.facts.compiler import measure
from leastsurprise.facts.source import Table
from leastsurprise.report.summary import FactRecord, Summary
from leastsurprise.solver.blocks import Ints


class Grouped(Discrete):
    """The result of an update with `separately=`. Making one does the work."""

    def __init__(self, prior: Table, facts: Iterable[Any], options: Options) -> None:
        groups = Partition(prior.columns, options.separately, "separately")
        dealt = Allotment(groups, facts, options.population, prior.total)
        parts, weights = [], np.empty(prior.height)
        for group, rows in enumerate(dealt.rows):
            progress.advance("Weighting groups")
            own = replace(options, separately=None, population=dealt.populations[group])
            try:
                part = Discrete._of(_taken(prior, rows))._updated(dealt.facts[group], own)
            except Error as error:
                error.args = (f"In the group {groups.describe(group)}: {error}",)
                raise
            parts.append(Part(groups.labels[group], rows, part))
            weights[rows] = part.weights
        self._table, self._parts = Table(prior.columns, weights), tuple(parts)
        self._prior, self._options = prior, options
        self._title, self._notes = groups.title, dealt.notes
        self._divides_prior = dealt.divides_prior

    @classmethod
    def _of(cls, table: Table) -> Any:
        """A further update has no groups unless it asks for them."""
        return Discrete._of(table)

    @cached_property
    def _fits(self) -> list[Fit]:
        return [fit for part in self._parts if (fit := part.result._fit) is not None]

    @cached_property
    def facts(self) -> tuple[FactRecord, ...]:
        return self._labelled(fit.records() for fit in self._fits)

    def _labelled(self, records: Iterable[tuple[FactRecord, ...]]) -> tuple[FactRecord, ...]:
        return tuple(
            replace(record, group=part.group)
            for part, own in zip(self._parts, records)
            for record in own
        )

    @property
    def kl(self) -> float:
        """Over all rows: each group's own, plus that of any change in the groups' sizes."""
        growth = self._table.total / self._prior.total
        each = (
            fit.population * (fit.kl + log(fit.population / fit.source.total / growth))
            for fit in self._fits
        )
        return max(sum(each) / self._table.total, 0.0)

    @property
    def log_partition(self) -> None:
        """Each group has its own."""
        return None

    def stat(self, text: str, missing: str | None = None) -> float:
        return measure(text, self._table, missing or self._options.missing, self._prior)

    def _summary(self, variable: str | None = None) -> Summary:
        fits, columns = self._fits, self._table.columns
        weights = replace(
            describe.weight_summary(self.weights, None, outcomes=False),
            at_bounds=sum(map(describe.at_bounds, fits)),
        )
        return Summary(
            title=f"Update of {columns.height:,} rows, separately by {self._title}",
            facts=self._labelled(fit.records(fit.counts) for fit in fits),
            kl=self.kl,
            entropy=self.entropy,
            weights=weights,
            notes=(*self._notes, *self._merged([fit.notes for fit in fits])),
            warnings=self._merged([fit.solved.warnings for fit in fits]),
            profiles=describe.profiles(
                columns, self._prior.shares, self.probabilities, fits[0], variable
            ),
            tables=describe.group_tables(self._title, [part.group for part in self._parts], fits),
        )

    def _merged(self, remarks: list[tuple[str, ...]]) -> tuple[str, ...]:
        """Say once what is true of every group, and name the group otherwise."""
        common = set(remarks[0]).intersection(*remarks)
        named = (
            remark if remark in common else f"{self._title} = {part.group!r}: {remark}"
            for part, own in zip(self._parts, remarks)
            for remark in own
        )
        return tuple(dict.fromkeys(named))


def _taken(table: Table, rows: Ints) -> Table:
    prior = None if table.prior is None else table.prior[rows]
    if prior is not None and not prior.any():
        raise InputError("No row has any prior weight. Remove the group, or merge it with another.")
    return Table(Subset(table.columns, rows), prior)
