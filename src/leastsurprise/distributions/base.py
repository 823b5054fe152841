"""What all three kinds of distribution offer."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from numbers import Integral
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from leastsurprise.distributions.fit import Fact, Fit
from leastsurprise.errors import InputError
from leastsurprise.report.summary import FactRecord, Summary

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from leastsurprise.report.report import Report


class Distribution(ABC):
    """A prior, or the result of updating one.

    Attributes
    ----------
    facts : tuple of FactRecord
        One for each fact, margin level or likelihood of the last update.
    multipliers : mapping
        λ by text, for the facts that have just one.
    kl : float or None
        The divergence from the prior, in nats; None if the prior is improper.
    log_partition : float or None
        log E_p[exp(λ·f)]; None if bounds bind or a multiplier is infinite.
    gamma : float or None
        The γ of the last update's likelihood, if it had just one.
    log_evidence : float or None
        log E_p[likelihood^γ], summed along a chain of updates.
    """

    _fit: Fit | None = None
    _log_evidence: float | None = None

    @abstractmethod
    def update(self, *facts: Fact, **options: Any) -> Self:
        """Return the distribution nearest this one that meets the facts."""

    @abstractmethod
    def stat(self, text: str) -> float:
        """The value of a statistic, such as ``"P(x > 3 | x < 6)"``."""

    @abstractmethod
    def sample(self, n: int, seed: Any = None) -> Any:
        """Draw `n` outcomes."""

    @abstractmethod
    def _summary(self, variable: str | None = None) -> Summary:
        """What reports and plots show, with a profile of this variable if one is named."""

    @cached_property
    def facts(self) -> tuple[FactRecord, ...]:
        return () if self._fit is None else self._fit.records()

    @property
    def multipliers(self) -> Mapping[str, float]:
        counts = Counter(record.text for record in self.facts)
        single = (r for r in self.facts if counts[r.text] == 1 and r.kind != "margin")
        return MappingProxyType({record.text: record.multiplier for record in single})

    @property
    def kl(self) -> float | None:
        return 0.0 if self._fit is None else self._fit.kl

    @property
    def log_partition(self) -> float | None:
        if self._fit is None:
            return 0.0
        return self._fit.demands.log_partition(self._fit.projection)

    @property
    def gamma(self) -> float | None:
        gammas = [record.multiplier for record in self.facts if record.kind == "likelihood"]
        return gammas[0] if len(gammas) == 1 else None

    @property
    def log_evidence(self) -> float | None:
        return self._log_evidence

    def _evidence_after(self, fit: Fit) -> float | None:
        """The chain's log evidence once this fit is added to it."""
        if not fit.evidence:
            return self._log_evidence
        return None if fit.log_evidence is None else fit.log_evidence + (self._log_evidence or 0.0)

    def _figures(self) -> dict[str, float | None]:
        names = ("log_partition", "gamma", "log_evidence")
        return {name: getattr(self, name) for name in names}

    def report(self) -> "Report":
        """Each fact before and after, and what meeting them cost. Print it, or save its HTML."""
        from leastsurprise.report.report import Report

        return Report(self._summary())

    def plot(self, variable: str | None = None) -> "Figure":
        """A Matplotlib figure of before and after, for this variable or those in the facts."""
        from leastsurprise.report.plots import figure

        return figure(self._summary(variable))


def draw_count(n: Any) -> int:
    """Check the `n` of `sample`."""
    if not isinstance(n, Integral) or int(n) < 0:
        raise InputError(f"n must be a whole number that is not negative, not {n!r}.")
    return int(n)


def generator(seed: Any) -> np.random.Generator:
    """Check a `seed`."""
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise InputError(
            f"seed must be a whole number from 0 up, or a Generator, not {seed!r}."
        ) from None
