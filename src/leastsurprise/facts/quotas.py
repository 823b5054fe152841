"""Margins compiled against the data: how their numbers are read, and which rows each level has."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import fsum, isnan

import numpy as np

from leastsurprise.errors import InputError, listing, suggestion
from leastsurprise.facts.coder import Coder, check_disjoint, joint_cells
from leastsurprise.facts.compiler import Compiler, empty_condition
from leastsurprise.facts.levels import NumberLevels, TextLevels, match_numbers, match_text
from leastsurprise.facts.margins import Margin
from leastsurprise.facts.parser import parse
from leastsurprise.facts.source import Source
from leastsurprise.solver.blocks import Floats

_LEEWAY = 0.02 + 1e-12


@dataclass(frozen=True)
class Quota:
    """A margin, ready to be met."""

    margin: Margin
    coder: Coder
    shares: Floats  # sum to 1 over the levels that are not kept; NaN for those

    @property
    def text(self) -> str:
        return self.coder.title + (f" | {self.margin.given}" if self.margin.given else "")

    def within(self, means: Floats) -> Floats:
        """Each level's share among the rows that the margin covers, from its features' means."""
        levels = means[: self.coder.levels]
        return levels / levels.sum() if self.coder.size > self.coder.levels else levels

    def targets(self, before: Floats) -> Floats:
        """The share that each level must get, given its features' prior means."""
        kept = np.isnan(self.shares)
        if not kept.any():
            return self.shares
        prior = self.within(before)
        return np.where(kept, prior, self.shares * prior[~kept].sum())

    def check(self, before: Floats, source: Source) -> None:
        """Refuse a positive target that has no rows to carry it."""
        levels = before[: self.coder.levels]
        if levels.all():
            return
        if not levels.any():
            raise (
                empty_condition(self.coder.scope) if self.coder.scope else self._no_rows(0, source)
            )
        if (empty := np.flatnonzero((levels == 0) & (self.shares > 0))).size:
            raise self._no_rows(empty, source)

    def _no_rows(self, empty: object, source: Source) -> InputError:
        levels = [self.margin.levels[index] for index in np.atleast_1d(empty)]  # type: ignore[call-overload]
        hint, part = "", self.coder.parts[0]
        if isinstance(part, TextLevels) and not self.margin.joint:
            values = source.distinct({part.name: [None]})[part.name]
            hint = "" if levels[0] in values else suggestion(levels[0], values[:10_000])
        return InputError(
            f"The margin for {self.text!r} has a target for {listing(levels)}, but no row with any "
            f'weight is there.{hint} Set it to 0, or merge it with another level, as in "A;B".'
        )


def read_targets(margins: Sequence[Margin]) -> tuple[list[Floats], float | None, list[str]]:
    """Each margin's shares, the population that counts give, and a note on how each was read."""
    shares, notes = [], []
    counted: Margin | None = None
    population = None
    for margin in margins:
        stated = [target for target in margin.targets.tolist() if not isnan(target)]
        total = fsum(stated)
        if not stated:
            unit = "kept"
        elif abs(total - 1) <= _LEEWAY and not margin.percent:
            unit = "shares"
        elif abs(total / 100 - 1) <= _LEEWAY:
            unit = "percentages"
        elif total > 1 and not margin.percent:
            unit = "counts"
        else:
            raise InputError(
                f"The targets for {margin.title!r} sum to {total:.6g}. Shares must sum to 1 and "
                "percentages to 100, within 2%. Is a level missing?"
            )
        if unit == "counts" and not margin.given:
            if counted is None or population is None:
                counted, population = margin, total
            elif abs(total / population - 1) > _LEEWAY:
                raise InputError(
                    f"The counts for {margin.title!r} sum to {total:,.10g}, but those for "
                    f"{counted.title!r} to {population:,.10g}. They must agree within 2%."
                )
        shares.append(margin.targets / (total or 1.0))
        if unit != "kept":
            partial = unit == "counts" and (margin.given or len(stated) < len(margin.targets))
            aside = " They cover only some rows, so each level gets its share of those." * bool(
                partial
            )
            notes.append(
                f"The targets for {margin.title} were read as {unit} (sum {total:,.10g}).{aside}"
            )
    return shares, population, notes


def compile_margins(
    margins: Sequence[Margin], shares: Sequence[Floats], compiler: Compiler
) -> list[Quota]:
    """Match every margin's levels to the data."""
    source, columns = compiler.source, compiler.source.columns
    named = [[columns.resolve(name) for name in margin.columns] for margin in margins]
    labels = [
        [list(dict.fromkeys(part)) for part in zip(*m.levels)] if m.joint else [list(m.levels)]
        for m in margins
    ]
    values = source.distinct(
        {
            name: part
            for names, parts in zip(named, labels)
            for name, part in zip(names, parts)
            if columns.kind(name) != "number"
        }
    )

    def matched(name: str, part: list[object]) -> TextLevels | NumberLevels:
        if name in values:
            return match_text(name, part, values[name], columns)
        return match_numbers(name, part, columns)

    quotas = []
    for margin, names, parts, share in zip(margins, named, labels, shares):
        matches = tuple(map(matched, names, parts))
        cells = joint_cells(matches, margin.levels) if margin.joint else None
        if not margin.joint:
            check_disjoint(matches[0])
        scope = compiler.scope(None if margin.given is None else parse(margin.given))
        skips = compiler.missing == "ignore" and any(map(source.has_missing, names))
        coder = Coder(matches, len(margin.levels), cells, scope, skips)
        quotas.append(Quota(margin, coder, share))
    return quotas
