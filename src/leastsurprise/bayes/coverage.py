"""General posterior calibration (Syring and Martin 2019): the γ at which intervals are honest.

The data stand for the population, and their best fit for the truth. A resample's equal-tailed
interval covers that fit when the fit's rank in the resample's posterior is in neither tail.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from leastsurprise import progress
from leastsurprise.bayes.model import Model, Variables
from leastsurprise.bayes.nodes import nodes_of
from leastsurprise.distributions.particles import Particles
from leastsurprise.distributions.particles.proposal import thin
from leastsurprise.errors import InputError
from leastsurprise.solver.blocks import Floats

RESAMPLES = 1000
_STRIDE = 4.0  # between the values of γ that are tried first
_MOST_STRIDES = 24  # a loss in the data's own units can need a γ of 1e-12, or of 1e12
_SPARE = 8.0  # nodes come from a posterior with so much less γ, to span the resamples' too
_MOST_NODES = 8000
_IMPOSSIBLE = -1e200  # for −inf, which a count of 0 would turn into NaN


def calibrated(model: Model, level: float, rng: np.random.Generator) -> float:
    """Return the γ at which intervals of this level stop covering at that rate."""
    if isinstance(model.prior, Particles):
        raise InputError('For Particles use method="matching" or "safebayes", not "coverage".')
    seed = int(rng.integers(2**63))  # every γ sees the same resamples

    @cache
    def near(power: int) -> Callable[[float], bool]:
        progress.advance("Resampling")
        return _judge(model, _STRIDE**power, level, np.random.default_rng(seed))

    def covers(power: int) -> bool:
        return near(power)(_STRIDE**power)

    powers = [*range(0, -_MOST_STRIDES, -1), *range(1, _MOST_STRIDES // 2)]
    power = next(filter(covers, powers), None)
    if power is None:
        raise InputError(
            f"No γ makes {level:.0%} intervals cover the best fit that often. It lies at the edge "
            "of the prior, or the model is wrong in a way that no γ repairs."
        )
    while covers(power + 1):
        if (power := power + 1) == _MOST_STRIDES:
            raise InputError(
                "The intervals cover at every γ, since every resample has much the same best fit. "
                "The rows do not vary, or the prior's grid is too coarse."
            )
    low, high = _STRIDE**power, _STRIDE ** (power + 1)
    for _ in range(12):
        middle = (low * high) ** 0.5
        low, high = (middle, high) if near(power)(middle) else (low, middle)
    return float(low)


def _judge(
    model: Model, gamma: float, level: float, rng: np.random.Generator
) -> Callable[[float], bool]:
    """Return a test of whether intervals cover often enough, from `gamma` to a stride above."""
    nodes = nodes_of(model.prior.update(model.likelihood(gamma / _SPARE)))
    log_weights = nodes.log_weights
    if len(log_weights) > _MOST_NODES:
        rows, weights = thin(nodes.weights, _MOST_NODES, rng)
        nodes, log_weights = nodes.take(rows), np.log(weights)
    totals = model.totals(nodes.variables)
    log_prior, resampled = (
        log_weights - gamma / _SPARE * totals,
        _resampled(model, nodes.variables, rng),
    )
    below = _below(model.scalars(nodes.variables), int(totals.argmax()))

    def covers(gamma: float) -> bool:
        logs = log_prior + gamma * resampled
        weights = np.exp(np.maximum(logs - logs.max(1, keepdims=True), -100))
        ranks = weights @ below / weights.sum(1, keepdims=True)
        return bool(np.mean(abs(ranks - 0.5) <= level / 2) >= level)

    return covers


def _resampled(model: Model, variables: Variables, rng: np.random.Generator) -> Floats:
    """Return resamples × nodes of log-likelihoods, dealing out the rows a block at a time."""
    totals, rows_left, draws_left = (
        np.zeros((RESAMPLES, 1)),
        len(model),
        np.full(RESAMPLES, len(model)),
    )
    for terms in model.blocks(variables):
        width = terms.shape[1]
        drawn = rng.binomial(draws_left, width / rows_left)
        counts = rng.multinomial(drawn, np.full(width, 1 / width))
        totals = totals + counts @ np.maximum(terms, _IMPOSSIBLE).T
        rows_left, draws_left = rows_left - width, draws_left - drawn
    return totals


def _below(scalars: Floats, best: int) -> Floats:
    """Return nodes × scalars: 1 for a node below the best, and ½ for one level with it."""
    varying = scalars[:, np.ptp(scalars, axis=0) > 0]
    below: Floats = (1 - np.sign(varying - varying[best])) / 2
    return below if below.size else np.full((len(scalars), 1), 0.5)
