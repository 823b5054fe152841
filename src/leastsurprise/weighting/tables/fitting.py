"""`ipf`: fit an N-way table to its margins."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from leastsurprise import progress
from leastsurprise.errors import Infeasible, InputError
from leastsurprise.information import as_weights
from leastsurprise.solver.blocks import Floats
from leastsurprise.solver.constraints import WIDEST_DENSE, Constraints
from leastsurprise.solver.newton import Unreachable
from leastsurprise.solver.projection import project
from leastsurprise.solver.threads import one_blas_thread
from leastsurprise.weighting.tables.cells import Axes, Cells
from leastsurprise.weighting.tables.margins import (
    TableMargin,
    cell_name,
    check_agreement,
    check_support,
    labels_of,
    read_margins,
)
from leastsurprise.weighting.tables.sweeps import swept


@dataclass(frozen=True, eq=False)
class FittedTable:
    """What `ipf` found.

    Attributes
    ----------
    table : array
        It has the prior's shape and the margins' total, and is read-only.
    kl : float
        The divergence of the table's shares from the prior's, in nats.
    """

    table: Floats
    kl: float


def ipf(
    prior: ArrayLike, margins: Mapping[int | Axes, ArrayLike], *, rescale: bool = False
) -> FittedTable:
    """Find the table nearest the prior, in KL divergence, that has these margins.

    That is the limit of iterative proportional fitting, also known as RAS and matrix scaling.

    Parameters
    ----------
    prior : array
        Of any number of axes, on any scale. Its zeros stay zero.
    margins : mapping
        ``{axes: margin}``, where the margin sums the table over every other axis, and has its own
        axes in the order of the key. Margins may share axes. If the prior and a margin are both
        pandas objects, they are matched by label.
    rescale : bool
        Scale every margin to the total of the first. By default the totals must agree.

    Raises
    ------
    Infeasible
        If no table has these margins. Its `conflict` names a minimal set of them.

    Examples
    --------
    >>> ipf([[1, 1], [1, 0]], {0: [30, 10], 1: [25, 15]}).table.round(6)
    array([[15., 15.],
           [10.,  0.]])
    """
    start = as_weights(prior, "The prior")
    if not start.ndim:
        raise InputError("The prior must be an array with at least one axis.")
    given = read_margins(margins, start.shape, labels_of(prior))
    cells = Cells(np.ascontiguousarray(start) / start.max(), [margin.axes for margin in given])
    for margin, sums in zip(given, cells.split(cells.sums(cells.prior))):
        check_support(margin, sums)
    check_agreement(given, rescale)
    shares = [margin.targets.ravel() / margin.total for margin in given]
    targets, rounding = np.concatenate(shares), max(margin.rounding for margin in given)
    constraints = Constraints(targets, targets, noise=16 * rounding * targets)
    with progress.showing(), np.errstate(all="ignore"), one_blas_thread():
        try:
            found = project(cells, constraints, guess=swept(cells, targets))
        except Unreachable as proof:
            raise _explained(cells, constraints, given, proof.direction) from None
        table, _ = cells.tilted(found.tilt)
    table *= given[0].total / table.sum()
    table.flags.writeable = False
    return FittedTable(table, max(found.kl, 0.0))


def _explained(
    cells: Cells, constraints: Constraints, margins: Sequence[TableMargin], proof: Floats
) -> Infeasible:
    """Name a minimal conflict and, if that is quick, a cell whose target is out of reach."""
    from leastsurprise.solver.conflicts import Conflict, Member, between, infeasible
    from leastsurprise.solver.ranges import Ratio

    features, total = np.arange(cells.width), margins[0].total
    members = {Member(m.text, features[span]): m for m, span in zip(margins, cells.spans)}
    conflict = Conflict(cells, constraints, list(members), proof)
    culprit, finding = conflict.members[-1], ""
    margin, push = members[culprit], conflict.proof[culprit.constraints]
    for place in (int(push.argmax()), int(push.argmin())) if cells.width <= WIDEST_DENSE else ():
        feature = culprit.constraints[place]
        low, high = conflict.reach(culprit, Ratio(total * (features == feature), None))
        if not low <= (target := total * constraints.lower[feature]) <= high:
            name = cell_name(margin.axes, margin.targets.shape, place)
            finding = f"{between(name, low, high, target)[:-1]}, but its target is {target:.12g}."
            break
    remedy = "No table with the prior's zeros has them. Check the margins, and the zeros."
    return infeasible(conflict.members, culprit, finding, remedy)
