"""The two quadrature rules of a panel, on the interval from 0 to 1.

The solver sees Gauss's nodes. Lobatto's are twice as many, share none of them, and include the
panel's ends, so they check the result and notice a step wherever it falls.
"""

import numpy as np
from numpy.polynomial import legendre

from leastsurprise.solver.blocks import Floats

COARSE, FINE = slice(0, 12), slice(12, 37)


def coefficients(nodes: Floats, values: Floats) -> Floats:
    """The Legendre series of the polynomial through each row's values at its nodes."""
    return np.linalg.solve(_basis(nodes), values[..., None])[..., 0].astype(np.float64)


def weights_at(nodes: Floats) -> Floats:
    """The weights that integrate polynomials exactly on each row of nodes."""
    integrals = np.eye(nodes.shape[-1], 1)
    return np.linalg.solve(_basis(nodes).mT, integrals)[..., 0].astype(np.float64)


def _basis(nodes: Floats) -> Floats:
    return np.asarray(legendre.legvander(2 * nodes - 1, nodes.shape[-1] - 1))


def _nodes() -> Floats:
    gauss = legendre.leggauss(COARSE.stop)[0]
    inner = np.real(legendre.legroots(legendre.legder(np.eye(FINE.stop - FINE.start)[-1])))
    end = 1 - 1e-14  # just inside, since a density may jump or be infinite at a panel's edge
    return np.asarray((np.concatenate([gauss, [-end], inner, [end]]) + 1) / 2)


NODES = _nodes()
WEIGHTS = np.concatenate([weights_at(NODES[COARSE]), weights_at(NODES[FINE])])
