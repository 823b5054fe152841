"""The coordinate in which panels are laid out: logarithmic toward each end of the support.

A power-law tail, or a singularity at a finite end, is a plain exponential in that coordinate.
"""

from dataclasses import dataclass
from functools import cached_property
from math import exp, inf, isfinite, log, ulp

LOW, HIGH = SIDES = (0, 1)
FEWEST_FLOATS = 1024  # in a panel, so that rounding leaves its nodes apart
NEAR_END = 32.0  # a depth toward a finite end at which a bounded density has nothing left
_NEAREST, _FARTHEST = 1e-150, 1e300


def limits_of(support: tuple[float, float]) -> tuple[float, float]:
    """How far toward each end floating point can follow a density."""
    low, high = support
    return (
        low + max(FEWEST_FLOATS * ulp(low), _NEAREST) if low > -inf else -_FARTHEST,
        high - max(FEWEST_FLOATS * ulp(high), _NEAREST) if high < inf else _FARTHEST,
    )


@dataclass(frozen=True)
class Axis:
    """A support, with a point inside it and a length that are typical of the density."""

    support: tuple[float, float]
    centre: float
    scale: float

    @classmethod
    def around(cls, support: tuple[float, float], centre: float, scale: float) -> "Axis":
        """Move the centre inside the support, and make the scale one that floats can resolve."""
        (low, high), (least, most) = support, limits_of(support)
        if not least < centre < most:
            inset = min(max(scale, 64 * FEWEST_FLOATS * ulp(centre)), high / 2 - low / 2)
            centre = least + inset if centre <= least else most - inset
        return cls(support, centre, max(scale, 8 * FEWEST_FLOATS * ulp(centre), _NEAREST))

    @cached_property
    def limits(self) -> tuple[float, float]:
        return limits_of(self.support)

    @cached_property
    def anchors(self) -> tuple[float, float]:
        """The point from which each side of the centre measures distances."""
        low, high = self.support
        return (
            low if low > -inf else self.centre + self.scale,
            high if high < inf else self.centre - self.scale,
        )

    def bounded(self, side: int) -> bool:
        return isfinite(self.support[side])

    def depth(self, side: int, x: float) -> float:
        """How far into a side x lies, in factors of e."""
        anchor = self.anchors[side]
        return abs(log(abs(x - anchor)) - log(abs(self.centre - anchor)))

    def stride(self, side: int, x: float) -> float:
        """The depth of a new panel that starts at x."""
        return max(1.0, self.depth(side, x) / 2)

    def beyond(self, side: int, x: float, depth: float) -> float:
        """The point that lies so much deeper than x, or the limit."""
        anchor, sign, factor = self.anchors[side], 2 * side - 1, exp(min(depth, 700))
        point = x + sign * (abs(x - self.centre) + self.scale) * (factor - 1)
        nearer = min if side == HIGH else max
        if self.bounded(side):
            point = nearer(point, anchor + (x - anchor) / factor)
        limit = self.limits[side]
        # A sliver of a last panel would be too thin for its nodes.
        return limit if sign * (limit - point) < FEWEST_FLOATS * ulp(limit) else point

    def steps(self, side: int, start: float, goal: float) -> list[float]:
        """The edges of panels that lead outward from the start to the goal, or to the limit."""
        edges, sign = [start], 2 * side - 1
        while sign * edges[-1] < sign * goal and edges[-1] != self.limits[side]:
            last, stride = edges[-1], self.stride(side, edges[-1])
            edge = self.beyond(side, last, stride)
            if sign * edge > sign * goal:
                left = self.depth(side, goal) - self.depth(side, last)
                edge = self.beyond(side, last, max(left, 0.25)) if left < 0.9 * stride else edge
                return [*edges[1:], edge if sign * edge >= sign * goal else goal]
            edges.append(edge)
        return edges[1:]
