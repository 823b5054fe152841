"""Metropolis moves that tune themselves.

A proposal is a Crank–Nicolson step within one part of a mixture, or a fresh draw from the whole.
Both leave the mixture invariant, so they are accepted on the ratio of target to mixture alone:
nearly always where the fit is good, in any dimension.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from leastsurprise.distributions.particles.mixture import Labels, Mixture, memberships
from leastsurprise.solver.blocks import Floats

# Given points and the mixture's log density there, return rows of whatever the caller wants kept
# with them. The first column is the log of target ÷ mixture.
Assess = Callable[[Floats, Floats], Floats]

_ACCEPTANCE = 0.3
_FRESH_EVERY = 4


@dataclass
class Mover:
    """Remembers the angle of its steps from one stage to the next; π/2 forgets the start."""

    rng: np.random.Generator
    distance: float  # how far to go: the particles' correlation with their start falls to e^−this
    most_steps: int
    angle: float = np.pi / 2

    def move(self, points: Floats, kept: Floats, mixture: Mixture, assess: Assess) -> float:
        """Move `points` and their `kept` rows in place. Return the share of the distance gone."""
        members = memberships(mixture.log_parts(points))[0]
        gone = 0.0
        for step in range(self.most_steps):
            fresh = step % _FRESH_EVERY == 0 or self.angle == np.pi / 2
            angle = np.pi / 2 if fresh else self.angle
            proposed = self._propose(points, members, mixture, angle)
            new_members, log_density = memberships(mixture.log_parts(proposed))
            found = assess(proposed, log_density)
            accepted = found[:, 0] > kept[:, 0] - self.rng.exponential(size=len(points))
            points[accepted], kept[accepted] = proposed[accepted], found[accepted]
            members[:, accepted] = new_members[:, accepted]
            rate = float(accepted.mean())
            if angle == self.angle:
                self.angle = min(np.pi / 2, angle * float(np.exp(2 * (rate - _ACCEPTANCE))))
            elif rate > _ACCEPTANCE:
                self.angle = np.pi / 2
            gone -= float(np.log1p(-0.999 * rate * (1 - np.cos(angle))))
            if gone >= self.distance:
                break
        return gone / self.distance

    def _propose(self, points: Floats, members: Floats, mixture: Mixture, angle: float) -> Floats:
        uniforms = self.rng.random(len(points))
        parts: Labels
        if angle == np.pi / 2:
            parts = mixture.parts_at(uniforms)
        else:
            parts = (np.cumsum(members[:-1], axis=0) < uniforms).sum(0)
        centres = mixture.means[mixture.component(parts)]
        noise = mixture.offsets(parts, self.rng.standard_normal(points.shape))
        proposed: Floats = centres + np.cos(angle) * (points - centres) + np.sin(angle) * noise
        return proposed
