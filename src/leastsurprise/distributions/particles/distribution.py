"""`Particles`: a distribution over the parameters of a model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from leastsurprise import progress
from leastsurprise.distributions.base import Distribution, draw_count, generator
from leastsurprise.distributions.fit import Fact, flatten
from leastsurprise.distributions.options import Options
from leastsurprise.distributions.particles import views
from leastsurprise.distributions.particles.moments import Measurer
from leastsurprise.distributions.particles.sampling import draw_prior
from leastsurprise.distributions.particles.space import Space
from leastsurprise.distributions.particles.state import State
from leastsurprise.distributions.particles.target import total
from leastsurprise.distributions.particles.updating import Outcome, apply, at_gammas
from leastsurprise.errors import InputError, require
from leastsurprise.facts.parser import parse
from leastsurprise.report.summary import FactRecord, Summary
from leastsurprise.resampling import resample
from leastsurprise.solver.blocks import Floats

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_OPTIONS = ("prior_strength", "hold", "missing")
_UPDATE, _DRAW, _PLOT = 1, 2, 3
_SIZES = 2**12, 2**22
_MOST_VALUES = 2**27  # a gigabyte


class Particles(Distribution):
    """A distribution over named parameters, carried by weighted particles.

    Parameters
    ----------
    priors : dict
        For each name a SciPy distribution, with array parameters for a vector; or a function of
        earlier names that returns one. It gets arrays with one draw along the first axis.
    seed : int or numpy.random.Generator, optional
        Fixes every result that comes from this prior.
    size : int
        How many particles, rounded up to a power of two. Errors fall at least as its square root.

    Examples
    --------
    >>> from scipy import stats
    >>> from leastsurprise import Likelihood
    >>> prior = Particles({"mu": stats.norm(), "theta": lambda mu: stats.norm(mu, 1)}, seed=1)
    >>> posterior = prior.update(Likelihood(lambda theta: stats.norm.logpdf(3, theta)))
    >>> round(posterior.stat("mean(theta)"), 2), round(posterior.log_evidence, 2)
    (2.0, -2.97)
    """

    def __init__(self, priors: Mapping[str, Any], seed: Any = None, *, size: int = 2**16) -> None:
        space = Space(priors)
        self._seed = _entropy(seed)
        self._outcome = _prior(space, _checked_size(size, space.dimensions), self._seed)

    def update(self, *facts: Fact, **options: Any) -> Self:
        """Return the distribution nearest this one, in KL divergence, that meets the facts.

        Parameters
        ----------
        *facts : Likelihood, str or Margins
            All are met together.
        prior_strength, hold
            As for `Discrete.update`.

        Raises
        ------
        InputError, Infeasible, NoDistribution
            As for the other distributions.
        NotConverged
            If the particles cannot be trusted to follow the result.
        """
        checked, rng = Options.of(options, _OPTIONS), self._rng(_UPDATE)
        with progress.showing():
            return self._made(apply(self._outcome, flatten(facts), checked, rng), self._seed)

    def resized(self, size: int, seed: Any = None) -> Self:
        """Return this distribution, but with a new `size`, and perhaps seed, for later updates."""
        state = replace(self._state, size=_checked_size(size, self._state.space.dimensions))
        entropy = self._seed if seed is None else _entropy(seed)
        if self._outcome.prior is None:
            return self._made(_prior(state.space, state.size, entropy), entropy)
        return self._made(replace(self._outcome, state=state), entropy)

    @property
    def facts(self) -> tuple[FactRecord, ...]:
        return self._outcome.records

    @property
    def kl(self) -> float:
        return self._outcome.kl

    @property
    def log_partition(self) -> float | None:
        return self._outcome.log_partition

    @property
    def log_evidence(self) -> float | None:
        return self._outcome.log_evidence

    @property
    def log_evidence_se(self) -> float | None:
        """The standard error of `log_evidence`, from independent replicates."""
        return None if self.log_evidence is None else float(np.linalg.norm(self._outcome.errors))

    @property
    def ess(self) -> float:
        """Kish's effective number of particles."""
        return self._state.cloud.ess

    @property
    def pareto_k(self) -> float:
        """The shape of the weights' tail, always below 0.7; 0 if the largest weights are equal."""
        return self._state.cloud.pareto_k

    @cached_property
    def draws(self) -> Mapping[str, Any]:
        """Equally weighted draws by name, in random order: a quarter as many as the particles."""
        variables = self._state.space.variables(self._drawn)
        for column in variables.values():
            column.flags.writeable = False
        return variables

    def log_densities(self) -> dict[str, dict[str, Floats]]:
        """Return what `sensitivity` needs at the `draws`, as ArviZ's groups.

        "log_prior" has each variable that depends on no other. "log_likelihood" has "total", the
        log of the factor by which all updates so far have multiplied the prior.
        """
        space, ratios = self._state.space, self._state.ratios()
        return {
            "log_prior": space.top_log_densities(self._drawn),
            "log_likelihood": {"total": total(space, ratios, self._drawn)},
        }

    def stat(self, text: str) -> float:
        """The value of a statistic, such as ``"P(b[0] > b[1])"``, over the weighted particles.

        A moment that does not exist, or that a few far particles would decide, is an `InputError`.
        """
        prior = self._outcome.prior or self._state
        return Measurer(self._state.table, prior.table).measure(parse(text))

    def sample(self, n: int, seed: Any = None) -> dict[str, Any]:
        """Draw `n` particles with replacement, as arrays by name."""
        cloud = self._state.cloud
        rows = generator(seed).choice(len(cloud), draw_count(n), p=cloud.weights)
        return self._state.space.variables(cloud.values[rows])

    def to_arviz(self) -> Any:
        """Return the `draws` as one chain of ArviZ's posterior, with their `log_densities`."""
        arviz = require("arviz", "bayes")
        groups = {"posterior": self.draws, **self.log_densities()}
        chain = {g: {name: v[None].copy() for name, v in own.items()} for g, own in groups.items()}
        if arviz.__version__.startswith("0."):
            return arviz.InferenceData(**{g: arviz.dict_to_dataset(v) for g, v in chain.items()})
        return arviz.from_dict(chain)

    def plot_gamma(
        self, gammas: Sequence[float] | None = None, variables: Sequence[str] | None = None
    ) -> "Figure":
        """Plot medians and intervals as the last update's γ varies.

        Parameters
        ----------
        gammas : sequence of float, optional
            By default, powers of two from 1/32 of the update's own γ to twice it.
        variables : sequence of str, optional
            By default the first nine scalars.
        """
        if self.gamma is None:
            raise InputError("plot_gamma needs a last update with exactly one Likelihood.")
        names = views.chosen(self._state, variables)
        grid = views.gamma_grid(gammas, self.gamma)
        with progress.showing():
            states = at_gammas(self._outcome, grid, self._rng(_PLOT))
            return views.gamma_figure(names, grid, states, self.gamma)

    @classmethod
    def _made(cls, outcome: Outcome, seed: int) -> Self:
        made = object.__new__(cls)
        made._outcome, made._seed = outcome, seed
        return made

    @property
    def _state(self) -> State:
        return self._outcome.state

    @cached_property
    def _drawn(self) -> Floats:
        cloud, rng = self._state.cloud, self._rng(_DRAW)
        rows = rng.permutation(resample(cloud.weights, self._state.size // 4, rng))
        return cloud.take(rows).values

    def _rng(self, purpose: int) -> np.random.Generator:
        """A stream of its own for each purpose at each place in a chain of updates."""
        return np.random.default_rng([self._seed, len(self._state.settled), purpose])

    def _summary(self, variable: str | None = None) -> Summary:
        outcome, state = self._outcome, self._state
        own = {name: getattr(self, name) for name in ("log_evidence_se", "ess", "pareto_k")}
        names = views.chosen(state, None if variable is None else [variable])
        title = f"{'Update' if outcome.prior else 'Prior'} of {len(state.cloud):,} particles"
        return Summary(
            title=title,
            facts=self.facts,
            kl=self.kl,
            figures=self._figures() | own,
            notes=outcome.notes,
            warnings=outcome.warnings,
            profiles=tuple(views.marginal(name, state, outcome.prior) for name in names),
            tables=(views.summaries(state),),
        )

    def __repr__(self) -> str:
        return f"<Particles: {', '.join(self._state.table.columns.variables)}; ess={self.ess:.0f}>"


def _prior(space: Space, size: int, seed: int) -> Outcome:
    return Outcome(State(space, size, draw_prior(space, size, np.random.default_rng(seed))))


def _entropy(seed: Any) -> int:
    return int(generator(seed).integers(2**63))


def _checked_size(size: Any, dimensions: int) -> int:
    least, most = _SIZES[0], min(_SIZES[1], 1 << (_MOST_VALUES // dimensions).bit_length() - 1)
    if not isinstance(size, Integral) or not least <= int(size) <= most:
        raise InputError(f"size must be a whole number from {least:,} to {most:,}, not {size!r}.")
    return 1 << (int(size) - 1).bit_length()
