"""Choose what a summary's charts show. Matplotlib and the HTML page both draw from these."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from leastsurprise.report.effects import gap, largest
from leastsurprise.report.summary import Profile, Summary, WeightSummary
from leastsurprise.report.wording import fact_name, visible

BEFORE = "#a9b3c1"
AFTER = "#17608f"
_MOST_BARS = 60
_MOST_GAPS = 25


@dataclass(frozen=True)
class Bars:
    """Probabilities before and after, over labels."""

    title: str
    labels: tuple[str, ...]
    before: NDArray[np.float64] | None
    after: NDArray[np.float64]

    @property
    def upright(self) -> bool:
        """Whether the labels fit side by side; if not, the bars lie on their sides."""
        return len(self.labels) * (max(map(len, self.labels), default=0) + 1) <= 60


@dataclass(frozen=True)
class Area:
    """The outline of a density or a histogram."""

    title: str
    x_name: str
    y_name: str
    x: NDArray[np.float64]
    before: NDArray[np.float64] | None
    after: NDArray[np.float64]


@dataclass(frozen=True)
class Gaps:
    """How far each fact stood from its target before and after, in prior standard deviations."""

    title: str
    labels: tuple[str, ...]
    before: NDArray[np.float64]
    after: NDArray[np.float64]
    x_name: str = "standard deviations from the target"

    @property
    def reach(self) -> float:
        """Half the axis' width: never so small that rounding would look like a gap."""
        return 1.1 * max(0.01, float(np.nanmax(np.abs([self.before, self.after]))))


Chart = Bars | Area | Gaps


def charts(summary: Summary) -> list[Chart]:
    """List each variable before and after, the weights of a sample, and the facts' gaps."""
    found: list[Chart] = [chart for chart in map(_profile, summary.profiles) if len(chart.after)]
    weights = summary.weights
    if weights is not None and len(weights.counts) and not (weights.outcomes and found):
        found.append(_histogram(weights))
    gaps = _gaps(summary)
    return [*found, gaps] if gaps.labels else found


def _profile(profile: Profile) -> Bars | Area:
    name, before, after = visible(profile.name), profile.before, profile.after
    title = f"Distribution of {name}"
    if not isinstance(profile.positions, tuple):
        # A density can be infinite at an end of its support.
        drawn = np.isfinite(profile.positions) & np.isfinite(after)
        if before is not None:
            drawn &= np.isfinite(before)
            before = before[drawn]
        return Area(title, name, "density", profile.positions[drawn], before, after[drawn])
    shown = largest((after if before is None else np.fmax(before, after)).tolist(), _MOST_BARS)
    if len(shown) < len(after):
        title += f": the {len(shown)} likeliest of {len(after):,} values"
    labels = tuple(visible(profile.positions[position]) for position in shown)
    return Bars(title, labels, None if before is None else before[shown], after[shown])


def _histogram(weights: WeightSummary) -> Area:
    heights = np.concatenate([[0.0], np.repeat(weights.counts, 2), [0.0]])
    return Area("Weights", "weight", "rows", np.repeat(weights.edges, 2), None, heights)


def _gaps(summary: Summary) -> Gaps:
    facts = [fact for fact in summary.facts if math.isfinite(gap(fact, fact.before))]
    before = [gap(fact, fact.before) for fact in facts]
    shown = largest(before, _MOST_GAPS)
    title = "Gap to each target"
    if len(shown) < len(facts):
        title = f"{len(shown)} largest of {len(facts):,} gaps"
    return Gaps(
        title,
        tuple(visible(fact_name(facts[position])) for position in shown),
        np.array([before[position] for position in shown]),
        np.array([gap(facts[position], facts[position].after) for position in shown]),
    )
