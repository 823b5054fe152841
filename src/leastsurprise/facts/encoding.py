"""Turn a Polars column of text into the indices of known labels."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np

from leastsurprise.solver.blocks import Ints

_MANY_ROWS = 6_000
_SLICE = 1 << 15
_MOST_BITS = 16


def encode(column: Any, labels: list[Any]) -> tuple[Ints, bool]:
    """Each cell's label, else len(labels); and whether all cells but missing ones have a label."""
    import polars as pl

    known = column
    if not (column.dtype == pl.Enum and column.dtype.categories.to_list() == labels):
        if column.dtype not in (pl.String, pl.Enum, pl.Categorical):
            known = column.cast(pl.String)
        if (
            known.dtype == pl.String
            and len(known) > _MANY_ROWS
            and (found := _by_hash(known, labels))
        ):
            return found
        known = known.cast(pl.Enum(labels), strict=False)
    codes = known.to_physical()
    if codes.null_count():
        codes = codes.cast(pl.UInt32).fill_null(len(labels))
    return codes.to_numpy(), known.null_count() == column.null_count()


def encode_together(columns: Sequence[Any], labels: Sequence[list[str]]) -> Ints | None:
    """A row of codes for each of some short columns of strings, if no cell has a stray label.

    One call serves them all, since each call into Polars costs as much as thousands of cells.
    """
    import polars as pl

    every = list(dict.fromkeys(chain(*labels)))
    places = {label: place for place, label in enumerate([*every, None])}
    shared, complete = encode(pl.concat(columns), every)
    codes = np.empty((len(columns), len(columns[0])), np.int32)
    for row, cells, own in zip(codes, shared.reshape(codes.shape), labels):
        table = np.full(len(places), -1, np.int32)
        table[[places[label] for label in (*own, None)]] = np.arange(len(own) + 1)
        table.take(cells, out=row, mode="clip")
    return codes if complete and codes.min(initial=0) >= 0 else None


def _by_hash(column: Any, labels: list[Any]) -> tuple[Ints, bool] | None:
    """Several times quicker than a cast: some bits of a cell's hash pick a label, and all 64 must
    then agree. None if no such bits tell the labels apart, or if some cell has no label.
    """
    import polars as pl

    wanted = pl.Series([*labels, None], dtype=pl.String).hash().to_numpy().view(np.int64)
    # More bits are likelier to tell the labels apart, but a table that is little used costs more.
    bits = min(2 * len(wanted).bit_length() + 2, len(column).bit_length() - 2, _MOST_BITS)
    mask = (1 << bits) - 1
    distinct = (
        s for s in range(64 - _MOST_BITS) if len(set((wanted >> s & mask).tolist())) == len(wanted)
    )
    if len(wanted) ** 2 > 5 * mask or (shift := next(distinct, None)) is None:
        return None
    slots = wanted >> shift & mask
    label_in: Ints = np.zeros(mask + 1, np.min_scalar_type(len(labels)))
    hash_in = np.full(mask + 1, wanted[0])
    label_in[slots], hash_in[slots] = np.arange(len(wanted)), wanted
    hashes = column.hash().to_numpy().view(np.int64)
    codes: Ints = np.empty(len(hashes), label_in.dtype)
    for start in range(0, len(hashes), _SLICE):
        part = hashes[start : start + _SLICE]
        slots = part >> shift & mask if shift else part & mask
        if not np.array_equal(hash_in.take(slots), part):
            return None
        codes[start : start + _SLICE] = label_in.take(slots)
    return codes, True
