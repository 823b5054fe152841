"""Look beyond the particles, which can neither reach a far answer nor see that none exists."""

from contextlib import suppress

import numpy as np

from leastsurprise.distributions.particles.cloud import Cloud
from leastsurprise.distributions.particles.mixture import Tails, standard_normal
from leastsurprise.distributions.particles.proposal import Proposal, Sample, thin
from leastsurprise.distributions.particles.sampling import importance_sample
from leastsurprise.distributions.particles.target import Target
from leastsurprise.solver.blocks import Floats

_SAMPLE = 2048
_REACHES = 2**20, 1024, 128, 16  # standard deviations; the furthest that can be computed counts


def widened(
    target: Target, around: Cloud, scale: float, size: int, rng: np.random.Generator
) -> Cloud:
    """Sample the target at β = 0 from a fit to `around` that is `scale` times too wide."""
    rows, weights = thin(around.weights, _SAMPLE, rng)
    sample = Sample(around.values[rows], weights, np.ones((1, len(rows))))
    proposal = sample.fit(target.space, rng)[0].with_tails(Tails((scale,), (1.0,)))
    return importance_sample(target, proposal, size, rng)


@np.errstate(all="ignore")
def escapes(target: Target, around: Cloud, rng: np.random.Generator) -> bool:
    """Whether the target's density is higher very far from the particles than among them."""
    space = target.space
    near = space.stretch(around.values[thin(around.weights, _SAMPLE, rng)[0]], rng)
    near = near[np.isfinite(near).all(1)]
    if not len(near):
        return False
    plain = Proposal(space, space.stretched, (), standard_normal(space.dimensions))

    def heights(points: Floats) -> Floats:
        """The log density; NaN where even the prior's cannot be computed."""
        _, log_prior, settled, steps = target.at(points, plain)
        return np.where(log_prior > -np.inf, log_prior + settled + steps, np.nan)

    # In many dimensions a random ray leaves by some light tail, so follow each axis too.
    axes, rays = np.eye(space.dimensions), rng.standard_normal((_SAMPLE, space.dimensions))
    rays = np.vstack([axes, -axes, rays / np.linalg.norm(rays, axis=1, keepdims=True)])
    top = np.fmax.reduce(heights(near))
    for reach in _REACHES:
        with suppress(ValueError, ArithmeticError):  # a feature or a likelihood overflows out there
            far = heights(np.median(near, axis=0) + reach * near.std(0) * rays)
            if (far > top + 1).any():
                return True
            rays = rays[np.isnan(far)]
        if not len(rays):
            break
    return False
