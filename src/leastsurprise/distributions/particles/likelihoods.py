"""Update by likelihoods whose γ is given: reweight the particles, or redraw them if need be."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from leastsurprise.distributions import tempering
from leastsurprise.distributions.particles.cloud import REPLICATES, Cloud
from leastsurprise.distributions.particles.overflow import evaluate, forgiving
from leastsurprise.distributions.particles.space import Variables
from leastsurprise.distributions.particles.state import FRESH_SHARE, State
from leastsurprise.distributions.particles.tails import widened
from leastsurprise.distributions.particles.target import LogRatio
from leastsurprise.errors import InputError
from leastsurprise.facts.columns import Columns
from leastsurprise.facts.likelihood import Likelihood
from leastsurprise.report.summary import FactRecord
from leastsurprise.solver.blocks import Floats

BATCH = 256  # draws a call: with a thousand rows of data, the arrays stay in cache
_ENOUGH_POSSIBLE = 1000  # particles, to start from without looking at the rest
_WIDER = 2.0, 4.0, 16.0


@dataclass(frozen=True)
class _InBatches:
    likelihood: Likelihood

    def __call__(self, /, **variables: Any) -> Floats:
        rows = len(next(iter(variables.values())))
        if rows == 1:  # SciPy's joint densities drop the axis of a single draw
            twice = {name: column.repeat(2, axis=0) for name, column in variables.items()}
            return self(**twice)[:1]
        parts = -(-rows // BATCH)
        ends = [rows * part // parts for part in range(parts + 1)]
        found = np.empty(rows)
        for start, stop in pairwise(ends):
            batch = {name: column[start:stop] for name, column in variables.items()}
            found[start:stop] = evaluate(self.likelihood, batch, stop - start)
        return found


def in_batches(likelihood: Likelihood) -> Likelihood:
    """Return the same likelihood, never called with more than `BATCH` draws."""
    if not callable(likelihood.loglik):
        raise InputError(
            "Particles move, so they need the log-likelihood as a function of the variables, not "
            "as an array. To reweight fixed draws, use Discrete(draws)."
        )
    return replace(likelihood, loglik=_InBatches(likelihood), vectorized=True)


@dataclass(frozen=True)
class Powers:
    """The log ratio Σ (γ − already) · loglik."""

    likelihoods: tuple[Likelihood, ...]

    def __call__(self, variables: Variables) -> Floats:
        return _offset(self.gather(variables), len(next(iter(variables.values()))))

    def gather(self, variables: Variables) -> list[tempering.Evidence]:
        return tempering.gather(self.likelihoods, Columns(variables), None)


@dataclass(frozen=True)
class Weighed:
    """The result of an update by `Powers`, and what it did."""

    state: State
    records: tuple[FactRecord, ...]
    kl: float
    log_partition: float
    errors: Floats  # each replicate's part in the error of `log_partition`


def weigh(state: State, powers: Powers, rng: np.random.Generator) -> Weighed:
    """Multiply the distribution by the powers of the likelihoods."""
    with forgiving() as pardon:
        start, evidence = _evaluate(state, powers)
    before = [tempering.expectation(each.values, start.weights) for each in evidence]
    cloud = start.stepped()
    if not cloud.ess:
        start = find_possible(state, powers, rng)
    elif any(each.likelihood.already for each in evidence):
        tempering.check_possible(evidence, None)
    if pardon.used or not state.is_fresh(cloud):
        cloud = state.redraw(powers, start, rng)
    mean_step = float(cloud.weights @ cloud.steps)
    if len(evidence) == 1 and evidence[0].power:
        after = [mean_step / evidence[0].power]
    else:
        evidence = powers.gather(state.space.variables(cloud.values))
        after = [tempering.expectation(each.values, cloud.weights) for each in evidence]
    records = tuple(
        FactRecord(each.text, None, None, old, new, each.gamma, "likelihood")
        for each, old, new in zip(evidence, before, after)
    )
    log_partition = cloud.log_total - state.cloud.log_total
    kl, errors = max(mean_step - log_partition, 0.0), cloud.errors - state.cloud.errors
    return Weighed(state.then(powers, cloud), records, kl, log_partition, errors)


def _evaluate(state: State, powers: Powers) -> tuple[Cloud, list[tempering.Evidence]]:
    """Find the particles' steps; only one replicate's, if that shows they must be redrawn."""

    def on(cloud: Cloud) -> tuple[Cloud, list[tempering.Evidence]]:
        evidence = powers.gather(state.space.variables(cloud.values))
        return replace(cloud, steps=_offset(evidence, len(cloud))), evidence

    first, evidence = on(state.cloud.take(state.cloud.replicates == 0))
    trial = first.stepped()
    if len(trial) > _ENOUGH_POSSIBLE and trial.ess * REPLICATES < 0.8 * FRESH_SHARE * state.size:
        return first, evidence
    return on(state.cloud)


def find_possible(state: State, step: LogRatio, rng: np.random.Generator) -> Cloud:
    """Look beyond the particles for values that the data allow, or refuse the data."""
    for scale in _WIDER:
        wide = widened(state.target(step), state.cloud, scale, state.size, rng)
        if wide.stepped().ess:
            return wide
    raise InputError(
        "The data are impossible under the whole prior: the log-likelihood is -inf at every "
        "particle, and far beyond them. Check the likelihood; or, if only a small region is "
        "possible, put that limit in the prior."
    )


def _offset(evidence: list[tempering.Evidence], rows: int) -> Floats:
    offset = tempering.offset_of(evidence)
    return np.zeros(rows) if offset is None else offset
