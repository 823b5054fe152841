"""Warnings, in words, for a result that is correct but rests on little."""

from collections.abc import Iterator, Sequence

from leastsurprise.report.effects import idle, margins
from leastsurprise.report.summary import FactRecord, Summary, WeightSummary
from leastsurprise.report.wording import counted, fact_name, level_name, number, percent

# Rules of thumb; docs/reports.md lists them.
_SMALL_SAMPLE = 30  # effective rows
_SMALL_FRACTION = 0.25  # effective rows ÷ rows
_HEAVY_SHARE = 0.2  # of the weight, on the heaviest 1% of rows
_MANY_AT_BOUNDS = 0.2  # of the rows
_HANDFUL = 20  # fewer rows than this
_LARGE_TARGET = 0.005  # of the population
_STRETCH = 3  # a share of the weight ÷ the same rows' share of the sample
_MOST_NAMED = 5


def warnings(summary: Summary) -> tuple[str, ...]:
    """Return the summary's own warnings, then those that its figures call for."""
    weights = summary.weights
    if weights is None or weights.outcomes:
        return summary.warnings
    thin = [*_thin_facts(summary.facts, weights.rows)]
    for levels in margins(summary.facts):
        thin += _thin_levels(levels)
    if (rest := len(thin) - _MOST_NAMED) > 0:
        thin[_MOST_NAMED:] = [f"The same goes for {counted(rest, 'more target')}."]
    return (*summary.warnings, *_uneven(weights), *thin)


def _uneven(weights: WeightSummary) -> Iterator[str]:
    rows = weights.rows
    if weights.ess < max(_SMALL_SAMPLE, _SMALL_FRACTION * rows):
        yield (
            f"The effective sample is small: the {counted(rows, 'row')} carry about as much "
            f"information as {number(weights.ess, 3)} equally weighted ones, so estimates are "
            "imprecise."
        )
    heaviest = max(1, rows // 100)
    if weights.top_share >= max(_HEAVY_SHARE, _STRETCH * heaviest / rows):
        who = "The heaviest row holds" if heaviest == 1 else "The heaviest 1% of rows hold"
        yield (
            f"{who} {percent(weights.top_share, 0)} of the weight, so a few rows can swing any "
            "estimate. Bound the weights, or loosen the facts."
        )
    if weights.at_bounds >= _MANY_AT_BOUNDS * rows:
        yield (
            f"{percent(weights.at_bounds / rows, 0)} of the rows ({weights.at_bounds:,}) sit at a "
            "weight bound, which leaves the others to meet the facts. Widen the bounds, or "
            "loosen the facts."
        )


def _thin_facts(facts: Sequence[FactRecord], rows: int) -> Iterator[str]:
    """Name the facts that move a statistic of an event or condition with few rows in it."""
    for fact, unused in zip(facts, idle(facts)):
        if unused or fact.kind == "margin" or not fact.rows or fact.after == 0 < fact.before:
            continue
        slight = abs(fact.after - fact.before) < 0.1 * fact.spread
        if fact.rows < min(_HANDFUL, rows / 10) and not slight:
            yield (
                f"{fact_name(fact)} rests on only {counted(fact.rows, 'row')}. State it for a "
                "wider group, or loosen it to a range."
            )


def _thin_levels(levels: Sequence[FactRecord]) -> Iterator[str]:
    total = sum(level.rows or 0 for level in levels)
    for position, level in enumerate(levels):
        if level.rows and _is_thin([level], total):
            yield (
                f"{fact_name(level)} has only {counted(level.rows, 'row')} "
                f"({percent(level.rows / total)} of the sample) to stand for "
                f"{percent(level.after)} of the population. {_remedy(levels, position, total)}"
            )


def _stretch(levels: Sequence[FactRecord], total: int) -> float:
    rows = sum(level.rows or 0 for level in levels)
    return sum(level.after for level in levels) * total / rows


def _is_thin(levels: Sequence[FactRecord], total: int) -> bool:
    return (
        sum(level.rows or 0 for level in levels) < _HANDFUL
        and sum(level.after for level in levels) >= _LARGE_TARGET
        and _stretch(levels, total) >= _STRETCH
    )


def _remedy(levels: Sequence[FactRecord], position: int, total: int) -> str:
    """Take in neighbours, which are the like levels of an ordered scale, until none is thin."""
    if isinstance(levels[position].level, tuple):
        return "Merge levels of these columns, or give each column a margin of its own."
    start, stop = position, position + 1
    while stop - start < _HANDFUL and _is_thin(levels[start:stop], total):
        wider = (max(start - 1, 0), stop), (start, min(stop + 1, len(levels)))
        start, stop = min(
            (span for span in wider if span != (start, stop)),
            key=lambda span: _stretch(levels[slice(*span)], total),
        )
    if stop - start == len(levels):
        return "Consider dropping this margin, or loosening it to a range."
    merged = ";".join(level_name(level.level) for level in levels[start:stop])
    return f'If they are alike, merge levels by giving one target to "{merged}".'
