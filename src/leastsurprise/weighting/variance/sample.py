"""A design read against the data: each row's cluster, and each cluster's stratum."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from leastsurprise.distributions.partition import Partition
from leastsurprise.errors import InputError, listing
from leastsurprise.facts.columns import Columns
from leastsurprise.solver.blocks import Flags, Floats, Ints, tally
from leastsurprise.weighting.design import Design


@dataclass(frozen=True, eq=False)
class Sample:
    """Clusters in strata, numbered so that a stratum's clusters are together.

    Attributes
    ----------
    clusters : array
        One a row.
    strata : array
        One a cluster.
    unsampled : array
        One a stratum: 1 − the share of its clusters that was sampled.
    """

    clusters: Ints
    strata: Ints
    unsampled: Floats
    degrees_of_freedom: float

    @cached_property
    def sizes(self) -> Ints:
        """How many clusters each stratum has."""
        return np.bincount(self.strata)

    @cached_property
    def _inflation(self) -> Floats:
        return self.unsampled * self.sizes / np.maximum(self.sizes - 1, 1)

    def variance(self, values: Floats) -> float:
        """Of a sum over the rows: Σ (1 − f)·n/(n − 1)·Σ (cluster's sum − its stratum's mean)²."""
        sums = tally(self.clusters, values, len(self.strata))
        sums -= (tally(self.strata, sums, len(self.sizes)) / self.sizes)[self.strata]
        return float(self._inflation[self.strata] @ sums**2)

    def spreads(self, values: Any) -> tuple[Any, Any]:
        """A sparse pair (P, S) such that the covariance of sparse columns' sums is PᵀP − SᵀS."""
        by_cluster = one_hot(self.clusters, np.sqrt(self._inflation)[self.strata][self.clusters])
        sums = by_cluster.T.tocsr() @ values
        return sums, one_hot(self.strata, self.sizes[self.strata] ** -0.5).T.tocsr() @ sums


def one_hot(codes: Ints, values: ArrayLike, size: int | None = None) -> Any:
    """A sparse array with each row's value in the column of its code."""
    shape = len(codes), int(codes.max()) + 1 if size is None else size
    return sparse.csr_array((values, codes, np.arange(len(codes) + 1)), shape=shape)


def read_sample(
    design: Design, columns: Columns, alive: Flags, households: Sequence[Partition]
) -> Sample:
    """Read and check a design. `households` are those of each ``constant_within=``."""
    strata = _partition("strata", design.strata, columns)
    named = _partition("clusters", design.clusters, columns)
    if named is not None and len(named.names) > 1:
        raise InputError(
            "clusters takes one column. For a sample drawn in stages, give the first stage's: the "
            "variation between those clusters includes that of the later stages."
        )
    units = named or next(iter(households), None)
    layers = np.zeros(columns.height, np.intp) if strata is None else strata.codes
    if units is None:
        first, clusters = np.argsort(layers, kind="stable"), np.empty_like(layers)
        clusters[first] = np.arange(columns.height)
    else:
        _, first, clusters = np.unique(layers * len(units) + units.codes, True, True)
    for homes in households:
        _check_whole(homes, clusters)
    owners = layers[first]
    sizes = np.bincount(owners)
    unsampled = 1 - _sampled_shares(design.fpc, columns, strata, sizes)
    _check_lonely(np.flatnonzero((sizes == 1) & (unsampled > 0)), strata)
    # As in R, clusters with no weight count in the variance but give no degrees of freedom.
    weighed = np.bincount(owners[np.bincount(clusters, alive) > 0])
    freedom = design.degrees_of_freedom or max(weighed.sum() - np.count_nonzero(weighed), 1)
    return Sample(clusters, owners, unsampled, float(freedom))


def _located(role: str, given: Any, columns: Columns) -> tuple[Columns, list[str]]:
    """Where to find a part of the design, be it named or given as one value a row."""
    names = [given] if isinstance(given, str) else given
    listed = isinstance(names, list | tuple) and all(isinstance(name, str) for name in names)
    if listed and (len(names) != columns.height or set(names) <= set(columns.names)):
        return columns, [columns.resolve(name) for name in names]
    own = Columns({role: given}) if hasattr(given, "__len__") else None
    if own is None or own.names != [role] or own.height != columns.height:
        raise InputError(
            f"{role} must be a column's name, or one value for each of the {columns.height:,} rows."
        )
    return own, [role]


def _partition(role: str, given: Any, columns: Columns) -> Partition | None:
    if given is None or (isinstance(given, list | tuple) and not given):
        return None
    return Partition(*_located(role, given, columns), role)


def _sampled_shares(fpc: Any, columns: Columns, strata: Partition | None, sizes: Ints) -> Floats:
    if fpc is None:
        return np.zeros(len(sizes))
    given = (
        np.full(len(sizes), float(fpc)) if isinstance(fpc, Real) else _read(fpc, columns, strata)
    )
    if not given.min() >= 0:
        raise InputError("fpc must be a population's size or a sampled share, so at least 0.")
    if given.max() <= 1:
        return given
    if (short := np.flatnonzero(given < sizes)).size:
        where = "" if strata is None else f" where {strata.describe(short[0])}"
        raise InputError(
            f"fpc is {given[short[0]]:,.10g}{where}, but {sizes[short[0]]:,} clusters were "
            "sampled. It must count the population's clusters (its rows, if the design names no "
            "clusters), or else be a share of at most 1 in every stratum."
        )
    return sizes / given


def _read(fpc: Any, columns: Columns, strata: Partition | None) -> Floats:
    """Each stratum's value in a column."""
    data, names = _located("fpc", fpc, columns)
    if len(names) != 1:
        raise InputError("fpc takes one column: that of the first stage.")
    values = data.numbers(names[0])
    if count := np.count_nonzero(np.isnan(values)):
        raise InputError(f"fpc is missing on {count:,} row(s). Fill in each stratum's value.")
    if strata is None:
        if values.min() < values.max():
            raise InputError("fpc varies from row to row, so the design must name its strata.")
        return values[:1]
    given = values[strata.first]
    if (uneven := strata.codes[values != given[strata.codes]]).size:
        raise InputError(
            f"fpc must have one value a stratum, but it varies where {strata.describe(uneven[0])}."
        )
    return given


def _check_lonely(lonely: Ints, strata: Partition | None) -> None:
    if not lonely.size:
        return
    if strata is None:
        raise InputError("The sample has only one cluster, and a standard error needs two.")
    raise InputError(
        f"A stratum with only one cluster shows no variation to measure: {strata.title} = "
        f"{listing(strata.labels[stratum] for stratum in lonely)}. Merge each with a similar "
        "stratum, or, if its cluster was certain to be sampled, give it an fpc of 1."
    )


def _check_whole(homes: Partition, clusters: Ints) -> None:
    if (split := homes.codes[clusters != clusters[homes.first][homes.codes]]).size:
        raise InputError(
            f"The household {homes.describe(split[0])} has one weight but lies in several of the "
            "design's clusters or strata. Each household must lie within one cluster."
        )
