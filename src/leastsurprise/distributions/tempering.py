"""Likelihoods in an update: the offset that they add, and the γ that each ends up with."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import exp, inf, log
from typing import Any

import numpy as np

from leastsurprise.errors import Infeasible, InputError
from leastsurprise.facts.columns import Columns
from leastsurprise.facts.likelihood import Likelihood
from leastsurprise.solver.blocks import Flags, Floats


@dataclass(frozen=True)
class Evidence:
    """A likelihood with its value on each row, and the γ at which it enters the offset.

    One with `expected=` is a fact about the mean of a column instead, whose multiplier adds to γ.
    """

    likelihood: Likelihood
    text: str
    values: Floats
    gamma: float

    @property
    def column(self) -> str:
        return f"log {self.text}".replace("`", "'")

    @property
    def fact(self) -> str | None:
        expected = self.likelihood.expected
        return None if expected is None else f"mean(`{self.column}`) = {float(expected)!r}"

    @property
    def power(self) -> float:
        return self.gamma - self.likelihood.already


class _Variables(Mapping[str, Any]):
    """The columns as a likelihood gets them: read-only, and converted only if it asks."""

    def __init__(self, columns: Columns) -> None:
        self.columns = columns

    def __getitem__(self, name: str) -> Any:
        given = self.columns.variables[name]
        view = (given if isinstance(given, np.ndarray) else self.columns.array(name)).view()
        view.flags.writeable = False
        return view

    def __contains__(self, name: object) -> bool:
        return name in self.columns.variables

    def __iter__(self) -> Any:
        return iter(self.columns.variables)

    def __len__(self) -> int:
        return len(self.columns.variables)


def gather(
    likelihoods: Sequence[Likelihood], columns: Columns, alive: Flags | None
) -> list[Evidence]:
    """Evaluate each likelihood once."""
    variables = _Variables(columns)
    values = [each.values(variables, columns.height, alive) for each in likelihoods]
    return named(likelihoods, values)


def named(likelihoods: Sequence[Likelihood], values: Sequence[Floats]) -> list[Evidence]:
    """Pair likelihoods with their values, and give each a text that no other has."""
    found, names = [], [each.name for each in likelihoods]
    for number, (each, own) in enumerate(zip(likelihoods, values), 1):
        numbered = names.count(each.name) > 1 or (len(names) > 1 and not each.name)
        text = (each.name or "likelihood") + f" {number}" * numbered
        gamma = each.gamma if each.expected is None else each.already
        found.append(Evidence(each, text, own, float(gamma)))
    return found


def reworded(error: Infeasible, evidence: Sequence[Evidence]) -> Infeasible:
    """A conflict in the user's words, rather than those of the facts that `expected=` became."""
    message, texts = str(error), {each.fact: each.text for each in evidence}
    for each in evidence:
        if each.fact:
            asked = f"{each.text}, with expected={each.likelihood.expected}"
            message = message.replace(each.fact, asked)
            message = message.replace(f"mean(`{each.column}`)", f"the expected log of {each.text}")
    return Infeasible(message, [texts.get(text, text) for text in error.conflict])


def with_columns(columns: Columns, evidence: Sequence[Evidence]) -> Columns:
    """Add the columns that facts about an expected log-likelihood refer to."""
    for each in evidence:
        if each.fact:
            columns = columns.with_column(
                each.column, np.where(each.values > -inf, each.values, 0.0)
            )
    return columns


def offset_of(evidence: Sequence[Evidence]) -> Floats | None:
    """Σ (γ − already)·loglik, and −inf where a likelihood that counts is."""
    with np.errstate(all="ignore"):
        parts = [
            np.where(each.values > -inf, each.power * each.values, -inf)
            for each in evidence
            if each.power or each.fact
        ]
        return np.sum(parts, axis=0) if parts else None


def check_possible(evidence: Sequence[Evidence], alive: Flags | None) -> None:
    """Refuse data that the whole prior rules out, and draws that cannot hold their likelihood."""
    for each in evidence:
        ruled_out = each.values == -inf if alive is None else (each.values == -inf) & alive
        if each.likelihood.already and ruled_out.any():
            raise InputError(
                f"With already={each.likelihood.already:g} the rows are draws that hold the "
                f"{each.text}, but it is -inf on {ruled_out.sum():,} of them."
            )
    highest = 0.0 if (offset := offset_of(evidence)) is None else offset.max()
    if highest == -inf:
        raise impossible()
    if not highest < inf:
        raise InputError("gamma times the log-likelihood overflows. Use a smaller gamma.")


def impossible() -> InputError:
    return InputError(
        "The data are impossible under the whole prior: the log-likelihood is -inf wherever "
        "the prior has weight. Widen the prior, or check the likelihood."
    )


def within_budgets(
    evidence: Sequence[Evidence], surprise: Callable[[Sequence[Evidence]], float]
) -> list[Evidence]:
    """Lower each budgeted γ until the update's KL, without other budgeted sources, is in budget."""
    trusted = [each for each in evidence if each.likelihood.budget is None]
    return [
        each
        if each.likelihood.budget is None
        else _spend(each, each.likelihood.budget, trusted, surprise)
        for each in evidence
    ]


def _spend(
    each: Evidence,
    budget: float,
    trusted: list[Evidence],
    surprise: Callable[[Sequence[Evidence]], float],
) -> Evidence:
    from scipy.optimize import brentq

    def part(share: float) -> Evidence:
        return replace(each, gamma=each.likelihood.already + share * each.power)

    def excess(log_share: float) -> float:
        return surprise([*trusted, part(exp(log_share))]) - budget

    if excess(0.0) <= 0:
        return each
    if (spent := surprise(trusted)) > budget + 1e-12:
        raise Infeasible(
            f"The {each.text} has a budget of {budget:g} nats for the whole update, but the other "
            f"facts alone take {spent:.6g}. Raise it, or give it an update of its own.",
            [each.text],
        )
    # γ can be tiny when the likelihood is sharp, so search on a log scale.
    high, low = 0.0, -2.0
    while budget == 0 or excess(low) > 0:
        if budget == 0 or low < log(1e-100):  # ruling out the impossible rows costs too much
            return part(0.0)
        high, low = low, 2 * low
    return part(exp(brentq(excess, low, high, xtol=1e-13)))


def expectation(values: Floats, shares: Floats) -> float:
    """The mean of values that may be −inf."""
    present = shares > 0
    return float(shares[present] @ values[present])
