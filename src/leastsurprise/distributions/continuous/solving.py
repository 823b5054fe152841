"""The update of a density: solve on nodes, check between and beyond them, move them, repeat."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import inf

import numpy as np

from leastsurprise.distributions.continuous import landmarks, placing, tails
from leastsurprise.distributions.continuous.axis import SIDES
from leastsurprise.distributions.continuous.conflicts import Rescue
from leastsurprise.distributions.continuous.density import ROUGHEST, Density
from leastsurprise.distributions.continuous.factors import Step, term_values
from leastsurprise.distributions.continuous.mesh import Mesh
from leastsurprise.distributions.continuous.nodes import Nodes
from leastsurprise.distributions.continuous.problem import (
    Crowded,
    NodeProblem,
    Shortfall,
    TrialProblem,
)
from leastsurprise.distributions.continuous.product import Product
from leastsurprise.distributions.continuous.survey import Survey, settle
from leastsurprise.distributions.continuous.tail_means import TailEdges
from leastsurprise.distributions.continuous.verdict import (
    check_located,
    collapsed,
    confirms,
    only_points,
    too_rough,
    unsettled,
)
from leastsurprise.distributions.fit import Fit
from leastsurprise.distributions.options import Options
from leastsurprise.errors import Infeasible, InputError, NotConverged
from leastsurprise.facts.likelihood import Likelihood
from leastsurprise.facts.tree import Node
from leastsurprise.solver.blocks import Floats
from leastsurprise.solver.constraints import PRECISION

_MOST_ROUNDS = 80
_LARGEST_TERM = 1e140  # the solver squares it
_MOST_STALLS = 5


@dataclass(frozen=True)
class Outcome:
    """A density that was confirmed on a finer rule, with the fit on nodes that it came from."""

    density: Density
    fit: Fit
    error: float


class Update:
    """One update in progress.

    Parameters
    ----------
    prior : callable
        The value of a tree inside ``prior(...)``.
    """

    def __init__(
        self,
        density: Density,
        facts: Sequence[str | Likelihood],
        options: Options,
        prior: Callable[[Node], float],
    ) -> None:
        self.density, self.facts, self.options, self.prior = density, facts, options, prior
        self.product = Product(density, [fact for fact in facts if isinstance(fact, Likelihood)])
        texts = [fact for fact in facts if isinstance(fact, str)]
        self.limits = landmarks.limits_in(texts, options.prior_strength, prior)
        self.terms = list(dict.fromkeys(t for k in self.limits for t in k.statistic.terms))
        self.guess: Floats | None = None
        self.step = self.product.tempered()  # the best guess at the answer, until there is a fit
        self.latest: Fit | None = None
        self.needs_pivots = bool(self.limits) or any(
            each.expected is not None for each in self.product.likelihoods
        )
        self.flight, self.stalls, self.recentred = tails.Flight(self.product), 0, False
        self.rescue, self.edges = Rescue(self.product, self.limits), TailEdges(self.limits)

    def solve(self) -> Outcome:
        """Raise `NoDistribution` or `Infeasible` only if moving the nodes cannot change that."""
        density, likelihoods = self.density, self.product.likelihoods
        if not (self.limits or likelihoods or density.proper):
            sides = [side for side in SIDES if not density.mesh.axis.bounded(side)]
            raise tails.runs_away(sides, density.mesh, proper=False, spreading=True)
        if not self.limits and all(each.fixed for each in likelihoods):
            survey = self.product.scanned(self.step, density.mesh)
            self._check(survey)
            return self._conclude(self._fit(survey.mesh), self.step, survey)
        if 0 in landmarks.lengths(self.limits, ceilings=True):
            raise only_points()
        mesh = self._first_mesh()
        breaks = landmarks.breaks(landmarks.expressions_in(self.terms), mesh)
        return self._iterate(mesh.reaching(breaks))

    def _first_mesh(self) -> Mesh:
        """Around the posterior, else the prior, else what the facts name."""
        mesh = self.density.mesh
        if self.product.likelihoods:
            survey = self.product.scanned(self.step, mesh)
            if not survey.unbounded:
                self.product.check(survey)
                return placing.narrowed(self.limits, survey)
        if not self.density.proper:
            return placing.from_facts(self.limits, mesh)
        return placing.narrowed(self.limits, self.product.survey(Step(), mesh))

    def _iterate(self, mesh: Mesh) -> Outcome:
        for _ in range(_MOST_ROUNDS):
            try:
                fit = self._fit(mesh)
            except (Shortfall, Infeasible, NotConverged) as error:
                mesh, self.guess = self._after_failure(error, mesh), None
                continue
            found = self._judge(fit, mesh)
            if isinstance(found, Outcome):
                return found
            mesh = found
        raise unsettled()

    def _after_failure(self, error: Exception, mesh: Mesh) -> Mesh:
        if self.edges.retreat():
            return self.edges.cut(mesh)
        if self.flight.certain:  # the facts did hold on a narrower range
            raise self.flight.error(mesh) from None
        if nearer := self.flight.retreat():
            return nearer
        if isinstance(error, Crowded) and error.terms and not (self.recentred or self.limits):
            # The answer's variance may be lost in rounding, for want of pivots near it. Facts in
            # words say where that is, but an expected log-likelihood does not.
            self.step, self.recentred = self.product.tilted(error.terms, error.tilt), True
            self.latest = None
            return mesh
        return self.rescue.after(error, mesh)

    def _judge(self, fit: Fit, mesh: Mesh) -> Outcome | Mesh:
        """The answer, if a solution on nodes is one, or else the mesh to try next."""
        step, self.guess, self.latest = Step.of(fit, self.product.likelihoods), None, fit
        escapes, wider = tails.look_out(self.product, step, mesh)
        if escapes:
            return self._without_noise(fit, mesh) or self.flight.after(escapes, fit, step, wider)
        self.flight.land()
        # The answer will move with the nodes, so it is not worth adapting them to it fully.
        survey = settle(partial(self.product.survey, step), wider, rounds=4)
        if self.edges.waiting:
            self.edges.begin(fit)
            return self.edges.cut(survey.mesh)
        self.guess = fit.projection.finite
        if survey.mesh is mesh and confirms(survey, fit):
            outcome = self._conclude(fit, step, survey)
            return outcome if self.edges.hold(outcome.density, fit) else self.edges.cut(mesh)
        if collapsed(fit, survey):
            raise only_points()
        return self._after_miss(survey, fit) if survey.mesh is mesh else survey.mesh

    def _fit(self, mesh: Mesh) -> Fit:
        """Solve on the nodes, those of them at which the terms are not astronomical."""
        huge = np.abs(term_values(self.terms, mesh.x)) > _LARGEST_TERM
        usable = ~np.asarray(huge.any(axis=(0, 2)))
        nodes = Nodes(mesh, self.product.logs(mesh.x), usable, self._focus(mesh), self.edges.values)
        given = iter(self.product.on(nodes))
        facts = [fact if isinstance(fact, str) else next(given) for fact in self.facts]
        problem = TrialProblem if self.rescue.hopeful else NodeProblem
        return Fit(nodes, facts, self.options, self.guess, self.prior, problem)

    def _focus(self, mesh: Mesh) -> Floats | float:
        """Where the answer's mass seems to be. A trial tilt can soar between its own nodes."""
        if self.latest is not None and self.latest.weights is not None:
            return placing.moved(self.latest.source.columns.numbers("x"), self.latest.weights, mesh)
        return self.product.survey(self.step, mesh).shares if self.needs_pivots else 1.0

    def _without_noise(self, fit: Fit, mesh: Mesh) -> Outcome | None:
        """The answer without multipliers that are only noise, if it is an answer without them."""
        if self.edges.places or (clean := tails.without_noise(fit)) is None:
            return None
        step = Step.of(clean, self.product.likelihoods)
        escapes, mesh = tails.look_out(self.product, step, mesh)
        if escapes:
            return None
        survey = settle(partial(self.product.survey, step), mesh)
        return self._conclude(clean, step, survey) if confirms(survey, clean) else None

    def _after_miss(self, survey: Survey, fit: Fit) -> Mesh:
        """The nodes resolve the trial answer, and still it is none."""
        self.stalls += 1
        if not np.isfinite(survey.means[:-1]).all():
            sides = [side for side in SIDES if survey.endless[side].any()] or list(SIDES)
            raise tails.runs_away(sides, survey.mesh, self.density.proper, spreading=False)
        if survey.error > PRECISION and self.stalls > 1:
            raise too_rough(survey)
        if self.stalls > _MOST_STALLS:
            raise only_points() if fit.tilt.cuts else unsettled()
        # The solver's precision is relative to the spread where it starts, so narrow that.
        return placing.trimmed(survey)

    def _check(self, survey: Survey) -> None:
        self.product.check(survey)
        if survey.unbounded:
            raise tails.improper(survey.unbounded, survey.mesh)
        if survey.error > ROUGHEST:
            raise too_rough(survey)

    def _conclude(self, fit: Fit, step: Step, survey: Survey) -> Outcome:
        if step.terms and (collapsed(fit, survey) or inf in fit.gammas):
            raise only_points()
        self._check(survey)
        if not (self.density.proper or step.evidence):
            check_located(survey, fit, step)
        # The finer rule has the last word on the figures, too.
        fit.kl = max(float(survey.means[-1]) - survey.log_mass, 0.0)
        if fit.log_evidence is not None:
            fit.log_evidence = self._log_evidence(fit, step, survey)
        return Outcome(self.product.onto(step, survey), fit, survey.error)

    def _log_evidence(self, fit: Fit, step: Step, survey: Survey) -> float | None:
        if not self.density.proper:
            return None
        if not step.terms:
            return survey.log_mass - step.tilt.shift
        alone = self.product.settled(self.product.tempered(fit.gammas), survey.mesh)
        return inf if alone.unbounded else alone.log_mass


def solve(
    density: Density,
    facts: Sequence[str | Likelihood],
    options: Options,
    prior: Callable[[Node], float],
) -> Outcome:
    """Update a density. Each budget is spent without the others, so each needs its own nodes."""
    budgeted = [f for f in facts if isinstance(f, Likelihood) and f.budget is not None]
    if budgeted and not density.proper:
        raise InputError("A budget limits the divergence from the prior, so that must be proper.")
    if len(budgeted) < 2:
        return Update(density, facts, options, prior).solve()
    trusted, fixed = [fact for fact in facts if fact not in budgeted], list(facts)
    for place, fact in enumerate(facts):
        if isinstance(fact, Likelihood) and fact.budget is not None:
            alone = Update(density, [*trusted, fact], options, prior).solve()
            fixed[place] = replace(fact, gamma=alone.fit.gammas[-1], budget=None)
    return Update(density, fixed, options, prior).solve()
