"""Power-scaling sensitivity (Kallioinen, Paananen, Bürkner and Vehtari 2024).

Raise the prior, or the likelihood, to a power just below and just above 1, by reweighting the
posterior's draws. The sensitivity is how fast each marginal then moves, in cumulative
Jensen–Shannon distance for each doubling of the power.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from leastsurprise.bayes.draws import Draws
from leastsurprise.distributions.particles.pareto import FEWEST_DRAWS, RELIABLE_K, smooth
from leastsurprise.errors import InputError, listing
from leastsurprise.report.report import Report
from leastsurprise.report.summary import Summary, Table
from leastsurprise.solver.blocks import Floats

_POWERS = 0.99, 1.01
_THRESHOLD = 0.05
_CONFLICT = "prior-data conflict"
_WEAK = "strong prior, weak likelihood"


@dataclass(frozen=True)
class Sensitivity:
    """How much each parameter's posterior depends on the weight of the prior and of the data.

    Attributes
    ----------
    prior, likelihood : dict
        The sensitivity by parameter. From 0.05 up it is worth attention.
    pareto_k : dict
        For "prior" and "likelihood", the tail shape of the weights. Above 0.7 the draws are too
        few for the figures to be reliable.
    """

    prior: Mapping[str, float]
    likelihood: Mapping[str, float]
    pareto_k: Mapping[str, float]

    @property
    def diagnosis(self) -> dict[str, str]:
        """For each parameter that is sensitive to the prior, the likely reason."""
        return {
            name: _CONFLICT if self.likelihood[name] >= _THRESHOLD else _WEAK
            for name, value in self.prior.items()
            if value >= _THRESHOLD
        }

    def report(self) -> Report:
        """Return the figures and what they suggest, as text, a page or plain data."""
        diagnosis = self.diagnosis
        table = Table(
            "Sensitivity to a change of power",
            ("Parameter", "Prior", "Likelihood", "Diagnosis"),
            tuple(
                (name, round(value, 3), round(self.likelihood[name], 3), diagnosis.get(name, ""))
                for name, value in self.prior.items()
            ),
            f"A value counts from {_THRESHOLD}. Sensitivity to the likelihood alone is healthy.",
        )
        figures = {f"pareto_k_of_the_{part}": k for part, k in self.pareto_k.items()}
        title = "Power-scaling sensitivity"
        return Report(Summary(title, figures=figures, warnings=self._warnings(), tables=(table,)))

    def _warnings(self) -> tuple[str, ...]:
        advice = {
            _CONFLICT: "Possible prior-data conflict for {}: the two pull in different directions.",
            _WEAK: "The data say little about {}, so the prior decides the posterior.",
        }
        found = [
            text.format(listing(names))
            for reason, text in advice.items()
            if (names := [name for name, own in self.diagnosis.items() if own == reason])
        ]
        unreliable = "Pareto k for the {} is {:.2f}, so its figures are unreliable. Use more draws."
        found += [
            unreliable.format(*each) for each in self.pareto_k.items() if each[1] > RELIABLE_K
        ]
        return tuple(found)


def sensitivity(draws: Any, *, log_prior: Any = None, log_likelihood: Any = None) -> Sensitivity:
    """Measure how much a posterior depends on its prior and on its likelihood, without refitting.

    Parameters
    ----------
    draws : frame, dict of arrays, ArviZ object or Particles
        Equally weighted draws from any sampler. A vector's elements are named ``b[0]`` and so on.
    log_prior, log_likelihood : array, str, list of str or callable
        The log densities at the draws: one value each, or a row of terms to add up; the names of
        columns; or a vectorised function of the variables. An ArviZ object's groups of these
        names are the default, and names then pick from the group. In a hierarchy, give only the
        priors at the top.

    Returns
    -------
    Sensitivity

    Examples
    --------
    A prior N(0, 1) and a measurement of 6 with error 1 disagree:

    >>> from scipy import stats
    >>> mu = stats.norm(3, 0.5**0.5).ppf((np.arange(4000) + 0.5) / 4000)
    >>> found = sensitivity(
    ...     {"mu": mu}, log_prior=stats.norm.logpdf(mu), log_likelihood=stats.norm.logpdf(6, mu)
    ... )
    >>> found.diagnosis
    {'mu': 'prior-data conflict'}
    """
    table = Draws(draws)
    if len(table) < FEWEST_DRAWS:
        raise InputError(f"Sensitivity needs at least {FEWEST_DRAWS} draws, not {len(table)}.")
    densities = table.log_density(log_prior, "log_prior")
    densities_of_data = table.log_density(log_likelihood, "log_likelihood")
    parameters = table.parameters()
    prior, prior_k = _scale(parameters, densities)
    likelihood, likelihood_k = _scale(parameters, densities_of_data)
    return Sensitivity(prior, likelihood, {"prior": prior_k, "likelihood": likelihood_k})


def _scale(parameters: dict[str, Floats], log_density: Floats) -> tuple[dict[str, float], float]:
    """Return each parameter's sensitivity to the power of one density, and the worse Pareto k."""
    from arviz_stats.base import array_stats

    (lower, lower_k), (upper, upper_k) = (smooth((power - 1) * log_density) for power in _POWERS)

    def slope(values: Floats) -> float:
        if not (np.ptp(values) and np.ptp(log_density)):
            return 0.0
        return float(
            array_stats.power_scale_sense(values[None], lower[None], upper[None], *_POWERS)
        )

    return {name: slope(values) for name, values in parameters.items()}, max(lower_k, upper_k)
