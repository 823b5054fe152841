"""Seeded problems. A feasible one takes its targets from a hidden reweighting of its own rows.

The order of the random draws is part of each problem: change it, and the optimal KL changes.
"""

from dataclasses import replace
from itertools import combinations

import numpy as np

from benchmarks.problems import Bootstrap, Impossible, Margin, Moments, Survey, Table, keep_axes

LEVELS = (2, 6, 5, 4, 5, 9, 51, 3)
RATIO_BOUNDS = (0.3, 3.0)


def survey(
    rows: int, seed: int, *, levels: tuple[int, ...] = LEVELS, mean: bool = False, **options
) -> Survey:
    """Answers v0, v1, ... that share a latent trait. `RATIO_BOUNDS` can be met."""
    rng = np.random.default_rng(seed)
    trait = rng.normal(size=rows)
    base = rng.lognormal(0, 0.3, rows)
    answers, tilt = [], 0.3 * trait
    for count in levels:
        answers.append(_answer(rng, trait, count))
        tilt += rng.normal(0, 0.3, count)[answers[-1]]
    ratio = np.exp(tilt)
    hidden = base * np.clip(ratio / np.average(ratio, weights=base), 0.4, 2.4)
    hidden /= hidden.sum()
    margins = {
        f"v{index}": Margin(codes, _labels(count), np.bincount(codes, hidden, count))
        for index, (codes, count) in enumerate(zip(answers, levels))
    }
    y = 50 + 6 * trait + 8 * rng.normal(size=rows)
    return Survey(margins, {"base": base, "y": y}, float(hidden @ y) if mean else None, **options)


def bootstrap(rows: int, replicates: int, seed: int) -> Bootstrap:
    """A survey in 20 strata, with clusters of 50 rows."""
    plain = survey(rows, seed)
    cluster = np.arange(rows) // 50
    columns = plain.columns | {"stratum": cluster % 20, "cluster": cluster}
    return Bootstrap(replace(plain, columns=columns), replicates)


def balance(rows: int, count: int, seed: int) -> Moments:
    """Correlated covariates: every third is binary, and the rest have units of 0.1 to 10,000."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, count)) + rng.normal(size=(rows, 1))
    hidden = _hidden_weights(rng, x)
    binary = _is_binary(count)
    x[:, binary] = x[:, binary] > 0.8
    x[:, ~binary] = (x[:, ~binary] + 3) * 10 ** rng.uniform(-1, 4, np.sum(~binary))
    return Moments(x, hidden @ x, at_least=np.zeros(count, bool))


def pooling(rows: int, views: int, seed: int) -> Moments:
    """Returns with Student tails and a common factor. Every second view is an inequality."""
    rng = np.random.default_rng(seed)
    x = 0.02 * (rng.standard_t(5, (rows, views)) + rng.standard_t(5, (rows, 1)))
    return Moments(x, _hidden_weights(rng, x / 0.04) @ x, at_least=np.arange(views) % 2 == 1)


def die(seed: int) -> Moments:
    """Six faces with mean 4, whatever the seed."""
    return Moments(np.arange(1.0, 7)[:, None], np.array([4.0]), at_least=np.array([False]))


def table(side: int, seed: int) -> Table:
    """A cube and the three two-way margins of a hidden one."""
    rng = np.random.default_rng(seed)
    prior = rng.lognormal(size=(side, side, side))
    hidden = prior * rng.lognormal(size=prior.shape)
    pairs = list(combinations(range(3), 2))
    for pair in pairs:
        hidden *= rng.lognormal(size=[side if axis in pair else 1 for axis in range(3)])
    return Table(prior, {pair: keep_axes(hidden, pair) for pair in pairs})


def contradictory_survey(rows: int, seed: int) -> Impossible:
    """A ninth margin groups the 51 levels of v6 into regions, and is one point off their sums."""
    plain = survey(rows, seed)
    states = plain.margins["v6"]
    region_of = np.arange(len(states.labels)) % 4
    shares = np.bincount(region_of, states.shares) + np.array([0.01, -0.01, 0, 0])
    regions = Margin(region_of[states.codes], _labels(4), shares)
    return Impossible(replace(plain, margins=plain.margins | {"region": regions}), {"v6", "region"})


def overbounded_survey(rows: int, seed: int) -> Impossible:
    """Two opposed levels are raised: the bounds allow either, but not both."""
    plain = survey(rows, seed, ratio_bounds=RATIO_BOUNDS)
    p, (low, high) = plain.prior, RATIO_BOUNDS
    raised = {"v0": 0, "v7": 2}
    a, b = (plain.margins[name].codes == level for name, level in raised.items())
    now = np.array([p @ a, p @ b])
    room = np.minimum(high * now, 1 - low * (1 - now)) - now
    # q(A) + q(B) = 1 + q(A and B) − q(neither), and the bounds limit both of the last two.
    ceiling = 1 + high * (p @ (a & b)) - low * (p @ (~a & ~b))
    wanted = now + room * (ceiling + 0.01 - now.sum()) / room.sum()
    margins = dict(plain.margins)
    for (name, level), before, after in zip(raised.items(), now, wanted):
        shares = margins[name].totals(p) * (1 - after) / (1 - before)
        shares[level] = after
        margins[name] = replace(margins[name], shares=shares)
    return Impossible(replace(plain, margins=margins), {"ratio_bounds"})


def unreachable_balance(rows: int, count: int, seed: int) -> Impossible:
    """Each target is modest, but a signed sum of them is 10% beyond that of any row."""
    plain = balance(rows, count, seed)
    x, moved = plain.features, ~_is_binary(count)
    centre, spread = x.mean(axis=0), x.std(axis=0)
    signs = np.where(moved, (-1.0) ** np.cumsum(moved), 0)
    furthest = np.max((x - centre) @ (signs / spread))
    targets = centre + signs * spread * 1.1 * furthest / moved.sum()
    return Impossible(replace(plain, targets=targets))


def _answer(rng: np.random.Generator, trait: np.ndarray, count: int) -> np.ndarray:
    """Cut a noisy copy of the trait into `count` ordered levels of uneven size."""
    score = 0.7 * trait + 0.7 * rng.normal(size=len(trait))
    sizes = rng.dirichlet(np.full(count, 8.0))
    # Sorting first keeps `quantile` quick when there are thousands of levels.
    return np.searchsorted(np.quantile(np.sort(score), sizes.cumsum()[:-1]), score)


def _hidden_weights(rng: np.random.Generator, x: np.ndarray) -> np.ndarray:
    count = x.shape[1]
    weights = np.exp(np.tanh(x) @ rng.normal(0, 1.5 / np.sqrt(count), count))
    return weights / weights.sum()


def _is_binary(count: int) -> np.ndarray:
    return np.arange(count) % 3 == 0


def _labels(count: int) -> list[str]:
    return [f"level_{level:02d}" for level in range(count)]
