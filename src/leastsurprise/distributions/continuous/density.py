"""A density: a prior times the steps of a chain of updates, with a mesh that integrates it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import inf

import numpy as np

from leastsurprise.distributions.continuous.factors import Memo, Step
from leastsurprise.distributions.continuous.mesh import Mesh
from leastsurprise.distributions.continuous.prior import Prior
from leastsurprise.distributions.continuous.survey import Survey, settle
from leastsurprise.errors import InputError
from leastsurprise.solver.blocks import Floats

_STRAY_MASS = 1e-8
ROUGHEST = 1e-5  # the largest error of an integral that is still an answer


@dataclass(frozen=True, eq=False)
class Density:
    """It keeps its values at the nodes, so the steps run again only for nodes that are new.

    Attributes
    ----------
    logs : array
        The log density at the mesh's nodes.
    shift : float
        What normalises it.
    """

    prior: Prior
    steps: tuple[Step, ...]
    shift: float
    mesh: Mesh
    logs: Floats

    @classmethod
    def of(cls, prior: Prior) -> "Density":
        """The prior before any update; normalised, if it is proper."""
        mesh = prior.first_mesh()
        if prior.source is None:
            shift = -float(np.log(np.diff(prior.support)[0])) if prior.proper else 0.0
            return cls(prior, (), shift, mesh, np.full(mesh.x.shape, shift))
        logs = Memo(prior)

        def survey_on(mesh: Mesh) -> Survey:
            return Survey(prior, mesh, logs(mesh.x))

        found = settle(survey_on, mesh)
        if prior.whole and abs(found.log_mass) > 1e-9:  # a narrow part was missed
            marks = prior.quantiles(np.linspace(0, 1, 258)[1:-1])
            found = settle(survey_on, found.mesh.cut_at(marks))
        _check_prior(prior, found)
        return cls(prior, (), -found.log_mass, found.mesh, found.raw - found.log_mass)

    @property
    def proper(self) -> bool:
        return self.prior.proper or bool(self.steps)

    def __call__(self, x: Floats) -> Floats:
        """The log density at a vector of points in the support."""
        logs = self.prior(x) + self.shift
        for step in self.steps:
            logs += step(x)
        return np.where(logs < inf, logs, -inf)

    def memo(self) -> Memo:
        return Memo(self, self.mesh.x, self.logs)

    def then(self, step: Step, survey: Survey) -> "Density":
        """This density times one more step, of which product the survey was taken."""
        steps, shift = (*self.steps, step), self.shift - survey.log_mass
        return Density(self.prior, steps, shift, survey.mesh, survey.raw - survey.log_mass)

    def survey(
        self, functions: Callable[[Floats], Floats] | None = None, breaks: Sequence[float] = ()
    ) -> Survey:
        """Integrate some functions of x, which may jump or bend at the breaks."""
        logs = self.memo()

        def survey_on(mesh: Mesh) -> Survey:
            return Survey(self.prior, mesh, logs(mesh.x), functions(mesh.x) if functions else None)

        mesh = self.mesh.reaching(breaks)
        found = settle(survey_on, mesh)
        if abs(found.log_mass) < _STRAY_MASS:
            return found
        # Mass that turns up only now, further out than the update looked, is rounding noise.
        found = settle(survey_on, mesh, outward=False)
        if max(abs(found.log_mass), found.leftover) > ROUGHEST:
            raise InputError(
                "This depends on a far tail, where the log-likelihood or the prior rises again. "
                "If its formula breaks down there, bound the support; if not, widen the prior."
            )
        return found


def _check_prior(prior: Prior, found: Survey) -> None:
    if found.log_mass == -inf:
        raise InputError(f"The prior has no mass in the support {prior.support}.")
    endless = bool(found.unbounded)
    if endless or found.error > ROUGHEST or (prior.whole and abs(found.log_mass) > 10 * ROUGHEST):
        total = "does not converge" if endless else f"comes to {np.exp(found.log_mass):.6g}"
        raise InputError(
            f"The prior's density cannot be integrated in floating point: its integral {total}. "
            "Bound it with support=, or rescale the variable."
        )
