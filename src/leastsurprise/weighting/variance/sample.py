"""A design read against the data: each row's cluster, and each cluster's stratum."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from leastsurprise.distributions.partition import Partition, located
from leastsurprise.errors import InputError, listing
from leastsurprise.facts.columns import Columns
from leastsurprise.information import as_numbers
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
        One a stratum: 1 − the share of its clusters that was sampled; in a later stage, times the
        share that the earlier stages sampled.
    later : Sample or None
        The next stage, whose strata are these clusters, if it adds to the variance.
    """

    clusters: Ints
    strata: Ints
    unsampled: Floats
    degrees_of_freedom: float = 0.0
    later: "Sample | None" = None

    @cached_property
    def sizes(self) -> Ints:
        """How many clusters each stratum has."""
        return np.bincount(self.strata)

    @property
    def clustered(self) -> bool:
        return len(self.strata) < len(self.clusters)

    @cached_property
    def _inflation(self) -> Floats:
        return self.unsampled * self.sizes / np.maximum(self.sizes - 1, 1)

    def variance(self, values: Floats) -> float:
        """Of a sum over the rows: Σ (1 − f)·n/(n − 1)·Σ (cluster's sum − its stratum's mean)²."""
        sums = tally(self.clusters, values, len(self.strata))
        sums -= (tally(self.strata, sums, len(self.sizes)) / self.sizes)[self.strata]
        within = 0.0 if self.later is None else self.later.variance(values)
        return float(self._inflation[self.strata] @ sums**2) + within

    @cached_property
    def spreads(self) -> tuple[Any, Any]:
        """A sparse pair (P, S) such that the variance of a sum of values v is ‖Pv‖² − ‖Sv‖²."""
        roots = np.sqrt(self._inflation)[self.strata]
        by_cluster = one_hot(self.clusters, roots[self.clusters]).T.tocsr()
        own = by_cluster, one_hot(self.strata, self.sizes[self.strata] ** -0.5).T @ by_cluster
        parts = [own] if self.later is None else [own, self.later.spreads]
        first, second = (sparse.vstack(each, "csr") for each in zip(*parts))
        return first, second

    def confined(self, first: Any, last: Any) -> Any:
        """Whether rows whose clusters run from `first` to `last` lie in just one of several.

        A mean among them varies from cluster to cluster by an amount that the sample cannot show.
        """
        return (first == last) & (self.unsampled[self.strata[last]] > 0)


def one_hot(codes: Ints, values: ArrayLike, size: int | None = None) -> Any:
    """A sparse array with each row's value in the column of its code."""
    shape = len(codes), int(codes.max()) + 1 if size is None else size
    return sparse.csr_array((values, codes, np.arange(len(codes) + 1)), shape=shape)


def read_sample(
    design: Design, columns: Columns, alive: Flags, households: Sequence[Partition]
) -> Sample:
    """Read and check a design. `households` are those of each ``constant_within=``."""
    strata = None if _absent(design.strata) else Partition.of(columns, design.strata, "strata")
    stages: list[Partition | None] = [next(iter(households), None)]
    if not _absent(design.clusters):
        data, names = located(columns, design.clusters, "clusters")
        stages = [Partition(data, name, "clusters") for name in names]
    fpcs = list(design.fpc) if _is_by_stage(design.fpc, columns) else [design.fpc]
    if design.fpc is not None and len(fpcs) != len(stages):
        raise InputError(
            f"The design has {len(stages)} stage(s) of clusters and {len(fpcs)} of fpc. Give one "
            "fpc for each column of clusters."
        )
    sample = _stages(columns, strata, list(zip(stages, fpcs)), households, np.ones(columns.height))
    # As in R, clusters with no weight count in the variance but give no degrees of freedom.
    weighed = np.bincount(sample.strata[np.bincount(sample.clusters, alive) > 0])
    if weighed.sum() == 1 and sample.unsampled[weighed.argmax()] > 0:
        raise InputError("Only one cluster has any weight, and a standard error needs two.")
    freedom = design.degrees_of_freedom or max(weighed.sum() - np.count_nonzero(weighed), 1)
    return replace(sample, degrees_of_freedom=float(freedom))


def _absent(given: Any) -> bool:
    return given is None or (isinstance(given, list | tuple) and not given)


def _is_by_stage(fpc: Any, columns: Columns) -> bool:
    """Whether this holds one fpc a stage, rather than one number a row."""
    return isinstance(fpc, list | tuple) and (
        len(fpc) != columns.height or any(isinstance(each, str) for each in fpc)
    )


def _stages(
    columns: Columns,
    strata: Partition | None,
    stages: Sequence[tuple[Partition | None, Any]],
    households: Sequence[Partition],
    reached: Floats,
) -> Sample:
    """Read each stage's clusters and fpc. `reached` is the share that earlier stages sampled."""
    (units, fpc), *rest = stages
    layers = np.zeros(columns.height, np.intp) if strata is None else strata.codes
    if units is None:
        first, clusters = np.argsort(layers, kind="stable"), np.empty_like(layers)
        clusters[first] = np.arange(columns.height)
    else:
        _, first, clusters = np.unique(layers * len(units) + units.codes, True, True)
    for homes in households:
        _check_whole(homes, clusters)
    sizes = np.bincount(layers[first])
    sampled = _sampled_shares(fpc, columns, strata, sizes)
    unsampled = (1 - sampled) * reached[[0] if strata is None else strata.first]
    _check_lonely(np.flatnonzero((sizes == 1) & (unsampled > 0)), strata)
    later = None
    if rest and units is not None:
        within = units if strata is None else strata.crossed(units)
        later = _stages(columns, within, rest, households, reached * sampled[layers])
    return Sample(clusters, layers[first], unsampled, later=later)


def _sampled_shares(fpc: Any, columns: Columns, strata: Partition | None, sizes: Ints) -> Floats:
    if fpc is None:
        return np.zeros(len(sizes))
    if isinstance(fpc, bool | np.bool_):
        raise InputError("fpc is the population's size or the share that was sampled, not a flag.")
    if isinstance(fpc, Mapping) and strata is not None:
        given = as_numbers(strata.each(fpc, "values of fpc"), "fpc").astype(np.float64)
    elif isinstance(fpc, Real):
        given = np.full(len(sizes), float(fpc))
    else:
        given = _read(fpc, columns, strata)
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
    data, names = located(columns, fpc, "fpc")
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
