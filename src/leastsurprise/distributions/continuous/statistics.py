"""The language's statistics under a density, each on nodes that adapt to it."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from math import inf, isnan, nan

import numpy as np

from leastsurprise.distributions.continuous import landmarks
from leastsurprise.distributions.continuous.axis import HIGH, LOW, SIDES
from leastsurprise.distributions.continuous.cumulative import Cumulative
from leastsurprise.distributions.continuous.density import ROUGHEST, Density
from leastsurprise.distributions.continuous.factors import term_values
from leastsurprise.distributions.continuous.nodes import Nodes
from leastsurprise.distributions.continuous.survey import Survey
from leastsurprise.errors import InputError
from leastsurprise.facts.compiler import Compiler, empty_condition
from leastsurprise.facts.statistic import Statistic
from leastsurprise.facts.terms import Power, Scope, Term
from leastsurprise.facts.tree import Name, Node, Number, Op, show
from leastsurprise.solver.blocks import Floats

_TAILS = np.array([1e-4, 1e-8, 1e-12])


class Statistics:
    """Of a proper density. `prior` gives the value of a tree inside ``prior(...)``."""

    def __init__(self, density: Density, prior: Callable[[Node], float] | None = None) -> None:
        self.density, self._prior = density, prior

    @cached_property
    def cumulative(self) -> Cumulative:
        """On a mesh that also resolves each far tail, so that small probabilities are exact too."""
        rough = Cumulative(self.density.survey())
        marks = [rough.quantile(_TAILS, side)[:, None, None] for side in SIDES]
        breaks = np.clip(marks, *rough.mesh.edges[[0, -1]]).ravel()
        breaks = breaks[rough.mesh.room[np.searchsorted(rough.mesh.edges[1:-1], breaks)] > 1e6]

        def in_tails(x: Floats) -> Floats:
            return np.vstack([x < marks[LOW], x > marks[HIGH]]).astype(float)

        try:
            return Cumulative(self.density.survey(in_tails, breaks.tolist()))
        except InputError:  # the formula cannot be followed that far out
            return rough

    @cached_property
    def entropy(self) -> float:
        logs = self.density.memo()
        return -float(self.density.survey(lambda x: logs(x)[None]).means[0])

    def divergence_from(self, other: Density, breaks: Sequence[float]) -> float:
        """KL(this density ‖ the other), whose support ends at the breaks."""
        own, theirs = self.density.memo(), other.memo()

        def ratios(x: Floats) -> Floats:
            gaps = own(x) - theirs(x)
            # Both formulas give out in tails that hold nothing.
            return np.where((gaps == inf) & (own(x) < -600), 0.0, gaps)[None]

        return max(float(self.density.survey(ratios, breaks).means[0]), 0.0)

    def measure(self, node: Node) -> float:
        """The value of a statistic: infinite if its integral diverges, an error if it has none."""
        compiler = Compiler(self._nodes(self.density.survey()), prior=self._prior or self.measure)
        compiler.pivot, compiler.quantile = self._pivot, self.quantile  # type: ignore[assignment]
        value = self.value(compiler.statistic(node))
        if isnan(value):
            raise InputError(
                f"{show(node)} does not exist for this density: a tail is too heavy, or a spread "
                "or a share is zero."
            )
        return value

    def value(self, statistic: Statistic) -> float:
        """NaN where it does not exist."""
        terms = statistic.terms
        means = dict(zip(terms, self._survey(terms).means.tolist())) if terms else {}
        for term in terms:
            if not term.powers and means[term] == 0:
                raise empty_condition(term.scope)
        return statistic.value(means)

    def _survey(self, terms: Sequence[Term]) -> Survey:
        expressions = landmarks.expressions_in(terms)
        breaks = landmarks.breaks(expressions, self.density.mesh)
        survey = self.density.survey(partial(term_values, terms), breaks)
        if survey.error > ROUGHEST:
            raise InputError(
                f"{show(expressions[0])} is too rough to integrate under this density: two rules "
                f"differ by {survey.error:.1g}. Bound the support."
            )
        if (np.isnan(survey.values) & (survey.shares > 1e-30)).any():
            nodes = self._nodes(survey)  # which refuse what is undefined, in the usual words
            for term in terms:
                for power in term.powers:
                    nodes.values(power.expression, term.scope)
        return survey

    @staticmethod
    def _nodes(survey: Survey) -> Nodes:
        panels = np.asarray(survey.shares.any(axis=1))
        return Nodes(survey.mesh, survey.raw - survey.log_mass, panels, survey.shares, {})

    def _pivot(self, node: Node, scope: Scope) -> float:
        survey = self._survey([Term((), scope)]) if scope else self.density.survey()
        values = term_values([Term((Power(node),), scope), Term((), scope)], survey.mesh.x)
        known = np.isfinite(values[0]) & (survey.shares * values[1] > 0)
        if not known.any():
            return 0.0
        return float(
            np.quantile(values[0][known], 0.5, weights=survey.shares[known], method="inverted_cdf")
        )

    def quantile(self, node: Node, scope: Scope, share: float) -> float:
        """The least v with P(node ≤ v | scope) ≥ share."""
        if node == Name("x") and not scope:
            ends = self.cumulative.quantile(np.array([share]), LOW)
            return float(
                np.clip(ends[0], *self.density.mesh.edges[[0, -1]]) if share in (0, 1) else ends[0]
            )
        survey = self._survey([Term((Power(node),), scope), Term((), scope)])
        if scope and not survey.means[1]:
            raise empty_condition(scope)
        values = np.unique(survey.values[0][(survey.shares * survey.values[1] > 0)])
        values = values[np.isfinite(values)]

        def excess(value: float) -> float:
            below = Term((Power(Op("<=", (node, Number(float(value))))),), scope)
            inside, whole = self._survey([below, Term((), scope)]).means
            return float(inside / whole) - share * (1 - 1e-13)

        return _first_root(excess, values) if len(values) else nan


def _first_root(excess: Callable[[float], float], values: Floats) -> float:
    """Where a function that never falls reaches zero, given sorted values that span the place."""
    from scipy.optimize import brentq

    place = bisect_left(values, 0.0, key=excess)
    if place in (0, len(values)):
        return float(values[min(place, len(values) - 1)])
    low, high = values[place - 1], values[place]
    if excess(np.nextafter(high, -inf)) < 0:  # the expression is flat there
        return float(high)
    return float(brentq(excess, low, high, xtol=1e-12 * (high - low)))
