"""Where the tails of `mean_bottom` and `mean_top` end, which on a density is between the nodes.

Once its edge is fixed, a tail's mean is linear. The non-linear solver finds the edges to within a
node, and Broyden's method then moves each to the quantile of the density that it leads to.
"""

from collections.abc import Sequence

import numpy as np

from leastsurprise.distributions.continuous import landmarks
from leastsurprise.distributions.continuous.density import Density
from leastsurprise.distributions.continuous.mesh import Mesh
from leastsurprise.distributions.continuous.nodes import Place
from leastsurprise.distributions.continuous.statistics import Statistics
from leastsurprise.distributions.fit import Fit
from leastsurprise.facts.claims import Limit
from leastsurprise.facts.source import Table
from leastsurprise.facts.tree import Number, Op
from leastsurprise.solver.blocks import Floats

_CLOSE = 1e-8  # of a tail's depth. The error in its mean is about the square of this


class TailEdges:
    """`values` is empty until `begin`, and then holds the edge of each tail."""

    def __init__(self, limits: Sequence[Limit]) -> None:
        origins = (o for limit in limits for o, _ in limit.statistic.words() if o.is_tail)
        places = (
            Place(o.expressions[0], o.scope, 1 - o.share if o.word == "mean_top" else o.share)
            for o in origins
        )
        self.places = [place for place in dict.fromkeys(places) if 0 < place.share < 1]
        self._edges = self._units = np.zeros(0)
        self._slopes = -np.eye(len(self.places))
        self._last: tuple[Floats, Floats] | None = None
        self._notes: tuple[str, ...] = ()

    @property
    def values(self) -> dict[Place, float]:
        return dict(zip(self.places, self._edges.tolist()))

    @property
    def waiting(self) -> bool:
        return len(self._edges) < len(self.places)

    def begin(self, fit: Fit) -> None:
        """Take the edges from a solution on nodes."""
        table, self._notes = Table(fit.source.columns, fit.weights), fit.notes
        self._edges = np.array([table.quantile(*place) for place in self.places])
        units = []
        for place, edge in zip(self.places, self._edges):
            values, shares = table.values(place.expression, place.scope)
            units.append(np.average(np.abs(values - edge), weights=shares) or 1.0)
        self._units = np.array(units)

    def cut(self, mesh: Mesh) -> Mesh:
        """With the edges among the mesh's own."""
        tests = [Op("<", (p.expression, Number(edge))) for p, edge in self.values.items()]
        return mesh.reaching(landmarks.breaks(tests, mesh))

    def hold(self, density: Density, fit: Fit) -> bool:
        """Whether the edges are this density's quantiles. If they are not, they move."""
        if not self.places:
            return True
        statistics = Statistics(density)
        found = np.array([statistics.quantile(*place) for place in self.places])
        gaps = (found - self._edges) / self._units
        if (np.abs(gaps) <= _CLOSE + 64 * np.spacing(np.abs(found)) / self._units).all():
            fit.notes = self._notes
            return True
        if self._last is not None:
            moved, changed = (self._edges - self._last[0]) / self._units, gaps - self._last[1]
            self._slopes += np.outer(changed - self._slopes @ moved, moved) / (moved @ moved)
        self._last = (self._edges, gaps)
        step = np.linalg.lstsq(self._slopes, -gaps)[0]
        self._edges = self._edges + self._units * step / max(1.0, 2 * np.abs(step).max())
        return False

    def retreat(self) -> bool:
        """Go back half way, after edges at which the facts cannot hold. False if none moved."""
        if self._last is not None:
            self._edges = (self._edges + self._last[0]) / 2
        return self._last is not None
