"""`pool`: blend the results of several analysts who started from one prior."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import inf
from numbers import Real
from typing import Any, TypeVar, cast

import numpy as np

from leastsurprise.distributions.discrete import Discrete
from leastsurprise.errors import Infeasible, InputError, listing, suggestion
from leastsurprise.facts.columns import Columns
from leastsurprise.facts.compiler import measure
from leastsurprise.facts.source import Table
from leastsurprise.information import kl_divergence
from leastsurprise.report import summary
from leastsurprise.resampling import normalise
from leastsurprise.solver.blocks import Floats

Opinion = TypeVar("Opinion")

_ROUNDING = 2e-7  # of confidences in single precision


def pool(
    opinions: Mapping[Any, Opinion],
    confidence: Mapping[Any, float] | None = None,
    method: str = "linear",
) -> Opinion:
    """Blend updates of one prior.

    Parameters
    ----------
    opinions : mapping
        A `Discrete` or a `Continuous` for each name, all updated from the same prior.
    confidence : mapping, optional
        A share for each name. What they leave of 1 stays on the prior. Equal by default, with
        nothing left.
    method : "linear" or "log"
        The mixture Σ cᵢ·qᵢ, which keeps whatever any opinion allows, or the normalised product
        Π qᵢ^cᵢ, which keeps only what all allow.

    Returns
    -------
    Discrete or Continuous
        Its `kl`, ``prior(...)`` and report refer to the common prior.

    Examples
    --------
    >>> die = Discrete(range(1, 7))
    >>> views = {"high": die.update("mean(x) = 4.5"), "low": die.update("mean(x) = 3")}
    >>> round(pool(views, {"high": 0.5, "low": 0.25}).stat("mean(x)"), 6)
    3.875
    """
    if method not in ("linear", "log"):
        raise InputError(f'method must be "linear" or "log", not {method!r}.')
    if not (isinstance(opinions, Mapping) and opinions):
        raise InputError('pool takes distributions by name, as in pool({"bear": a, "bull": b}).')
    blend = Blend(method, tuple(map(str, opinions)), _confidences(opinions, confidence))
    members: list[Any] = list(opinions.values())
    if all(isinstance(member, Discrete) for member in members):
        return cast(Opinion, Pooled(blend, members))
    from leastsurprise.distributions.continuous import Continuous
    from leastsurprise.distributions.pooled_density import PooledDensity

    if all(isinstance(member, Continuous) for member in members):
        return cast(Opinion, PooledDensity(blend, members))
    kinds = " and ".join(sorted({type(member).__name__ for member in members}))
    raise InputError(f"pool blends results that are all Discrete or all Continuous, not {kinds}.")


def _confidences(opinions: Mapping[Any, Any], given: Any) -> tuple[float, ...]:
    """One for each opinion, and last the prior's."""
    if given is None:
        return (*[1 / len(opinions)] * len(opinions), 0.0)
    if not isinstance(given, Mapping):
        raise InputError('confidence takes a share for each name, as in {"bear": 0.5}.')
    for name, share in given.items():
        if name not in opinions:
            raise InputError(f"There is no opinion {name!r}.{suggestion(name, opinions)}")
        if not (isinstance(share, Real) and 0 <= float(share) <= 1):
            raise InputError(f"The confidence in {name!r} must be from 0 to 1, not {share!r}.")
    if absent := [name for name in opinions if name not in given]:
        raise InputError(f"There is no confidence for {listing(absent)}. Give one; 0 is allowed.")
    shares = [float(given[name]) for name in opinions]
    if (total := sum(shares)) > 1 + _ROUNDING:
        raise InputError(f"The confidences sum to {total:.10g}, and may sum to at most 1.")
    return (*shares, 1 - total) if total < 1 - _ROUNDING else (*(s / total for s in shares), 0.0)


