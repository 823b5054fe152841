"""Weighted points that stand for a distribution of any of the three kinds."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from leastsurprise.distributions.base import Distribution
from leastsurprise.distributions.discrete import Discrete
from leastsurprise.distributions.particles import Particles
from leastsurprise.facts.columns import Columns
from leastsurprise.resampling import normalise
from leastsurprise.solver.blocks import Floats

_SCORES = np.linspace(-6, 6, 601)


@dataclass(frozen=True)
class Nodes:
    """Variables by name, one point along the first axis of each, and the points' log weights."""

    variables: dict[str, Any]
    log_weights: Floats

    @property
    def weights(self) -> Floats:
        return normalise(self.log_weights)[0]

    def take(self, rows: Any) -> "Nodes":
        taken = {name: column[rows] for name, column in self.variables.items()}
        return Nodes(taken, self.log_weights[rows])


def nodes_of(distribution: Distribution) -> Nodes:
    """Return the rows, the particles, or a density's quantiles at evenly spaced normal scores."""
    if not isinstance(distribution, Discrete | Particles):
        return Nodes({"x": _quantiles(distribution, special.ndtr(_SCORES))}, -(_SCORES**2) / 2)
    table = distribution._table if isinstance(distribution, Discrete) else distribution._state.table
    with np.errstate(divide="ignore"):
        log_weights = np.log(table.shares) if table.log_prior is None else table.log_prior
    return Nodes(_arrays(table.columns), log_weights).take(log_weights > -np.inf)


def supports(distribution: Distribution, draw: dict[str, Any]) -> dict[str, tuple[Any, Any]]:
    """Return the range of each variable that can move freely from `draw`; a grid's is its span."""
    if isinstance(distribution, Particles):
        return dict(distribution._state.space.supports(draw))
    if not isinstance(distribution, Discrete):
        low, high = _quantiles(distribution, np.array([0.0, 1.0]))
        return {"x": (low, high)}
    columns = _arrays(distribution._table.columns).items()
    return {name: (v.min(0), v.max(0)) for name, v in columns if v.dtype.kind in "fiu"}


def _quantiles(density: Any, levels: Floats) -> Floats:
    return np.asarray(density.ppf(levels), dtype=float)


def _arrays(columns: Columns) -> dict[str, Any]:
    given = columns.variables.items()
    return {name: v if isinstance(v, np.ndarray) else columns.array(name) for name, v in given}
