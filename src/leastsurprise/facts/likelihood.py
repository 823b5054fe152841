"""`Likelihood`: data as a fact."""

import inspect
import math
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from leastsurprise.errors import InputError, listing, suggestion
from leastsurprise.information import as_numbers
from leastsurprise.solver.blocks import Flags, Floats

# How NumPy words an array where one number was expected, and how `math` words a bad argument.
_NOT_VECTORISED = ("broadcast", "Python scalars", "truth value of an array")
_OUTSIDE_DOMAIN = ("math domain error", "expected a ")


@dataclass(frozen=True, eq=False)
class Likelihood:
    """Bayes' rule with a dial for trust: the result is in proportion to prior × likelihood^γ.

    Parameters
    ----------
    loglik : callable or array
        A vectorised function that takes the variables by name, or one value a row. −inf means
        impossible.
    gamma : float
        1 is Bayes' rule, less discounts the data, and more counts it several times.
    expected : float, optional
        Instead of giving γ, find the γ ≥ 0 at which the expected log-likelihood is this.
    budget : float, optional
        Go toward `gamma` only as far as keeps the update's KL divergence within this many nats.
    already : float
        The power of the likelihood that the prior holds: 1 for draws from the posterior.
    vectorized : bool
        False if `loglik` takes one row's values and returns one number.
    name : str, optional
        What reports call it.

    Examples
    --------
    >>> from leastsurprise import Discrete
    >>> illness = Discrete([1, 0], weights=[0.01, 0.99])
    >>> illness.update(Likelihood(np.log([0.9, 0.05]))).probabilities.round(3)
    array([0.154, 0.846])
    """

    loglik: Callable[..., Any] | Any
    gamma: float = 1.0
    _: KW_ONLY
    expected: float | None = None
    budget: float | None = None
    already: float = 0.0
    vectorized: bool = True
    name: str | None = None

    def __post_init__(self) -> None:
        for option in ("gamma", "already", "budget", "expected"):
            value, signed = getattr(self, option), option == "expected"
            if value is None and option in ("budget", "expected"):
                continue
            if not (
                isinstance(value, Real) and math.isfinite(value) and (signed or float(value) >= 0)
            ):
                wanted = "a finite number" + ("" if signed else " that is not negative")
                raise InputError(f"{option} must be {wanted}, not {value!r}.")
        if self.expected is not None and (self.budget is not None or self.gamma != 1):
            raise InputError("expected= finds gamma, so it cannot go with gamma= or budget=.")

    @property
    def fixed(self) -> bool:
        """Whether γ is given, rather than found."""
        return self.expected is None and self.budget is None

    def unchecked(self, variables: Mapping[str, Any], rows: int) -> Floats:
        """One number for each row, which may be NaN or +inf."""
        found = self._call(variables, rows) if callable(self.loglik) else self.loglik
        values = as_numbers(found, "The log-likelihood").astype(np.float64, copy=False)
        if values.shape != (rows,):
            raise InputError(
                f"The log-likelihood has shape {values.shape}, but must have one value for each of "
                f"{rows:,} points. Sum over the data, or pass vectorized=False."
            )
        return values

    def values(self, variables: Mapping[str, Any], rows: int, alive: Flags | None = None) -> Floats:
        """The log-likelihood of each row, checked. Rows that are not `alive` get −inf."""
        values = self.unchecked(variables, rows)
        if alive is not None:
            values = np.where(alive, values, -math.inf)
        if not values.max(initial=0.0) < math.inf:
            word, bad = (
                ("NaN", np.isnan(values)) if np.isnan(values).any() else ("+inf", values > 0)
            )
            bad &= ~np.isfinite(values)
            raise InputError(
                f"The log-likelihood is {word} at {bad.sum():,} of {rows:,} points"
                f"{self._example(variables, int(bad.argmax()))}. Use -inf for what is impossible."
            )
        return values

    def _call(self, variables: Mapping[str, Any], rows: int) -> Any:
        positional, named = self._arguments(variables)
        with np.errstate(all="ignore"):
            if self.vectorized:
                return self._all(positional, named, rows)
            return [
                self._one([v[i] for v in positional], {k: v[i] for k, v in named.items()})
                for i in range(rows)
            ]

    def _all(self, positional: list[Any], named: dict[str, Any], rows: int) -> Any:
        try:
            return self.loglik(*positional, **named)
        except (TypeError, ValueError) as error:
            if not any(word in str(error) for word in _NOT_VECTORISED):
                raise
            raise InputError(
                f"The log-likelihood failed on {rows:,} points at once: {error}\nGive the data an "
                "axis of their own, as in logpdf(data, x[:, None]).sum(axis=1), or pass "
                "vectorized=False."
            ) from error

    def _one(self, positional: list[Any], named: dict[str, Any]) -> Any:
        try:
            return self.loglik(*positional, **named)
        except (OverflowError, ZeroDivisionError, ValueError) as error:
            # Where NumPy would give NaN or an infinity, `math` raises.
            if isinstance(error, ValueError) and not str(error).startswith(_OUTSIDE_DOMAIN):
                raise
            return math.nan

    @cached_property
    def _parameters(self) -> list[inspect.Parameter] | None:
        try:
            return list(inspect.signature(self.loglik).parameters.values())
        except ValueError:  # some built-in functions have no signature
            return None

    def _arguments(self, variables: Mapping[str, Any]) -> tuple[list[Any], dict[str, Any]]:
        """Pass the variables that the function names; a sole variable may go by any name."""
        if (parameters := self._parameters) is None:
            return [variables[name] for name in variables], {}
        plain = [p for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
        by_place = parameters and parameters[0].kind < inspect.Parameter.KEYWORD_ONLY
        if len(variables) == 1 and by_place and not any(p.name in variables for p in plain):
            return [variables[name] for name in variables], {}
        for p in plain:
            if p.default is p.empty and p.name not in variables:
                hint = suggestion(p.name, variables) or f" There are {listing(variables)}."
                raise InputError(
                    f"The log-likelihood takes {p.name!r}, which is no variable.{hint}"
                )
        everything = any(p.kind is p.VAR_KEYWORD for p in parameters)
        names = variables if everything else [p.name for p in plain if p.name in variables]
        return [], {name: variables[name] for name in names}

    def _example(self, variables: Mapping[str, Any], row: int) -> str:
        if not callable(self.loglik):
            return f", the first at position {row}"
        return ", such as " + ", ".join(
            f"{name} = {variables[name][row]}" for name in list(variables)[:4]
        )
