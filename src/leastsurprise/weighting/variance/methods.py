"""Choose how a result's variances are found, and keep that work for its next statistic."""

import hashlib
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from scipy.special import stdtrit

from leastsurprise.distributions.discrete import Discrete
from leastsurprise.errors import InputError, suggestion
from leastsurprise.solver.blocks import Floats, Ints
from leastsurprise.weighting.design import Design
from leastsurprise.weighting.variance import schemes
from leastsurprise.weighting.variance.estimand import Estimand
from leastsurprise.weighting.variance.history import History
from leastsurprise.weighting.variance.replication import Replication
from leastsurprise.weighting.variance.sample import read_sample
from leastsurprise.weighting.variance.taylor import Linearisation, Taylor

METHODS = ("taylor", "jackknife", "bootstrap")


class Analysis:
    """What the estimates from one result share. It lives as long as the result does."""

    def __init__(self, history: History) -> None:
        self.history = history
        self._entropy = _entropy(None)  # unseeded statistics share their replicates too
        self._latest: tuple[object, Replication] | None = None

    @cached_property
    def _linearisation(self) -> Linearisation:
        return Linearisation(self.history.stages)

    def method(
        self, design: Design | None, name: str | None, replicates: int = 0, seed: Any = None
    ) -> Taylor | Replication:
        design = Design() if design is None else design
        if not isinstance(design, Design):
            raise InputError(f"design must be a Design(...), not {type(design).__name__}.")
        if name is not None and name not in METHODS:
            hint = suggestion(name, METHODS)
            raise InputError(f"method must be one of {', '.join(METHODS)}, not {name!r}.{hint}")
        first = self.history.first
        base = first.shares * first.total
        if design.replicate_weights is not None:
            if name is not None:
                raise InputError("This design has its own replicate weights, so leave method out.")
            scheme, factors = schemes.supplied(
                design, first.columns, base, bool(self.history.stages)
            )
            self._check_households(factors, np.flatnonzero(base))
            return self._replication(base, scheme, _digest(factors))
        sample = read_sample(design, first.columns, base > 0, self.history.households)
        if name in (None, "taylor"):
            return Taylor(self._linearisation, sample)
        if sample.later is not None:
            raise InputError(
                f"The {name} resamples only the first stage, so it cannot use an fpc for each. Use "
                'method="taylor"; or leave out fpc, which errs on the safe side.'
            )
        layout = _digest(sample.clusters, sample.strata, sample.unsampled)
        if name == "jackknife":
            return self._replication(base, schemes.jackknife(sample), layout)
        entropy = self._entropy if seed is None else _entropy(seed)
        scheme = schemes.bootstrap(sample, replicates, entropy)
        return self._replication(base, scheme, (layout, entropy))

    def _replication(self, base: Floats, scheme: schemes.Scheme, origin: object) -> Replication:
        key, latest = (origin, _digest(scheme.scales), scheme.degrees_of_freedom), self._latest
        if latest is None or latest[0] != key:
            latest = self._latest = key, Replication(base, self.history.stages, scheme, self._noise)
        return latest[1]

    def _noise(self, estimand: Estimand) -> float:
        fits = (step.fit for stage in self.history.stages for step in stage.steps)
        if all(fit.demands.constraints.slack is None for fit in fits):
            return 0.0
        return self._linearisation.carry_back(estimand)[1]

    def _check_households(self, factors: Floats, alive: Ints) -> None:
        for homes in self.history.households:
            _, first, codes = np.unique(homes.codes[alive], True, True)
            leaders = alive[first][codes]
            if not all(np.allclose(row[alive], row[leaders], 1e-9, 0) for row in factors):
                raise InputError(
                    f"The weights are constant within {homes.title}, so the replicate weights must "
                    "be too. Make them with the households, or larger units, as the clusters."
                )


_analyses: WeakKeyDictionary[Discrete, Analysis] = WeakKeyDictionary()


def analysis_of(updated: Discrete) -> Analysis:
    if not isinstance(updated, Discrete) or updated not in _analyses:
        analysis = Analysis(History.of(updated))
        _analyses[updated] = analysis
    return _analyses[updated]


def critical_value(level: Any, degrees_of_freedom: float) -> float:
    """How many standard errors an interval reaches on either side."""
    if not (isinstance(level, float | np.floating) and 0 < level < 1):
        raise InputError(f"level must lie between 0 and 1, as 0.95 does, not {level!r}.")
    return float(stdtrit(degrees_of_freedom, (1 + float(level)) / 2))


def _entropy(seed: Any) -> int:
    try:
        return int(np.random.default_rng(seed).integers(1 << 62))
    except (TypeError, ValueError):
        raise InputError(f"seed must be a whole number or a Generator, not {seed!r}.") from None


def _digest(*arrays: Any) -> tuple[bytes, ...]:
    return tuple(hashlib.sha256(np.ascontiguousarray(array).data).digest() for array in arrays)
