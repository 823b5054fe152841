"""Check the numbers that every kind of guidance takes."""

import math
from numbers import Integral
from typing import Any

from leastsurprise.errors import InputError


def number(name: str, value: Any, low: float = 0, high: float = math.inf) -> float:
    """Return `value` as a finite float between `low` and `high`."""
    result = _real(value)
    if not (math.isfinite(result) and low <= result <= high):
        lower = f", at least {low:g}" if math.isfinite(low) else ""
        upper = f" and at most {high:g}" if math.isfinite(high) else ""
        raise InputError(f"{name} must be one finite number{lower}{upper}; got {value!r}.")
    return result


def count(name: str, value: Any) -> int:
    """Return `value` as a positive integer."""
    if not isinstance(value, Integral) or int(value) < 1:
        raise InputError(f"{name} must be a whole number, at least 1; got {value!r}.")
    return int(value)


def nats(budget: Any) -> float | None:
    """Return a budget in nats, or None if it sets no limit."""
    return None if budget is None or _real(budget) == math.inf else number("budget", budget)


def bounds(interval: Any) -> tuple[float, float]:
    """Return the ends of a guidance interval, which may be infinite."""
    ends = [_real(end) for end in interval] if hasattr(interval, "__iter__") else []
    if len(ends) != 2 or not ends[0] <= ends[1]:
        raise InputError(f"interval must be (low, high) with low <= high; got {interval!r}.")
    return ends[0], ends[1]


def _real(value: Any) -> float:
    try:
        return math.nan if isinstance(value, str) else float(value)
    except (TypeError, ValueError):
        return math.nan
