"""Look beyond the mesh. Nodes on a finite range can meet facts that no density meets."""

from dataclasses import replace
from math import inf, log

import numpy as np

from leastsurprise.distributions.continuous.axis import HIGH, SIDES
from leastsurprise.distributions.continuous.factors import Step
from leastsurprise.distributions.continuous.mesh import Mesh
from leastsurprise.distributions.continuous.product import Product
from leastsurprise.distributions.continuous.survey import NEGLIGIBLE, Survey
from leastsurprise.errors import NoDistribution

_TINY_PULL = 1e-7  # a multiplier times its term's spread, below which it may be rounding error


def look_out(product: Product, step: Step, survey: Survey) -> tuple[list[int], Mesh]:
    """The sides on which the tilt has no finite mass, and a mesh that covers it on the others."""
    mesh, escapes = survey.mesh, []
    for side in SIDES:
        x = survey.mesh.ladder(side)
        logs, values = product.far(step, x)
        used = values[step.tilt.multipliers != 0]
        known = np.isfinite(used).all(axis=0)
        if (logs == -inf).any():
            known &= ~(product.density.prior.fading(x) & (logs == -inf))
            known &= np.cumsum(logs[::-1] > -inf)[::-1] > 0 if _fades(product, x, logs) else True
        if not known.any():
            continue
        x = x[known]
        heights = logs[known] + np.log(np.abs(x - mesh.axis.anchors[side])) - survey.log_mass
        rising = np.diff(heights, prepend=heights[0]) > 1e-9 * (1 + np.abs(heights))
        heavy = rising | (heights > log(NEGLIGIBLE))
        falling = mesh.axis.bounded(side) and len(x) > 1 and heights[-1] < heights[-2] - 1e-4
        if heavy[-1] and len(x) > 1 and not falling:
            escapes.append(side)
        elif heavy[1:].any():
            goal = float(x[min(np.flatnonzero(heavy)[-1] + 1, len(x) - 1)])
            mesh = mesh.covering(goal, goal)
    return escapes, mesh


def _fades(product: Product, x: np.ndarray, logs: np.ndarray) -> bool:
    """Whether the prior's formula underflows out here, which says nothing about its tail."""
    prior = product.density.prior(x)
    return bool((prior == -inf).any() and prior.min(where=prior > -inf, initial=0.0) < -200)


def without_noise(step: Step, survey: Survey) -> Step | None:
    """The step with multipliers that may be rounding error set to zero, if it has any.

    The normal has the moments 0, 1, 0 and 3, but the least error in the last two multipliers can
    send the tilt to infinity far out.
    """
    multipliers = step.tilt.multipliers
    pulls = np.abs(multipliers) * survey.spreads(np.eye(len(multipliers), len(survey.values)))
    tiny = (pulls < _TINY_PULL) & (multipliers != 0)
    if not tiny.any():
        return None
    return replace(step, tilt=replace(step.tilt, multipliers=np.where(tiny, 0.0, multipliers)))


def runs_away(sides: list[int], mesh: Mesh, proper: bool, spreading: bool) -> NoDistribution:
    """Say that the optimum is only approached."""
    ends = [f"{mesh.axis.support[side]:{'+' if side == HIGH else ''}g}" for side in sides]
    where = " and ".join(end.removeprefix("+") if "inf" not in end else end for end in ends)
    remedy = "Bound the support, or give a prior" + (" with a lighter tail." if proper else ".")
    if spreading:
        return NoDistribution(
            f"No density is the least surprising: nothing stops the mass from spreading toward "
            f"{where}, so there is always a wider one that assumes less. {remedy} A fact about "
            "the spread, such as sd(x) = 1, can do it too."
        )
    return NoDistribution(
        f"No density is the least surprising: the facts are met ever more cheaply by ever less "
        f"mass ever further toward {where}, and in the limit they no longer hold. {remedy}"
    )
