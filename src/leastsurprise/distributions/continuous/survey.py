"""Integrate a density and some functions over a mesh, and improve the mesh until that is exact."""

from collections.abc import Callable
from functools import cached_property
from math import inf, log, nan

import numpy as np

from leastsurprise.distributions.continuous.axis import HIGH, SIDES
from leastsurprise.distributions.continuous.mesh import Mesh
from leastsurprise.distributions.continuous.prior import Prior
from leastsurprise.distributions.continuous.rules import COARSE, FINE
from leastsurprise.solver.blocks import Flags, Floats

NEGLIGIBLE = 3e-13  # of an integral, for each factor of e beyond the last panel
_TOLERANCE = 1e-11  # of an integral, in each panel
_MANY_PANELS = 150  # beyond this the tolerance eases, since the function is rough or noisy
_MOST_PANELS = 10_000
_MOST_ROUNDS = 250
_LARGEST_LOG = 1e100  # no log density with a peak comes near this
_EPSILON = float(np.finfo(float).eps)


class Survey:
    """A log density, which need not be normalised, and some functions, at a mesh's nodes.

    The integrands are the density, and then the density times each function less its mean.

    Attributes
    ----------
    shares : array
        The probability that each node stands for. Each rule's sum to about 1.
    """

    def __init__(
        self, prior: Prior, mesh: Mesh, logs: Floats, values: Floats | None = None
    ) -> None:
        self.prior, self.mesh, self.raw, self.logs = prior, mesh, logs, mesh.continued(logs)
        self.values = np.zeros((0, *logs.shape)) if values is None else mesh.continued(values)
        weighted = self.logs + mesh.log_weights
        top = float(weighted[:, FINE].max())
        self.shares = (
            np.exp(np.minimum(weighted - top, 300)) if top > -inf else np.zeros(logs.shape)
        )
        mass = float(self.shares[:, FINE].sum())
        self.shares /= mass or 1.0
        self.log_mass = top + log(mass) if mass else -inf

    @cached_property
    def _present(self) -> Floats:
        """The functions where there is mass, and 0 elsewhere."""
        return np.where(self.shares > 0, self.values, 0.0)

    @cached_property
    def _means(self) -> Floats:
        return np.asarray((self._present[..., FINE] * self.shares[:, FINE]).sum(axis=(1, 2)))

    @cached_property
    def _parts(self) -> Floats:
        """What each node adds to each integral, as a share of the integral's size."""
        means = self._means[:, None, None]
        parts = (self._present - means) * self.shares
        sizes = np.abs(parts[..., FINE]).sum(axis=(1, 2), keepdims=True) + 1e-4 * np.abs(means)
        parts = np.where(np.isfinite(sizes) & (sizes > 0), parts / sizes, 0.0)
        return np.concatenate([self.shares[None], parts])

    @cached_property
    def _tails(self) -> list[tuple[Floats, Floats]]:
        """By side: each integrand at the last node, for a unit of depth, and how fast it decays."""
        mesh, found = self.mesh, []
        for side in SIDES:
            row = mesh.outermost(side)
            nodes = [FINE.stop - 1 if side == HIGH else FINE.start, (FINE.start + FINE.stop) // 2]
            distances = mesh.log_distances[row, nodes]
            per_depth = np.exp(distances - mesh.log_weights[row, nodes])
            outer, inner = (np.abs(self._parts[:, row, nodes]) * per_depth).T
            heights = self.logs[row, nodes] + distances
            falls = np.log(inner / outer)
            falls[0] = heights[1] - heights[0]  # known even where the shares underflow
            found.append((outer, np.nan_to_num(falls / abs(distances[0] - distances[1]), nan=inf)))
        return found

    def decay(self, side: int) -> float:
        """The power of the distance at which the mass falls off at a side's end."""
        return float(self._tails[side][1][0])

    def open(self, side: int) -> Flags:
        """Which integrals may have something left beyond a side's last panel."""
        outer, decay = self._tails[side]
        left = outer > NEGLIGIBLE
        left[0] |= decay[0] < 0
        return left

    @property
    def leftover(self) -> float:
        """About the most that any integral has beyond the mesh."""
        bare = (side for side in SIDES if side not in self.mesh.caps)
        return max((float(self._tails[side][0].max()) for side in bare), default=0.0)

    @property
    def matters(self) -> Flags:
        """The panels that add anything to any integral."""
        return np.asarray(np.abs(self._parts[:, : len(self.mesh)]).max(axis=(0, 2)) > 1e-18)

    @property
    def running(self) -> bool:
        """Whether nearly all the mass is in a last panel, and rising toward its end."""
        return any(
            self.decay(side) < 0
            and self.shares[self.mesh.outermost(side), FINE].sum() > 0.9
            and not self.mesh.at_limit(side)
            for side in SIDES
        )

    @property
    def unbounded(self) -> list[int]:
        """The sides on which the density itself has no finite integral."""
        if self.log_mass > _LARGEST_LOG:
            return [int(self.mesh.x.ravel()[self.shares.argmax()] > self.mesh.axis.centre)]
        return [side for side in SIDES if self.endless[side][0]]

    @cached_property
    def endless(self) -> list[Flags]:
        """By side: which integrals have not converged where floating point gives out."""
        mesh, found = self.mesh, []
        fading = (self.raw == -inf).any() and self.prior.fading(mesh.x)
        for side in SIDES:
            outer, decay = self._tails[side]
            stuck = np.zeros(len(outer), bool)
            if side in mesh.caps:
                # A cap continues logarithms exactly, but it would tame a power that diverges.
                stuck = (decay < 1e-3) & (decay[0] - decay > 0.04) & (outer > 1e-9)
                stuck[0] = (decay[0] < 1e-4 and outer[0] > 0) or self.shares[mesh.cap_rows(side)][
                    -1
                ].sum() > 1e-9
            elif mesh.at_limit(side) and not mesh.axis.bounded(side):
                stuck = outer > 1e-9
            if np.any(fading):
                lost = fading & ((mesh.x > mesh.axis.centre) == side)
                stuck |= np.abs(self._parts[:, lost]).sum(axis=1) > 1e-6
            found.append(stuck)
        return found

    @cached_property
    def means(self) -> Floats:
        """Of the functions: infinite if one tail diverges, and NaN if two do in opposite ways."""
        means = self._means.copy()
        for side, stuck in zip(SIDES, self.endless):
            if stuck[1:].any():
                alive = np.flatnonzero(self.shares[: len(self.mesh), FINE].any(axis=1))
                last = self._present[:, alive[-side], FINE].sum(axis=1)
                means[stuck[1:]] += np.where(last == 0, nan, np.copysign(inf, last))[stuck[1:]]
        return means

    def spreads(self, matrix: Floats) -> Floats:
        """The standard deviation of some linear combinations of the first functions."""
        gaps = (self._present[..., FINE] - self._means[:, None, None]) * np.sqrt(
            self.shares[:, FINE]
        )
        gaps = np.nan_to_num(gaps.reshape(len(gaps), -1), posinf=0.0, neginf=0.0)
        return np.asarray(np.linalg.norm(matrix @ gaps[: matrix.shape[1]], axis=1))

    @cached_property
    def _finite(self) -> Flags:
        return np.asarray(~(self.endless[0] | self.endless[1]))

    @cached_property
    def errors(self) -> Floats:
        """By panel: the most by which the rules disagree, beyond what rounding explains."""
        count = len(self.mesh)
        parts = self._parts[self._finite, :count]
        coarse, fine = parts[..., COARSE], parts[..., FINE]
        gaps = np.abs(coarse.sum(axis=2) - fine.sum(axis=2))
        noise = 4 * _EPSILON * np.abs(np.where(self.shares > 0, self.logs, 0.0))[:count, FINE]
        return np.asarray((gaps - (np.abs(fine) * noise).sum(axis=2)).max(axis=0, initial=0.0))

    @property
    def error(self) -> float:
        """Of the worst integral. Panels that cannot be divided count for at most their mass."""
        masses = self.shares[: len(self.mesh), COARSE].sum(axis=1)
        capped = np.where(self.mesh.room < 2, np.minimum(self.errors, masses), self.errors)
        return float(np.linalg.norm(capped))

    def _peaks(self) -> Flags:
        """The panels where a peak that matters could hide between the nodes."""
        count = len(self.mesh)
        heights = self.logs[:count, FINE] - self.log_mass
        best, rows = heights.argmax(axis=1), np.arange(count)
        tops = heights[rows, best]
        beside = heights[rows[:, None], np.clip(best[:, None] + [-1, 1], 0, heights.shape[1] - 1)]
        drops = tops - np.where(beside > -inf, beside, inf).min(axis=1)
        # Of a panel's highest node at its edge, ask whether the next panel goes on rising.
        further = np.where(best == 0, np.append(-inf, heights[:-1, -2]), -inf)
        further = np.where(best == heights.shape[1] - 1, np.append(heights[1:, 1], -inf), further)
        hopes = tops + drops + np.log(np.diff(self.mesh.edges))
        return np.asarray((drops > 5) & (further <= tops) & (hopes > log(_TOLERANCE)))

    def refined(self) -> Mesh:
        """The mesh with its inexact panels divided; itself if there are none."""
        busy = np.count_nonzero(self.shares[: len(self.mesh)].sum(axis=1) > 1e-7)
        tolerance = _TOLERANCE * max(1.0, busy / _MANY_PANELS) ** 4
        rough = (self.errors > tolerance) | self._peaks()
        return self.mesh.split(rough, 4 if self.errors.max() > 1e-7 else 2)

    def extended(self, mesh: Mesh) -> Mesh:
        """The given mesh, which has the same ends as this one, carried on into open tails."""
        for side in SIDES:
            if not (left := self.open(side) & self._finite).any():
                continue
            outer, decay = (part[left] for part in self._tails[side])
            needed = np.where(decay > 0, np.log(30 * outer / NEGLIGIBLE) / decay, inf).max()
            stride = mesh.axis.stride(side, mesh.end(side))
            mesh = mesh.widened(side, float(np.clip(needed, 0.25, stride)))
        return mesh


def settle(
    survey_on: Callable[[Mesh], Survey],
    mesh: Mesh,
    rounds: int = _MOST_ROUNDS,
    outward: bool = True,
) -> Survey:
    """Improve the mesh until nothing is left to improve, or the density has no finite mass."""
    survey = survey_on(mesh)
    for _ in range(rounds):
        if survey.log_mass == -inf or survey.unbounded or len(survey.mesh) > _MOST_PANELS:
            break
        better = survey.mesh if outward and survey.running else survey.refined()
        better = survey.extended(better) if outward else better
        if better is survey.mesh:
            break
        survey = survey_on(better)
    return survey
