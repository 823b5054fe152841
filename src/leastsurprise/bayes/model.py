"""A prior, data, and a log-likelihood for each row: what every way of choosing γ starts from."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial, wraps
from typing import Any

import numpy as np

from leastsurprise.distributions.base import Distribution
from leastsurprise.errors import InputError
from leastsurprise.facts.likelihood import Likelihood
from leastsurprise.information import as_numbers
from leastsurprise.solver.blocks import Floats

Variables = Mapping[str, Any]

_CELLS = 2**20  # of draws × rows in one call
_MOST_ROWS = 256


@dataclass(frozen=True)
class Model:
    """`loglik(rows, **variables)` returns draws × rows."""

    prior: Distribution
    loglik: Callable[..., Any]
    data: Any

    def __len__(self) -> int:
        return _height(self.data)

    def likelihood(self, gamma: float, start: int = 0, stop: int | None = None) -> Likelihood:
        """Return some of the rows, by default all, as one fact."""

        @wraps(partial(self.loglik, None))
        def total(*sole: Any, **named: Any) -> Floats:
            count = len(sole[0] if sole else next(iter(named.values())))
            spans = _spans(start, len(self) if stop is None else stop, count)
            return sum((self._terms(s, count, sole, named).sum(1) for s in spans), np.zeros(count))

        return Likelihood(total, gamma)

    def blocks(self, variables: Variables, start: int = 0) -> Iterator[Floats]:
        """Yield the log-likelihoods from row `start` on, as draws × a bounded number of rows."""
        count = len(next(iter(variables.values())))
        for span in _spans(start, len(self), count):
            yield self._block(variables, span, count)

    def totals(self, variables: Variables) -> Floats:
        """Return each draw's log-likelihood of all the data."""
        return self.likelihood(1).values(variables, len(next(iter(variables.values()))))

    def used(self, variables: Variables) -> list[str]:
        """Return the variables that `loglik` takes."""
        taken = list(inspect.signature(self.loglik).parameters.values())[1:]
        named = [p.name for p in taken if p.name in variables]
        everything = not named or any(p.kind is p.VAR_KEYWORD for p in taken)
        return list(variables) if everything else named

    def scalars(self, variables: Variables) -> Floats:
        """Return draws × elements of the variables that `loglik` takes."""
        columns = [
            as_numbers(variables[name], f"For this method, {name!r}")
            for name in self.used(variables)
        ]
        return np.hstack([column.reshape(len(column), -1) for column in columns], dtype=float)

    def _block(self, variables: Variables, span: slice, count: int) -> Floats:
        """Go through a `Likelihood`, which picks the arguments and refuses NaN."""
        kept = []

        @wraps(partial(self.loglik, None))
        def total(*sole: Any, **named: Any) -> Any:
            kept.append(self._terms(span, count, sole, named))
            return kept[0].sum(1)

        Likelihood(total).values(variables, count)
        return kept[0]

    def _terms(self, span: slice, count: int, sole: tuple[Any, ...], named: Variables) -> Floats:
        found = self.loglik(_rows(self.data, span), *sole, **named)
        terms = as_numbers(found, "The log-likelihood").astype(np.float64, copy=False)
        if terms.shape != (count, span.stop - span.start):
            raise InputError(
                f"For {count:,} draws and {span.stop - span.start:,} rows the log-likelihood has "
                f"shape {terms.shape}. choose_gamma needs draws × rows, so do not sum it."
            )
        return terms


def as_rows(data: Any) -> Any:
    """Turn lists into arrays, and check that the parts of the data have the same rows."""
    if isinstance(data, Mapping):
        data = {name: as_rows(part) for name, part in data.items()}
    elif isinstance(data, tuple) and data and all(hasattr(part, "__len__") for part in data):
        data = tuple(map(as_rows, data))
    elif not getattr(data, "shape", ()):
        data = np.asarray(data)
    if _height(data) < 2:
        raise InputError("choose_gamma needs data with at least two rows.")
    return data


def _height(data: Any) -> int:
    if not isinstance(data, dict | tuple):
        return int(data.shape[0]) if data.shape else 0
    heights = {_height(part) for part in (data.values() if isinstance(data, dict) else data)}
    if len(heights) > 1:
        raise InputError(f"The parts of the data differ in length: {sorted(heights)}.")
    return max(heights, default=0)


def _rows(data: Any, span: slice) -> Any:
    if isinstance(data, dict):
        return {name: _rows(part, span) for name, part in data.items()}
    if isinstance(data, tuple):
        return tuple(_rows(part, span) for part in data)
    return getattr(data, "iloc", data)[span]


def _spans(start: int, stop: int, draws: int) -> Iterator[slice]:
    width = min(max(_CELLS // draws, 1), _MOST_ROWS if draws > _MOST_ROWS else stop)
    return (slice(first, min(first + width, stop)) for first in range(start, stop, width))
