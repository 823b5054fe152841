"""Draw a summary's charts with Matplotlib, without pyplot and its global state."""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from leastsurprise.errors import InputError
from leastsurprise.report.charts import AFTER, BEFORE, Area, Bars, Chart, Gaps, charts
from leastsurprise.report.summary import Summary
from leastsurprise.report.wording import shortened

# Users' text is passed with these, so that "$" and "\" stay as they are.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
_LONGEST_LABEL = 40
_WIDTH, _HEIGHT, _LINE = 5.4, 3.2, 0.22  # inches: a panel, and one label in a list of them


class Plot(Figure):
    """A Matplotlib figure that shows in a notebook even where pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        picture = io.BytesIO()
        self.savefig(picture, format="png")
        return picture.getvalue()


def figure(summary: Summary) -> Figure:
    """Plot each variable before and after, the weights' histogram and each fact's gap.

    Parameters
    ----------
    summary : Summary
        What to draw.

    Returns
    -------
    matplotlib.figure.Figure
        One panel a chart. Write it to a file with ``savefig``.

    Examples
    --------
    >>> from leastsurprise.report.summary import Profile
    >>> coin = Profile("side", ("heads", "tails"), np.array([0.5, 0.5]), np.array([0.7, 0.3]))
    >>> figure(Summary("A coin", profiles=(coin,))).axes[0].get_title("left")
    'Distribution of side'
    """
    found = charts(summary)
    if not found:
        raise InputError("There is nothing to plot: the result has no variables, weights or facts.")
    plot, panels = canvas([_height(chart) for chart in found])
    for axes, chart in zip(panels, found):
        _draw(axes, chart)
    return plot


def canvas(heights: Sequence[float]) -> tuple[Figure, list[Axes]]:
    """Make a figure in the reports' style, with one panel for each height in inches."""
    columns = 1 if len(heights) == 1 else 2 if len(heights) <= 6 else 3
    rows = [max(heights[start : start + columns]) for start in range(0, len(heights), columns)]
    plot = Plot(figsize=(_WIDTH * columns + 1, sum(rows)), dpi=110, layout="constrained")
    grid = plot.add_gridspec(len(rows), columns, height_ratios=rows)
    panels = []
    for position in range(len(heights)):
        # Subfigures keep one panel's long labels from squeezing the panel above it.
        row, column = divmod(position, columns)
        cell = grid[row, column:] if position == len(heights) - 1 else grid[row, column]
        axes = plot.add_subfigure(cell).add_subplot()
        axes.spines[["top", "right"]].set_visible(False)
        axes.spines[["left", "bottom"]].set_color(BEFORE)
        axes.tick_params(color=BEFORE, labelsize=9)
        panels.append(axes)
    return plot, panels


def _height(chart: Chart) -> float:
    if isinstance(chart, Area) or (isinstance(chart, Bars) and chart.upright):
        return _HEIGHT
    return max(_HEIGHT, 1 + _LINE * len(chart.labels))


def _draw(axes: Axes, chart: Chart) -> None:
    if isinstance(chart, Bars):
        _bars(axes, chart)
    elif isinstance(chart, Area):
        _area(axes, chart)
    else:
        _gaps(axes, chart)
    title = shortened(chart.title, 52)
    axes.set_title(title, loc="left", fontsize=11, fontweight="bold", **LITERAL)
    if chart.before is not None:
        axes.legend(fontsize=9, edgecolor="none", framealpha=0.6)


def _bars(axes: Axes, chart: Bars) -> None:
    places = np.arange(len(chart.labels))
    draw = axes.bar if chart.upright else axes.barh
    if chart.before is None:
        draw(places, chart.after, 0.8, color=AFTER)
    else:
        draw(places - 0.2, chart.before, 0.4, color=BEFORE, label="before")
        draw(places + 0.2, chart.after, 0.4, color=AFTER, label="after")
    if chart.upright:
        axes.set_xticks(places, chart.labels, **LITERAL)
        axes.set_ylabel("probability")
    else:
        _list_labels(axes, chart.labels)
        axes.set_xlabel("probability")


def _area(axes: Axes, chart: Area) -> None:
    if chart.before is not None:
        axes.fill_between(chart.x, chart.before, color=BEFORE, alpha=0.55, lw=0, label="before")
    axes.fill_between(chart.x, chart.after, color=AFTER, alpha=0.25, lw=0)
    axes.plot(chart.x, chart.after, color=AFTER, label="after")
    axes.set_ylim(bottom=0)
    axes.set_xlabel(shortened(chart.x_name, _LONGEST_LABEL), **LITERAL)
    axes.set_ylabel(chart.y_name)


def _gaps(axes: Axes, chart: Gaps) -> None:
    places = np.arange(len(chart.labels))
    axes.axvline(0, color=AFTER, lw=0.8)
    axes.hlines(places, chart.before, chart.after, color=BEFORE, lw=1)
    axes.plot(chart.before, places, "o", color=BEFORE, label="before")
    axes.plot(chart.after, places, "o", color=AFTER, label="after")
    axes.set_xlim(-chart.reach, chart.reach)
    axes.set_xlabel(chart.x_name)
    _list_labels(axes, chart.labels)


def _list_labels(axes: Axes, labels: Sequence[str]) -> None:
    names = [shortened(label, _LONGEST_LABEL) for label in labels]
    axes.set_yticks(range(len(names)), names, **LITERAL)
    axes.set_ylim(len(names) - 0.4, -0.6)
