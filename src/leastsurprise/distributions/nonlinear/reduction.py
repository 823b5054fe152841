"""Restate non-linear facts in their simplest equivalent form, which is often linear.

Monotone functions are undone, so that sd(x) = 2 becomes var(x) = 4. What other facts fix becomes a
constant, so that given mean(x) the variance is linear, and given both the skew is.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from math import inf, isfinite

import numpy as np

from leastsurprise.facts.claims import Claim, Limit
from leastsurprise.facts.statistic import Affine, Fraction, Statistic, combine, constant
from leastsurprise.facts.terms import Term

_CANCELLED = 1e-12  # a sum this much smaller than its parts is rounding error

# The inverse of each increasing function, and the ends of its range.
_INVERSES: dict[str, tuple[Callable[[float], float], float, float]] = {
    "sqrt": (np.square, 0.0, inf),
    "log": (np.exp, -inf, inf),
    "exp": (np.log, 0.0, inf),
    "logit": (lambda y: 1 / (1 + np.exp(-y)), -inf, inf),
}


@dataclass(frozen=True)
class Piece:
    """A limit that a claim comes down to. Together, a claim's pieces say what it says.

    `inner` is the part of the claim's own statistic that the limit is about, if there is one.
    """

    claim: Claim
    limit: Limit
    inner: Statistic | None = None

    def as_claim(self) -> Claim:
        return replace(self.claim, limits=(self.limit,))


def reduce_claims(claims: Sequence[Claim], sign: Callable[[Affine], int]) -> list[Piece]:
    """The claims' pieces. `sign` is 1 or −1 for a function that has that sign on every row."""
    known, pieces = Known(), []
    for claim in claims:
        for limit in claim.limits:
            pieces += [Piece(claim, part, part.statistic) for part in _peeled(limit)]
    learnt = [piece for piece in pieces if piece.limit.linear]
    while any([known.learn(piece.limit) for piece in learnt]):  # noqa: C419 (each must be learnt)
        learnt = []
        for place, piece in enumerate(pieces):
            if not piece.limit.linear and (linear := known.linear_form(piece.limit)):
                pieces[place] = replace(piece, limit=linear)
                learnt.append(pieces[place])
    return [part for piece in pieces for part in _multiplied_out(piece, sign)]


def affine_statistic(affine: Affine) -> Statistic:
    parts = [Statistic.mean(term) * weight for term, weight in affine.items() if term is not None]
    return Statistic.of("+", *parts, affine.get(None, 0.0))


def _multiplied_out(piece: Piece, sign: Callable[[Affine], int]) -> list[Piece]:
    """top / bottom ≥ t is top − t·bottom ≥ 0 if the bottom cannot be negative."""
    limit = piece.limit
    fraction = None if limit.linear or limit.slack else limit.statistic.fraction
    if not (fraction and fraction.bottom) or limit.statistic.has_tail:
        return [piece]
    if not (side := sign(fraction.bottom)):
        return [piece]
    rows = [
        combine((way * side, fraction.top), (-way * side * target, fraction.bottom))
        for way, target in ((1, limit.lower), (-1, limit.upper))
        if isfinite(target)
    ]
    return [Piece(piece.claim, Limit(limit.tree, affine_statistic(r), 0.0, inf)) for r in rows]


def _peeled(limit: Limit) -> Iterator[Limit]:
    """Equivalent limits on what lies inside the outermost operations."""
    node, lower, upper = limit.statistic, limit.lower, limit.upper
    if limit.linear or limit.slack or (node.origin and node.origin.word != "sd"):
        yield limit
        return
    varying = [arg for arg in node.args if not arg.is_constant]
    if len(varying) == 1 and (ends := _undone(node, lower, upper)):
        parts, rest = [(varying[0], *ends)], (-inf, inf)
    elif node.op == "abs" and 0 <= upper < inf:
        parts, rest = [(varying[0], -upper, upper)], (lower if lower > 0 else -inf, inf)
    elif node.op == "max" and upper < inf and len(varying) == len(node.args):
        parts, rest = [(arg, -inf, upper) for arg in varying], (lower, inf)
    elif node.op == "min" and lower > -inf and len(varying) == len(node.args):
        parts, rest = [(arg, lower, inf) for arg in varying], (-inf, upper)
    else:
        parts, rest = [], (lower, upper)
    for inner, low, high in parts:
        yield from _peeled(Limit(limit.tree, inner, low, high))
    if rest != (-inf, inf) or not parts:
        yield Limit(limit.tree, node, *rest)


