"""Look for what a likelihood does between the nodes and beyond them, where no rule can notice it.

A narrow peak on a floor, as a model with outliers has, leaves no trace a few widths away.
"""

from collections.abc import Callable
from math import inf, log

import numpy as np

from leastsurprise.distributions.continuous.axis import FEWEST_FLOATS, SIDES
from leastsurprise.distributions.continuous.mesh import Mesh
from leastsurprise.distributions.continuous.rules import FINE
from leastsurprise.distributions.continuous.survey import NEGLIGIBLE, Survey
from leastsurprise.solver.blocks import Floats, Ints

_MOST_SPIKES = 32
_STEEP = 200.0  # nats
_NOISE = 1e-6  # of a log-likelihood, which single precision leaves alone
_NEAR_RUNGS = 64  # of a ladder, which reach 3,000 times as far as the mesh
_FARTHEST = 1e9  # typical lengths. Beyond that, a formula's rounding errors look like peaks


def grid(survey: Survey, count: int) -> Floats:
    """Quantiles of a density, closer together in its tails than equal shares would put them."""
    panels = len(survey.mesh)
    shares = survey.shares[:panels, FINE].ravel()
    steps = np.linspace(0.003, 1.997, count)
    places = np.where(steps < 1, steps**3, 2 - (2 - steps) ** 3) / 2
    below = np.cumsum(shares) - shares / 2
    return np.asarray(np.interp(places * shares.sum(), below, survey.mesh.x[:panels, FINE].ravel()))


def steep(prior: Survey, loglik: Floats) -> bool:
    """Whether a likelihood falls so far on most of the prior that it has no floor to hide a peak.

    Such likelihoods come from many data, so they are also the costly ones.
    """
    fallen = (loglik > -inf) & (loglik < loglik.max() - _STEEP)
    return bool(prior.shares[:, FINE][fallen[:, FINE]].sum() > 0.5)


def spikes(mesh: Mesh, known: Floats, x: Floats, values: Floats) -> Floats:
    """Edges for where a function's values at x are not what its nodes suggest."""
    nodes, known = (each[: len(mesh), FINE].ravel() for each in (mesh.x, known))
    known, values = np.maximum(known, -1e300), np.maximum(values, -1e300)
    rises = np.pad(np.abs(np.diff(known)), 1)
    slack = rises[:-2] + 2 * rises[1:-1] + rises[2:] + _NOISE * (1 + np.abs(known[1:]))
    gaps = np.clip(np.searchsorted(nodes, x) - 1, 0, len(slack) - 1)
    excess = np.pad(np.abs(values - known[gaps]) - slack[gaps], 1)
    tops = np.flatnonzero((excess[1:-1] > excess[:-2].clip(0)) & (excess[1:-1] >= excess[2:]))
    return around(x, tops[np.argsort(-excess[tops + 1])[:_MOST_SPIKES]])


def around(x: Floats, chosen: Ints) -> Floats:
    """The chosen points and their neighbours, where floating point has room for panels between."""
    places = x[np.clip(np.add.outer(chosen, [-1, 0, 1]), 0, len(x) - 1)]
    roomy = np.diff(places).min(axis=1, initial=inf) > FEWEST_FLOATS * np.spacing(abs(places[:, 1]))
    return np.asarray(places[roomy].ravel())


def beyond(
    mesh: Mesh, ratios: Callable[[Floats], Floats], logs: Callable[[Floats], Floats]
) -> Mesh:
    """The mesh, carried out to any further peak of a product that may matter.

    Parameters
    ----------
    ratios, logs : callable
        Its two factors, as logarithms that add up to a normalised density. The second is costly,
        and has no such peak.
    """
    for side in SIDES:
        x = mesh.ladder(side)[:_NEAR_RUNGS]
        x = x[np.abs(x - mesh.axis.centre) < _FARTHEST * mesh.axis.scale]
        heights = ratios(x)
        if not (heights[1:] > heights[:-1] + _NOISE * (1 + np.abs(heights[1:]))).any():
            continue
        heights += logs(x) + np.log(np.abs(x - mesh.axis.anchors[side]))
        tops, beside = heights[1:-1], np.array([heights[:-2], heights[2:]])
        hopes = 2 * tops - np.where(beside > -inf, beside, tops).min(axis=0)
        peaks = np.flatnonzero((tops > beside.max(axis=0)) & (hopes > log(NEGLIGIBLE)))
        mesh = mesh.reaching(x[np.add.outer(peaks, [0, 1, 2])].ravel().tolist())
    return mesh
