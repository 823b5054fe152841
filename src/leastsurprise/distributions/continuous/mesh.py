"""Panels that cover the part of a support that matters, with their nodes and weights."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import log
from typing import Any

import numpy as np

from leastsurprise.distributions.continuous.axis import FEWEST_FLOATS, HIGH, LOW, SIDES, Axis
from leastsurprise.distributions.continuous.rules import COARSE, FINE, NODES, WEIGHTS, weights_at
from leastsurprise.solver.blocks import Flags, Floats

_RUNGS = np.append(np.arange(0, 8, 0.125), 8 * 1.1 ** np.arange(52))
_CAP_EDGES = np.append(0.0, 2.5 ** np.arange(-1, 15))
_CAP_DEPTHS = _CAP_EDGES[:-1, None] + np.diff(_CAP_EDGES)[:, None] * NODES
_CAP_LOG_WEIGHTS = np.log(np.diff(_CAP_EDGES)[:, None] * WEIGHTS) - _CAP_DEPTHS


@dataclass(frozen=True, eq=False)
class Mesh:
    """Arrays over a mesh have a row for each panel, and a column for each node of both rules.

    A singular density can have real mass between a finite end and the nearest floats. A *cap*
    holds it: further rows, on which every function goes on as a straight line in the logarithm of
    the distance to the end. That is exact for powers of the distance, and for its logarithm.
    """

    axis: Axis
    edges: Floats
    caps: tuple[int, ...] = ()  # the sides that have one

    @classmethod
    def over(cls, axis: Axis, low: float, high: float) -> "Mesh":
        """Panels from the centre out to these points."""
        start = cls(axis, np.array([axis.centre]))
        first, last = (axis.beyond(side, axis.centre, 1.0) for side in SIDES)
        return start.covering(min(low, first), max(high, last))

    def __len__(self) -> int:
        """The number of panels, without the caps."""
        return len(self.edges) - 1

    def __reduce__(self) -> tuple[Any, ...]:
        return Mesh, (self.axis, self.edges, self.caps)

    def end(self, side: int) -> float:
        return float(self.edges[-side])

    def outermost(self, side: int) -> int:
        """The row of a side's last panel."""
        return side * (len(self) - 1)

    def at_limit(self, side: int) -> bool:
        return self.end(side) == self.axis.limits[side]

    def cap_rows(self, side: int) -> slice:
        first = len(self) + self.caps.index(side) * len(_CAP_DEPTHS)
        return slice(first, first + len(_CAP_DEPTHS))

    def covering(self, low: float, high: float) -> "Mesh":
        """With further panels, if it takes them to reach these points."""
        below = self.axis.steps(LOW, self.end(LOW), low)
        above = self.axis.steps(HIGH, self.end(HIGH), high)
        if not (below or above):
            return self
        return replace(self, edges=np.concatenate([below[::-1], self.edges, above]))

    def exhausted(self, side: int) -> bool:
        """Whether a side can be widened no more."""
        return self.at_limit(side) and (side in self.caps or not self.axis.bounded(side))

    def widened(self, side: int, depth: float) -> "Mesh":
        """With panels that go so much deeper into a side; at a finite end's limit, with a cap."""
        if self.at_limit(side):
            return self if self.exhausted(side) else replace(self, caps=(*self.caps, side))
        goal = self.axis.beyond(side, self.end(side), depth)
        return self.covering(goal, goal)

    def reaching(self, points: Sequence[float]) -> "Mesh":
        """With these points as edges, and a panel beyond each."""
        if not len(points):
            return self
        ends, centre = (min(points), max(points)), self.axis.centre
        inside = (min(ends[LOW], centre), max(ends[HIGH], centre))
        low, high = (self.axis.beyond(side, inside[side], 0.5) for side in SIDES)
        return self.covering(low, high).cut_at(points)

    def ladder(self, side: int) -> Floats:
        """Points from a side's end out to its limit, ever further apart."""
        anchor, limit = self.axis.anchors[side], self.axis.limits[side]
        gap, last = self.end(side) - anchor, limit - anchor
        depth = log(abs(last)) - log(abs(gap))
        depths = np.copysign(_RUNGS[abs(depth) > _RUNGS], depth)
        return np.append(anchor + np.copysign(np.exp(log(abs(gap)) + depths), gap), limit)

    def cut_at(self, points: Iterable[float] | Floats) -> "Mesh":
        """With these points as edges too, those that lie inside."""
        new = np.setdiff1d(np.fromiter(points, float), self.edges)
        new = new[(self.edges[0] < new) & (new < self.edges[-1])]
        return replace(self, edges=np.union1d(self.edges, new)) if len(new) else self

    def split(self, panels: Flags, pieces: int) -> "Mesh":
        """With these panels divided, as far as floating point allows."""
        chosen = panels & (self.room >= 2)
        counts = np.minimum(self.room[chosen], pieces).astype(int)[:, None]
        places = np.minimum(np.arange(1, pieces), counts - 1) / counts
        return self.cut_at(self.points(places, chosen).ravel()) if chosen.any() else self

    @cached_property
    def _maps(self) -> tuple[Floats, Floats, Floats, Flags]:
        """A panel is x = near + gap·(exp(span·v) − 1), where v runs away from its anchor."""
        left, right = self.edges[:-1, None], self.edges[1:, None]
        anchor = np.where(right <= self.axis.centre, *self.axis.anchors)
        flipped = anchor >= right
        near, far = np.where(flipped, right, left), np.where(flipped, left, right)
        return near, near - anchor, np.log1p((far - near) / (near - anchor)), flipped

    @cached_property
    def _floats(self) -> Floats:
        """About how many floats each panel would hold, were all as dense as its densest part."""
        near, gap, span, _ = self._maps
        with np.errstate(over="ignore"):
            return np.asarray((span * np.abs(gap) / np.spacing(np.abs(near)))[:, 0])

    @property
    def room(self) -> Floats:
        """Into how many parts each panel could be divided."""
        return np.minimum(self._floats / FEWEST_FLOATS, np.diff(self.edges) * 1e200)

    def points(self, places: Floats, panels: Any = slice(None)) -> Floats:
        """The x at some places from 0 to 1 in each of some panels."""
        near, gap, span, flipped = (part[panels] for part in self._maps)
        return np.asarray(near + gap * np.expm1(span * np.where(flipped, 1 - places, places)))

    def places(self, x: Floats, panels: Any = slice(None)) -> Floats:
        """Undo `points`."""
        near, gap, span, flipped = (part[panels] for part in self._maps)
        away = np.log1p((x - near) / gap) / span
        return np.asarray(np.where(flipped, 1 - away, away))

    @cached_property
    def x(self) -> Floats:
        left, right = self.edges[:-1, None], self.edges[1:, None]
        margins = (np.minimum(2 * np.spacing(np.abs(e)), (right - left) / 2) for e in (left, right))
        x = np.clip(self.points(NODES), left + next(margins), right - next(margins))
        return np.vstack([x, *(np.full(_CAP_DEPTHS.shape, self.end(side)) for side in self.caps)])

    @cached_property
    def log_distances(self) -> Floats:
        """From each node of the panels to its anchor."""
        near, gap, _, _ = self._maps
        return np.asarray(np.log(np.abs(self.x[: len(self)] - near + gap)))

    @cached_property
    def log_stretch(self) -> Floats:
        """log dx/du at the panels' nodes, where u is the place in the panel."""
        return np.asarray(self.log_distances + np.log(self._maps[2]))

    @cached_property
    def log_weights(self) -> Floats:
        weights = np.tile(WEIGHTS, (len(self), 1))
        # Rounding moves the nodes of a thin panel, so it gets the weights for where they landed.
        thin = np.flatnonzero((self._floats < 1e11) & (self._floats >= FEWEST_FLOATS / 2))
        if len(thin):
            places = self.places(self.x[thin], thin)
            for rule in (COARSE, FINE):
                weights[thin, rule] = weights_at(places[:, rule])
        caps = (
            _CAP_LOG_WEIGHTS + np.log(abs(self.end(side) - self.axis.anchors[side]))
            for side in self.caps
        )
        return np.vstack([np.log(np.maximum(weights, 1e-300)) + self.log_stretch, *caps])

    def continued(self, values: Floats) -> Floats:
        """Replace the values on the caps. The last two axes are rows and the first few nodes."""
        values = values.copy() if self.caps else values
        for side in self.caps:
            row, edge = self.outermost(side), abs(self.end(side) - self.axis.anchors[side])
            depths = np.log(edge) - self.log_distances[row, COARSE]
            outer = depths.argmax()
            inner = np.abs(depths - depths[outer] + 1 + 1e9 * (depths == depths[outer])).argmin()
            last = values[..., row, outer, None, None]
            rise = last - values[..., row, inner, None, None]
            slope = np.where(np.isfinite(rise), rise, 0.0) / (depths[outer] - depths[inner])
            further = _CAP_DEPTHS[:, : values.shape[-1]] - depths[outer]
            values[..., self.cap_rows(side), :] = last + slope * further
        return values
