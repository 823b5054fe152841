"""Look beyond the mesh. Nodes on a finite range can meet facts that no density meets."""

from dataclasses import replace
from math import inf, log

import numpy as np

from leastsurprise.distributions.continuous.axis import HIGH, SIDES
from leastsurprise.distributions.continuous.factors import Step, dot, term_values
from leastsurprise.distributions.continuous.mesh import Mesh
from leastsurprise.distributions.continuous.problem import restarted
from leastsurprise.distributions.continuous.product import Product
from leastsurprise.distributions.continuous.survey import NEGLIGIBLE, Survey
from leastsurprise.distributions.fit import Fit
from leastsurprise.errors import NoDistribution, NotConverged
from leastsurprise.solver.blocks import Floats
from leastsurprise.solver.newton import Unreachable
from leastsurprise.solver.rows import ArrayRows

_MOST_WIDENINGS = 24
_LEAST_MASS = 1e-13  # a second peak with less than this counts as having left
_TINY_PULL = 1e-5  # a multiplier times its term's spread, below which it may be rounding error


def look_out(product: Product, step: Step, mesh: Mesh) -> tuple[list[int], Mesh]:
    """The sides on which the tilt has no finite mass, and a mesh that covers it on the others."""
    if not step.tilt.multipliers.any():
        return [], mesh
    solved_on, escapes = mesh, []
    for side in SIDES:
        if product.density.proper and not _pushes_out(step, mesh.ladder(side)):
            continue
        x, heights = _profile(product, step, solved_on, side)
        if len(x) < 2:
            continue
        rising = np.diff(heights, prepend=heights[0]) > 1e-9 * (1 + np.abs(heights))
        heavy = rising | (heights > log(NEGLIGIBLE))
        capped = mesh.axis.bounded(side) and heights[-1] < heights[-2] - 1e-4
        if heavy[-1] and not capped:
            escapes.append(side)
        elif heavy[1:].any():
            goal = float(x[min(np.flatnonzero(heavy)[-1] + 1, len(x) - 1)])
            mesh = mesh.covering(goal, goal)
    if escapes and product.density.proper:
        mesh = mesh.covering(*map(product.density.mesh.end, SIDES))
    return escapes, mesh


def _pushes_out(step: Step, x: Floats) -> bool:
    """Whether the tilt grows along a tail. If not, the tail is no heavier than it was."""
    if any(each.fact for each in step.evidence):
        return True
    tilt = dot(step.tilt.multipliers, term_values(step.terms, x))
    return bool((tilt > tilt[0]).any())


def _profile(product: Product, step: Step, mesh: Mesh, side: int) -> tuple[Floats, Floats]:
    """Points beyond the mesh, and the log of the mass for a unit of depth, where that is known."""
    x, axis = mesh.ladder(side), mesh.axis
    logs, values = product.far(step, x)
    known = np.isfinite(values[step.tilt.multipliers != 0]).all(axis=0)
    if (logs == -inf).any():  # if the prior's formula underflows, that says nothing of its tail
        known &= product.density.prior.known(x)
    heights = logs + np.log(np.abs(x - axis.anchors[side]))  # the step is normalised
    return x[known], heights[known]


def without_noise(fit: Fit) -> Fit | None:
    """The fit without the constraints whose multipliers may be rounding error, if it has any.

    The normal has the moments 0, 1, 0 and 3, but the least error in the last two multipliers can
    send the tilt to infinity far out.
    """
    constraints, found = fit.demands.constraints, fit.projection
    sizes = np.abs(constraints.apply(_deviations(fit))).sum(axis=1)
    kept = np.flatnonzero(~(np.abs(found.multipliers) * sizes < _TINY_PULL))
    if len(kept) == np.count_nonzero(found.multipliers):
        return None
    try:
        rest = restarted(
            fit.rows(), constraints.subset(kept, fit.features.width), found.finite[kept]
        )
    except (Unreachable, NotConverged):
        return None
    multipliers, finite = np.zeros((2, len(constraints)))
    multipliers[kept], finite[kept] = rest.multipliers, rest.finite
    return fit.amended(replace(rest, multipliers=multipliers, finite=finite, spreads=found.spreads))


def _deviations(fit: Fit) -> Floats:
    """Each term less its mean, times each node's weight."""
    rows = fit.rows()
    assert isinstance(rows, ArrayRows) and fit.weights is not None
    return np.asarray((rows.whole.dense() - fit.projection.means).T * fit.weights)


