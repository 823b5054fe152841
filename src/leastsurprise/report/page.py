"""The report as HTML. Its charts are CSS and inline SVG, so it needs no plotting library."""

import math
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version

import jinja2
import numpy as np
from numpy.typing import NDArray

from leastsurprise.report import charts, fragility, layout
from leastsurprise.report.summary import Summary
from leastsurprise.report.wording import number, percent, visible

_MOST_LEVELS = 500


@dataclass(frozen=True)
class Axis:
    """A scale from the data's units to percentages of a chart's side."""

    low: float
    high: float

    def place(self, value: float) -> float:
        """Return how far along the axis a value lies, from 0 to 100."""
        if not self.high > self.low or math.isnan(value):
            return 0.0
        return round(100 * (value - self.low) / (self.high - self.low), 2)

    def ticks(self) -> list[tuple[float, str]]:
        """Return the places and labels of up to six round values."""
        if not self.high > self.low:
            return []
        digits = 3 + math.ceil(math.log10(max(-self.low, self.high) / (self.high - self.low)))
        return [
            (self.place(value), number(value, digits))
            for value in _round_values(self.low, self.high)
        ]


def _round_values(low: float, high: float) -> list[float]:
    rough = (high - low) / 5.5
    unit = 10.0 ** math.floor(math.log10(rough))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
    return [step * count for count in range(math.ceil(low / step), math.floor(high / step) + 1)]


def render(summary: Summary, standalone: bool) -> str:
    """Write a whole page, or a fragment whose styles reach nothing outside it."""
    template = _environment().get_template("page.html" if standalone else "report.html")
    return template.render(
        summary=summary,
        figures=layout.figures(summary),
        warnings=fragility.warnings(summary),
        sheets=layout.sheets(summary, _MOST_LEVELS),
        charts=charts.charts(summary),
    )


def _heights(*series: NDArray[np.float64] | None) -> Axis:
    """Return an axis from 0 to a little above the greatest value."""
    values = np.concatenate([np.ravel(each) for each in series if each is not None])
    return Axis(0, 1.05 * float(values[np.isfinite(values)].max(initial=0)))


def _points(xs: NDArray[np.float64], ys: NDArray[np.float64], across: Axis, up: Axis) -> str:
    """Write an outline as SVG points, whose y runs downward."""
    return " ".join(f"{across.place(x):g},{100 - up.place(y):g}" for x, y in zip(xs, ys))


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(visible=visible, number=number, percent=percent)
    environment.tests.update(
        bars=lambda chart: isinstance(chart, charts.Bars),
        area=lambda chart: isinstance(chart, charts.Area),
    )
    environment.globals.update(
        Axis=Axis,
        heights=_heights,
        points=_points,
        zip=zip,
        BEFORE=charts.BEFORE,
        AFTER=charts.AFTER,
        NO_EFFECT=layout.NO_EFFECT,
        VERSION=version("leastsurprise"),
    )
    return environment
