"""Dense and sparse features behind the same few products, which `codes` also offers.

With F the block's rows × features matrix, each offers F·λ, Fᵀw and Fᵀ diag(w) F.
"""

from collections.abc import Sequence
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]
Index = slice | Ints


class Block(Protocol):
    """Some features of some rows."""

    height: int
    width: int
    row_bytes: int  # the memory that a pass touches for each row
    binary: bool  # every value is known to be 0 or 1

    def take(self, rows: Index) -> Self:
        """The block of these rows."""

    def loaded(self) -> Self:
        """The block ready for several products. Called on one chunk at a time."""

    def dot(self, multipliers: Floats) -> Floats:
        """F·λ, as a new array."""

    def sums(self, weights: Floats) -> Floats:
        """Fᵀw."""

    def squares(self, weights: Floats) -> Floats:
        """The diagonal of Fᵀ diag(w) F."""

    def gram(self, weights: Floats) -> Floats:
        """Fᵀ diag(w) F."""

    def cross(self, others: Floats) -> Floats:
        """FᵀX, for a dense X."""

    def dense(self) -> Floats:
        """F itself."""

    def sparse(self) -> Any:
        """F as a SciPy CSR array."""

    def stacked(self, others: Sequence[Self]) -> Self:
        """This block's rows followed by those of the others."""


class Dense:
    """An array of any numeric type and memory order, less an optional centre.

    Conversion and centring happen chunk by chunk, so the array is never copied whole.
    """

    def __init__(self, values: NDArray[Any], centre: Floats | None = None) -> None:
        self.values: Floats = values  # of any type until it is loaded
        self.centre = centre
        self.height, self.width = values.shape
        self.row_bytes = 8 * self.width
        self.binary = values.dtype == np.bool_ and centre is None

    def take(self, rows: Index) -> "Dense":
        return Dense(self.values[rows], self.centre)

    def loaded(self) -> "Dense":
        if self.centre is not None:
            return Dense(np.subtract(self.values, self.centre, dtype=np.float64))
        if self.values.dtype == np.float64 and 8 in self.values.strides:
            return self
        return Dense(self.values.astype(np.float64))

    def dot(self, multipliers: Floats) -> Floats:
        if self.width == 1:  # BLAS is several times slower on a single column
            return self.values[:, 0] * float(multipliers[0])
        return self.values @ multipliers

    def sums(self, weights: Floats) -> Floats:
        return _product(weights, self.values)

    def squares(self, weights: Floats) -> Floats:
        return weights @ np.square(self.values)

    def gram(self, weights: Floats) -> Floats:
        if 1 < self.width < 8 and self.height > 1000 and self.values.strides[0] == 8:
            columns = self.values.T  # so few that BLAS would spend longer packing them
            return np.asarray(np.vecdot((columns * weights)[:, None], columns))
        if self.width < 16 or self.height < 1000:
            return (self.values.T * weights) @ self.values
        rooted = self.values.T * np.sqrt(weights)  # BLAS halves the work for a symmetric product
        return _product(rooted, rooted.T)

    def cross(self, others: Floats) -> Floats:
        return self.values.T @ others

    def dense(self) -> Floats:
        return self.values

    def sparse(self) -> Any:
        from scipy import sparse

        return sparse.csr_array(self.loaded().values)

    def stacked(self, others: Sequence["Dense"]) -> "Dense":
        return Dense(np.concatenate([block.values for block in (self, *others)]), self.centre)


def _product(left: Floats, right: Floats) -> Floats:
    """`@` keeps the GIL if its result is small. `dot` frees it, but copies a strided array."""
    return np.asarray(np.dot(left, right)) if right.flags.forc else left @ right


class Sparse:
    """A SciPy CSR array."""

    def __init__(self, values: Any, binary: bool = False) -> None:
        self.values, self.transposed, self.binary = values, values.T, binary
        self.height, self.width = values.shape
        self.row_bytes = 12 * values.nnz // max(self.height, 1)

    def take(self, rows: Index) -> "Sparse":
        return Sparse(self.values[rows], self.binary)

    def loaded(self) -> "Sparse":
        return self

    def dot(self, multipliers: Floats) -> Floats:
        return np.asarray(self.values @ multipliers)

    def sums(self, weights: Floats) -> Floats:
        return np.asarray(self.transposed @ weights)

    def squares(self, weights: Floats) -> Floats:
        return np.asarray(self.transposed.power(2) @ weights)

    def gram(self, weights: Floats) -> Floats:
        return np.asarray((self.transposed @ scaled(weights, self.values)).toarray())

    def cross(self, others: Floats) -> Floats:
        return np.asarray(self.transposed @ others)

    def dense(self) -> Floats:
        return np.asarray(self.values.toarray())

    def sparse(self) -> Any:
        return self.values

    def stacked(self, others: Sequence["Sparse"]) -> "Sparse":
        from scipy import sparse

        parts = [block.values for block in (self, *others)]
        return Sparse(sparse.vstack(parts, format="csr"), self.binary)


def scaled(factors: Floats, array: Any) -> Any:
    """Each row of a sparse array times its factor."""
    from scipy import sparse

    array = sparse.csr_array(array, copy=True)
    array.data = array.data * np.repeat(factors, np.diff(array.indptr))
    return array


def tally(codes: Ints, weights: Floats, size: int) -> Floats:
    """The sum of the weights for each code."""
    sums = np.zeros(size)
    np.add.at(sums, codes, weights)  # quicker than bincount, which first scans the codes
    return sums
