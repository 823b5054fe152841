"""A statistic: a function of the means of some terms, which can linearise itself."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from leastsurprise.facts.expressions import OPERATIONS
from leastsurprise.facts.terms import Scope, Term
from leastsurprise.facts.tree import Node

# Coefficients by variable. The key None holds the constant.
Affine = dict[Any, float]
Means = Mapping[Any, float]

# The partial derivatives of each operation, from its arguments and its value y.
SLOPES: dict[str, Any] = {
    "+": lambda y, *terms: [1.0] * len(terms),
    "*": lambda y, a, b: [b, a],
    "/": lambda y, a, b: [1 / b, -y / b],
    "^": lambda y, a, b: [b * a ** (b - 1), y * np.log(a)],
    "neg": lambda y, a: [-1.0],
    "log": lambda y, a: [1 / a],
    "exp": lambda y, a: [y],
    "logit": lambda y, a: [1 / (a * (1 - a))],
    "sqrt": lambda y, a: [0.5 / y],
    "abs": lambda y, a: [np.copysign(1.0, a)],
    "sin": lambda y, a: [np.cos(a)],
    "cos": lambda y, a: [-np.sin(a)],
    "min": lambda y, *terms: np.arange(len(terms)) == np.argmin(terms),
    "max": lambda y, *terms: np.arange(len(terms)) == np.argmax(terms),
}


class Fraction(NamedTuple):
    """top ÷ bottom, both affine in the means. A bottom of None is 1."""

    top: Affine
    bottom: Affine | None = None

    @property
    def positive(self) -> bool:
        """Whether the bottom cannot be negative, so that inequalities can be multiplied out."""
        return self.bottom is None or all(
            weight >= 0 and (key is None or key.binary) for key, weight in self.bottom.items()
        )


class Origin(NamedTuple):
    """The word of the language that a statistic stands for, and its bound arguments."""

    word: str
    expressions: tuple[Node, ...]
    share: float
    scope: Scope

    @property
    def is_tail(self) -> bool:
        return self.word in ("mean_bottom", "mean_top")


@dataclass(frozen=True, eq=False)
class Statistic:
    """An operation on other statistics; or a "constant", or the "mean" of a term.

    Arithmetic on statistics and numbers builds new ones.
    """

    op: str
    args: tuple["Statistic", ...] = ()
    leaf: Any = None
    origin: Origin | None = None

    @staticmethod
    def mean(term: Hashable) -> "Statistic":
        """The mean of a term, or any other variable that `linearise` will be given."""
        return Statistic("mean", leaf=term)

    @staticmethod
    def of(op: str, *args: "Statistic | float") -> "Statistic":
        """Apply an operation, at once if all its arguments are constant."""
        parts = tuple(arg if isinstance(arg, Statistic) else constant(arg) for arg in args)
        built = Statistic(op, parts)
        return constant(built.value({})) if all(p.is_constant for p in parts) else built

    @property
    def is_constant(self) -> bool:
        return self.op == "constant"

    @cached_property
    def terms(self) -> tuple[Term, ...]:
        if isinstance(self.leaf, Term):
            return (self.leaf,)
        return tuple(dict.fromkeys(term for arg in self.args for term in arg.terms))

    def words(self) -> Iterator[tuple[Origin, "Statistic"]]:
        """The outermost parts that stand for a word of the language."""
        if self.origin is not None:
            yield self.origin, self
        else:
            for arg in self.args:
                yield from arg.words()

    @cached_property
    def has_tail(self) -> bool:
        """Whether its terms depend on a quantile, and so on the distribution."""
        return any(origin.is_tail for origin, _ in self.words())

    def rewritten(self, rule: Callable[["Statistic"], "Statistic | None"]) -> "Statistic":
        """A copy with each outermost part replaced for which the rule gives a replacement."""
        if (other := rule(self)) is not None:
            return other
        args = tuple(arg.rewritten(rule) for arg in self.args)
        if args == self.args:
            return self
        return replace(Statistic.of(self.op, *args), origin=self.origin)

    def value(self, means: Means) -> float:
        """NaN where the statistic does not exist."""
        with np.errstate(all="ignore"):
            return float(self._value(means))

    def _value(self, means: Means) -> Any:
        if not self.args:
            return np.float64(self.leaf if self.is_constant else means[self.leaf])
        return OPERATIONS[self.op](*(arg._value(means) for arg in self.args))

    def linearise(self, means: Means) -> tuple[float, Affine]:
        """The value at these means, and the derivative by each."""
        with np.errstate(all="ignore"):
            value, slopes = self._expand(means)
        return float(value), slopes

    def tangent(self, means: Means) -> Affine:
        """The affine function that touches the statistic at these means."""
        value, slopes = self.linearise(means)
        return {**slopes, None: value - sum(w * means[term] for term, w in slopes.items())}

    def _expand(self, means: Means) -> tuple[Any, Affine]:
        if not self.args:
            return self._value(means), {} if self.is_constant else {self.leaf: 1.0}
        values, inner = zip(*(arg._expand(means) for arg in self.args))
        value = OPERATIONS[self.op](*values)
        return value, combine(*zip(SLOPES[self.op](value, *values), inner))

    @cached_property
    def fraction(self) -> Fraction | None:
        """The statistic as a ratio of affine functions, if it is one. Facts on those are linear."""
        if not self.args:
            return Fraction({None: self.leaf} if self.is_constant else {self.leaf: 1.0})
        parts = [part for arg in self.args if (part := arg.fraction)]
        if len(parts) < len(self.args):
            return None
        numbers = [arg.leaf if arg.is_constant else None for arg in self.args]
        varying = [part for part, number in zip(parts, numbers) if number is None]
        top, bottom = varying[0]
        if any(part.bottom != bottom for part in varying):
            return None
        unit = bottom or {None: 1.0}
        tops = [p.top if n is None else combine((n, unit)) for p, n in zip(parts, numbers)]
        match self.op, numbers:
            case "+", _:
                return Fraction(combine(*((1.0, part) for part in tops)), bottom)
            case "neg", _:
                return Fraction(combine((-1.0, top)), bottom)
            case ("*", [None, float(factor)]) | ("*", [float(factor), None]):
                return Fraction(combine((factor, top)), bottom)
            case "/", [None, float(divisor)] if divisor:
                return Fraction(combine((1 / divisor, top)), bottom)
            case "/", [_, None]:
                return Fraction(*tops)
        return None

    def __add__(self, other: "Statistic | float") -> "Statistic":
        return Statistic.of("+", self, other)

    def __sub__(self, other: "Statistic | float") -> "Statistic":
        return Statistic.of("+", self, Statistic.of("neg", other))

    def __mul__(self, other: "Statistic | float") -> "Statistic":
        return Statistic.of("*", self, other)

    def __truediv__(self, other: "Statistic | float") -> "Statistic":
        return Statistic.of("/", self, other)

    def __pow__(self, other: "Statistic | float") -> "Statistic":
        return Statistic.of("^", self, other)


def constant(value: float) -> Statistic:
    return Statistic("constant", leaf=float(value))


def combine(*parts: tuple[float, Affine]) -> Affine:
    """The sum of affine functions, each times a number."""
    total: Affine = {}
    for factor, part in parts:
        for key, weight in part.items():
            total[key] = total.get(key, 0.0) + float(factor) * weight
    return total
