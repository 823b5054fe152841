"""Apply facts to particles by the right route, and keep the account of a chain of updates."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from leastsurprise.distributions.fit import Fact
from leastsurprise.distributions.options import Options
from leastsurprise.distributions.particles.cloud import REPLICATES
from leastsurprise.distributions.particles.likelihoods import Powers, Weighed, in_batches, weigh
from leastsurprise.distributions.particles.solving import Search, at_gamma
from leastsurprise.distributions.particles.state import State
from leastsurprise.facts.likelihood import Likelihood
from leastsurprise.report.summary import FactRecord
from leastsurprise.solver.blocks import Floats

_SKETCH = 2**13  # particles, where a result is only plotted


@dataclass(frozen=True)
class Outcome:
    """A state, and what the update that made it asked and did."""

    state: State
    prior: State | None = None
    facts: tuple[Fact, ...] = ()
    options: Options = field(default_factory=Options)
    records: tuple[FactRecord, ...] = ()
    kl: float = 0.0
    log_partition: float | None = 0.0
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    log_evidence: float | None = None
    # Each replicate's part in the evidence's error. Along a chain these cancel as the errors do.
    errors: Floats = field(default_factory=lambda: np.zeros(REPLICATES))


def apply(
    last: Outcome, facts: Sequence[Fact], options: Options, rng: np.random.Generator
) -> Outcome:
    """Update the last outcome's state."""
    asked = Outcome(
        last.state,
        last.state,
        tuple(facts),
        options,
        log_evidence=last.log_evidence,
        errors=last.errors,
    )
    facts = [in_batches(fact) if isinstance(fact, Likelihood) else fact for fact in facts]
    likelihoods = tuple(fact for fact in facts if isinstance(fact, Likelihood))
    if not facts:
        return asked
    if len(likelihoods) == len(facts) and all(each.fixed for each in likelihoods):
        found = weigh(last.state, Powers(likelihoods), rng)
        done = replace(
            asked,
            state=found.state,
            records=found.records,
            kl=found.kl,
            log_partition=found.log_partition,
        )
        return _with_evidence(done, None if any(each.already for each in likelihoods) else found)
    search = Search(last.state, facts, options, rng)
    state, fit = search.run()
    done = replace(
        asked,
        state=state,
        records=fit.records(),
        kl=fit.kl,
        log_partition=fit.demands.log_partition(fit.projection),
        notes=fit.notes,
        warnings=fit.solved.warnings,
    )
    if not likelihoods:
        return done
    if fit.log_evidence is None:
        return _with_evidence(done, None)
    # The evidence is that of the data alone, whose posterior may lie away from the facts'.
    powers = Powers(tuple(map(at_gamma, likelihoods, fit.gammas)))
    return _with_evidence(done, weigh(search.prior, powers, rng))


def _with_evidence(outcome: Outcome, found: Weighed | None) -> Outcome:
    if found is None:
        return replace(outcome, log_evidence=None, errors=np.zeros(REPLICATES))
    log_evidence = (outcome.log_evidence or 0.0) + found.log_partition
    return replace(outcome, log_evidence=log_evidence, errors=outcome.errors + found.errors)


def at_gammas(
    outcome: Outcome, gammas: Sequence[float], rng: np.random.Generator
) -> Iterator[State]:
    """Do the outcome's update again at each γ, with fewer particles."""
    assert outcome.prior is not None
    start = Outcome(replace(outcome.prior, size=min(outcome.prior.size, _SKETCH)))
    for gamma in gammas:
        facts = [at_gamma(f, gamma) if isinstance(f, Likelihood) else f for f in outcome.facts]
        yield apply(start, facts, outcome.options, rng).state
