"""One question's answers in many subgroups, from a single pass over the rows.

Rows are summed by cell: an answer and a profile, which is a combination of subgroups. A subgroup's
sums are then those of its profiles.
"""

from collections.abc import Iterator, Sequence
from copy import copy
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from leastsurprise.solver.blocks import Floats, Ints, tally
from leastsurprise.weighting.variance.sample import one_hot

_MOST_PROFILES = 1024  # beyond this, further variables take another pass


class Coded(NamedTuple):
    """A column's rows by label. Those that are left out have the code len(labels)."""

    name: str | None
    codes: Ints
    labels: tuple[str, ...]


class Banner(NamedTuple):
    """The subgroups of some variables."""

    profiles: Ints  # one a row
    members: Any  # sparse, profiles × subgroups


def banners(variables: Sequence[Coded]) -> Iterator[Banner]:
    """Cross as many variables at a time as leave few profiles."""
    profiles = np.zeros(len(variables[0].codes), np.intp)
    first, taken = profiles[:1], 0
    for variable in variables:
        keys = profiles * (len(variable.labels) + 1) + variable.codes
        _, finer_first, finer = np.unique(keys, return_index=True, return_inverse=True)
        if taken and len(finer_first) > _MOST_PROFILES:
            break
        profiles, first, taken = finer, finer_first, taken + 1
    members = (
        _marked(v.codes[first], np.ones(len(first)), len(v.labels)) for v in variables[:taken]
    )
    yield Banner(profiles, sparse.hstack(list(members), "csr"))
    if variables[taken:]:
        yield from banners(variables[taken:])


class Cells:
    """A question against a banner, under the sample's weights.

    Attributes
    ----------
    shares : array
        Subgroups × answers; NaN where nobody in the subgroup answered.
    """

    def __init__(self, answers: Coded, banner: Banner, weights: Floats) -> None:
        self._members, self._weights, self._width = banner.members, weights, len(answers.labels)
        self._size = banner.members.shape[0] * self._width
        inside = answers.codes < self._width
        self._codes = np.where(inside, banner.profiles * self._width + answers.codes, self._size)
        self.shares = self.shares_under(weights)

    def sums(self, values: Floats) -> Floats:
        """Subgroups × answers."""
        by_cell = tally(self._codes, values, self._size + 1)[:-1]
        return np.asarray(self._members.T @ by_cell.reshape(-1, self._width))

    def shares_under(self, weights: Floats) -> Floats:
        sums = self.sums(weights)
        with np.errstate(invalid="ignore"):
            return np.asarray(sums / sums.sum(axis=1, keepdims=True))

    @cached_property
    def _by_cell(self) -> Any:
        return _marked(self._codes, self._weights, self._size)

    def largest(self, values: Ints) -> Ints:
        """Among those who answered in each subgroup, of values that are at least 0."""
        by_cell = np.zeros(self._size + 1, values.dtype)
        np.maximum.at(by_cell, self._codes, values)
        by_profile = by_cell[:-1].reshape(-1, self._width).max(axis=1, keepdims=True)
        return np.asarray(self._members.multiply(by_profile).max(axis=0).toarray(), np.intp)

    @cached_property
    def _maps(self) -> tuple[Any, Any]:
        """From cells to subgroups' answers, and from those to the influences on the shares."""
        identity, sizes = np.eye(self._width), self.sums(self._weights).sum(axis=1)
        # A row moves the share of answer a in its group by (1 if it gave a − share) ÷ group's size.
        moves = [
            (identity - row) / size if size else identity for row, size in zip(self.shares, sizes)
        ]
        gather = sparse.kron(self._members, sparse.eye_array(self._width), "csr")
        return gather, sparse.csr_array(sparse.block_diag(moves))

    def summed(self, sums: Any) -> "Cells":
        """The same shares, whose influences are now summed by each row of a sparse array."""
        other = copy(self)
        other._maps, other._by_cell = self._maps, sums @ self._by_cell
        return other

    def products(self, columns: Any) -> Floats:
        """Of an array's columns, dense or sparse, with each share's influences."""
        gather, mix = self._maps
        found = (self._by_cell.T @ columns).T @ gather @ mix
        return np.asarray(found.toarray() if sparse.issparse(found) else found)

    def squared_lengths(self) -> Floats:
        """Of each share's influences."""
        by_cell, (gather, mix) = self._by_cell, self._maps
        if by_cell.nnz <= 4 * by_cell.shape[0]:  # small clusters, so a sparse Gram matrix
            gram = gather.T @ (by_cell.T @ by_cell) @ gather
            return np.asarray((gram @ mix).multiply(mix).sum(axis=0))
        influences = by_cell @ gather @ mix
        return tally(influences.indices, influences.data**2, influences.shape[1])


def _marked(codes: Ints, values: Floats, size: int) -> Any:
    """As `one_hot`, where the code `size` marks no column."""
    return one_hot(codes, values, size + 1)[:, :-1]
