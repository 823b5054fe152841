"""Tables that are never in memory at once: Polars LazyFrames and Dask DataFrames."""

from leastsurprise.distributions.lazy.discrete import LazyDiscrete

__all__ = ["LazyDiscrete"]
