"""A NaN that comes of overflow, far from the posterior, means "impossible".

Under a vague prior, exp(a + b·x) overflows and 0 · log(1 − p) is NaN, though the model is sound.
Such values are forgiven while the posterior is being looked for. The final sample, whose tails
reach far beyond the posterior, forgives nothing: so no NaN that matters is passed over.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import wraps
from typing import Any

import numpy as np

from leastsurprise.distributions.particles.space import Variables
from leastsurprise.facts.likelihood import Likelihood
from leastsurprise.solver.blocks import Floats


@dataclass
class Pardon:
    used: bool = False


_pardon: ContextVar[Pardon | None] = ContextVar("pardon", default=None)


@contextmanager
def forgiving() -> Iterator[Pardon]:
    """Within this, `evaluate` gives −inf for a NaN that came with an overflow or a log of 0."""
    token = _pardon.set(pardon := Pardon())
    try:
        yield pardon
    finally:
        _pardon.reset(token)


def evaluate(likelihood: Likelihood, variables: Variables, rows: int) -> Floats:
    """Return the log-likelihood of each row, checked."""
    found, pardon = likelihood.unchecked(variables, rows), _pardon.get()
    if found.max() < np.inf:
        return found
    if pardon and np.inf not in found and _overflows(likelihood, variables, rows):
        pardon.used = True
        return np.where(np.isnan(found), -np.inf, found)
    return likelihood.values(variables, rows)  # which names the fault


def _overflows(likelihood: Likelihood, variables: Variables, rows: int) -> bool:
    """Tell these from a value outside a domain, such as a negative scale, which is a mistake."""
    faults = []

    @wraps(likelihood.loglik)
    def watched(*sole: Any, **named: Any) -> Any:
        with np.errstate(over="call", divide="call", call=lambda kind, _: faults.append(kind)):
            return likelihood.loglik(*sole, **named)

    replace(likelihood, loglik=watched).unchecked(variables, rows)
    return bool(faults)
