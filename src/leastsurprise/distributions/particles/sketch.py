"""A first look at where non-linear facts lead: one descent, neither verified nor repeated."""

from collections.abc import Sequence

import numpy as np

from leastsurprise.distributions.demands import Demands
from leastsurprise.distributions.fit import Fact
from leastsurprise.distributions.nonlinear.attempt import Attempt, Refuted
from leastsurprise.distributions.nonlinear.holding import holds
from leastsurprise.distributions.options import Options
from leastsurprise.distributions.problem import Problem, Solved
from leastsurprise.errors import NotConverged
from leastsurprise.facts.likelihood import Likelihood
from leastsurprise.facts.source import Table
from leastsurprise.solver.blocks import Floats


class Sketch(Problem):
    """Its solution is only a tilt to draw particles by; it may not meet the facts."""

    @np.errstate(all="ignore")
    def solve(self, offset: Floats | None = None, guess: Floats | None = None) -> Solved:
        held = holds(self, offset) if self.options.hold else []
        try:
            attempt = Attempt(self, sorted([*self.claims, *held], key=lambda c: c.text), offset)
        except Refuted:
            raise NotConverged("The facts lie beyond these particles.") from None
        return Solved(Demands(attempt.features, [], [], attempt.before), attempt.found)


def needs_sketch(table: Table, facts: Sequence[Fact], options: Options) -> bool:
    """Whether some facts are not linear, and every γ is known."""
    words = [fact for fact in facts if not isinstance(fact, Likelihood)]
    if not all(fact.fixed for fact in facts if isinstance(fact, Likelihood)):
        return False
    claims = Problem(table, words, options).claims
    return not all(limit.linear for claim in claims for limit in claim.limits)
