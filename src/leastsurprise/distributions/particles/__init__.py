"""Distributions of many variables, carried by weighted particles."""

from leastsurprise.distributions.particles.distribution import Particles

__all__ = ["Particles"]
