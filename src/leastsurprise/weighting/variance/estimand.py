"""A statistic as a smooth function of the rows' weights: its value, and its derivative by each."""

from collections.abc import Callable, Iterator, Mapping
from math import isfinite

import numpy as np

from leastsurprise.errors import InputError
from leastsurprise.facts.compiler import Compiler, check_conditions
from leastsurprise.facts.features import Features
from leastsurprise.facts.source import Table
from leastsurprise.facts.statistic import Affine, Statistic
from leastsurprise.facts.tree import Node, Number, Op, show
from leastsurprise.solver.blocks import Flags, Floats
from leastsurprise.solver.chunk import Chunk

_POPULATION = "population"


class Estimand:
    """A compiled statistic on a table's rows.

    Attributes
    ----------
    earlier : bool
        Whether it stands inside ``prior(...)``, so that it reads the weights before the update.
    priors : mapping
        The estimands inside its own ``prior(...)`` calls, by their variable in the statistic.
    """

    value: float

    def __init__(
        self,
        statistic: Statistic,
        table: Table,
        earlier: bool = False,
        priors: Mapping[Node, "Estimand"] | None = None,
    ) -> None:
        self.earlier, self.priors = earlier, priors or {}
        self._statistic, self._features = statistic, Features(statistic.terms)
        self._chunk = Chunk(self._features.blocks(table.columns, table.alive)).loaded()
        self._weights = table.shares * table.total
        self._means = self._measure(self._weights)
        self._means.update((key, prior.value) for key, prior in self.priors.items())
        check_conditions(statistic, self._means)
        self.value, self._slopes = statistic.linearise(self._means)

    @property
    def smooth(self) -> bool:
        """Whether the value and its derivatives exist."""
        return all(map(isfinite, (self.value, *self._slopes.values())))

    @property
    def looks_back(self) -> bool:
        """Whether it needs the weights before the last update."""
        return self.earlier or bool(self.priors)

    def conditions(self) -> Iterator[Flags]:
        """The rows with weight that meet each condition of a mean."""
        terms = self._features.terms
        for unit, term in zip(np.eye(len(terms)), terms):
            if not term.powers and self._slopes[term]:
                yield self._weights * self._chunk.dot(unit) > 0

    def _measure(self, weights: Floats) -> Affine:
        total = float(weights.sum())
        return {**self._features.by_term(self._chunk.sums(weights) / total), _POPULATION: total}

    def at(self, weights: Floats, before: Floats) -> float:
        """The value under other weights, or NaN if it has none."""
        means = self._measure(before if self.earlier else weights)
        means.update((key, prior.at(weights, before)) for key, prior in self.priors.items())
        return self._statistic.value(means)

    def influences(self) -> Floats:
        """The derivative by each row's log weight: after the last update, and before it."""
        terms, means, slopes = self._features.terms, self._means, self._slopes
        total = means[_POPULATION]
        level = total * slopes.get(_POPULATION, 0.0) - sum(slopes[t] * means[t] for t in terms)
        scores = self._chunk.dot(np.array([slopes[term] for term in terms])) + level
        found = np.zeros((2, len(scores)))
        found[int(self.earlier)] = self._weights / total * scores
        for key, prior in self.priors.items():
            found += slopes[key] * prior.influences()
        return found


class Estimands(Compiler):
    """Compiles statistics in which the population, ``prior(...)`` and quantiles all vary.

    Parameters
    ----------
    before : Table, optional
        The rows as they were before the last update. None compiles for those rows themselves.
    margin : callable, optional
        An estimand's margin of error. Without it, quantiles are constants.

    Attributes
    ----------
    intervals : dict
        Woodruff's interval for each quantile that was compiled.
    """

    def __init__(
        self,
        table: Table,
        before: Table | None,
        missing: str,
        margin: Callable[[Estimand], float] | None = None,
    ) -> None:
        prior = None if before is None else Compiler(before, missing).measure
        super().__init__(table, missing, Statistic.mean(_POPULATION), prior)
        self._table, self._before, self._margin = table, before, margin
        self._priors: dict[Node, Estimand] = {}
        self.intervals: dict[Node, tuple[float, float]] = {}

    def estimand(self, node: Node) -> Estimand:
        return Estimand(self.statistic(node), self._table, self._before is None, self._priors)

    def statistic(self, node: Node) -> Statistic:
        match node:
            case Op("prior", (inner,), True):
                if self._before is None:
                    return self.statistic(inner)
                earlier = Estimands(self._before, None, self.missing, self._margin)
                self._priors[node] = earlier.estimand(inner)
                return Statistic.mean(node)
            case Op("median" | "quantile", _, True) if self._margin is not None:
                return self._woodruff(node, self._margin)
        return super().statistic(node)

    def _woodruff(self, node: Op, margin: Callable[[Estimand], float]) -> Statistic:
        """A quantile Q moves against P(x ≤ Q), at the rate seen across that share's interval."""
        call = self.call(node)
        (variable,) = call.expressions
        value = self.quantile(variable, call.scope, call.share)
        below = call.mean(Op("<=", (variable, Number(value))))
        share = Estimand(below, self._table, self._before is None)
        reach = margin(share)
        if not reach < min(call.share, 1 - call.share):
            raise InputError(
                f"The sample cannot bound {show(node)}: the share of rows below it is known only "
                f"to within {reach:.1%}, which passes the end of the data. Ask for a quantile "
                "nearer the middle, or for a lower level."
            )
        low, high = self.intervals[node] = (
            self.quantile(variable, call.scope, call.share - reach),
            self.quantile(variable, call.scope, call.share + reach),
        )
        rate = (high - low) / (2 * reach) if high > low else 0.0
        return (below - share.value) * -rate + value
