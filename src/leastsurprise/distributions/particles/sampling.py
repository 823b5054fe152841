"""Draw a fresh cloud for a target: explore, fit, and importance sample, or else anneal."""

from dataclasses import replace

import numpy as np

from leastsurprise import progress
from leastsurprise.distributions.particles.cloud import REPLICATES, Cloud, join
from leastsurprise.distributions.particles.mixture import GUARDED, HEAVY, standard_normal
from leastsurprise.distributions.particles.overflow import forgiving
from leastsurprise.distributions.particles.proposal import Proposal, Sample, thin
from leastsurprise.distributions.particles.smc import anneal, explore
from leastsurprise.distributions.particles.space import SCORES, Space
from leastsurprise.distributions.particles.target import Target
from leastsurprise.errors import NotConverged
from leastsurprise.resampling import effective_size, normalise
from leastsurprise.solver.blocks import Floats

LEAST_SHARE = 1 / 32  # of the particles, as an effective size, below which a cloud is not used
_MOST_PILOTS = 12
_FAIR_FIT = 0.5  # a pilot's effective share above which light tails are enough
_CLOSE_FIT = 0.9  # and above which one more refit is the last
_WORST_ERROR = 0.25
_WIDE, _WIDE_SHARE = 4.0, 1 / 16


def draw_prior(space: Space, size: int, rng: np.random.Generator) -> Cloud:
    """Return draws of the prior, equally weighted unless some variables are discrete.

    Nothing near a rare discrete value hints that the data favour it, so a few draws each have one
    such element from a wider distribution, and weigh less.
    """
    each = size // REPLICATES
    points = standard_normal(space.dimensions).replicated(REPLICATES, each, rng)
    log_weights = np.zeros(size)
    if columns := space.discrete_columns:
        wide = np.flatnonzero(np.arange(size) % (each // 2) < _WIDE_SHARE * each / 2)
        points[wide, rng.choice(columns, len(wide))] *= _WIDE
        gains = np.exp(points[:, columns] ** 2 * (1 - _WIDE**-2) / 2) / _WIDE
        log_weights = -np.log(1 + _WIDE_SHARE * (gains.mean(1) - 1))
    values = space.place(points, SCORES)[0]
    space.check(values)
    log_weights -= normalise(log_weights)[1]
    return Cloud(values, log_weights, np.arange(size) // each, np.zeros(size))


def draw_target(target: Target, start: Cloud, size: int, rng: np.random.Generator) -> Cloud:
    """Return a sound cloud whose total is the target's normaliser, or raise `NotConverged`."""
    # A covariance has d²/2 entries, so the pilot must grow with the square of the dimension.
    pilot = int(np.clip(2 ** np.ceil(np.log2(8 * target.space.dimensions**2)), size // 8, size))
    with forgiving():
        proposal = _adapt(target, explore(target, start, size, rng), pilot, rng)
    for tails in dict.fromkeys([proposal.mixture.tails, HEAVY]):
        cloud = importance_sample(target, proposal.with_tails(tails), size, rng).stepped()
        if cloud.is_sound(LEAST_SHARE * size):
            return cloud
    annealed = anneal(target, proposal, size // 4, rng)
    if annealed is None or np.linalg.norm(annealed.errors) > _WORST_ERROR:
        raise NotConverged(
            "The particles cannot be trusted on this posterior: importance sampling left "
            f"{cloud.ess:,.0f} effective draws of {size:,}, and tempered runs did not mix or "
            "agree. Give Particles a larger size=, or write the model so that its parameters "
            "depend less on each other."
        )
    return annealed


def importance_sample(
    target: Target, proposal: Proposal, size: int, rng: np.random.Generator
) -> Cloud:
    """Weigh independently scrambled sets of points. The weights do not hold the steps yet."""
    clouds = []
    for replicate in range(REPLICATES):
        progress.advance("Importance sampling", replicate / REPLICATES)
        points = proposal.mixture.spread_evenly(size // REPLICATES, rng)
        clouds.append(_weigh(target, proposal, points, replicate))
    cloud = join(*clouds).tilted(-np.log(size))
    return cloud.take(cloud.log_weights > -np.inf)


def _adapt(target: Target, sample: Sample, size: int, rng: np.random.Generator) -> Proposal:
    """Refit the proposal to its own weighted draws until they stop improving."""
    proposal, points, _ = sample.fit(target.space, rng)
    shares = [0.0]
    while not _is_settled(shares):
        progress.advance("Fitting a proposal")
        pilot = replace(proposal, mixture=proposal.mixture.levelled())
        drawn = pilot.mixture.spread_evenly(size, rng, matched=True)
        cloud = _weigh(target, pilot, drawn)
        values, log_weights = cloud.values, cloud.log_weights + cloud.steps
        if log_weights.max() == -np.inf:
            break
        # A weight that stands alone would drag the whole fit to one point.
        weights = np.minimum(normalise(log_weights)[0], size**-0.5)
        shares.append(effective_size(weights) / size)
        weights *= size * shares[-1] / weights.sum()
        new = np.flatnonzero(weights > 1e-6 * weights.mean())
        # A poor pilot joins what came before, each counting by its effective size.
        old, old_weights = thin(sample.weights, size // 2, rng)
        if shares[-1] > _FAIR_FIT:
            old, old_weights = old[:0], old_weights[:0]
        sample = Sample(
            np.vstack([sample.values[old], values[new]]),
            np.concatenate([old_weights, weights[new]]),
            pilot.mixture.groups(np.vstack([points[old], drawn[new]])),
        )
        proposal, points, _ = sample.fit(target.space, rng)
        proposal = proposal.with_tails(GUARDED if shares[-1] > _FAIR_FIT else HEAVY)
    return proposal


def _is_settled(shares: list[float]) -> bool:
    """Whether to stop, given the pilots' effective shares. A fall often means a discovery."""
    stalled = len(shares) > 1 and _FAIR_FIT < shares[-1] < 1.05 * shares[-2]
    return stalled or shares[-1] > _CLOSE_FIT or len(shares) > _MOST_PILOTS


def _weigh(target: Target, proposal: Proposal, points: Floats, replicate: int = 0) -> Cloud:
    values, log_prior, settled, steps = target.at(points, proposal)
    log_weights = log_prior + settled + proposal.mixture.log_ratios(points)
    return Cloud(values, log_weights, np.full(len(points), replicate), steps)
