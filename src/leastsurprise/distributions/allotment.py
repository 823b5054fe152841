"""Deal the facts and the population of an update with `separately=` out to its groups."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from leastsurprise.distributions.fit import Fact, flatten
from leastsurprise.distributions.partition import Partition
from leastsurprise.errors import InputError
from leastsurprise.facts.likelihood import Likelihood
from leastsurprise.facts.margins import Margin, Margins
from leastsurprise.facts.quotas import read_targets
from leastsurprise.solver.blocks import Floats

_LEEWAY = 0.02 + 1e-12  # as for any margin's sum


class Allotment:
    """Each group's facts and population.

    Parameters
    ----------
    given : iterable
        Facts for all groups, and ``{group: facts}`` mappings.
    population : float, mapping or None
        Each group's; but the whole's, if a margin says how that is divided among the groups.
    total : float
        The sum of the prior weights.

    Attributes
    ----------
    divides_prior : bool
        Whether the populations are shares of `total`, since nothing else gave the whole's size.
    """

    def __init__(
        self, groups: Partition, given: Iterable[Any], population: Any, total: float
    ) -> None:
        self.groups, self.rows = groups, groups.members()
        self.facts: list[list[Fact]] = [[] for _ in self.rows]
        self._divisions: list[Margin] = []  # each has one level a group
        for item in given:
            self._deal(item)
        self.populations: list[float | None] = [population] * len(self.rows)
        self.notes: list[str] = []
        self.divides_prior = False
        if isinstance(population, Mapping):
            if self._divisions:
                raise InputError(
                    f"The targets for {self._divisions[0].title!r} already fix each group's share, "
                    "so population must be one number, for all groups together."
                )
            self.populations = groups.each(population, "populations")
        elif self._divisions:
            self._divide(population, total)

    def _deal(self, item: Any) -> None:
        if isinstance(item, list | tuple):
            for part in item:
                self._deal(part)
        elif isinstance(item, Mapping):
            for facts, own in zip(self.facts, self.groups.each(item, "facts")):
                if isinstance(own, Mapping):
                    raise InputError("Write a group's targets as Margins({column: {level: ...}}).")
                facts += flatten([own])
        elif isinstance(item, Margins):
            for margin in item.margins:
                self._deal_margin(margin)
        else:
            (fact,) = flatten([item])
            for facts, own in zip(self.facts, self._copies(fact)):
                facts.append(own)

    def _copies(self, fact: Fact) -> list[Fact]:
        """A fact for each group. A likelihood that has one value a row is cut up with them."""
        if not isinstance(fact, Likelihood) or callable(fact.loglik):
            return [fact] * len(self.rows)
        values = fact.values({}, len(self.groups.codes))
        return [replace(fact, loglik=values[rows]) for rows in self.rows]

    def _deal_margin(self, margin: Margin) -> None:
        """A margin that includes the grouping columns holds each group's own targets."""
        names = [self.groups.columns.resolve(name) for name in margin.columns]
        if not set(self.groups.names) <= set(names):
            for facts in self.facts:
                facts.append(_as_fact(margin))
            return
        parts = self._split(margin, [names.index(name) for name in self.groups.names])
        sums = np.array([np.nansum(part.targets) for part in parts])
        has_levels, units = bool(parts[0].columns), (100,) if margin.percent else (1, 100)
        if not (has_levels and any((abs(sums / unit - 1) <= _LEEWAY).all() for unit in units)):
            parts = self._as_shares(margin, parts, sums)
        for facts, part in zip(self.facts, parts if has_levels else ()):
            facts.append(_as_fact(part))

    def _split(self, margin: Margin, keys: list[int]) -> list[Margin]:
        cells = margin.levels if margin.joint else [(level,) for level in margin.levels]
        places: dict[int, list[int]] = {}
        for place, cell in enumerate(cells):
            label = tuple(cell[key] for key in keys)
            places.setdefault(self.groups.find(label if keys[1:] else label[0]), []).append(place)
        rest = [i for i in range(len(margin.columns)) if i not in keys]
        part = replace(margin, columns=tuple(margin.columns[i] for i in rest), joint=len(rest) != 1)
        levels = [tuple(cell[i] for i in rest) if part.joint else cell[rest[0]] for cell in cells]
        return [
            replace(part, levels=tuple(levels[i] for i in own), targets=margin.targets[own])
            for own in self.groups.complete(places, f"targets for {margin.title!r}")
        ]

    def _as_shares(self, margin: Margin, parts: list[Margin], sums: Floats) -> list[Margin]:
        """Targets that run across the groups also fix each group's size."""
        if margin.given or np.isnan(margin.targets).any() or not sums.all():
            raise InputError(
                f"The targets for {margin.title!r} fix the size of each group, so they can have no "
                'condition, no "keep" and no group that sums to 0. Give shares within each group.'
            )
        self._divisions.append(replace(margin, targets=sums))
        pairs = zip(parts, sums)
        return [replace(part, targets=part.targets / size, percent=False) for part, size in pairs]

    def _divide(self, population: float | None, total: float) -> None:
        (shares, *others), counted, self.notes = read_targets(self._divisions)
        for margin, other in zip(self._divisions[1:], others):
            if (gaps := np.abs(other / shares - 1)).max() > _LEEWAY:
                group = int(gaps.argmax())
                raise InputError(
                    f"The targets for {self._divisions[0].title!r} give {shares[group]:.4g} of the "
                    f"population to {self.groups.describe(group)}, but those for {margin.title!r} "
                    f"{other[group]:.4g}. They must agree within 2%."
                )
        self.populations = (shares * (population or counted or total)).tolist()
        self.divides_prior = not (population or counted)


def _as_fact(margin: Margin) -> Margins:
    fact = Margins({})
    fact.margins = (margin,)
    return fact
