"""N-way tables fitted to their margins."""

from leastsurprise.weighting.tables.fitting import FittedTable, ipf

__all__ = ["FittedTable", "ipf"]
