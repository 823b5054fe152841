"""Update by facts that must be solved for: words, `expected=` and `budget=`.

The shared `Fit` finds the tilt on the particles. If too few of them then carry the weight, more
are drawn where that tilt points, merged with the old so that together they still follow the prior,
and it is solved again.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from leastsurprise.distributions.fit import Fact, Fit
from leastsurprise.distributions.options import Options
from leastsurprise.distributions.particles.cloud import Cloud, join
from leastsurprise.distributions.particles.likelihoods import Powers, find_possible
from leastsurprise.distributions.particles.moments import Measurer, check_means
from leastsurprise.distributions.particles.sampling import LEAST_SHARE
from leastsurprise.distributions.particles.sketch import Sketch, needs_sketch
from leastsurprise.distributions.particles.space import Variables
from leastsurprise.distributions.particles.state import State
from leastsurprise.distributions.particles.tails import escapes, widened
from leastsurprise.distributions.particles.target import LogRatio
from leastsurprise.errors import Error, Infeasible, NoDistribution, NotConverged
from leastsurprise.facts.columns import Columns
from leastsurprise.facts.likelihood import Likelihood
from leastsurprise.solver.blocks import Floats

_MOST_ROUNDS = 16
_WIDER = 2.0, 4.0, 8.0, 32.0, 256.0
_SHARPER = 1.0, 32.0, 1024.0  # the γ tried when no particle is as likely as `expected=` asks
_HALVINGS = 6
_MOST_SKETCHES = 6
_SETTLED = 0.9  # of the effective size, kept from one sketch to the next
_NOISE = 0.05  # a tilt whose log ratio is never larger only corrects the particles' own error
_NEGLIGIBLE = 1e-18


@dataclass(frozen=True)
class _Tilt:
    fit: Fit

    def __call__(self, variables: Variables) -> Floats:
        return self.fit.log_ratios(Columns(variables))


@dataclass(frozen=True)
class _Halfway:
    start: LogRatio
    end: LogRatio

    def __call__(self, variables: Variables) -> Floats:
        return (self.start(variables) + self.end(variables)) / 2


class Search:
    """Particles that follow the prior, and grow to cover the answer as well.

    Attributes
    ----------
    prior : State
        The distribution being updated, with all the particles so far.
    """

    def __init__(
        self, state: State, facts: Sequence[Fact], options: Options, rng: np.random.Generator
    ) -> None:
        self.prior, self._facts, self._options, self._rng = state, facts, options, rng
        self._measure = Measurer(state.table).measure
        self._aim: LogRatio = Powers(())  # the tilt that the latest particles follow
        self._latest = state.cloud
        self._likelihoods = [fact for fact in facts if isinstance(fact, Likelihood)]
        self._in_words = len(self._likelihoods) < len(facts)

    def run(self) -> tuple[State, Fit]:
        """Return the result, and the fit that was verified on its particles."""
        if given := tuple(each for each in self._likelihoods if each.fixed):
            self._cover(Powers(given))
        if needs_sketch(self.prior.table, self._facts, self._options):
            with suppress(Error):  # the verified fit will meet the same trouble, and explain it
                self._close_in()
        for done in range(_MOST_ROUNDS):
            state, fit = self._fit_reaching()
            step = _Tilt(fit)
            cloud = replace(state.cloud, steps=fit.log_ratios(state.table.columns)).stepped()
            # Facts that make the target awkward need not leave as many effective particles.
            enough = done > 2 and cloud.is_sound(LEAST_SHARE * state.size)
            if state is self.prior and (enough or state.is_fresh(cloud)):
                if cloud.steps.max() > _NOISE and self._escapes(step):
                    raise self._no_distribution()
                result = state.then(step, cloud.take(cloud.weights > _NEGLIGIBLE))
                for claim in fit.demands.claims:
                    for limit in claim.limits if claim.text in self._facts else ():
                        check_means(limit.statistic, result.table, claim.text)
                return result, fit
            self._cover(self._damped(step), state.cloud)
        raise NotConverged(
            f"After {_MOST_ROUNDS} rounds of moving the particles, too few carry the facts. "
            "Give Particles a larger size=, or a prior nearer to what the facts say."
        )

    def _close_in(self) -> None:
        """Move particles to the answer until it stops moving.

        Non-linear facts leave a choice, such as the mean when only the spread is given. A fit makes
        it by the noise in thinly covered places, unless the particles are already there.
        """
        base = self.prior
        for _ in range(_MOST_SKETCHES):
            fit = Fit(self.prior.table, self._facts, self._options, None, self._measure, Sketch)
            step, latest = _Tilt(fit), self._latest
            moved = latest.tilted(base.at(step, latest.values) - base.at(self._aim, latest.values))
            if moved.ess > _SETTLED * latest.ess:
                return
            self.prior = base
            self._cover(self._damped(step))

    def _fit(self, state: State) -> tuple[State, Fit]:
        return state, Fit(state.table, self._facts, self._options, prior=self._measure)

    def _fit_reaching(self) -> tuple[State, Fit]:
        """Solve on the particles or, if the facts lie beyond them, on ones that reach further."""
        try:
            return self._fit(self.prior)
        except Infeasible as error:
            failure = error
        try:
            for state in self._further():
                try:
                    return self._fit(state)
                except Infeasible as error:
                    failure = error
        except (ValueError, ArithmeticError, NotConverged):  # too far out to compute
            pass
        raise failure

    def _further(self) -> Iterator[State]:
        if expecting := [each for each in self._likelihoods if each.expected is not None]:
            for gamma in _SHARPER:
                self._cover(Powers(tuple(at_gamma(each, gamma) for each in expecting)))
                yield self.prior
        if self._in_words:
            target, size = self.prior.target(Powers(())), self.prior.size // 8
            for scale in _WIDER:
                wide = widened(target, self._latest, scale, size, self._rng)
                yield replace(self.prior, cloud=join(self.prior.cloud, wide))

    def _damped(self, step: LogRatio) -> LogRatio:
        """A tilt from too few particles can overshoot into one that has no normaliser."""
        for _ in range(_HALVINGS):
            if not self._escapes(step):
                return step
            step = _Halfway(self._aim, step)
        raise self._no_distribution()

    def _escapes(self, step: LogRatio) -> bool:
        return self._in_words and escapes(self.prior.target(step), self._latest, self._rng)

    def _cover(self, step: LogRatio, start: Cloud | None = None) -> None:
        """Add particles from q ∝ p · exp(step), so that old and new together follow p.

        Each stands for p with the share p / (p + q) of its weight: the balance heuristic.
        """
        prior = self.prior

        def with_steps(cloud: Cloud) -> Cloud:
            return replace(cloud, steps=prior.at(step, cloud.values))

        old = with_steps(prior.cloud)
        start = old if start is None or start is prior.cloud else with_steps(start)
        if not start.stepped().ess:
            start = find_possible(prior, step, self._rng)
        new = prior.redraw(step, start, self._rng)
        gain = new.log_total - old.log_total
        both = join(old, new.tilted(-gain))
        self.prior = replace(prior, cloud=both.tilted(-np.logaddexp(0, both.steps - gain)))
        self._aim, self._latest = step, new

    def _no_distribution(self) -> NoDistribution:
        return NoDistribution(
            "No distribution is nearest to the prior: the tilt that meets these facts grows faster "
            "than the prior's tail falls, so they can be met ever more cheaply by a speck of mass "
            "ever further out. Use a prior with lighter tails or bounds, or state the facts as "
            "probabilities or quantiles."
        )


def at_gamma(likelihood: Likelihood, gamma: float) -> Likelihood:
    """The same data at a given γ, however its own was to be found."""
    return replace(likelihood, gamma=gamma, expected=None, budget=None)
