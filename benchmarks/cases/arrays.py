"""Plain arrays: entropy balancing, entropy pooling, the die and an N-way table."""

from functools import partial

from benchmarks.adapters import (
    empirical_calibration,
    entropy_pooling,
    humanleague,
    ours,
    weightpipe,
)
from benchmarks.case import OURS, Case, faster_than, memory_within, time_relative_to
from benchmarks.generators import balance, die, pooling, table

_POOLERS = {OURS: ours.solve, "entropy-pooling": entropy_pooling.solve}


def _sizes(generator, rows, count):
    return partial(generator, rows, count), partial(generator, 2_000, count)


CASES = [
    Case(
        "balance-200k",
        "Balance 50 covariates on 200,000 rows",
        *_sizes(balance, 200_000, 50),
        {OURS: ours.solve, "weightpipe": weightpipe.solve},
        [faster_than("weightpipe", must=5, goal=15)],
    ),
    Case(
        "balance-2k",
        "Balance 10 covariates on 2,000 rows",
        *_sizes(balance, 2_000, 10),
        {OURS: ours.solve, "empirical-calibration": empirical_calibration.solve},
        [faster_than("empirical-calibration", must=2, goal=4)],
    ),
    Case(
        "pooling-1m",
        "Pool 20 views on 1,000,000 scenarios (160 MB)",
        *_sizes(pooling, 1_000_000, 20),
        _POOLERS,
        [
            faster_than("entropy-pooling", must=5, goal=12),
            time_relative_to("pooling-100k-20", most=12),
            memory_within(80),
        ],
    ),
    Case(
        "pooling-100k-20",
        "Pool 20 views on 100,000 scenarios",
        *_sizes(pooling, 100_000, 20),
        {OURS: ours.solve},
    ),
    Case(
        "pooling-100k-50",
        "Pool 50 views on 100,000 scenarios",
        *_sizes(pooling, 100_000, 50),
        _POOLERS,
        [faster_than("entropy-pooling", must=2, goal=6)],
    ),
    Case(
        "pooling-10k",
        "Pool 10 views on 10,000 scenarios",
        *_sizes(pooling, 10_000, 10),
        _POOLERS,
        [faster_than("entropy-pooling", must=1, goal=3)],
    ),
    Case(
        "die",
        "A die with mean 4",
        die,
        die,
        _POOLERS,
        [faster_than("entropy-pooling", must=1, goal=3)],
    ),
    Case(
        "table-100",
        "Fit a 100 × 100 × 100 table to its three two-way margins",
        partial(table, 100),
        partial(table, 10),
        {OURS: ours.ipf, "humanleague": humanleague.ipf},
        [faster_than("humanleague", must=60, goal=150)],
    ),
]
