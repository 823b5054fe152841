"""Test a proof that facts conflict on the nodes against the whole interval."""

from collections.abc import Callable, Sequence
from functools import partial
from math import inf

import numpy as np

from leastsurprise.distributions import tempering
from leastsurprise.distributions.continuous import placing
from leastsurprise.distributions.continuous.axis import FEWEST_FLOATS, SIDES
from leastsurprise.distributions.continuous.factors import dot, term_values
from leastsurprise.distributions.continuous.mesh import Mesh
from leastsurprise.distributions.continuous.problem import Crowded, Shortfall
from leastsurprise.distributions.continuous.product import Product
from leastsurprise.distributions.continuous.verdict import only_points
from leastsurprise.errors import Infeasible, NotConverged
from leastsurprise.facts.claims import Limit
from leastsurprise.solver.blocks import Floats

_MOST_EXCHANGES = 30
_MOST_PEAKS = 40
_FEW_PANELS = 32
_ZOOM = np.linspace(0, 1, 33)


class Rescue:
    """Too few nodes can be why facts fail, so it adds them until a failure is beyond doubt.

    Attributes
    ----------
    hopeful : bool
        False once a proof has held everywhere, so that the next solve should word it.
    """

    def __init__(self, product: Product, limits: Sequence[Limit]) -> None:
        self._product, self._limits = product, limits
        self._exchanges = self._enrichments = 0
        self.hopeful = True

    def after(self, error: Exception, mesh: Mesh) -> Mesh:
        """The mesh on which to try again. Raises the error if there is no use in that."""
        if isinstance(error, Shortfall):
            self._exchanges += 1
            outward = self._exchanges <= _MOST_EXCHANGES // 2
            better = _loopholes(partial(self._excess, error), mesh, outward)
            if better is not mesh and self._exchanges < _MOST_EXCHANGES:
                return better
            self.hopeful = False
            return mesh.split(np.ones(len(mesh), bool), 4 if len(mesh) < 100 else 2)  # for ranges
        stalled = isinstance(error, NotConverged) and self.hopeful
        if stalled and self._enrichments == 1 and len(mesh) < _FEW_PANELS:
            return mesh.split(np.ones(len(mesh), bool), 4)  # mass can crowd for want of nodes
        self._enrichments += 1
        if stalled and self._enrichments == 1:
            return placing.from_facts(self._limits, mesh)  # the prior may be on another scale
        if isinstance(error, Crowded):
            raise only_points() from None
        if not self.hopeful or self._enrichments > placing.ENRICHMENTS:
            raise _qualified(error, mesh) if isinstance(error, Infeasible) else error from None
        return placing.enriched(mesh, self._limits, self._enrichments)

    def _excess(self, proof: Shortfall, x: Floats) -> Floats:
        product = self._product
        evidence = tempering.named(product.likelihoods, product.far_logliks(x))
        excess = dot(proof.direction, term_values(proof.terms, x, evidence)) - proof.floor
        allowed = product.density(x) > -inf
        if (offset := tempering.offset_of(evidence)) is not None:
            allowed &= offset > -inf
        return np.where(allowed & (excess < inf), excess, -inf)


def _loopholes(excess: Callable[[Floats], Floats], mesh: Mesh, outward: bool) -> Mesh:
    """The mesh with nodes where the proof fails, which is where `excess` is not negative."""
    x = np.unique(mesh.x)
    heights = np.pad(excess(x), 1, constant_values=-inf)
    peaks = np.flatnonzero((heights[1:-1] > heights[:-2]) & (heights[1:-1] >= heights[2:]))
    peaks = peaks[np.argsort(-heights[peaks + 1])[:_MOST_PEAKS]]
    low, high = x[np.maximum(peaks - 1, 0)], x[np.minimum(peaks + 1, len(x) - 1)]
    tops, best = _climb(excess, low, high)
    gaps = np.maximum((high - low) / 8, 4 * FEWEST_FLOATS * np.spacing(np.abs(tops)))
    better = mesh.cut_at(np.append((tops - gaps)[best >= 0], (tops + gaps)[best >= 0]))
    for side in SIDES if outward else ():
        ladder = mesh.ladder(side)
        if (beyond := np.flatnonzero(excess(ladder) >= 0)).size:
            goal = float(ladder[min(beyond[0] + 8, len(ladder) - 1)])
            better = better.covering(goal, goal)
    return better


def _climb(excess: Callable[[Floats], Floats], low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """The place and height of the peak in each bracket."""
    rows = np.arange(len(low))
    for _ in range(6):
        points = low[:, None] + (high - low)[:, None] * _ZOOM
        heights = excess(points.ravel()).reshape(points.shape)
        best = heights.argmax(axis=1)
        low = points[rows, np.maximum(best - 1, 0)]
        high = points[rows, np.minimum(best + 1, len(_ZOOM) - 1)]
    return points[rows, best], heights[rows, best]


def _qualified(error: Infeasible, mesh: Mesh) -> Infeasible:
    """Say that a range in the message was measured on a finite part of an infinite interval."""
    if all(mesh.axis.bounded(side) for side in SIDES) or "can only" not in str(error):
        return error
    low, high = (mesh.axis.support[s] if mesh.axis.bounded(s) else mesh.end(s) for s in SIDES)
    note = f"That range is for x from {low:.3g} to {high:.3g}, but the conflict holds everywhere."
    return Infeasible(f"{error}\n{note}", error.conflict)
