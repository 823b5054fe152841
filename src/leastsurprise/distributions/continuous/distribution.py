"""`Continuous`: a density of one variable."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, cached_property, partial, wraps
from math import inf, nan
from typing import Any, ParamSpec, Self, TypeVar

import numpy as np

from leastsurprise.distributions.base import Distribution, draw_count, generator
from leastsurprise.distributions.continuous import describe
from leastsurprise.distributions.continuous.axis import HIGH, LOW
from leastsurprise.distributions.continuous.density import Density
from leastsurprise.distributions.continuous.prior import Prior
from leastsurprise.distributions.continuous.solving import Outcome, solve
from leastsurprise.distributions.continuous.statistics import Statistics
from leastsurprise.distributions.fit import Fact, flatten
from leastsurprise.distributions.options import Options
from leastsurprise.errors import InputError, NoDistribution
from leastsurprise.facts.margins import Margins
from leastsurprise.facts.parser import parse
from leastsurprise.facts.tree import Node
from leastsurprise.information import as_numbers
from leastsurprise.report.summary import FactRecord, Summary
from leastsurprise.solver.blocks import Floats

_P = ParamSpec("_P")
_R = TypeVar("_R")


def _quiet(method: Callable[_P, _R]) -> Callable[_P, _R]:
    """Far tails overflow and underflow as a matter of course."""

    @wraps(method)
    def quietly(*args: _P.args, **kwargs: _P.kwargs) -> _R:
        with np.errstate(all="ignore"):
            return method(*args, **kwargs)

    return quietly


class Continuous(Distribution):
    """A density of one variable, ``x``.

    Parameters
    ----------
    prior : SciPy distribution, optional
        Of either API, such as ``stats.beta(2, 2)`` or ``stats.Normal()``. Flat by default, which
        makes an update the density of maximum entropy.
    support : (float, float), optional
        The interval, whose ends may be infinite. It truncates a prior.

    Examples
    --------
    >>> wait = Continuous(support=(0, inf)).update("mean(x) = 2")
    >>> round(wait.pdf(0.0), 6), round(wait.stat("P(x > 2)"), 6)
    (0.5, 0.367879)
    """

    _outcome: Outcome | None = None
    _before: Density | None = None

    @_quiet
    def __init__(self, prior: Any = None, support: Any = None) -> None:
        self._density = Density.of(Prior.of(prior, support))

    @_quiet
    def update(self, *facts: Fact, **options: Any) -> Self:
        """Return the density nearest this one, in KL divergence, that meets the facts.

        Parameters
        ----------
        *facts : str or Likelihood
            All are met together.
        prior_strength : float, optional
            How many observations the prior is worth, against measurements (``~ normal``).
        hold : "means", optional
            Keep the prior mean of each expression that a non-linear fact uses.

        Raises
        ------
        NoDistribution
            If the facts are consistent but no density attains the optimum.
        InputError, Infeasible, NotConverged
            A result is only ever returned once a finer quadrature rule has confirmed it.
        """
        checked, flat = Options.of(options, ("prior_strength", "hold")), flatten(facts)
        given = [fact for fact in flat if not isinstance(fact, Margins)]
        if len(given) < len(flat):
            raise InputError(
                'A density has no levels for Margins. Write facts like "P(x < 3) = 0.4".'
            )
        outcome = solve(self._density, given, checked, cache(partial(_measure, self._density)))
        result = object.__new__(type(self))
        result._density, result._before = outcome.density, self._density
        result._outcome, result._fit = outcome, outcome.fit
        result._log_evidence = self._evidence_after(outcome.fit)
        return result

    @property
    def support(self) -> tuple[float, float]:
        """The ends of the interval."""
        return self._density.prior.support

    @cached_property
    @_quiet
    def facts(self) -> tuple[FactRecord, ...]:
        if self._outcome is None or self._before is None:
            return ()
        return describe.records(self._outcome, self._before)

    @property
    def kl(self) -> float | None:
        return super().kl if (self._before or self._density).proper else None

    @property
    @_quiet
    def entropy(self) -> float:
        """The differential entropy, in nats."""
        return self._statistics.entropy

    def logpdf(self, x: Any) -> Any:
        """The logarithm of the density: a number for a number, and an array for an array."""
        density, (low, high) = self._statistics.density, self.support

        def logs(points: Floats) -> Floats:
            found = np.where(np.isnan(points), nan, -inf)
            inside = (low <= points) & (points <= high) & np.isfinite(points)
            # At an end the density is its limit, which a formula such as 0·log 0 may not give.
            found[inside] = density(
                np.clip(points[inside], *np.nextafter([low, high], [high, low]))
            )
            return found

        return _elementwise(logs, x, "x")

    def pdf(self, x: Any) -> Any:
        """The density."""
        return _elementwise(np.exp, self.logpdf(x), "x")

    def cdf(self, x: Any) -> Any:
        """P(X ≤ x)."""
        return _elementwise(lambda v: self._statistics.cumulative.mass(v, LOW), x, "x")

    def sf(self, x: Any) -> Any:
        """P(X > x), which stays precise where 1 − cdf would not."""
        return _elementwise(lambda v: self._statistics.cumulative.mass(v, HIGH), x, "x")

    def ppf(self, share: Any) -> Any:
        """The quantiles: the inverse of `cdf`. NaN outside [0, 1]."""
        return _elementwise(lambda v: self._statistics.cumulative.quantile(v, LOW), share, "share")

    def isf(self, share: Any) -> Any:
        """The inverse of `sf`."""
        return _elementwise(lambda v: self._statistics.cumulative.quantile(v, HIGH), share, "share")

    @_quiet
    def stat(self, text: str) -> float:
        """The value of a statistic. It is infinite if its integral diverges.

        Examples
        --------
        >>> round(Continuous(support=(0, 6)).stat("mean(x | x > 3)"), 9)
        4.5
        """
        return self._statistics.measure(parse(text))

    def sample(self, n: int, seed: Any = None) -> Any:
        """An array of `n` independent draws."""
        return self.ppf(np.maximum(generator(seed).random(draw_count(n)), 2.0**-54))

    def to_scipy(self) -> Any:
        """The same density as a frozen SciPy distribution."""
        from leastsurprise.distributions.continuous.frozen import Adapter

        low, high = self._statistics.density.prior.support
        return Adapter(self, a=low, b=high, name="leastsurprise")()

    @cached_property
    def _statistics(self) -> Statistics:
        before = None if self._before is None else partial(_measure, self._before)
        return Statistics(_proper(self._density), before)

    @_quiet
    def _divergence_from(self, other: Any) -> float:
        """KL(self ‖ other), for `kl_divergence`."""
        if not isinstance(other, Continuous):
            other = Continuous(other)
        ends = [end for end in other.support if self.support[0] < end < self.support[1]]
        if self.cdf(other.support[0]) > 0 or self.sf(other.support[1]) > 0:
            return inf
        return self._statistics.divergence_from(_proper(other._density), ends)

    @_quiet
    def _summary(self, variable: str | None = None) -> Summary:
        if variable not in (None, "x"):
            raise InputError(f"A density has only the variable 'x', not {variable!r}.")
        summary = describe.summary(self._density, self._before, self._outcome)
        entropy = self.entropy if self._density.proper else None
        return replace(
            summary, facts=self.facts, kl=self.kl, entropy=entropy, figures=self._figures()
        )

    def __repr__(self) -> str:
        kl = "an improper prior" if self.kl is None else f"kl={self.kl:.6g}"
        return f"<Continuous: on ({self.support[0]:g}, {self.support[1]:g}), {kl}>"


def _proper(density: Density) -> Density:
    if not density.proper:
        raise NoDistribution(
            "A flat prior on an infinite interval is not a distribution, so it has no density or "
            "statistics. Update it first, bound the support, or give a prior."
        )
    return density


def _measure(density: Density, node: Node) -> float:
    if not density.proper:
        raise InputError(
            "prior(...) needs a proper prior, and a flat one on an infinite interval is not."
        )
    return Statistics(density).measure(node)


@_quiet
def _elementwise(function: Callable[[Floats], Floats], given: Any, name: str) -> Any:
    values = as_numbers(given, name).astype(np.float64, copy=False)
    found = function(values.ravel())
    return found.reshape(values.shape) if values.ndim else float(found[0])
