"""What the solver finds: q = p · mask · clip(exp(λ₀ + λ·f + offset))."""

from dataclasses import dataclass
from math import exp, inf

import numpy as np

from leastsurprise.solver.blocks import Floats
from leastsurprise.solver.chunk import Chunk


@dataclass(frozen=True)
class Bounds:
    """Limits on each row, in units where the new weights sum to what the prior weights do."""

    ratio: tuple[float, float] = (0.0, inf)  # on new weight ÷ prior weight
    weight: tuple[float, float] = (0.0, inf)  # on the new weight

    def __and__(self, other: "Bounds") -> "Bounds":
        return Bounds(
            (max(self.ratio[0], other.ratio[0]), min(self.ratio[1], other.ratio[1])),
            (max(self.weight[0], other.weight[0]), min(self.weight[1], other.weight[1])),
        )

    @property
    def allow_zero(self) -> bool:
        return self.ratio[0] == self.weight[0] == 0

    def ratios(self, prior: Floats | None) -> tuple[Floats | float, Floats | float]:
        """The least and greatest ratio that each row may take."""
        low: Floats | float
        high: Floats | float
        low, high = self.ratio
        if self.weight == (0, inf):
            return low, high
        inverse = 1.0 if prior is None else 1 / np.where(prior > 0, prior, 1.0)
        if self.weight[0] > 0:
            low = np.maximum(low, self.weight[0] * inverse)
        if self.weight[1] < inf:
            high = np.minimum(high, self.weight[1] * inverse)
        return low, high


@dataclass(frozen=True)
class Cut:
    """Rows with direction·f below the threshold get exactly zero."""

    direction: Floats
    threshold: float


@dataclass(frozen=True)
class Tilt:
    """A reweighting that can be applied to any rows with the same features."""

    multipliers: Floats
    shift: float = 0.0  # λ₀
    cuts: tuple[Cut, ...] = ()
    bounds: Bounds | None = None

    def scores(self, chunk: Chunk) -> Floats:
        """λ·f + offset for a loaded chunk, and −inf where the mask is."""
        scores = chunk.dot(self.multipliers)
        if chunk.offset is not None:
            scores += chunk.offset
        for cut in self.cuts:
            scores[chunk.dot(cut.direction) < cut.threshold] = -inf
        return scores

    def clipped(self, scores: Floats, chunk: Chunk) -> Floats:
        """Bring shifted scores within the bounds. Masked rows stay masked."""
        if self.bounds is None:
            return scores
        low, high = self.bounds.ratios(chunk.prior)
        clipped: Floats = np.clip(scores, np.log(low), np.log(high))
        if chunk.offset is not None and not self.bounds.allow_zero:
            clipped[scores == -inf] = -inf
        return clipped

    def log_ratios(self, chunk: Chunk) -> Floats:
        """log(q / p) for each row."""
        with np.errstate(divide="ignore"):
            scores = self.scores(chunk.loaded())
            scores += self.shift
            return self.clipped(scores, chunk)

    def remembered(self, chunk: Chunk) -> tuple[float, Floats] | None:
        """The log scale and weights of the chunk's last pass, if it was for this tilt."""
        if self.bounds is None and (latest := chunk.latest) is not None:
            multipliers, cuts, top, weights = latest
            if multipliers is self.multipliers and cuts is self.cuts:
                return top, weights
        return None

    def weights(self, chunk: Chunk) -> Floats:
        """The new weights, which over all rows sum to what the prior weights do."""
        if (latest := self.remembered(chunk)) and latest[0] + self.shift < 700:
            return latest[1] * exp(latest[0] + self.shift)
        weights = self.log_ratios(chunk)
        np.exp(weights, out=weights)
        if chunk.prior is not None:
            weights *= chunk.prior
        return weights
