"""One face for SciPy's distributions: independent elements, each with two maps to the real line.

A *score* is Φ⁻¹(F(x)), which is standard normal under any prior. A *stretch* only removes the
bounds, by a log or a logit. Joint distributions are independent elements, assembled afterwards.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import special, stats

from leastsurprise.errors import InputError
from leastsurprise.solver.blocks import Floats

_TINY = 1e-300
LARGEST = 1e150  # its square is still finite
_LONGEST = 2000
_FURTHEST = 37.0  # the score of a tail of about 1e-300
_ROUNDED = 7.0  # beyond this score, SciPy's discrete quantiles are lost in the rounding of 1 − p
_CLASSIC = {"icdf": "ppf", "iccdf": "isf", "ccdf": "sf", "standard_deviation": "std"}


@dataclass(frozen=True)
class Family:
    """Independent elements that follow `source`, and the map that makes the variable of them."""

    source: Any
    assemble: Callable[[Floats], Floats] | None = None
    joint_log_density: Callable[[Floats], Floats] | None = None  # of the assembled variable

    @cached_property
    def support(self) -> tuple[Floats, Floats]:
        """The bounds of each element; NaN where the parameters are invalid."""
        low, high = np.broadcast_arrays(*self.source.support())
        return low.astype(float), high.astype(float)

    @property
    def box(self) -> tuple[Floats, Floats] | None:
        """The assembled variable's support, if it is a product of intervals."""
        return None if self.discrete or self.assemble is _break_stick else self.support

    @cached_property
    def discrete(self) -> bool:
        kinds = {kind.__name__ for kind in type(self._generator).__mro__}
        return bool(kinds & {"rv_discrete", "DiscreteDistribution"})

    @property
    def kind(self) -> str:
        return str(getattr(self._generator, "name", type(self._generator).__name__))

    @cached_property
    def normal(self) -> bool:
        return isinstance(self._generator, type(stats.norm) | stats.Normal)

    @cached_property
    def invertible(self) -> bool:
        """Whether SciPy has a formula for the quantiles; without one it solves for each in turn."""
        return getattr(type(self._generator), "_ppf", None) is not stats.rv_continuous._ppf

    @cached_property
    def reach(self) -> tuple[float, float]:
        """The scores between which values get their right shares."""
        plain = getattr(type(self._generator), "_sf", None) is stats.rv_discrete._sf  # 1 − cdf
        return -_FURTHEST, _FURTHEST if self.invertible and not plain else 7.8

    def from_scores(self, scores: Floats) -> Floats:
        """Return the values with these normal scores."""
        if self.normal:
            mean, sd = self._moments
            return mean + sd * scores
        if not self.invertible:
            return self._count_up(scores) if self.discrete else self._bisect(scores)
        # Each half uses its own tail, since 1 − Φ rounds to 0 beyond 8 standard deviations.
        counted = self.discrete and not hasattr(self._generator, "xk")  # not a list of values
        ends = (-_ROUNDED, _ROUNDED) if counted else self.reach
        tail = special.ndtr(-abs(np.clip(scores, *ends)))
        values = self._call("icdf", np.where(scores > 0, self._skip, tail))
        upper = self._call("iccdf", np.where(scores > 0, tail, self._skip))
        values = np.where(scores > 0, upper, values)
        if counted:
            return self._walk_out(values, scores)
        return values if self.discrete else self._inside(values)

    def to_scores(self, values: Floats, rng: np.random.Generator) -> Floats:
        """Return the normal scores; a discrete value has a range of them, and one is drawn."""
        if self.normal:
            mean, sd = self._moments
            return (values - mean) / sd
        below, above = self._call("cdf", values), self._call("ccdf", values)
        if self.discrete:
            part = self._call("pmf", values) * rng.random(values.shape)
            below, above = below - part, above + part
        else:  # a value held at a limit stands for everything beyond it
            least, most = self._limits
            below = np.where(values > least, below, below * rng.random(values.shape))
            above = np.where(values < most, above, above * rng.random(values.shape))
        distance: Floats = -special.ndtri(np.clip(np.minimum(below, above), _TINY, 0.5))
        return np.where(below < above, -distance, distance)

    def from_stretched(self, points: Floats) -> Floats:
        """Return the values at these points of the real line."""
        low, high = self.support
        between, grown = low + (high - low) * special.expit(points), np.exp(points)
        return self._inside(self._by_bounds(between, low + grown, high - grown, points))

    def to_stretched(self, values: Floats) -> Floats:
        """Undo `from_stretched`; NaN for a value that was held at a limit."""
        (low, high), (least, most) = self.support, self._limits
        values = np.where((least < values) & (values < most), values, np.nan)
        left, right = np.log(values - low), np.log(high - values)
        return self._by_bounds(left - right, left, right, values)

    def stretched_log_density(self, points: Floats, values: Floats) -> Floats:
        """Return the log density of the stretched `points`, whose values are `values`."""
        low, high = self.support
        between = np.log(high - low) + special.log_expit(points) + special.log_expit(-points)
        density = self._call("logpdf", values) + self._by_bounds(between, points, points, 0.0)
        least, most = self._limits
        return np.where(np.isfinite(density) & (least < values) & (values < most), density, -np.inf)

    def log_density(self, variable: Floats) -> Floats:
        """Return the log density, or log probability, of each draw of the assembled variable."""
        if self.joint_log_density:
            return self.joint_log_density(variable)
        terms = self._call("logpmf" if self.discrete else "logpdf", variable)
        sums: Floats = terms.reshape(len(variable), -1).sum(1)
        return sums

    @property
    def _generator(self) -> Any:
        return getattr(self.source, "dist", self.source)

    @property
    def _skip(self) -> float:
        """A probability whose quantile costs nothing, to stand in for the other half's."""
        return np.nan if hasattr(self.source, "ppf") else 0.5

    @cached_property
    def _moments(self) -> tuple[Floats, Floats]:
        return self._call("mean"), self._call("standard_deviation")

    @cached_property
    def _limits(self) -> tuple[Floats, Floats]:
        """Where values that round to a bound, or overflow, are held: just inside the support."""
        low, high = self.support
        least = np.maximum(np.nextafter(low, high), np.maximum(low + 1 / LARGEST, -LARGEST))
        most = np.minimum(np.nextafter(high, low), np.minimum(high - 1 / LARGEST, LARGEST))
        return least, most

    def _call(self, method: str, *arguments: Any) -> Floats:
        name = _CLASSIC.get(method, method) if hasattr(self.source, "ppf") else method
        return np.asarray(getattr(self.source, name)(*arguments), dtype=float)

    def _by_bounds(self, both: Any, lower: Any, upper: Any, neither: Any) -> Floats:
        low, high = np.isfinite(self.support)
        chosen: Floats = np.where(low, np.where(high, both, lower), np.where(high, upper, neither))
        return chosen

    def _inside(self, values: Floats) -> Floats:
        held: Floats = np.clip(values, *self._limits)
        return held

    def _walk_out(self, values: Floats, scores: Floats) -> Floats:
        """Carry discrete quantiles on from `_ROUNDED`, by strides that double and then halve."""
        wanted = special.ndtr(-abs(np.clip(scores, *self.reach)))
        for side, tail in (1, "ccdf"), (-1, "cdf"):
            stride, growing = 1.0 * (side * scores > _ROUNDED), np.ones(scores.shape, bool)
            while stride.any():
                trial = np.where(stride > 0, values + side * stride, np.nan)
                within = self._call(tail, trial - (side > 0)) > wanted  # the trial and all beyond
                values, growing = np.where(within, trial, values), growing & within
                stride = np.where(growing, 2 * stride, stride // 2)
        return values

    def _count_up(self, scores: Floats) -> Floats:
        wanted, (low, high) = special.ndtr(scores), self.support
        values, below = low + np.zeros_like(scores), np.zeros_like(low)
        for step in range(int(np.nanmax(high - low, initial=0))):
            below = below + self._call("pmf", low + step)
            values += below < wanted
        return np.minimum(values, high)

    def _bisect(self, scores: Floats) -> Floats:
        wanted = special.ndtr(np.clip(scores, -8, 8))
        middle = np.zeros_like(scores)
        for step in 32 * 0.5 ** np.arange(48):
            short = self._call("cdf", self.from_stretched(np.sinh(middle))) < wanted
            middle += np.where(short, step, -step)
        return self.from_stretched(np.sinh(middle))


def family_of(name: str, prior: Any) -> Family:
    """Wrap a SciPy distribution of either API, or say why it cannot be the prior of `name`."""
    kind = type(prior).__name__.removesuffix("_frozen")
    if kind == "dirichlet":
        rest = np.cumsum(prior.alpha[::-1])[::-1]
        return Family(
            stats.beta(prior.alpha[:-1], rest[1:]), _break_stick, partial(_on_columns, prior.logpdf)
        )
    if kind == "multivariate_normal":
        factor = _factor(name, prior.cov)
        return Family(
            stats.norm(np.zeros(prior.dim)), partial(_correlate, prior.mean, factor), prior.logpdf
        )
    if kind == "multivariate_t":
        elements = stats.t(prior.df + np.arange(prior.dim))
        return Family(
            elements,
            partial(_join_t, prior.df, prior.loc, _factor(name, prior.shape)),
            prior.logpdf,
        )
    if isinstance(prior, type):
        raise InputError(f"The prior of {name!r} is a class. Write {prior.__name__}(...).")
    if is_unfrozen(prior) and prior.numargs:
        raise InputError(
            f"The prior of {name!r} is stats.{prior.name} without its parameters. "
            f"Write stats.{prior.name}({prior.shapes})."
        )
    if not hasattr(prior, "support"):
        raise InputError(
            f"The prior of {name!r} is a {kind}, which Particles cannot use. Give a univariate "
            "SciPy distribution (with array parameters for a vector), a multivariate_normal, "
            "multivariate_t or dirichlet, or a function of earlier variables that returns one."
        )
    family = Family(prior)
    if family.kind == "vonmises":
        raise InputError(
            f"The prior of {name!r} is a vonmises, whose density repeats along the whole line. "
            "Use stats.vonmises_line, which covers one turn."
        )
    if family.discrete and not family.invertible and np.any(np.ptp(family.support, 0) > _LONGEST):
        raise InputError(
            f"The prior of {name!r} is a {family.kind}, whose quantiles SciPy has no formula for. "
            f"Such a prior may have {_LONGEST:,} values at most; or list them, with "
            "stats.rv_discrete(values=...)."
        )
    return family


def is_unfrozen(prior: Any) -> bool:
    """Whether this is a classic SciPy family, such as ``stats.norm``, that was not called."""
    return isinstance(prior, stats.rv_continuous | stats.rv_discrete)


def _factor(name: str, covariance: Floats) -> Floats:
    try:
        return np.asarray(np.linalg.cholesky(covariance), dtype=float)
    except np.linalg.LinAlgError:
        raise InputError(
            f"The covariance of {name!r} is singular. Drop the elements that the others fix."
        ) from None


def _on_columns(function: Callable[[Floats], Floats], rows: Floats) -> Floats:
    return function(rows.T)


def _break_stick(fractions: Floats) -> Floats:
    """Each share is a fraction of what the earlier shares left."""
    ones = np.ones((len(fractions), 1))
    left = np.hstack([ones, np.cumprod(1 - fractions, axis=1)])
    shares: Floats = np.maximum(left * np.hstack([fractions, ones]), _TINY)
    return shares


def _correlate(mean: Floats, factor: Floats, elements: Floats) -> Floats:
    return mean + elements @ factor.T


def _join_t(df: float, mean: Floats, factor: Floats, elements: Floats) -> Floats:
    """Given the first i elements, the next is t(df + i) with scale² (df + Σx²) / (df + i)."""
    freedom = df + np.arange(elements.shape[1])
    growth = 1 + elements**2 / freedom
    spread = df * np.cumprod(growth, axis=1) / growth / freedom
    return _correlate(mean, factor, elements * np.sqrt(spread))
