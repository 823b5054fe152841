"""Entropy balancing for observational studies."""

from leastsurprise.weighting.balancing.effects import Effect
from leastsurprise.weighting.balancing.weights import Balance, balance

__all__ = ["Balance", "Effect", "balance"]