class Flight:
    """Gives mass that runs off the mesh more room, until it is plain that no amount is enough."""

    def __init__(self, product: Product) -> None:
        self._product, self._rounds, self._pulls = product, 0, np.zeros(1)
        self._sides: list[int] = []
        self._spreading = self._steady = False
        self._depth, self._solved_on = log(5), product.density.mesh

    @property
    def certain(self) -> bool:
        """Whether the mass is still running, after following the mesh out several times."""
        return bool(self._sides) and self._rounds > 2 and self._steady

    def land(self) -> None:
        self._sides = []

    def after(self, sides: list[int], fit: Fit, step: Step, mesh: Mesh) -> Mesh:
        """The next mesh, after a fit whose tilt has no finite mass on these sides."""
        assert fit.weights is not None
        x, axis = fit.source.columns.numbers("x"), mesh.axis
        outer = np.zeros(len(x), bool)
        for side in sides:
            distances = np.log(np.abs(x - axis.anchors[side]))
            last = distances[x.argmax() if side == HIGH else x.argmin()]
            outer |= (np.abs(distances - last) < 0.5) & ((x > axis.centre) == side)
        mass, deviations = float(fit.weights[outer].sum()), np.abs(_deviations(fit))
        carries = (deviations[:, outer].sum(axis=1) > 1e-6 * deviations.sum(axis=1)).any()
        self._sides, self._spreading, self._rounds = sides, mass > 1e-3, self._rounds + 1
        spent = all(map(mesh.exhausted, sides)) or self._rounds > _MOST_WIDENINGS
        finer = mesh if self._spreading else self._resolved(step, sides, mesh)
        self._steady = self._spreading or (finer is mesh and self._has_limit(step, mesh))
        if spent or (self.certain and carries and mass < _LEAST_MASS):
            raise self.error(mesh)
        self._solved_on, self._pulls = finer, step.tilt.multipliers
        return self._widened()

    def retreat(self) -> Mesh | None:
        """A mesh that is widened less, if the solver failed on the last one and that may help."""
        if not self._sides or self._spreading or self._depth < 0.5:
            return None
        self._depth /= 2
        return self._widened()

    def _widened(self) -> Mesh:
        mesh = self._solved_on
        depth = log(4) * 2 ** max(self._rounds - 2, 0) if self._spreading else self._depth
        for side in self._sides:
            stride = mesh.axis.stride(side, mesh.end(side)) if mesh.axis.bounded(side) else 0.0
            mesh = mesh.widened(side, max(depth, stride))
        return mesh

    def _resolved(self, step: Step, sides: list[int], mesh: Mesh) -> Mesh:
        """Finer where the mass stays, since mass can also run for want of nodes there."""
        logs = self._product.survey(step, mesh).raw.copy()
        order = np.argsort(mesh.x[: len(mesh)], axis=None)
        for side in sides:
            inward = order[::-1] if side == HIGH else order
            trough = np.argmax(np.diff(logs.flat[inward]) > 0)
            logs.flat[inward[:trough]] = -inf
        body = Survey(self._product.density.prior, mesh, logs)
        return mesh.split(body.errors > 1e-6, 4)

    def _has_limit(self, step: Step, mesh: Mesh) -> bool:
        """Whether the tilt has a finite mass without the multipliers that are dying away.

        If it has not, it must turn down further out, and there may be a last peak before that.
        """
        pulls = step.tilt.multipliers
        lasting = np.where(np.abs(pulls) > 0.7 * np.abs(self._pulls), pulls, 0.0)
        limit = replace(step, tilt=replace(step.tilt, multipliers=lasting))
        return not look_out(self._product, limit, mesh)[0]

    def error(self, mesh: Mesh) -> NoDistribution:
        return runs_away(self._sides, mesh, self._product.density.proper, self._spreading)


def _ends(sides: list[int], mesh: Mesh) -> str:
    return " and ".join(f"{mesh.axis.support[side]:g}" for side in sides)


def improper(sides: list[int], mesh: Mesh) -> NoDistribution:
    return NoDistribution(
        f"The result has no finite integral: its mass does not die away toward {_ends(sides, mesh)}"
        ", as far as floating point can follow it. Bound the support, or give a prior that falls "
        "off faster there."
    )


def runs_away(sides: list[int], mesh: Mesh, proper: bool, spreading: bool) -> NoDistribution:
    """Say that the optimum is only approached."""
    where = _ends(sides, mesh)
    remedy = "Bound the support, or give a prior" + (" with a lighter tail." if proper else ".")
    if spreading:
        return NoDistribution(
            f"No density is the least surprising: nothing stops the mass from spreading toward "
            f"{where}, so there is always a wider one that assumes less. {remedy} A fact about "
            "the spread, such as sd(x) = 1, can do it too."
        )
    return NoDistribution(
        f"No density is the least surprising: the facts are met ever more cheaply by ever less "
        f"mass ever further toward {where}, and in the limit they no longer hold. {remedy}"
    )
