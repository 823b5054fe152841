"""Where to put panels when there is no answer yet to adapt them to."""

from collections.abc import Sequence
from dataclasses import replace
from math import inf, log

import numpy as np

from leastsurprise.distributions.continuous import landmarks
from leastsurprise.distributions.continuous.axis import FEWEST_FLOATS, NEAR_END, SIDES, Axis
from leastsurprise.distributions.continuous.factors import term_values
from leastsurprise.distributions.continuous.mesh import Mesh
from leastsurprise.distributions.continuous.rules import COARSE, FINE
from leastsurprise.distributions.continuous.survey import Survey
from leastsurprise.facts.claims import Limit
from leastsurprise.solver.blocks import Floats, Ints

ENRICHMENTS = 3
_REACH = 9  # typical lengths on either side of what the facts name
_WIDENINGS = (4.0, 30.0, 1e4)
_MOST_PANELS = 2000
_ENORMOUS = 1e4  # times a feature's size where most of the mass is


def from_facts(limits: Sequence[Limit], mesh: Mesh) -> Mesh:
    """Panels for an improper prior, which has no location or scale of its own."""
    if found := landmarks.mean_and_sd(limits):  # even powers also cross their targets at −x
        return _around(mesh, [found[0]], [found[1]])
    return _around(mesh, _marks(limits, mesh) or [mesh.axis.centre], landmarks.lengths(limits))


def _around(mesh: Mesh, marks: Sequence[float], lengths: Sequence[float]) -> Mesh:
    support = mesh.axis.support
    centre = marks[len(marks) // 2]
    to_end = min(abs(centre - end) for end in support)
    spans = [max(marks[-1] - centre, centre - marks[0]), *lengths]
    scale = max(spans) or (to_end if to_end < inf else abs(centre)) or 1.0
    axis = Axis.around(support, centre, scale)
    near = [abs(centre - end) < _REACH * scale for end in support]
    depths = (NEAR_END if near[side] else log(_REACH + 1) for side in SIDES)
    ends = (axis.beyond(side, axis.centre, depth) for side, depth in zip(SIDES, depths))
    return Mesh.over(axis, *ends).reaching(marks)


def narrowed(limits: Sequence[Limit], survey: Survey) -> Mesh:
    """The survey's mesh; or, if a fact allows only a far smaller spread, one around the mode.

    On coarse nodes such a fact is met most cheaply by one heavy node, which is no density.
    """
    mesh = survey.mesh
    length = min(landmarks.lengths(limits, ceilings=True), default=inf)
    x, shares = mesh.x[:, FINE], survey.shares[:, FINE]
    mode = float(x.ravel()[survey.logs[:, FINE].argmax()])
    if length == inf or shares[np.abs(x - mode) < _REACH * length].sum() > 0.9:
        return _tame(limits, survey)
    return _around(mesh, _marks(limits, mesh) or [mode], [length])


def _tame(limits: Sequence[Limit], survey: Survey) -> Mesh:
    """Without the tails in which a feature is enormous, as a power is in a heavy one.

    From there the solver cannot find its way to an answer that has none of them.
    """
    mesh, count = survey.mesh, len(survey.mesh)
    terms = list(dict.fromkeys(term for limit in limits for term in limit.statistic.terms))
    sizes = np.abs(np.nan_to_num(term_values(terms, mesh.x[:count]))).max(axis=2)
    masses = survey.shares[:count, FINE].sum(axis=1)
    core = (np.cumsum(masses) > 0.05) & (np.cumsum(masses[::-1])[::-1] > 0.05)
    core |= (mesh.edges[:-1] <= mesh.axis.centre) & (mesh.axis.centre <= mesh.edges[1:])
    usual = sizes[:, core].max(axis=1, keepdims=True, initial=0.0)
    kept = np.flatnonzero(((sizes <= _ENORMOUS * usual) | (usual == 0)).all(axis=0))
    if kept[-1] - kept[0] + 1 == count:
        return mesh
    return _part(mesh, kept).reaching(_marks(limits, mesh))


def _part(mesh: Mesh, panels: Ints) -> Mesh:
    """From the first of these panels to the last."""
    edges = mesh.edges[panels[0] : panels[-1] + 2]
    return Mesh(mesh.axis, edges, tuple(s for s in mesh.caps if edges[-s] == mesh.end(s)))


def enriched(mesh: Mesh, limits: Sequence[Limit], attempt: int) -> Mesh:
    """A wider and denser mesh, for facts that the last one could not meet."""
    marks = _marks(limits, mesh)
    mesh = mesh.reaching(marks)
    for side in SIDES:
        mesh = mesh.widened(side, log(_WIDENINGS[attempt - 1]))
    if attempt > 1 and len(mesh) < _MOST_PANELS:
        mesh = mesh.split(np.ones(len(mesh), bool), 3)
    if attempt == 1:  # the mass may have to crowd around these points, at any scale
        for mark in marks[:: 1 + len(marks) // 12]:
            gaps = (abs(mark - mesh.axis.centre) + mesh.axis.scale) * 0.1 ** np.arange(1, 14)
            gaps = gaps[gaps > 4 * FEWEST_FLOATS * np.spacing(abs(mark))]
            mesh = mesh.cut_at(np.append(mark - gaps, mark + gaps))
    return mesh


def trimmed(survey: Survey) -> Mesh:
    """The mesh without the outer panels that hold nothing, centred on the mass."""
    mesh = survey.mesh
    shares = survey.shares[: len(mesh), FINE]
    x, below = mesh.x[: len(mesh), FINE].ravel(), np.cumsum(shares)
    first, centre, last = x[np.searchsorted(below, below[-1] * np.array([0.25, 0.5, 0.75]))]
    part = _part(mesh, np.flatnonzero(survey.matters))
    if len(part) == len(mesh) or len(part) < 2:
        return mesh
    middle = part.edges[1:-1][np.abs(part.edges[1:-1] - centre).argmin()]
    return replace(part, axis=Axis.around(mesh.axis.support, float(middle), float(last - first)))


def moved(x: Floats, weights: Floats, mesh: Mesh) -> Floats:
    """The weights of some points, each given to the next of the solver's nodes on a mesh."""
    nodes, found = mesh.x[: len(mesh), COARSE], np.zeros(mesh.x.shape)
    places = np.minimum(np.searchsorted(nodes.ravel(), x), nodes.size - 1)
    found[: len(mesh), COARSE] = np.bincount(places, weights, nodes.size).reshape(nodes.shape)
    return found


def _marks(limits: Sequence[Limit], mesh: Mesh) -> list[float]:
    limits = [
        k for k in limits if not landmarks.periodic(landmarks.expressions_in(k.statistic.terms))
    ]
    terms = [
        term for limit in limits for term in limit.statistic.terms if not limit.statistic.has_tail
    ]
    found = landmarks.breaks(landmarks.expressions_in(terms), mesh)
    found += landmarks.crossings(limits, mesh) + landmarks.targets_of_tails(limits)
    least, most = mesh.axis.limits
    return sorted({point for point in found if least < point < most})
