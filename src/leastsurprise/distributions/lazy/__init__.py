"""Tables that are never in memory at once: Polars LazyFrames and Dask DataFrames."""

from leastsurprise.distributions.lazy.discrete import LazyDiscrete, partitions_of

__all__ = ["LazyDiscrete", "partitions_of"]