def _undone(node: Statistic, lower: float, upper: float) -> tuple[float, float] | None:
    """The limits on the one argument that varies, if the operation is monotone in it."""
    numbers = [arg.leaf for arg in node.args if arg.is_constant]
    low, high = lower, upper
    match node.op:
        case "+":
            low, high = lower - sum(numbers), upper - sum(numbers)
        case "neg":
            low, high = -upper, -lower
        case "*" if numbers[0]:
            low, high = sorted((lower / numbers[0], upper / numbers[0]))
        case "/" if node.args[1].is_constant and numbers[0]:
            low, high = sorted((lower * numbers[0], upper * numbers[0]))
        case "max" if upper >= max(numbers):
            low = lower if lower > max(numbers) else -inf
        case "min" if lower <= min(numbers):
            high = upper if upper < min(numbers) else inf
        case op if op in _INVERSES and upper >= _INVERSES[op][1]:
            inverse, least, most = _INVERSES[op]
            low = float(inverse(lower)) if lower > least else -inf
            high = float(inverse(upper)) if upper < most else inf
        case _:
            return None
    return (low, high) if low < inf and high > -inf else None


class Known:
    """Linear equalities among the terms' means, each solved for one term."""

    def __init__(self) -> None:
        self._solved: dict[Term, Affine] = {}

    def learn(self, limit: Limit) -> bool:
        """Take in a linear limit, and say whether it fixed anything new."""
        if limit.lower != limit.upper or limit.slack or not (fraction := limit.statistic.fraction):
            return False
        unit = fraction.bottom or {None: 1.0}
        row = self._reduced(combine((1.0, fraction.top), (-limit.lower, unit)))
        terms = [term for term in row if term is not None]
        if terms:
            term = max(terms, key=lambda term: (bool(term.powers), abs(row[term])))
            weight = row.pop(term)
            self._solved[term] = combine((-1 / weight, row))
        return bool(terms)

    def linear_form(self, limit: Limit) -> Limit | None:
        """The limit as a linear one, if it is that wherever the equalities hold."""
        reduced = replace(limit, statistic=self._settled(limit.statistic))
        if reduced.statistic.is_constant or limit.statistic.has_tail or not reduced.linear:
            return None
        assert reduced.statistic.fraction is not None
        return reduced if all(map(isfinite, reduced.statistic.fraction.top.values())) else None

    def value(self, fraction: Fraction | None) -> float | None:
        """The value of a ratio, if the equalities fix it."""
        if fraction is None:
            return None
        top, bottom = self._reduced(fraction.top), self._reduced(fraction.bottom or {None: 1.0})
        if not bottom:
            return None
        key = max(bottom, key=lambda key: abs(bottom[key]))
        ratio = top.get(key, 0.0) / bottom[key]
        return None if _less(top, ratio, bottom) else ratio

    def _settled(self, node: Statistic) -> Statistic:
        """Make constants of fixed parts, but only until the whole is linear."""
        if node.fraction is not None:
            return node
        args = [self._settled(arg) for arg in node.args]
        for place in reversed(range(len(args))):
            if Statistic.of(node.op, *args).fraction is not None:
                break
            if (value := self.value(args[place].fraction)) is not None:
                args[place] = constant(value)
        return Statistic.of(node.op, *args)

    def _reduced(self, affine: Affine) -> Affine:
        affine = {key: weight for key, weight in affine.items() if weight}
        while term := next((key for key in affine if key in self._solved), None):
            weight = affine.pop(term)
            affine = _less(affine, -weight, self._solved[term])
        return affine


def _less(affine: Affine, factor: float, other: Affine) -> Affine:
    """affine − factor·other, without the entries that cancel."""
    total = combine((1.0, affine), (-factor, other))
    return {k: w for k, w in total.items() if abs(w) > _CANCELLED * abs(affine.get(k, 0.0))}
