"""Random blocks with their dense equivalents, for problems whose answers are planted."""

import numpy as np
from scipy import sparse

from leastsurprise.solver.blocks import Dense, Sparse
from leastsurprise.solver.codes import Codes

KINDS = [["dense"], ["sparse"], ["codes"], ["flags"], ["codes", "dense", "sparse", "flags"]]


def random_blocks(kinds, rows, rng):
    blocks, matrices = zip(*(_block(kind, rows, rng) for kind in kinds))
    return list(blocks), np.hstack(matrices)


def _block(kind, rows, rng):
    if kind == "dense":
        values = rng.standard_t(6, (rows, 4))
        return Dense(values), values
    if kind == "flags":
        values = rng.random((rows, 3)) < 0.3
        return Dense(values), values * 1.0
    if kind == "sparse":
        values = rng.normal(size=(rows, 5)) * (rng.random((rows, 5)) < 0.2)
        return Sparse(sparse.csr_array(values)), values
    sizes = [3, 11, 2, 7]
    columns = [rng.integers(size, size=rows).astype(np.uint8) for size in sizes]
    return Codes(columns, sizes), np.hstack([np.eye(s)[c] for s, c in zip(sizes, columns)])
