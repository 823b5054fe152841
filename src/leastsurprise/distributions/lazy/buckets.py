"""Sums by key, in bounded memory: the one summary behind group-bys, quantiles and histograms.

When there are too many keys, their last bits are dropped, so that neighbours share a bucket.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from leastsurprise.solver.blocks import Floats

Keys = NDArray[np.int64]

MOST_BUCKETS = 1 << 14
_MAGNITUDE = np.int64(2**63 - 1)


class Buckets(NamedTuple):
    """For each bucket, in rising order, the sums of some quantities over its rows."""

    keys: Keys  # without their last `shift` bits
    sums: Floats  # quantity × bucket
    shift: int
    most: int

    @classmethod
    def of(cls, keys: Keys, sums: Floats, shift: int = 0, most: int = MOST_BUCKETS) -> "Buckets":
        """Add up the columns of `sums` that have equal keys."""
        if not len(keys):
            return cls(keys, sums, shift, most)
        order = np.argsort(keys)
        keys = keys.take(order)
        # Neighbours fall together once the highest bit in which they differ is dropped.
        differences = (keys[1:] ^ keys[:-1]).view(np.uint64)
        more = 0
        if np.count_nonzero(differences) >= most:
            more = int(np.partition(differences, -most)[-most]).bit_length()
        starts = np.append(0, np.flatnonzero(differences >> np.uint64(more)) + 1)
        totals = np.add.reduceat(sums.take(order, axis=1), starts, axis=1)
        return cls(keys[starts] >> more, totals, shift + more, most)

    def merged(self, other: "Buckets") -> "Buckets":
        shift = max(self.shift, other.shift)
        keys = np.concatenate([each.keys >> (shift - each.shift) for each in (self, other)])
        return Buckets.of(keys, np.hstack([self.sums, other.sums]), shift, self.most)

    @property
    def values(self) -> Floats:
        """If the keys came from `keys_of`: each bucket's middle, or its value if it has one."""
        return _flipped((self.keys << self.shift) + (1 << self.shift >> 1)).view(np.float64)


def keys_of(values: Floats) -> Keys:
    """Integers in the same order as these numbers."""
    return _flipped((values + 0.0).view(np.int64))  # adding 0 turns −0 into 0


def _flipped(bits: Keys) -> Keys:
    """Reverse the order of the negative floats' bits. This is its own inverse."""
    return bits ^ ((bits >> 63) & _MAGNITUDE)