@dataclass(frozen=True)
class Blend:
    """How to blend. `shares` has one entry a name, and last the prior's."""

    method: str
    names: tuple[str, ...]
    shares: tuple[float, ...]

    def logs(self, members: Sequence[Floats]) -> Floats:
        """The blend's logarithm, not normalised, from those of the opinions and the prior."""
        pairs = [(share, logs) for share, logs in zip(self.shares, members) if share]
        if self.method == "log":
            return np.asarray(np.sum([share * logs for share, logs in pairs], axis=0))
        return np.asarray(np.logaddexp.reduce([np.log(share) + logs for share, logs in pairs]))

    def disjoint(self) -> Infeasible:
        names = [name for name, share in zip(self.names, self.shares) if share]
        return Infeasible(
            f"Every outcome is ruled out by one of {listing(names)}, so their logarithmic pool is "
            'empty. Use method="linear".',
            names,
        )

    def unrelated(self) -> InputError:
        return InputError(
            f"The opinions {listing(self.names)} do not come from one prior. Make the prior once, "
            "and update it once for each."
        )

    def table(self, divergences: Sequence[float | None]) -> summary.Table:
        rows = zip((*self.names, "(the prior)"), self.shares, (*divergences, 0.0))
        kind = "logarithmic" if self.method == "log" else "linear"
        columns = ("opinion", "confidence", "KL from the prior")
        return summary.Table(f"Opinions in this {kind} pool", columns, tuple(rows))


class Pooled(Discrete):
    """A blend of distributions over the same rows."""

    def __init__(self, blend: Blend, opinions: Sequence[Discrete]) -> None:
        tables = [opinion._table for opinion in opinions]
        others = [list(_priors(opinion)) for opinion in opinions[1:]]
        shared = (p for p in _priors(opinions[0]) if all(_among(p, rest) for rest in others))
        if (prior := next(shared, None)) is None:
            raise blend.unrelated()
        tables.append(prior._table)
        with np.errstate(divide="ignore"):
            logs = blend.logs([_log_shares(table) for table in tables])
        if logs.max() == -inf:
            raise blend.disjoint()
        population = sum(share * table.total for share, table in zip(blend.shares, tables))
        self._table = Table(prior._table.columns, normalise(logs)[0] * population)
        self._prior, self._blend, self._opinions = prior, blend, opinions

    @classmethod
    def _of(cls, table: Table) -> Any:
        return Discrete._of(table)

    @property
    def kl(self) -> float:
        return kl_divergence(self, self._prior)

    @property
    def log_partition(self) -> None:
        return None

    def stat(self, text: str, missing: str | None = None) -> float:
        return measure(text, self._table, missing or "error", self._prior._table)

    def _summary(self, variable: str | None = None) -> summary.Summary:
        from leastsurprise.distributions import describe

        columns, before = self._table.columns, self._prior.probabilities
        return replace(
            super()._summary(variable),
            title=f"Pool of {len(self._opinions)} opinion(s) on {columns.height:,} rows",
            profiles=describe.profiles(columns, before, self.probabilities, None, variable),
            tables=(self._blend.table([kl_divergence(q, before) for q in self._opinions]),),
        )


def _priors(opinion: Discrete) -> Iterator[Discrete]:
    """What a distribution was updated from, nearest first. A first prior counts as its own."""
    previous = opinion._prior if isinstance(opinion, Pooled) else opinion._previous
    yield previous or opinion
    if previous is not None and (isinstance(previous, Pooled) or previous._previous):
        yield from _priors(previous)


def _among(prior: Discrete, others: Sequence[Discrete]) -> bool:
    """Whether one of the others is this prior, or was made from the same rows and weights."""
    return any(
        np.array_equal(prior.weights, other.weights)
        and _same_rows(prior._table.columns, other._table.columns)
        for other in others
    )


def _same_rows(a: Columns, b: Columns) -> bool:
    if a is b:
        return True
    import polars as pl

    pairs = ((pl.Series(a.series(name)), pl.Series(b.series(name))) for name in a.names)
    return a.names == b.names and all(left.equals(right) for left, right in pairs)


def _log_shares(table: Table) -> Floats:
    return (
        np.log(table.shares) if table.log_prior is None else table.log_prior - np.log(table.total)
    )
