"""Draw rows by weight from a lazy table, bringing only those rows into memory."""

from functools import partial
from math import sqrt
from typing import Any

import narwhals as nw
import numpy as np

from leastsurprise.distributions.lazy.partitions import Piece, confirm_total
from leastsurprise.distributions.lazy.table import LazyTable
from leastsurprise.distributions.lazy.weigher import Weigher

_Drawn = tuple[float, list[Any]]  # the weight of some pieces, and the rows drawn from each


def draw(table: LazyTable, count: int, seed: Any) -> Any:
    """Draw a few too many in one pass, which the rows may take in any order, and keep `count`.

    If each row is taken a Poisson number of times, then given their sum the draws are independent.
    """
    rng = np.random.default_rng(seed)
    plenty = count + 10 * sqrt(count) + 50  # falls short with a probability below 1e-20
    within = partial(_drawn, table.weigher, plenty / table.total, int(rng.integers(1 << 62)))
    total, parts = table.partitions.fold(table.head.names, within, _merged, "Sampling")
    confirm_total(table.total, total)
    rows = nw.concat(map(nw.from_native, parts))
    return rows[rng.permutation(len(rows))[:count]].to_native()


def _drawn(weigher: Weigher, rate: float, seed: int, piece: Piece) -> _Drawn:
    weights = weigher(piece.frame)
    times = np.random.default_rng([seed, piece.number]).poisson(rate * weights)
    rows = nw.from_native(piece.frame, eager_only=True)[np.arange(len(times)).repeat(times)]
    return float(weights.sum()), [rows.to_native()]


def _merged(a: _Drawn, b: _Drawn) -> _Drawn:
    return a[0] + b[0], a[1] + b[1]
