"""Tempered sequential Monte Carlo: raise β as fast as the weights allow, resample, and move.

`explore` carries a small population from the current distribution to the new one, to find where
it lies. `anneal` carries independent populations from a fit to the target, which gives particles
and a normaliser where importance sampling from that fit fails.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from leastsurprise import progress
from leastsurprise.distributions.particles.cloud import REPLICATES, Cloud
from leastsurprise.distributions.particles.moves import Mover
from leastsurprise.distributions.particles.proposal import Proposal, Sample, thin
from leastsurprise.distributions.particles.target import Target, total
from leastsurprise.errors import NotConverged
from leastsurprise.resampling import effective_size, normalise, resample
from leastsurprise.solver.blocks import Floats

_MOST_STAGES = 2000
_EARLY_STAGES = 5
_MOST_WAITS = 12
_LEAST_MIXING = 0.25  # of the distance that the moves aim to go
_DRIFT = 4  # standard errors


def explore(target: Target, start: Cloud, size: int, rng: np.random.Generator) -> Sample:
    """Temper from `start`, a cloud for β = 0 that has the target's steps."""
    mover = Mover(rng, distance=1.2, most_steps=40)
    walkers = _Walkers(start.values, start.log_weights, start.steps, np.ones((1, len(start))))
    beta, waits = 0.0, 0
    for stage in range(_MOST_STAGES):
        # Modes part early, when a small one needs many walkers to be seen at all.
        share = 16 if stage < _EARLY_STAGES or len(walkers.members) > 1 else 64
        count = max(size // share, 256, 40 * target.space.dimensions)
        rise = 0.0 if waits else _rise(walkers.log_weights, walkers.steps, 1 - beta, 0.5, count)
        beta = min(beta + rise, 1.0)
        progress.advance("Tempering", beta)
        walkers = walkers.reweighted(rise, 2 * count, rng)
        walkers, drifted = _move(target, beta, walkers, count, mover)
        waits = (waits + 1) % _MOST_WAITS if drifted else 0
        if beta == 1 and not waits:
            weights = count * normalise(walkers.log_weights)[0]
            return Sample(walkers.values, weights, walkers.members)
    raise NotConverged(
        f"Tempering had applied only {beta:.3g} of this update after {_MOST_STAGES:,} stages. "
        "The data lie extremely far out in the prior, or the posterior is improper: check the "
        "units of both."
    )


@dataclass(frozen=True)
class _Walkers:
    values: Floats
    log_weights: Floats
    steps: Floats
    members: Floats  # groups × walkers
    settled: Floats | None = None

    def reweighted(self, rise: float, most: int, rng: np.random.Generator) -> "_Walkers":
        logs = self.log_weights + rise * self.steps if rise else self.log_weights
        rows, weights = thin(normalise(logs)[0], most, rng)
        settled = None if self.settled is None else self.settled[rows]
        members = self.members[:, rows]
        return _Walkers(self.values[rows], np.log(weights), self.steps[rows], members, settled)


def _move(
    target: Target, beta: float, walkers: _Walkers, count: int, mover: Mover
) -> tuple[_Walkers, bool]:
    """Fit a proposal, resample and move. Also say whether the population drifted."""
    values, steps, settled = walkers.values, walkers.steps, walkers.settled
    if settled is None:
        settled = total(target.space, target.settled, values)
    sample = Sample(values, np.exp(walkers.log_weights), walkers.members)
    proposal, points, log_prior = sample.fit(target.space, mover.rng)
    mixture = proposal.mixture
    # Small modes get extra walkers with lesser weights, lest chance wipe them out.
    levelled = mixture.levelled()

    def boost(points: Floats) -> Floats:
        return levelled.log_density(points) - mixture.log_density(points)

    def keep(
        points: Floats, values: Floats, log_prior: Floats, settled: Floats, steps: Floats
    ) -> Floats:
        excess = log_prior + settled + beta * steps - mixture.log_density(points)
        return np.column_stack([excess, settled, steps, values])

    rows = resample(sample.weights * np.exp(boost(points)), count, mover.rng)
    moved, kept = points[rows], keep(points, values, log_prior, settled, steps)[rows]
    mover.move(moved, kept, levelled, lambda new, _: keep(new, *target.at(new, proposal)))
    walkers = _Walkers(kept[:, 3:], -boost(moved), kept[:, 2], levelled.groups(moved), kept[:, 1])
    return walkers, _drifted(points[rows], moved)


def anneal(target: Target, proposal: Proposal, size: int, rng: np.random.Generator) -> Cloud | None:
    """Temper along proposal^(1−β) · target^β. Return None if the moves cannot keep up.

    Particles are resampled only within their replicate, so that the replicates stay independent.
    """
    mover, mixture = Mover(rng, distance=2.0, most_steps=100), proposal.mixture
    each = size // REPLICATES

    def assess(beta: float, points: Floats, log_proposal: Floats) -> Floats:
        values, log_prior, settled, steps = target.at(points, proposal)
        excess = log_prior + settled + steps - log_proposal
        return np.column_stack([beta * excess, excess, steps, values])

    points = mixture.replicated(REPLICATES, each, rng)
    kept = assess(1.0, points, mixture.log_density(points))
    if not np.isfinite(kept[:, 1]).reshape(REPLICATES, each).any(1).all():
        return None
    log_weights, beta = np.full(size, -np.log(size)), 0.0
    for _ in range(_MOST_STAGES):
        rise = _rise(log_weights, kept[:, 1], 1 - beta, 0.8, size)
        beta, log_weights = min(beta + rise, 1.0), log_weights + rise * kept[:, 1]
        progress.advance("Annealing", beta)
        for own in np.arange(size).reshape(REPLICATES, each):
            weights, log_total = normalise(log_weights[own])
            rows = own[resample(weights, each, rng)]
            points[own], kept[own] = points[rows], kept[rows]
            log_weights[own] = log_total - np.log(each)
        kept[:, 0] = beta * kept[:, 1]
        if mover.move(points, kept, mixture, partial(assess, beta)) < _LEAST_MIXING:
            break
        if beta == 1:
            return Cloud(kept[:, 3:], log_weights, np.arange(size) // each, kept[:, 2])
    return None


def _drifted(before: Floats, after: Floats) -> bool:
    """Whether moves shifted the population, which shows that it had not caught up with β."""
    shifts = after - before
    return bool((abs(shifts.sum(0)) > _DRIFT * np.linalg.norm(shifts, axis=0)).any())


def _rise(log_weights: Floats, steps: Floats, most: float, share: float, walkers: int) -> float:
    """Find the rise in β that keeps a share of the effective size, or of `walkers` if fewer."""
    alive = (steps > -np.inf) & (log_weights > -np.inf)
    log_weights, steps = log_weights[alive], steps[alive]

    def size(rise: float) -> float:
        return effective_size(normalise(log_weights + rise * steps)[0])

    wanted = share * min(size(0.0), walkers)
    if size(most) >= wanted:
        return most
    # Bisect on the logarithm: a sharp likelihood can need a first rise of 1e-20.
    low, high = -700.0, 0.0
    for _ in range(16):
        middle = (low + high) / 2
        low, high = (middle, high) if size(most * np.exp(middle)) >= wanted else (low, middle)
    return most * float(np.exp(low))
