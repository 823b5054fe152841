"""Read a sampler's draws, and the log densities that go with them, from a frame or from ArviZ."""

import re
from typing import Any

import numpy as np

from leastsurprise.distributions.particles import Particles
from leastsurprise.errors import InputError, listing, suggestion
from leastsurprise.facts.columns import Columns
from leastsurprise.facts.likelihood import Likelihood
from leastsurprise.information import as_numbers
from leastsurprise.solver.blocks import Floats

_GROUPS = "log_prior", "log_likelihood"
_COUNTERS = "chain", "draw", "iteration"


class Draws:
    """Posterior draws with their chains laid end to end."""

    def __init__(self, draws: Any) -> None:
        self._groups: dict[str, dict[str, Any]] = {}
        self._chains: tuple[int, ...] | None = None
        if isinstance(draws, Particles):
            draws, self._groups = draws.draws, draws.log_densities()
        elif type(draws).__name__ in ("InferenceData", "DataTree"):
            if "posterior" not in draws:
                raise InputError("This ArviZ object has no posterior group.")
            posterior = draws["posterior"]
            self._groups = {name: _stacked(draws[name]) for name in _GROUPS if name in draws}
            self._chains = posterior.sizes["chain"], posterior.sizes["draw"]
            draws = _stacked(posterior)
        self._columns = Columns(draws)
        self._used: set[str] = set()

    def __len__(self) -> int:
        return self._columns.height

    def parameters(self) -> dict[str, Floats]:
        """Return each scalar's draws, leaving out log densities and a sampler's bookkeeping."""
        names = [name for name in self._columns.names if name not in self._used]
        names = [name for name in names if not name.endswith("__")]  # as Stan's lp__
        found = {name: _finite(self._columns.array(name), repr(name)) for name in names}
        return {n: v for n, v in found.items() if n.lstrip(".") not in _COUNTERS or (v % 1).any()}

    def log_density(self, given: Any, argument: str) -> Floats:
        """Return one total for each draw, from names, a function, an array or ArviZ's group."""
        if given is None or _is_names(given):
            names = [given] if isinstance(given, str) else given
            named = [as_numbers(term, argument) for term in self._named(names, argument)]
            return _finite(sum(term.reshape(len(self), -1).sum(1) for term in named), argument)
        if callable(given):
            return _finite(Likelihood(given).values(self._columns.variables, len(self)), argument)
        terms = as_numbers(given, argument)
        if terms.shape[:1] != (len(self),) and terms.shape[:2] != self._chains:
            raise InputError(
                f"{argument} has shape {terms.shape}, but needs a value, or a row of terms to "
                f"add up, for each of the {len(self):,} draws."
            )
        return _finite(terms.reshape(len(self), -1).sum(1), argument)

    def _named(self, names: list[str] | None, argument: str) -> list[Any]:
        if argument not in self._groups:
            if names is None:
                raise InputError(
                    f"Give {argument}= as an array, a column's name or a function: the draws do "
                    f"not come with an ArviZ {argument} group."
                )
            resolved = [column for name in names for column in self._elements(name)]
            self._used.update(resolved)
            return [self._columns.array(name) for name in resolved]
        group = self._groups[argument]
        for name in names or ():
            if name not in group:
                hint = suggestion(name, group) or f" There are {listing(group)}."
                raise InputError(f"The {argument} group has no {name!r}.{hint}")
        return [group[name] for name in names or group]

    def _elements(self, name: str) -> list[str]:
        """A column; or a vector's columns, spelt ``name[1]`` or ``name.1``."""
        element = re.compile(re.escape(name) + r"(\[.*\]|(\.\d+)+)")
        found = [own for own in self._columns.names if element.fullmatch(own)]
        return found if found and name not in self._columns.names else [self._columns.resolve(name)]


def _is_names(given: Any) -> bool:
    names = given if isinstance(given, list | tuple) else [given]
    return bool(names) and all(isinstance(name, str) for name in names)


def _stacked(group: Any) -> dict[str, Any]:
    arrays = {
        str(name): variable.transpose("chain", "draw", ...).to_numpy()
        for name, variable in group.data_vars.items()
    }
    return {name: array.reshape(-1, *array.shape[2:]) for name, array in arrays.items()}


def _finite(values: Any, what: str) -> Floats:
    numbers = as_numbers(values, what).astype(np.float64, copy=False)
    if bad := np.count_nonzero(~np.isfinite(numbers)):
        raise InputError(
            f"{what} is not a finite number for {bad:,} of {len(numbers):,} draws. Every draw "
            "from a posterior has finite values and densities: drop those draws, or mend them."
        )
    return numbers
