"""The update of a density: solve on nodes, check between and beyond them, move them, repeat."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import inf, log

import numpy as np

from leastsurprise.distributions.continuous import landmarks, placing, tails
from leastsurprise.distributions.continuous.axis import SIDES
from leastsurprise.distributions.continuous.density import ROUGHEST, Density
from leastsurprise.distributions.continuous.factors import Step, term_values
from leastsurprise.distributions.continuous.mesh import Mesh
from leastsurprise.distributions.continuous.nodes import Nodes
from leastsurprise.distributions.continuous.product import Product
from leastsurprise.distributions.continuous.survey import Survey, settle
from leastsurprise.distributions.continuous.verdict import collapsed, confirms, only_points
from leastsurprise.distributions.fit import Fit
from leastsurprise.distributions.options import Options
from leastsurprise.errors import Infeasible, InputError, NoDistribution, NotConverged
from leastsurprise.facts.likelihood import Likelihood
from leastsurprise.facts.tree import Node
from leastsurprise.solver.blocks import Floats

_MOST_ROUNDS = 80
_LARGEST_TERM = 1e140  # the solver squares it
_LEAST_ESCAPING_MASS = 1e-10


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
        self.escapes: list[int] = []  # the sides to which the last round's mass ran off
        self.widenings = self.retries = self.stalls = 0
        self.spreading = False

    def solve(self) -> Outcome:
        """Raise `NoDistribution` or `Infeasible` only if moving the nodes cannot change that."""
        product, likelihoods = self.product, self.product.likelihoods
        survey = product.settled(product.tempered(), self.density.mesh) if likelihoods else None
        endless = [side for side in SIDES if survey is None or survey.endless[side][0]]
        if not self.limits and all(each.fixed for each in likelihoods):
            survey = survey or product.survey(Step(), self.density.mesh)
            product.check(survey)
            if (likelihoods and endless) or not (likelihoods or self.density.proper):
                sides = [s for s in endless if likelihoods or not survey.mesh.axis.bounded(s)]
                raise tails.runs_away(sides, survey.mesh, self.density.proper, spreading=True)
            return self._conclude(self._fit(survey.mesh, survey), product.tempered(), survey)
        if survey is not None and not endless:
            mesh = survey.mesh
        elif self.density.proper:
            mesh, survey = self.density.mesh, None
        else:
            mesh, survey = placing.from_facts(self.limits, self.density.mesh), None
        breaks = landmarks.breaks(landmarks.expressions_in(self.terms), mesh)
        return self._iterate(mesh.reaching(breaks), survey)

    def _iterate(self, mesh: Mesh, survey: Survey | None) -> Outcome:
        for _ in range(_MOST_ROUNDS):
            try:
                fit = self._fit(mesh, survey)
            except (Infeasible, NotConverged) as error:
                mesh, self.guess = self._after_failure(error, mesh), None
                continue
            step = Step.of(fit, self.product.likelihoods)
            survey, self.guess = self.product.survey(step, mesh), fit.projection.finite
            self.escapes, wider = tails.look_out(self.product, step, survey)
            if self.escapes and (clean := self._cleaned(fit, step, survey)):
                (step, survey, wider), self.escapes = clean, []
            if self.escapes:
                mesh, self.guess = self._after_escape(survey), None
                continue
            better = self._improved(fit, step, wider)
            if better.mesh is mesh and confirms(better, fit):
                return self._conclude(fit, step, better)
            if collapsed(fit, survey):
                raise only_points(survey)
            survey, mesh = better, self._after_miss(better, mesh)
        if survey is not None and survey.shares.sum(axis=1).max() > 0.6:
            raise only_points(survey)
        raise _unsettled()

    def _fit(self, mesh: Mesh, focus: Survey | None) -> Fit:
        """Solve on the nodes, those of them at which the terms are not astronomical."""
        logs = self.product.logs(mesh.x)
        if focus is None or focus.mesh is not mesh:
            step = self._last if focus is not None and self.guess is not None else None
            focus = self.product.survey(step or self.product.tempered(), mesh)
        usable = ~(np.abs(term_values(self.terms, mesh.x)) > _LARGEST_TERM).any(axis=(0, 2))
        nodes = Nodes(mesh, logs, usable, focus.shares)
        given = iter(self.product.on(nodes))
        facts = [fact if isinstance(fact, str) else next(given) for fact in self.facts]
        fit = Fit(nodes, facts, self.options, self.guess, self.prior)
        self._last = Step.of(fit, self.product.likelihoods)
        return fit

    def _improved(self, fit: Fit, step: Step, mesh: Mesh) -> Survey:
        """Adapt the mesh to a trial answer, though not far, since the answer will move."""
        bends = landmarks.expressions_in([t for t in step.terms if self._moves(t)])
        mesh = mesh.cut_at(landmarks.breaks(bends, mesh)) if bends else mesh
        return settle(partial(self.product.survey, step), mesh, rounds=4)

    def _moves(self, term: object) -> bool:
        return any(limit.statistic.has_tail for limit in self.limits)

    def _cleaned(self, fit: Fit, step: Step, survey: Survey) -> tuple[Step, Survey, Mesh] | None:
        """The answer without multipliers that are only noise, if it is an answer without them."""
        if (clean := tails.without_noise(step, survey)) is None:
            return None
        survey = self.product.survey(clean, survey.mesh)
        escapes, wider = tails.look_out(self.product, clean, survey)
        return None if escapes else (clean, survey, wider)

    def _after_escape(self, survey: Survey) -> Mesh:
        """Give the mass more room, until it is plain that no amount is enough."""
        mesh = survey.mesh
        mass = max(survey.edge_mass(side) for side in self.escapes)
        self.spreading, self.widenings = mass > 1e-2, self.widenings + 1
        carries = any(survey.open(side)[1:].any() for side in self.escapes)
        spent = all(mesh.at_limit(side) for side in self.escapes) or self.widenings > 24
        if spent or (self.widenings > 2 and carries and mass < _LEAST_ESCAPING_MASS):
            raise self._runs_away(mesh)
        depth = log(4) * 2 ** max(self.widenings - 2, 0) if self.spreading else log(5)
        for side in self.escapes:
            mesh = mesh.widened(side, depth)
        return mesh

    def _runs_away(self, mesh: Mesh) -> NoDistribution:
        return tails.runs_away(self.escapes, mesh, self.density.proper, self.spreading)

    def _after_failure(self, error: Exception, mesh: Mesh) -> Mesh:
        """Too few nodes can be why facts fail, so believe it only after adding many."""
        if self.escapes and self.widenings > 2:  # the facts did hold on fewer nodes
            raise self._runs_away(mesh) from None
        self.retries += 1
        if self.retries == 1 or isinstance(error, Infeasible):
            self._failure = error
        if self.retries > placing.ENRICHMENTS:
            raise self._failure from None
        return placing.enriched(mesh, self.limits, self.retries)

    def _after_miss(self, survey: Survey, solved_on: Mesh) -> Mesh:
        if survey.mesh is not solved_on:
            return survey.mesh
        self.stalls += 1
        if not np.isfinite(survey.means[:-1]).all():
            sides = [side for side in SIDES if survey.endless[side].any()]
            raise tails.runs_away(sides or list(SIDES), solved_on, self.density.proper, False)
        if self.stalls > 6:
            raise _unsettled()
        # The solver's precision is relative to the spread where it starts, so narrow that.
        return placing.trimmed(survey)

    def _conclude(self, fit: Fit, step: Step, survey: Survey) -> Outcome:
        product = self.product
        product.check(survey)
        if endless := [side for side in SIDES if survey.endless[side][0]]:
            raise tails.runs_away(endless, survey.mesh, self.density.proper, spreading=False)
        if self.limits and collapsed(fit, survey) or inf in fit.gammas:
            raise only_points(survey)
        if survey.error > ROUGHEST:
            raise InputError(
                f"The density is too rough to integrate: two rules differ by {survey.error:.1g}. "
                "Is the log-likelihood random, or its peak narrower than floating point resolves?"
            )
        evidence = None
        if fit.log_evidence is not None and self.density.proper:
            alone = (
                product.settled(product.tempered(fit.gammas), survey.mesh) if step.terms else survey
            )
            evidence = alone.log_mass - (0.0 if step.terms else step.tilt.shift)
        fit.log_evidence, fit.kl = evidence, max(float(survey.means[-1]) - survey.log_mass, 0.0)
        return Outcome(self.density.then(step, survey), fit, survey.error)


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


def _unsettled() -> NotConverged:
    return NotConverged(
        "The nodes did not settle on a density that a finer rule confirms. This is a bug in "
        "leastsurprise: please report it. Bounding the support may avoid it."
    )
