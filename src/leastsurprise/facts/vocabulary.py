"""What each statistic of the language is, as a function of means."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import comb

from leastsurprise.facts.statistic import Origin, Statistic
from leastsurprise.facts.terms import Power, Scope, Term
from leastsurprise.facts.tree import Node, Number, Op, is_logical


@dataclass(frozen=True)
class Call:
    """The bound arguments of a statistic, with the means that can be taken of them."""

    expressions: tuple[Node, ...]
    share: float  # of a quantile or a tail
    scope: Scope
    population: Statistic
    pivot: Callable[[Node, Scope], float]
    quantile: Callable[[Node, Scope, float], float]

    def expectation(self, *powers: Power) -> Statistic:
        """E[Π powers | scope]."""
        inside = Statistic.mean(Term(powers, self.scope))
        return inside / Statistic.mean(Term((), self.scope)) if self.scope else inside

    def centred(self, node: Node) -> Power:
        return Power(node, 0.0 if is_logical(node) else self.pivot(node, self.scope))

    def mean(self, node: Node) -> Statistic:
        power = self.centred(node)
        return self.expectation(power) + power.pivot if power.pivot else self.expectation(power)

    def moment(self, node: Node, order: int) -> Statistic:
        """The central moment, by the binomial expansion about the pivot."""
        power = self.centred(node)
        raw = [self.expectation(power._replace(exponent=k)) for k in range(1, order + 1)]
        drift = Statistic.of("neg", raw[0])
        total = drift * (1 - order)  # Horner's rule
        for k in range(2, order):
            total = total * drift + raw[k - 1] * comb(order, k)
        return total * drift + raw[-1]

    def covariance(self) -> Statistic:
        a, b = map(self.centred, self.expressions)
        return self.expectation(a, b) - self.expectation(a) * self.expectation(b)

    def tail(self, top: bool) -> Statistic:
        """The mean of a tail that ends at v: v ± E[(±(x − v))₊] / share.

        This is stationary in v at the quantile, so its derivative by the weights is also right.
        """
        (node,) = self.expressions
        edge = self.quantile(node, self.scope, 1 - self.share if top else self.share)
        return self.expectation(Power(beyond(node, edge, self.share, top))) + edge


def beyond(node: Node, edge: float, share: float, top: bool) -> Node:
    """How far an expression lies past the edge of a tail, divided by the tail's share."""
    excess = Op("max" if top else "min", (Op("+", (node, Number(-edge))), Number(0.0)), True)
    return Op("/", (excess, Number(share)))


def _total(call: Call) -> Statistic:
    (node,) = call.expressions
    if call.scope:
        return Statistic.mean(Term((Power(node),), call.scope)) * call.population
    return call.mean(node) * call.population


def _quantile(call: Call) -> Statistic:
    return Statistic.of("+", call.quantile(call.expressions[0], call.scope, call.share))


def _variance(call: Call, which: int = 0) -> Statistic:
    return call.moment(call.expressions[which], 2)


def _deviation(call: Call) -> Statistic:
    """Rounding can leave a variance a hair below zero."""
    return Statistic.of("sqrt", Statistic.of("max", WORDS["var"].build(call), 0.0))


@dataclass(frozen=True)
class Word:
    """A statistic's arguments, one letter each (x a number, t a test, s a share), and meaning."""

    arguments: str
    example: str
    formula: Callable[[Call], Statistic]

    def build(self, call: Call) -> Statistic:
        origin = Origin(self.example.partition("(")[0], call.expressions, call.share, call.scope)
        return replace(self.formula(call), origin=origin)


WORDS = {
    "mean": Word("x", "mean(x)", lambda c: c.mean(c.expressions[0])),
    "P": Word("t", "P(x > 3)", lambda c: c.mean(c.expressions[0])),
    "total": Word("x", "total(x)", _total),
    "count": Word("t", "count(x > 3)", _total),
    "median": Word("x", "median(x)", _quantile),
    "quantile": Word("xs", "quantile(x, 5%)", _quantile),
    "var": Word("x", "var(x)", _variance),
    "sd": Word("x", "sd(x)", _deviation),
    "skew": Word("x", "skew(x)", lambda c: c.moment(c.expressions[0], 3) / _variance(c) ** 1.5),
    "kurtosis": Word(
        "x", "kurtosis(x)", lambda c: c.moment(c.expressions[0], 4) / _variance(c) ** 2
    ),
    "cov": Word("xx", "cov(a, b)", Call.covariance),
    "corr": Word(
        "xx", "corr(a, b)", lambda c: c.covariance() / (_variance(c) * _variance(c, 1)) ** 0.5
    ),
    "mean_bottom": Word("xs", "mean_bottom(x, 5%)", lambda c: c.tail(top=False)),
    "mean_top": Word("xs", "mean_top(x, 5%)", lambda c: c.tail(top=True)),
}
