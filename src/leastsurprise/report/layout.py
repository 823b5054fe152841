"""Arrange a summary as figures and tables of finished text, for the terminal and the page alike."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from leastsurprise.report.effects import idle, largest
from leastsurprise.report.summary import FactRecord, Summary, Table, WeightSummary
from leastsurprise.report.wording import (
    counted,
    level_name,
    number,
    on_scale,
    percent,
    visible,
)

NO_EFFECT = "no effect"
_NUMERIC = re.compile(r"(?:[-+±<>≤≥–∞\d .,%*†()\[\]]|(?<=\d)e|\bto\b)*")
_NAMES = {
    "log_evidence_se": "Standard error of the log evidence",
    "ess": "Effective sample size",
    "pareto_k": "Pareto k",
}


@dataclass(frozen=True)
class Figure:
    """One number about the whole result, and what it means to a lay reader."""

    name: str
    value: str
    meaning: str = ""


@dataclass(frozen=True)
class Sheet:
    """A table whose cells are safe, finished text."""

    title: str
    columns: tuple[str, ...]
    numeric: tuple[bool, ...]  # by column
    rows: tuple[tuple[str, ...], ...]
    caption: str = ""
    bars: tuple[tuple[float, float], ...] = ()  # a margin's shares before and after, by row


def figures(summary: Summary) -> list[Figure]:
    """List the numbers that describe the whole result."""
    found = [] if summary.weights is None else [*_weight_figures(summary.weights)]
    if summary.kl is not None:
        meaning = "nats moved from the prior"
        found.append(Figure("KL divergence", number(round(summary.kl, 14)), meaning))
    if summary.entropy is not None:
        found.append(Figure("Entropy", number(summary.entropy), "nats of uncertainty left"))
    for key, value in summary.figures.items():
        if value is not None and key != "log_partition":  # a normaliser tells a reader nothing
            name = _NAMES.get(key, key[:1].upper() + key[1:].replace("_", " "))
            found.append(Figure(visible(name), number(value)))
    return found


def _weight_figures(weights: WeightSummary) -> Iterator[Figure]:
    extremes = f"{number(weights.smallest, 4)} to {number(weights.largest, 4)}"
    ess = number(weights.ess, 4)
    if weights.outcomes:
        yield Figure("Outcomes", number(weights.rows))
        yield Figure("Effective sample size", ess, "equally likely outcomes")
    else:
        yield Figure("Rows", number(weights.rows), f"weighted to {number(weights.population)}")
        yield Figure("Effective sample size", ess, "in equally weighted rows")
    yield Figure("Design effect", number(weights.design_effect, 4), "variance from uneven weights")
    yield Figure("Weights", extremes, "smallest to largest")
    if weights.zeros:
        yield Figure("Zero weights", number(weights.zeros), "rows that count for nothing")
    if weights.at_bounds:
        yield Figure("At a bound", number(weights.at_bounds), "rows held at a weight's limit")


def sheets(summary: Summary, most_levels: int) -> list[Sheet]:
    """Lay out the statistics, the facts, each margin's most moved levels, and further tables."""
    stated: list[tuple[FactRecord, bool]] = []
    margins: dict[str, list[tuple[FactRecord, bool]]] = {}
    for fact, unused in zip(summary.facts, idle(summary.facts)):
        home = margins.setdefault(fact.text, []) if fact.kind == "margin" else stated
        home.append((fact, unused))
    found = [
        sheet(_statistics(summary), sparse=True),
        sheet(_facts(stated), sparse=True),
        *(_margin(name, levels, most_levels) for name, levels in margins.items()),
    ]
    return [each for each in found if each.rows] + [sheet(table) for table in summary.tables]


def _statistics(summary: Summary) -> Table:
    rows = []
    for text, value in summary.stats.items():
        if text in summary.errors:
            se, low, high = summary.errors[text]
            interval = f"{on_scale(low, se)} to {on_scale(high, se)}"
            rows.append((text, on_scale(value, se), number(se, 4), interval))
        else:
            rows.append((text, number(value), "", ""))
    return Table("Statistics", ("Statistic", "Value", "Standard error", "Interval"), tuple(rows))


def _facts(facts: Sequence[tuple[FactRecord, bool]]) -> Table:
    rows = tuple(
        (
            fact.text if fact.level is None else f"{fact.text}: {level_name(fact.level)}",
            level_name(fact.group),
            on_scale(fact.before, fact.spread),
            _target(fact, partial(on_scale, spread=fact.spread)),
            on_scale(fact.after, fact.spread),
            0 if unused else fact.multiplier,
            NO_EFFECT if unused else "",
        )
        for fact, unused in facts
    )
    caption = ""
    if any(fact.kind == "likelihood" for fact, _ in facts):
        caption = "A likelihood shows its expected logarithm, and its multiplier is its γ."
    columns = ("Fact", "Group", "Before", "Target", "After", "Multiplier", "")
    return Table("Facts", columns, rows, caption)


def _margin(name: str, levels: Sequence[tuple[FactRecord, bool]], most: int) -> Sheet:
    moves = [fact.after - fact.before for fact, _ in levels]
    shown = [levels[position] for position in largest(moves, most)]
    rows = tuple(
        (
            level_name(fact.group),
            level_name(fact.level),
            "" if fact.rows is None else fact.rows,
            percent(fact.before, 2),
            _target(fact, partial(percent, decimals=2)),
            percent(fact.after, 2),
            _fixed(fact.multiplier),
            NO_EFFECT if unused else "",
        )
        for fact, unused in shown
    )
    caption = ""
    if len(shown) < len(levels):
        caption = (
            f"These {most:,} of {counted(len(levels), 'level')} moved most. "
            "The report's to_dict(), or --json, has them all."
        )
    columns = ("Group", "Level", "Rows", "Before", "Target", "After", "Multiplier", "")
    bars = tuple((fact.before, fact.after) for fact, _ in shown)
    return sheet(Table(f"Margin: {name}", columns, rows, caption), sparse=True, bars=bars)


def _fixed(multiplier: float) -> str:
    """A margin's multipliers are logarithms of ratios, so one number of decimals suits them all."""
    return f"{multiplier:z.4f}" if math.isfinite(multiplier) else number(multiplier)


def _target(fact: FactRecord, write: Callable[[float], str]) -> str:
    low, high = write(fact.lower), write(fact.upper)
    if not math.isfinite(fact.lower):
        return f"≤ {high}" if math.isfinite(fact.upper) else ""
    if not math.isfinite(fact.upper):
        return f"≥ {low}"
    return low if low == high else f"{low} to {high}"


def sheet(table: Table, sparse: bool = False, bars: tuple[tuple[float, float], ...] = ()) -> Sheet:
    """Write out a table's cells. A sparse table loses the columns that are blank throughout."""
    columns = [
        (visible(name), [_cell(row[position]) for row in table.rows])
        for position, name in enumerate(table.columns)
    ]
    if sparse:
        columns = [(name, cells) for name, cells in columns if any(cells)]
    numeric = tuple(
        position > 0 and name != "Level" and all(map(_NUMERIC.fullmatch, cells))
        for position, (name, cells) in enumerate(columns)
    )
    names = tuple(name for name, _ in columns)
    rows = tuple(zip(*(cells for _, cells in columns)))
    return Sheet(visible(table.title), names, numeric, rows, visible(table.caption), bars)


def _cell(value: str | float | None) -> str:
    return visible(value) if isinstance(value, str) else number(value)
