"""Replicate samples: for each, how many times every row counts."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from leastsurprise.errors import InputError, listing
from leastsurprise.facts.columns import Columns
from leastsurprise.solver.blocks import Floats
from leastsurprise.weighting.design import Design
from leastsurprise.weighting.variance.sample import Sample

MOST_REPLICATES = 20_000

_USUAL_SCALES: dict[str, Callable[[int], float]] = {
    "bootstrap": lambda count: 1 / count,
    "brr": lambda count: 1 / count,
    "jackknife": lambda count: (count - 1) / count,
    "sdr": lambda count: 4 / count,
}


@dataclass(frozen=True, eq=False)
class Scheme:
    """The variance is Σ scale·(replicate's value − value)².

    `factors` gives, for a replicate's number, what each row's design weight is multiplied by.
    """

    factors: Callable[[int], Floats]
    scales: Floats
    degrees_of_freedom: float


def jackknife(sample: Sample) -> Scheme:
    """Leave out each cluster in turn, and let the rest of its stratum stand for it."""
    dropped = np.flatnonzero(sample.unsampled[sample.strata] > 0)
    if len(dropped) > MOST_REPLICATES:
        raise InputError(
            f"The jackknife needs a replicate for each of {len(dropped):,} clusters, and at most "
            f'{MOST_REPLICATES:,} are made. Use method="bootstrap" or "taylor".'
        )

    def factors(number: int) -> Floats:
        stratum = sample.strata[dropped[number]]
        size = sample.sizes[stratum]
        by_cluster = np.where(sample.strata == stratum, size / (size - 1), 1.0)
        by_cluster[dropped[number]] = 0.0
        return by_cluster.take(sample.clusters)

    scales = (sample.unsampled * (1 - 1 / sample.sizes))[sample.strata[dropped]]
    return Scheme(factors, scales, sample.degrees_of_freedom)


def bootstrap(sample: Sample, count: Any, entropy: int) -> Scheme:
    """Rao and Wu's: draw n − 1 of a stratum's n clusters, shrunk by the square root of 1 − f."""
    if not (isinstance(count, Integral) and 2 <= int(count) <= MOST_REPLICATES):
        raise InputError(
            f"replicates must be a whole number from 2 to {MOST_REPLICATES:,}, not {count!r}."
        )
    sizes = sample.sizes
    firsts, choices = np.repeat(np.cumsum(sizes) - sizes, sizes - 1), np.repeat(sizes, sizes - 1)
    shrink = np.sqrt(sample.unsampled)[sample.strata]
    each_draw = shrink * (sizes / np.maximum(sizes - 1, 1))[sample.strata]

    def factors(number: int) -> Floats:
        uniform = np.random.default_rng([entropy, number]).random(len(firsts))
        drawn = np.bincount(firsts + (uniform * choices).astype(np.intp), minlength=len(shrink))
        by_cluster: Floats = 1 - shrink + each_draw * drawn
        return by_cluster.take(sample.clusters)

    return Scheme(factors, np.full(int(count), 1 / int(count)), sample.degrees_of_freedom)


def supplied(
    design: Design, columns: Columns, base: Floats, updated: bool
) -> tuple[Scheme, Floats]:
    """The design's own replicate weights, checked, and their factors (replicates × rows).

    Some surveys publish negative ones, which serve unless they must be `updated`.
    """
    factors = _read(design.replicate_weights, columns)
    if factors.ndim != 2 or len(factors) < 2 or factors.shape[1] != len(base):
        raise InputError(
            f"replicate_weights must hold two or more replicates of the {len(base):,} rows' "
            f"weights, one a column, but its shape is {factors.shape[::-1]}."
        )
    for wrong, fault in (
        (~np.isfinite(factors).all(axis=1), "a missing or infinite weight"),
        (updated & (factors.min(axis=1) < 0), "a negative weight, which cannot be updated"),
        (factors[:, base == 0].any(axis=1), "weight on a row whose prior weight is 0"),
        (~factors.any(axis=1), "no weight at all"),
    ):
        if wrong.any():
            raise InputError(f"Replicate {wrong.argmax() + 1} of replicate_weights has {fault}.")
    _check_size(factors.sum(axis=1), float(base.sum()))
    factors /= np.where(base > 0, base, 1.0)
    freedom = float(design.degrees_of_freedom or len(factors) - 1)
    return Scheme(factors.__getitem__, _scales(design.scale, len(factors)), freedom), factors


def _read(given: Any, columns: Columns) -> Floats:
    if isinstance(given, str):
        try:
            names = list(filter(re.compile(given).fullmatch, columns.names))
        except re.error as error:
            raise InputError(f"replicate_weights is no regular expression: {error}.") from None
        if not names:
            raise InputError(
                f"No column's whole name matches replicate_weights={given!r}. For the names "
                f"rep1, rep2 and so on, write 'rep[0-9]+'. There are {listing(columns.names)}."
            )
        given = names
    if isinstance(given, list | tuple) and all(isinstance(name, str) for name in given):
        return np.array([columns.numbers(columns.resolve(name)) for name in given])
    try:
        return np.array(np.asarray(given, np.float64).T, order="C")
    except (TypeError, ValueError):
        raise InputError("replicate_weights must be names of columns, or numbers.") from None


def _check_size(sums: Floats, total: float) -> None:
    if not 2 / 3 < (ratio := float(sums.mean()) / total) < 3 / 2:
        raise InputError(
            f"The replicate weights sum to {ratio:.3g} times what the prior weights do. They must "
            "be whole weights on the same scale: multiply factors by the prior weights first, and "
            "give Discrete its weights."
        )


def _scales(given: Any, count: int) -> Floats:
    if isinstance(given, str) and given.lower() in _USUAL_SCALES:
        given = _USUAL_SCALES[given.lower()](count)
    try:
        scales = np.array(np.broadcast_to(np.asarray(given, np.float64), count))
    except (TypeError, ValueError):
        scales = np.full(count, np.nan)
    if not (np.isfinite(scales).all() and scales.min() >= 0 and scales.any()):
        raise InputError(
            f"scale must be one of {listing(_USUAL_SCALES)}, a positive number, or one number for "
            f"each of the {count:,} replicates."
        )
    return scales
