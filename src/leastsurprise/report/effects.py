"""What each fact did: how far it stood from its target, and whether it mattered."""

import math
from collections.abc import Iterable, Sequence

from leastsurprise.report.summary import FactRecord

# Facts are verified to this many standard deviations, so a smaller tilt is rounding.
_NEGLIGIBLE = 1e-9


def gap(fact: FactRecord, value: float) -> float:
    """Return how far `value` lies above (+) or below (−) the fact's range, in prior sds."""
    if fact.kind == "likelihood" or not 0 < fact.spread < math.inf:
        return math.nan
    return (value - min(max(value, fact.lower), fact.upper)) / fact.spread


def margins(facts: Iterable[FactRecord]) -> list[list[FactRecord]]:
    """Gather the levels of each margin, apart for each group, in their order."""
    found: dict[tuple[str, object], list[FactRecord]] = {}
    for fact in facts:
        if fact.kind == "margin":
            found.setdefault((fact.text, fact.group), []).append(fact)
    return list(found.values())


def idle(facts: Sequence[FactRecord]) -> list[bool]:
    """Say of each fact whether the result would be the same without it.

    A margin's multipliers are centred, so one of them can be 0 by chance: a level is idle only
    if its whole margin is.
    """
    active = {(fact.text, fact.group) for fact in facts if _tilts(fact)}
    return [(fact.text, fact.group) not in active for fact in facts]


def _tilts(fact: FactRecord) -> bool:
    if fact.kind != "likelihood" and 0 < fact.spread < math.inf:
        return not abs(fact.multiplier) * fact.spread <= _NEGLIGIBLE
    return fact.multiplier != 0


def largest(sizes: Sequence[float], most: int) -> list[int]:
    """Return the positions of the `most` sizes furthest from 0, in their first order."""
    ranked = sorted(range(len(sizes)), key=lambda i: 0 if math.isnan(sizes[i]) else -abs(sizes[i]))
    return sorted(ranked[:most])
