"""A mixture of normals with heavy tails: the proposal for both moves and importance sampling.

Each component is drawn now and then at a larger scale, which keeps the weights bounded where the
posterior's tails are heavier than its fit.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import special
from scipy.stats import qmc

from leastsurprise.solver.blocks import Floats

Labels = NDArray[np.intp]

_SMALL = 0.04


@dataclass(frozen=True)
class Tails:
    """The scales at which a component is drawn, and how often."""

    scales: tuple[float, ...]
    shares: tuple[float, ...]


NORMAL = Tails((1.0,), (1.0,))
GUARDED = Tails((1.0, 1.5, 3.0), (30 / 32, 3 / 64, 1 / 64))
HEAVY = Tails((1.0, 1.4, 2.0, 4.0), (10 / 16, 4 / 16, 3 / 32, 1 / 32))


@dataclass(frozen=True)
class Mixture:
    """Component k is means[k] + scale · factors[k] · z. A *part* is a component at one scale."""

    shares: Floats
    means: Floats
    factors: Floats  # lower triangular
    tails: Tails = NORMAL

    def log_parts(self, points: Floats) -> Floats:
        """Return parts × points: the log of each part's share times its density."""
        squares = np.empty((len(self.shares), len(points)))
        for k in range(len(self.shares)):
            white = self.whiten(points, k)
            squares[k] = np.einsum("ij,ij->i", white, white)
        exponents = squares[:, None] * (-0.5 / np.square(self.tails.scales))[:, None]
        parts: Floats = exponents.reshape(-1, len(points)) + self._log_heights[:, None]
        return parts

    def log_density(self, points: Floats) -> Floats:
        return memberships(self.log_parts(points))[1]

    def levelled(self) -> "Mixture":
        """Return this mixture with its small components drawn more often than their due."""
        shares = np.maximum(self.shares, min(_SMALL, 0.5 / len(self.shares)))
        return replace(self, shares=shares / shares.sum())

    def groups(self, points: Floats) -> Floats:
        """Return components × points: how much each point belongs to each component."""
        members = memberships(self.log_parts(points))[0]
        by_component: Floats = members.reshape(len(self.shares), -1, len(points)).sum(1)
        return by_component

    def log_ratios(self, points: Floats) -> Floats:
        """Return what to add to a target's log density to weigh one set of `spread_evenly`.

        That is minus the log density, and a regression adjustment that makes each scale hold
        exactly its share (Owen and Zhou 2000). It removes the noise that the tails add.
        """
        members, log_density = memberships(self.log_parts(points))
        by_scale = members.reshape(len(self.shares), -1, len(points)).sum(0)[1:]
        held = by_scale.mean(1)
        centred = by_scale - held[:, None]
        slopes = np.linalg.lstsq(centred @ centred.T / len(points), self.tails.shares[1:] - held)[0]
        ratios: Floats = np.log(np.maximum(1 + slopes @ centred, 0.1)) - log_density
        return ratios

    def whiten(self, points: Floats, component: int) -> Floats:
        white: Floats = (points - self.means[component]) @ self._inverses[component].T
        return white

    def component(self, parts: Labels) -> Labels:
        return parts // len(self.tails.scales)

    def parts_at(self, uniforms: Floats) -> Labels:
        """Turn uniform numbers into parts, each as often as its share."""
        return np.cumsum(self._part_shares)[:-1].searchsorted(uniforms, side="right")

    def offsets(self, parts: Labels, normals: Floats) -> Floats:
        """Turn standard normal rows into departures from the means of their parts."""
        scaled: Floats = normals * np.array(self.tails.scales)[parts % len(self.tails.scales), None]
        components = self.component(parts)
        for k, factor in enumerate(self.factors):
            own = np.flatnonzero(components == k)
            scaled[own] = scaled[own] @ factor.T
        return scaled

    def spread_evenly(self, size: int, rng: np.random.Generator, matched: bool = False) -> Floats:
        """Draw a power of two of points, as scrambled Sobol points and their mirror images.

        Each point follows the mixture, but together they cover it far more evenly than
        independent draws, and each mirrored pair cancels the posterior's skew. If `matched`,
        the commonest part's covariance is made exact: a slight bias, for a far sharper refit.
        """
        cube = qmc.Sobol(self.means.shape[1] + 1, rng=rng).random(size // 2) + 2.0**-31
        parts = self.parts_at(cube[:, 0])
        normals = special.ndtri(cube[:, 1:])
        core = parts == self._part_shares.argmax()
        if matched and core.sum() > 10 * normals.shape[1]:
            factor = np.linalg.cholesky(normals[core].T @ normals[core] / core.sum())
            normals[core] = normals[core] @ np.linalg.inv(factor).T
        offsets = self.offsets(parts, normals)
        centres = self.means[self.component(parts)]
        return np.vstack([centres + offsets, centres - offsets])

    def replicated(self, sets: int, size: int, rng: np.random.Generator) -> Floats:
        """Stack independent sets of evenly spread points."""
        return np.vstack([self.spread_evenly(size, rng) for _ in range(sets)])

    @cached_property
    def _inverses(self) -> Floats:
        return np.asarray(np.linalg.inv(self.factors), dtype=float)

    @cached_property
    def _part_shares(self) -> Floats:
        return np.outer(self.shares, self.tails.shares).ravel()

    @cached_property
    def _log_heights(self) -> Floats:
        log_volumes = np.log(np.diagonal(self.factors, axis1=1, axis2=2)).sum(1)
        widths = self.means.shape[1] * np.log(np.sqrt(2 * np.pi) * np.array(self.tails.scales))
        heights: Floats = np.log(self._part_shares) - np.add.outer(log_volumes, widths).ravel()
        return heights


def standard_normal(dimensions: int) -> Mixture:
    """The prior, in the chart of scores."""
    return Mixture(np.ones(1), np.zeros((1, dimensions)), np.eye(dimensions)[None])


def memberships(log_parts: Floats) -> tuple[Floats, Floats]:
    """Return each part's probability given each point, and the points' log density."""
    top = log_parts.max(0)
    heights = np.exp(np.maximum(log_parts - top, -100))  # denormal numbers are slow
    total = heights.sum(0)
    return heights / total, top + np.log(total)
