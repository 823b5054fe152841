"""Densities of one variable: the shared update, on quadrature nodes that adapt to its answer."""

from leastsurprise.distributions.continuous.distribution import Continuous

__all__ = ["Continuous"]
