"""The factors of a density, as functions of x: a log-likelihood, and what one update adds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from math import inf, nan

import numpy as np

from leastsurprise.distributions import tempering
from leastsurprise.distributions.fit import Fit
from leastsurprise.distributions.tempering import Evidence
from leastsurprise.errors import InputError
from leastsurprise.facts.columns import Columns
from leastsurprise.facts.expressions import Values, evaluate
from leastsurprise.facts.likelihood import Likelihood
from leastsurprise.facts.terms import Reading, Term
from leastsurprise.facts.tree import Node
from leastsurprise.solver.blocks import Flags, Floats
from leastsurprise.solver.tilt import Tilt

_BATCH = 256  # points a call, since a likelihood often makes an array of points × data
_NONE = np.zeros(0)


class Memo:
    """A function of x that is evaluated only at points that it did not get the last time."""

    def __init__(
        self, function: Callable[[Floats], Floats], x: Floats = _NONE, values: Floats = _NONE
    ):
        self.function, self._x, self._values = function, x, values

    def __call__(self, x: Floats) -> Floats:
        if x is not self._x:
            self._x, self._values = x, self.peek(x)
        return self._values

    def peek(self, x: Floats) -> Floats:
        """The values at some points, which are not worth remembering."""
        old, flat = self._x.ravel(), x.ravel()
        values, new = np.empty(flat.shape), np.ones(flat.shape, bool)
        if len(old):
            order = np.argsort(old, kind="stable")
            nearest = order[np.minimum(np.searchsorted(old[order], flat), len(old) - 1)]
            values, new = self._values.ravel()[nearest], old[nearest] != flat
        if new.any():
            values[new] = self.function(flat[new])
        return values.reshape(x.shape)


def log_likelihood(likelihood: Likelihood, x: Floats) -> Floats:
    """Its values, with NaN for +inf. Whether those matter depends on where they are."""
    values = np.empty(len(x))
    for start in range(0, len(x), _BATCH):
        batch = x[start : start + _BATCH].copy()
        values[start : start + _BATCH] = likelihood.unchecked({"x": batch}, len(batch))
    return np.where(values < inf, values, nan)


class _Unchecked(Reading):
    """Leaves overflow and NaN in the values, since far tails are read too."""

    def defined(self, node: Node, inside: Flags | None) -> Values:
        values = evaluate(node, self.columns)
        return values if inside is None else np.where(inside, values, 0.0)


def term_values(terms: Sequence[Term], x: Floats, evidence: Sequence[Evidence] = ()) -> Floats:
    """Each term at x, along a new first axis. The evidence holds its values at the same points."""
    values = np.empty((len(terms), x.size))
    if terms:
        reading = _Unchecked(tempering.with_columns(Columns({"x": x.ravel()}), evidence))
        for row, term in zip(values, terms):
            row[:] = reading.term(term)
    return values.reshape(len(terms), *x.shape)


@dataclass(frozen=True)
class Step:
    """log(q / p) of one update, on the whole support."""

    evidence: tuple[Evidence, ...] = ()
    terms: tuple[Term, ...] = ()
    tilt: Tilt = Tilt(_NONE)  # noqa: RUF009
    witnesses: Floats = field(default_factory=lambda: _NONE)

    @classmethod
    def of(cls, fit: Fit, likelihoods: Sequence[Likelihood]) -> "Step":
        """Keep a fit's answer without its nodes. It was given the values of these likelihoods."""
        pairs = zip(fit.evidence, likelihoods)
        evidence = (replace(each, likelihood=given, values=_NONE) for each, given in pairs)
        return cls(tuple(evidence), tuple(fit.features.terms), fit.tilt)

    def __call__(self, x: Floats) -> Floats:
        return self.at(x, [self.loglik(each, x) for each in self.evidence])[0]

    def witnessed(self, x: Floats, logliks: Sequence[Floats]) -> "Step":
        """With the log-likelihoods' values at a few points, to notice if the functions change."""
        evidence = (replace(each, values=own) for each, own in zip(self.evidence, logliks))
        return replace(self, evidence=tuple(evidence), witnesses=x)

    def loglik(self, each: Evidence, x: Floats) -> Floats:
        """One of the log-likelihoods, evaluated again after its update."""
        values = log_likelihood(each.likelihood, np.append(x, self.witnesses))
        again = np.fmax(values[len(x) :], -inf)
        if not ((again == each.values).all() or np.allclose(again, each.values, 1e-6, 1e-9)):
            raise InputError(
                "A log-likelihood now gives other values than it did in its update. A density "
                "calls it again later, so its data must not change. In a loop, bind them: "
                "lambda x, batch=batch: ..."
            )
        return values[: len(x)]

    def at(self, x: Floats, logliks: Sequence[Floats]) -> tuple[Floats, Floats]:
        """log(q / p) and the terms' values, given the log-likelihoods at the same points."""
        evidence = [replace(e, values=v.ravel()) for e, v in zip(self.evidence, logliks)]
        values = term_values(self.terms, x, evidence)
        offset = tempering.offset_of(evidence)
        level = self.tilt.shift + (0.0 if offset is None else offset.reshape(x.shape))
        logs = dot(self.tilt.multipliers, values) + level
        for cut in self.tilt.cuts:
            logs[dot(cut.direction, values) < cut.threshold] = -inf
        return np.where(logs < inf, logs, -inf), values


def dot(multipliers: Floats, values: Floats) -> Floats:
    """Σ multiplier·values over the first axis, where 0·inf is 0."""
    used = multipliers != 0
    return (
        np.tensordot(multipliers[used], values[used], 1)
        if used.any()
        else np.zeros(values.shape[1:])
    )
