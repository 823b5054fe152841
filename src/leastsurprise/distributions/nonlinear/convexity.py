"""What is known of a statistic whatever the data: how it bends in the weights, and its range."""

from math import inf

from leastsurprise.facts.claims import Limit
from leastsurprise.facts.statistic import Statistic

CONVEX, FLAT, CONCAVE = 1, 0, -1

# A variance is the least of E(x − c)² over c, and the mean of a lower tail the greatest of
# v + E min(x − v, 0) / share over v.
_WORDS = {"var": CONCAVE, "sd": CONCAVE, "mean_top": CONCAVE, "mean_bottom": CONVEX}
_INCREASING = {"sqrt": CONCAVE, "log": CONCAVE, "min": CONCAVE, "exp": CONVEX, "max": CONVEX}
_RANGES = {
    **dict.fromkeys(("var", "sd", "sqrt", "abs", "exp"), (0.0, inf)),
    **dict.fromkeys(("corr", "sin", "cos"), (-1.0, 1.0)),
    "kurtosis": (1.0, inf),
}


def bend(node: Statistic) -> int | None:
    """CONVEX, FLAT or CONCAVE as a function of the weights; None if it may be neither."""
    if node.origin and node.origin.word in _WORDS:
        return None if node.origin.scope else _WORDS[node.origin.word]
    if node.fraction and node.fraction.bottom is None and not node.has_tail:
        return FLAT
    bends = {bend(arg) for arg in node.args} - {FLAT}
    if len(bends) > 1 or None in bends:
        return None
    inner = bends.pop() or FLAT if bends else FLAT
    match node.op, [arg.leaf if arg.is_constant else None for arg in node.args]:
        case "+", _:
            return inner
        case "neg", _:
            return -inner
        case ("*", [float(factor), None]) | ("*" | "/", [None, float(factor)]):
            return inner if factor > 0 else -inner
        case ("abs", _) | ("^", [None, 2.0]) if inner == FLAT:
            return CONVEX
        case op, _ if op in _INCREASING and inner in (FLAT, _INCREASING[op]):
            return _INCREASING[op]
    return None


def convex_side(limit: Limit) -> int:
    """1 if the weights that meet a lower limit form a convex set, −1 if an upper, else 0."""
    origin = limit.statistic.origin
    if origin and origin.word in _WORDS and not limit.slack:  # even under a condition
        return -_WORDS[origin.word]
    return -(bend(limit.statistic) or 0)


def natural_range(node: Statistic) -> tuple[float, float]:
    """The values that a statistic can take on any data."""
    return _RANGES.get(node.origin.word if node.origin else node.op, (-inf, inf))
