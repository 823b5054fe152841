"""A mesh's Gauss nodes as the rows of a table, which is all that the solver knows of a density."""

from collections.abc import Mapping
from math import isnan
from typing import NamedTuple

import numpy as np

from leastsurprise.distributions.continuous.mesh import Mesh
from leastsurprise.distributions.continuous.rules import COARSE
from leastsurprise.facts.columns import Columns
from leastsurprise.facts.features import Features
from leastsurprise.facts.source import Table
from leastsurprise.facts.terms import Scope
from leastsurprise.facts.tree import Node
from leastsurprise.solver.blocks import Dense, Flags, Floats
from leastsurprise.solver.rows import ArrayRows


class Place(NamedTuple):
    """A quantile of an expression."""

    expression: Node
    scope: Scope
    share: float


class Nodes(Table):
    """Some rows of a mesh, weighted by a density.

    Parameters
    ----------
    logs : array
        The log density at the mesh's nodes.
    panels : array of bool
        The rows of the mesh to use.
    focus : array
        The shares of the best guess at the answer, which is where pivots belong.
    edges : mapping
        Where tails end, if that is settled.
    """

    def __init__(
        self,
        mesh: Mesh,
        logs: Floats,
        panels: Flags,
        focus: Floats | float,
        edges: Mapping[Place, float],
    ) -> None:
        self.mesh, self.panels, self.edges = mesh, panels, edges
        columns = Columns({"x": self.of(mesh.x)})
        super().__init__(columns, log_prior=self.of(mesh.continued(logs) + mesh.log_weights))
        weights = self.of(np.broadcast_to(focus, logs.shape)) + 1e-300
        self._focus = weights if self.alive is None else weights * self.alive

    def of(self, values: Floats) -> Floats:
        """From an array over the mesh to one value a row."""
        return values[self.panels, COARSE].ravel()

    def pivot(self, node: Node, scope: Scope) -> float:
        median = Table(self.columns, self._focus).quantile(node, scope, 0.5)  # means may not exist
        return 0.0 if isnan(median) else median

    def quantile(self, node: Node, scope: Scope, share: float) -> float:
        place = Place(node, scope, share)
        return self.edges[place] if place in self.edges else super().quantile(*place)

    def rows(self, features: Features) -> ArrayRows:
        rows = super().rows(features)
        for block in rows.whole.blocks if self.mesh.caps else ():
            if isinstance(block, Dense) and not block.binary:
                whole = np.zeros((block.width, len(self.panels), COARSE.stop))
                whole[:, self.panels] = block.values.T.reshape(block.width, -1, COARSE.stop)
                block.values[:] = (
                    self.mesh.continued(whole)[:, self.panels].reshape(block.width, -1).T
                )
        return rows
