"""What a chain of updates starts from: a SciPy distribution of either API, or a flat density."""

from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np

from leastsurprise.distributions.continuous.axis import (
    FEWEST_FLOATS,
    HIGH,
    LOW,
    NEAR_END,
    SIDES,
    Axis,
)
from leastsurprise.distributions.continuous.mesh import Mesh
from leastsurprise.errors import InputError
from leastsurprise.solver.blocks import Floats

_SHARES = np.array([1e-3, 0.03, 0.25, 0.5, 0.75, 0.97, 1 - 1e-3])
_UNDERFLOW = (-746.0, -700.0)  # the logarithms of the smallest floats


@dataclass(frozen=True)
class Prior:
    """A log density, up to a constant, on an interval. A `source` of None is flat."""

    source: Any
    support: tuple[float, float]

    @classmethod
    def of(cls, source: Any, support: Any) -> "Prior":
        """Check the arguments of `Continuous`."""
        if source is None and support is None:
            raise InputError(
                "Continuous needs a prior, such as stats.norm(0, 1), or a support, such as "
                "support=(0, math.inf)."
            )
        asked = (-inf, inf) if support is None else _interval(support)
        own = (-inf, inf) if source is None else _support_of(source)
        low, high = max(asked[0], own[0]), min(asked[1], own[1])
        if not low < high:
            raise InputError(f"The prior lives on {own}, so it has no mass in the support {asked}.")
        if high - low < max(
            64 * FEWEST_FLOATS * np.spacing(min(abs(low), abs(high), 1e300)), 1e-140
        ):
            raise InputError(
                f"The support ({low!r}, {high!r}) holds too few floating-point numbers to "
                "integrate over. Shift or rescale the variable."
            )
        return cls(source, (low, high))

    @property
    def proper(self) -> bool:
        return self.source is not None or self.support[1] - self.support[0] < inf

    @property
    def whole(self) -> bool:
        """Whether this is all of a SciPy distribution, so that its integral should be 1."""
        return self.source is not None and self.support == _support_of(self.source)

    def __call__(self, x: Floats) -> Floats:
        if self.source is None:
            return np.zeros(x.shape)
        logs = np.asarray(self.source.logpdf(x), dtype=float)
        return np.where(logs < inf, logs, -inf)  # SciPy's formulas can give NaN far out

    def fading(self, x: Floats) -> Any:
        """Where SciPy's density is about to underflow, so that what lies beyond is unknown."""
        logs = self(x)
        lowest = logs.min(where=logs > -inf, initial=0.0)
        return (logs < _UNDERFLOW[1]) & (lowest > _UNDERFLOW[0]) & (logs == -inf).any()

    def known(self, x: Floats) -> Any:
        """Which points of a tail come before the density has dwindled to nothing by underflow."""
        logs = self(x)
        return (logs > -inf) | (logs.min(where=logs > -inf, initial=0.0) > -200)

    def quantiles(self, shares: Floats) -> Floats:
        """Those of the whole distribution that lie inside the support."""
        invert = getattr(self.source, "ppf", None) or self.source.icdf
        found = np.asarray(invert(shares), dtype=float)
        return found[(self.support[0] < found) & (found < self.support[1])]

    def first_mesh(self) -> Mesh:
        """Panels over where the mass seems to be."""
        low, high = self.support
        marks = np.zeros(0) if self.source is None else self.quantiles(_SHARES)
        if len(marks) > 2:
            middle = len(marks) // 2
            scale = float(marks[middle + 1] - marks[middle - 1]) / 2
            axis = Axis.around(self.support, float(marks[middle]), scale)
        elif high - low < inf:
            axis = Axis.around(self.support, low / 2 + high / 2, high / 2 - low / 2)
        else:
            axis = Axis.around(
                self.support, low if low > -inf else high if high < inf else 0.0, 1.0
            )
        depths = (NEAR_END if axis.bounded(side) else 2.5 for side in SIDES)
        ends = [axis.beyond(side, axis.centre, depth) for side, depth in zip(SIDES, depths)]
        mesh = Mesh.over(axis, ends[LOW], ends[HIGH])
        least, most = np.array(axis.limits) + np.abs(axis.limits) * [1e-9, -1e-9]
        return mesh.cut_at(marks[(least < marks) & (marks < most)])


def _interval(support: Any) -> tuple[float, float]:
    try:
        low, high = support
        low, high = -inf if low is None else float(low), inf if high is None else float(high)
    except (TypeError, ValueError):
        raise InputError(f"support must be a pair (low, high), not {support!r}.") from None
    if not low < high:
        raise InputError(f"support must have low < high, but it is {support!r}.")
    return low, high


def _support_of(source: Any) -> tuple[float, float]:
    family = getattr(source, "dist", source)
    kinds = {kind.__name__ for kind in type(family).__mro__}
    if kinds & {"rv_discrete", "DiscreteDistribution"}:
        raise InputError(
            "This prior is discrete. Use Discrete(outcomes, weights=prior.pmf(outcomes))."
        )
    if family is source and getattr(source, "numargs", False):
        raise InputError(
            f"The prior is stats.{source.name} without its parameters. "
            f"Write stats.{source.name}({source.shapes})."
        )
    if isinstance(source, type) or not (hasattr(source, "support") and hasattr(source, "logpdf")):
        raise InputError(
            f"The prior must be a SciPy distribution of one variable, such as stats.norm(0, 1), "
            f"not {type(source).__name__}. For a flat prior write support=(low, high); for several "
            "variables use Particles."
        )
    low, high = source.support()
    if np.ndim(low) or np.ndim(high):
        raise InputError("The prior has array parameters. For several variables use Particles.")
    if not low < high:
        raise InputError("The prior's parameters are not valid: is a scale zero or negative?")
    return float(low), float(high)
