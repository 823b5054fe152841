"""What reports and plots show of particles."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from leastsurprise.distributions import describe
from leastsurprise.distributions.particles.state import State
from leastsurprise.errors import InputError
from leastsurprise.facts.columns import Columns
from leastsurprise.information import as_numbers
from leastsurprise.report.summary import Profile, Table
from leastsurprise.solver.blocks import Floats

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_PANELS = 9
_LEVELS = 0.05, 0.25, 0.5, 0.75, 0.95


def chosen(state: State, names: Sequence[str] | None) -> list[str]:
    """Return the scalars that were asked for, with a vector's name standing for its elements."""
    columns = state.table.columns
    if names is None:
        return columns.names[:_MOST_PANELS]
    found = []
    for name in [names] if isinstance(names, str) else names:
        elements = [own for own in columns.names if own.startswith(f"{name}[")]
        found += elements[:_MOST_PANELS] or [columns.resolve(name)]
    return found


def summaries(state: State) -> Table:
    """Each scalar's quantiles, which exist even where its mean does not."""
    rows = [
        (name, *_quantiles(state, name, _LEVELS).tolist()) for name in state.table.columns.names
    ]
    return Table("Quantiles", ("Variable", *(f"{level:.0%}" for level in _LEVELS)), tuple(rows))


def marginal(name: str, state: State, prior: State | None) -> Profile:
    """One scalar before and after, around the range of the result."""
    low, high = _quantiles(state, name, (0.005, 0.995))
    states = prior or state, state
    values = np.concatenate([each.table.columns.numbers(name) for each in states])
    old, new = (each.cloud.weights for each in states)
    before, after = np.concatenate([old, 0 * new]), np.concatenate([0 * old, new])
    shown = abs(values - (low + high) / 2) <= 0.75 * (high - low)
    columns = Columns({name: values[shown]})
    (profile,) = describe.profiles(columns, before[shown], after[shown], None, name)
    return profile if prior else replace(profile, before=None)


def gamma_grid(gammas: Sequence[float] | None, own: float) -> list[float]:
    if gammas is None:
        return [(own if 0 < own < np.inf else 1.0) * 2.0**power for power in range(-5, 2)]
    grid = np.unique(as_numbers(gammas, "gammas").astype(float))
    if len(grid) < 2:
        raise InputError("gammas needs at least two different values.")
    return [float(gamma) for gamma in grid]


def gamma_figure(
    names: Sequence[str], gammas: Sequence[float], states: Iterable[State], own: float
) -> "Figure":
    """Draw each scalar's median, and its 50% and 90% intervals, against γ."""
    from leastsurprise.report.charts import AFTER, BEFORE
    from leastsurprise.report.plots import LITERAL, canvas

    found = np.array([[_quantiles(state, name, _LEVELS) for name in names] for state in states])
    figure, panels = canvas([3.2] * len(names))
    for axes, name, (low, lower, median, upper, high) in zip(
        panels, names, found.transpose(1, 2, 0)
    ):
        axes.plot(gammas, median, "o-", color=AFTER, ms=3, label="median")
        axes.fill_between(gammas, lower, upper, color=AFTER, alpha=0.3, lw=0, label="50%")
        axes.fill_between(gammas, low, high, color=AFTER, alpha=0.15, lw=0, label="90%")
        axes.axvline(own, color=BEFORE, ls="--")
        axes.set_xscale("log" if gammas[0] > 0 else "linear")
        axes.set_xlabel("γ")
        axes.set_title(name, loc="left", fontsize=11, fontweight="bold", **LITERAL)
    panels[0].legend(fontsize=9, edgecolor="none", framealpha=0.6)
    return figure


def _quantiles(state: State, name: str, levels: Sequence[float]) -> Floats:
    values, weights = state.table.columns.numbers(name), state.cloud.weights
    return np.asarray(np.quantile(values, levels, weights=weights, method="inverted_cdf"))
