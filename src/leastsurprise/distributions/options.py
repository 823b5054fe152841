"""The options of `update`, checked, and the bounds that they set."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import reduce
from math import inf, isfinite
from numbers import Real
from typing import Any

from leastsurprise.errors import Infeasible, InputError, suggestion
from leastsurprise.facts.source import Source
from leastsurprise.solver.tilt import Bounds

Pair = tuple[float, float]


@dataclass(frozen=True)
class Options:
    """See `Discrete.update` for what each means."""

    population: float | None = None
    ratio_bounds: Pair | None = None
    weight_bounds: Pair | None = None
    cap: float | None = None
    missing: str = "error"
    prior_strength: float | None = None
    hold: str | None = None
    constant_within: Any = None
    separately: Any = None

    @classmethod
    def of(cls, given: dict[str, Any], allowed: tuple[str, ...] | None = None) -> "Options":
        """Check keyword arguments. `allowed` narrows the options to those that a caller has."""
        known = allowed or _NAMES
        checked = {name: value for name, value in given.items() if value is not None}
        for name, value in checked.items():
            if name not in known:
                hint = suggestion(name, known) or f" It has {', '.join(known)}."
                raise InputError(f"This update has no option {name!r}.{hint}")
            if name.endswith("_bounds"):
                checked[name] = _pair(name, value)
            elif name == "population" and "separately" in checked and isinstance(value, Mapping):
                checked[name] = {group: _positive(name, size) for group, size in value.items()}
            elif name in ("population", "cap", "prior_strength"):
                checked[name] = _positive(name, value)
        if checked.get("hold", "means") != "means":
            raise InputError(f'hold must be "means" or None, not {checked["hold"]!r}.')
        return cls(**checked)

    @property
    def bounded(self) -> bool:
        return bool(self.ratio_bounds or self.weight_bounds or self.cap)

    @property
    def needs_plain_weights(self) -> bool:
        """Whether a prior that is held as logarithms will not do."""
        return self.bounded or self.constant_within is not None or self.separately is not None

    def bounds(self, source: Source, population: float) -> dict[str, Bounds]:
        """Each bound that was given, by name, in the solver's units."""
        if not self.bounded:
            return {}
        unit, (rows, lightest, heaviest) = source.total / population, source.extent
        found = {}
        if self.ratio_bounds:
            low, high = (end * (unit if source.weighted else 1.0) for end in self.ratio_bounds)
            found["ratio_bounds"] = Bounds(ratio=(low, high))
            if not low <= 1 + 1e-12 or not high >= 1 - 1e-12:
                raise _off_scale(self.ratio_bounds, source, population)
        if self.weight_bounds:
            low, high = (end * unit for end in self.weight_bounds)
            found["weight_bounds"] = Bounds(weight=(low, high))
        if self.cap:
            found["cap"] = Bounds(weight=(0.0, self.cap * source.total / rows))
        for name, bound in found.items():
            if (
                not bound.weight[0] * (1 - 1e-12)
                <= source.total / rows
                <= bound.weight[1] * (1 + 1e-12)
            ):
                raise Infeasible(
                    f"The bound {name}={getattr(self, name)} cannot hold: {rows:,} rows share a "
                    f"population of {population:,.10g}, so the mean weight is "
                    f"{population / rows:.6g}.",
                    [name],
                )
        both = reduce(Bounds.__and__, found.values())
        if both.ratio[0] * heaviest > both.weight[1] or both.ratio[1] * lightest < both.weight[0]:
            raise Infeasible(
                f"The bounds {' and '.join(found)} cannot all hold: for prior weights from "
                f"{lightest:.6g} to {heaviest:.6g}, some row has no weight that meets them all.",
                found,
            )
        return found


_NAMES = tuple(field.name for field in fields(Options))


def _positive(name: str, value: Any) -> float:
    if not (isinstance(value, Real) and isfinite(value) and float(value) > 0):
        raise InputError(f"{name} must be a positive number, not {value!r}.")
    return float(value)


def _pair(name: str, value: Any) -> Pair:
    try:
        low, high = value
        pair = (0.0 if low is None else float(low), inf if high is None else float(high))
    except (TypeError, ValueError):
        raise InputError(f"{name} must be a pair (least, greatest), not {value!r}.") from None
    if not (0 <= pair[0] <= pair[1] and pair[0] < inf and pair[1] > 0):
        raise InputError(f"{name} must have 0 <= least <= greatest, but it is {value!r}.")
    return pair


def _off_scale(bounds: Pair, source: Source, population: float) -> Infeasible:
    if not source.weighted or abs(source.total / population - 1) < 1e-9:
        reason = "the ratios average 1, so the bounds must lie on either side of 1."
    else:
        reason = (
            f"the prior weights sum to {source.total:,.10g} and the population is "
            f"{population:,.10g}, so the ratios average {population / source.total:.6g}. The prior "
            "weights are on another scale than the population: rescale them or the bounds."
        )
    return Infeasible(f"The bounds ratio_bounds={bounds} cannot hold: {reason}", ["ratio_bounds"])
