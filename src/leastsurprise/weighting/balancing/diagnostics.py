"""How alike the arms are before and after balancing: the table, the report and the love plot."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from leastsurprise.report.summary import FactRecord, Table
from leastsurprise.report.wording import shortened, visible
from leastsurprise.resampling import effective_size
from leastsurprise.solver.blocks import Floats
from leastsurprise.weighting.balancing.study import Arm, Feature, Study

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_USUAL_LIMIT = 0.1  # a standardised difference beyond this is commonly called imbalance
_MOST_PLOTTED = 60


@dataclass(frozen=True)
class BalanceRow:
    """One covariate, or one level of a category.

    Attributes
    ----------
    treated_before, control_before, treated_after, control_after : float
        The arms' means or shares, under the prior weights and under the new ones.
    before, after : float
        The standardised differences: (treated − control) ÷ `sd`.
    sd : float
        Under the prior weights: the treated's for ATT, the controls' for ATC, and pooled for ATE.
    """

    covariate: str
    level: object
    treated_before: float
    control_before: float
    treated_after: float
    control_after: float
    before: float
    after: float
    sd: float

    @property
    def name(self) -> str:
        return Feature(self.covariate, self.level, False).name


def balance_rows(study: Study, arms: tuple[Arm, Arm], sds: Floats) -> tuple[BalanceRow, ...]:
    old, new = zip(*(study.arm_means(arm) for arm in arms))
    gaps = [(treated - control) / np.where(sds > 0, sds, np.inf) for treated, control in (old, new)]
    numbers = np.array([*(means + study.centre for means in (*old, *new)), *gaps, sds]).T.tolist()
    return tuple(BalanceRow(*study.features[j][:2], *numbers[j]) for j in study.order)


def fact_records(study: Study, arm: Arm, sds: Floats, leeway: Floats) -> Iterator[FactRecord]:
    """What was asked of an arm that was reweighted."""
    assert arm.multipliers is not None
    before, after = (means + study.centre for means in study.arm_means(arm))
    target = study.means + study.centre
    counts = study.chunk.sums(study.spread_over(arm.rows, np.ones(len(arm.rows))))
    for j in study.order:
        text, level, _ = study.features[j]
        yield FactRecord(
            text,
            level,
            arm.name,
            before=float(before[j]),
            after=float(after[j]),
            multiplier=float(arm.multipliers[j]),
            lower=float(target[j] - leeway[j]),
            upper=float(target[j] + leeway[j]),
            spread=float(sds[j]),
            rows=None if level is None else round(counts[j] + study.centre[j] * len(arm.rows)),
        )


def report_tables(rows: Sequence[BalanceRow], arms: tuple[Arm, Arm]) -> tuple[Table, Table]:
    heads = ("Treated", "Control", "Difference")
    cells = tuple(
        (
            row.name,
            *(row.treated_before, row.control_before, round(row.before, 4) + 0.0),
            *(row.treated_after, row.control_after, round(row.after, 4) + 0.0),
        )
        for row in rows
    )
    columns = ("Covariate", *heads, *(f"{head} after" for head in heads))
    sizes = tuple(
        (arm.name, len(arm.rows), effective_size(arm.before), effective_size(arm.after), arm.kl)
        for arm in arms
    )
    return (
        Table("Balance", columns, cells, "Differences are in standard deviations."),
        Table("Arms", ("Arm", "Rows", "Effective size", "Effective size after", "KL"), sizes),
    )


def love_plot(rows: Sequence[BalanceRow]) -> "Figure":
    """Each covariate's standardised difference before and after, the largest first."""
    from leastsurprise.report.charts import AFTER, BEFORE
    from leastsurprise.report.plots import LITERAL, canvas

    shown = sorted(rows, key=lambda row: -abs(row.before))[:_MOST_PLOTTED]
    figure, (axes,) = canvas([max(3.2, 1.2 + 0.25 * len(shown))])
    places, before, after = range(len(shown)), [r.before for r in shown], [r.after for r in shown]
    axes.axvspan(-_USUAL_LIMIT, _USUAL_LIMIT, color=BEFORE, alpha=0.2, lw=0)
    axes.axvline(0, color=AFTER, lw=0.8)
    axes.hlines(places, before, after, color=BEFORE, lw=1)
    axes.plot(before, places, "o", color=BEFORE, label="before")
    axes.plot(after, places, "o", color=AFTER, label="after")
    axes.set_yticks(places, [shortened(visible(row.name), 40) for row in shown], **LITERAL)
    axes.set_ylim(len(shown) - 0.4, -0.6)
    axes.set_xlabel("standardised difference, treated − control")
    part = f": the {len(shown)} largest of {len(rows):,}" * (len(shown) < len(rows))
    axes.set_title(f"Covariate balance{part}", loc="left", fontsize=11, fontweight="bold")
    axes.legend(fontsize=9, edgecolor="none", framealpha=0.6)
    return figure
