"""The prior of an update times its likelihoods and a trial tilt, at any nodes."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from math import inf

import numpy as np

from leastsurprise.distributions import tempering
from leastsurprise.distributions.continuous import scanning
from leastsurprise.distributions.continuous.density import Density
from leastsurprise.distributions.continuous.factors import Memo, Step, log_likelihood
from leastsurprise.distributions.continuous.mesh import Mesh
from leastsurprise.distributions.continuous.nodes import Nodes
from leastsurprise.distributions.continuous.survey import Survey, settle
from leastsurprise.errors import InputError
from leastsurprise.facts.likelihood import Likelihood
from leastsurprise.facts.terms import Term
from leastsurprise.solver.blocks import Flags, Floats
from leastsurprise.solver.tilt import Tilt

_SEARCHES = 3  # each divides every panel in four
_FEW, _MANY = 2**9, 2**13  # points in a scan
_MOST = 2**19  # points, before data are called impossible
_OVERFLOWING = -1e15  # a log-likelihood next to which NaN is taken for overflow
_TAIL = 1e-9  # of the prior, in which a likelihood's formula may break down


class Product:
    """Remembers the costly factors from one mesh to the next."""

    def __init__(self, density: Density, likelihoods: Sequence[Likelihood]) -> None:
        if not all(callable(likelihood.loglik) for likelihood in likelihoods):
            raise InputError(
                "A density has no rows, so its log-likelihood must be a function of x."
            )
        self.density, self.likelihoods, self.logs = density, likelihoods, density.memo()
        self._logliks = [Memo(partial(log_likelihood, each)) for each in likelihoods]

    def logliks(self, x: Floats) -> list[Floats]:
        """−inf stands in for NaN, which `check` refuses wherever it could matter."""
        return [np.fmax(memo(x), -inf) for memo in self._logliks]

    def on(self, nodes: Nodes) -> list[Likelihood]:
        """The likelihoods with their values at the nodes in place of their functions."""
        values = (nodes.of(nodes.mesh.continued(each)) for each in self.logliks(nodes.mesh.x))
        return [replace(each, loglik=own) for each, own in zip(self.likelihoods, values)]

    def tempered(self, gammas: Sequence[float] | None = None) -> Step:
        """The step of the likelihoods alone: at these γ, or else those of them whose γ is known."""
        if gammas is None:
            gammas = [each.gamma if each.fixed else each.already for each in self.likelihoods]
        plain = [replace(each, expected=None) for each in self.likelihoods]
        pairs = zip(plain, gammas)
        return Step(
            tuple(tempering.Evidence(each, "", np.zeros(0), gamma) for each, gamma in pairs)
        )

    def tilted(self, terms: Sequence[Term], tilt: Tilt) -> Step:
        """The step of the likelihoods as the solver got them, and a tilt."""
        evidence = tempering.named(self.likelihoods, [np.zeros(0)] * len(self.likelihoods))
        return Step(tuple(evidence), tuple(terms), tilt)

    def survey(self, step: Step, mesh: Mesh) -> Survey:
        """Of the product. Its functions are the step's terms, and then log(q / p)."""
        ratios, values = step.at(mesh.x, self.logliks(mesh.x))
        values = np.concatenate([values, ratios[None]])
        return Survey(self.density.prior, mesh, self.logs(mesh.x) + ratios, values)

    def far_logliks(self, x: Floats) -> list[Floats]:
        return [np.fmax(memo.peek(x), -inf) for memo in self._logliks]

    def far(self, step: Step, x: Floats) -> tuple[Floats, Floats]:
        """The log of the product, and the step's terms, at points outside the mesh."""
        ratios, values = step.at(x, self.far_logliks(x))
        return self.density(x) + ratios, values

    def onto(self, step: Step, survey: Survey) -> Density:
        """The product as a density."""
        if step.evidence:
            x, below = survey.mesh.x, np.cumsum(survey.shares)
            places = np.searchsorted(below, below[-1] * np.array([0.1, 0.5, 0.9]))
            logliks = [values.ravel()[places] for values in self.logliks(x)]
            step = step.witnessed(x.ravel()[places], logliks)
        return self.density.then(step, survey)

    def settled(self, step: Step, mesh: Mesh) -> Survey:
        """Find the product's mass, even if it is zero at every node so far, and resolve it."""
        survey = self.survey(step, mesh)
        if survey.log_mass == -inf:
            self.check(survey)
            mesh = self._search(step, mesh)
        return settle(partial(self.survey, step), mesh)

    def scanned(self, step: Step, mesh: Mesh) -> Survey:
        """The same, after a look for peaks that no node had a trace of."""
        survey = self.settled(step, mesh)
        if survey.unbounded or survey.log_mass == -inf:
            return survey
        mesh, prior = survey.mesh, self.survey(Step(), survey.mesh)
        x = scanning.grid(survey, self._affordable(_FEW))
        if self.density.proper:
            count = _FEW if all(scanning.steep(prior, v) for v in self.logliks(mesh.x)) else _MANY
            x = np.union1d(x, scanning.grid(prior, self._affordable(count)))
        for known, values in zip(self.logliks(mesh.x), self.far_logliks(x)):
            mesh = mesh.cut_at(scanning.spikes(survey.mesh, known, x, values))
        mesh = scanning.beyond(
            mesh, lambda x: self._ratios(step, x) - survey.log_mass, self.density
        )
        return survey if mesh is survey.mesh else self.settled(step, mesh)

    def _ratios(self, step: Step, x: Floats) -> Floats:
        return step.at(x, self.far_logliks(x))[0]

    def _affordable(self, count: int) -> int:
        return count if all(each.vectorized for each in self.likelihoods) else count // 8

    def _search(self, step: Step, mesh: Mesh) -> Mesh:
        wide = mesh.covering(*mesh.axis.limits)
        for _ in range(_SEARCHES + 1):
            survey = self.survey(step, wide)
            if survey.log_mass > -inf:
                x = np.unique(wide.x)
                best = np.searchsorted(x, wide.x.ravel()[survey.shares.argmax()])
                return mesh.reaching(x[max(best - 1, 0) : best + 2].tolist())
            wide = wide.split(np.ones(len(wide), bool), 4)
        x = scanning.grid(self.survey(Step(), mesh), self._affordable(_MOST))
        found = mesh.cut_at(scanning.around(x, np.flatnonzero(self._ratios(step, x) > -inf)[:32]))
        if found is mesh:
            raise InputError(
                f"{tempering.impossible()} If it allows a range so narrow that no point tried fell "
                "into it, bound the support near that."
            )
        return found

    def check(self, survey: Survey) -> None:
        """Refuse NaN or +inf in the bulk of the prior, or next to the mass of the result."""
        mesh = survey.mesh
        for likelihood, memo in zip(self.likelihoods, self._logliks):
            broken = (np.isnan(memo(mesh.x)) & (self.logs(mesh.x) > -inf))[: len(mesh)]
            if not broken.any():
                continue
            order = np.argsort(mesh.x[: len(mesh)], axis=None)
            x, broken = mesh.x.ravel()[order], broken.ravel()[order]
            broken &= ~_overflows(memo(mesh.x).ravel()[order])
            heavy = survey.shares.ravel()[order] > _TAIL * 1e-3
            matters = np.convolve(heavy, np.ones(3), "same") > 0
            if self.density.proper:
                before = (self.logs(mesh.x) + mesh.log_weights).ravel()[order]
                matters |= (before > np.log(_TAIL)) & (np.abs(np.log10(np.abs(x))) < 100)
            if (broken & matters).any() or (survey.log_mass == -inf and not self.density.proper):
                points = x[matters] if matters.any() else x
                likelihood.values({"x": points}, len(points))


def _overflows(values: Floats) -> Flags:
    """Which values, in order of x, lie past the point where a log-likelihood plunged into NaN."""
    known, past = np.flatnonzero(~np.isnan(values)), np.zeros(len(values), bool)
    finite = values[np.isfinite(values)]
    if len(finite):
        past[: known[0]] = finite[0] < _OVERFLOWING
        past[known[-1] + 1 :] = finite[-1] < _OVERFLOWING
    return past
