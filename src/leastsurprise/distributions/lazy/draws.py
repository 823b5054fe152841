"""Draw rows by weight from a lazy table, bringing only those rows into memory."""

import operator
from collections.abc import Mapping
from functools import partial
from typing import Any

import narwhals as nw
import numpy as np

from leastsurprise.distributions.lazy.partitions import Piece
from leastsurprise.distributions.lazy.table import LazyTable
from leastsurprise.distributions.lazy.weigher import Weigher


def draw(table: LazyTable, count: int, seed: Any) -> Any:
    """Share the draws among the pieces by their weight, then draw within each."""
    rng, fold = np.random.default_rng(seed), table.partitions.fold
    masses = fold(table.needs(), partial(_mass, table.weigher), operator.or_, "Sampling")
    counts = rng.multinomial(count, np.divide(list(masses.values()), sum(masses.values())))
    quotas = dict(zip(masses, counts.tolist()))
    within = partial(_drawn, table.weigher, quotas, int(rng.integers(1 << 62)))
    parts = fold(table.head.names, within, operator.add, "Sampling")
    return nw.concat(map(nw.from_native, parts))[rng.permutation(count)].to_native()


def _mass(weigher: Weigher, piece: Piece) -> dict[int, float]:
    return {piece.number: float(weigher(piece.frame).sum())}


def _drawn(weigher: Weigher, quotas: Mapping[int, int], seed: int, piece: Piece) -> list[Any]:
    rows = np.zeros(0, np.intp)
    if count := quotas[piece.number]:
        weights, rng = weigher(piece.frame), np.random.default_rng([seed, piece.number])
        rows = rng.choice(len(weights), count, p=weights / weights.sum())
    return [nw.from_native(piece.frame, eager_only=True)[rows].to_native()]
