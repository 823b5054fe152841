"""Where to put panels when there is no answer yet to adapt them to."""

from collections.abc import Sequence
from math import inf, log

import numpy as np

from leastsurprise.distributions.continuous import landmarks
from leastsurprise.distributions.continuous.axis import FEWEST_FLOATS, NEAR_END, SIDES, Axis
from leastsurprise.distributions.continuous.mesh import Mesh
from leastsurprise.distributions.continuous.rules import FINE
from leastsurprise.distributions.continuous.survey import Survey
from leastsurprise.facts.claims import Limit

ENRICHMENTS = 3
_REACH = 9  # typical lengths on either side of what the facts name
_WIDENINGS = (4.0, 30.0, 1e4)
_MOST_PANELS = 2000


def from_facts(limits: Sequence[Limit], mesh: Mesh) -> Mesh:
    """Panels for an improper prior, which has no location or scale of its own."""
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
        return mesh
    return _around(mesh, _marks(limits, mesh) or [mode], [length])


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
    kept = np.flatnonzero(survey.matters)
    edges = mesh.edges[kept[0] : kept[-1] + 2]
    if len(edges) == len(mesh.edges) or len(edges) < 3:
        return mesh
    middle = edges[1:-1][np.abs(edges[1:-1] - centre).argmin()]
    axis = Axis.around(mesh.axis.support, float(middle), float(last - first))
    caps = tuple(side for side in mesh.caps if edges[-side] == mesh.end(side))
    return Mesh(axis, edges, caps)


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
