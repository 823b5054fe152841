"""The features whose means statistics are made of, as picklable functions of some columns."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np

from leastsurprise.errors import InputError, listing
from leastsurprise.facts.columns import Columns
from leastsurprise.facts.expressions import Values, evaluate
from leastsurprise.facts.tree import Node, is_logical, names_in, show
from leastsurprise.solver.blocks import Flags


@dataclass(frozen=True)
class Scope:
    """The rows among which a statistic is taken: those that meet a condition, and, if missing
    values are ignored, on which some expressions are known.
    """

    condition: Node | None = None
    known: tuple[Node, ...] = ()

    def __bool__(self) -> bool:
        return self.condition is not None or bool(self.known)

    def __str__(self) -> str:
        known = [f"{', '.join(names_in(*self.known))} is known"] if self.known else []
        return " and ".join(
            ([show(self.condition, 2 * len(known))] if self.condition else []) + known
        )


class Power(NamedTuple):
    """(expression − pivot) ^ exponent. The pivot keeps a large offset from costing precision."""

    expression: Node
    pivot: float = 0.0
    exponent: int = 1


@dataclass(frozen=True)
class Term:
    """A product of powers inside a scope, and 0 outside it. With none, the scope's indicator."""

    powers: tuple[Power, ...]
    scope: Scope = Scope()

    @cached_property
    def binary(self) -> bool:
        return all(is_logical(power.expression) and not power.pivot for power in self.powers)

    @cached_property
    def _hash(self) -> int:
        return hash((self.powers, self.scope))

    def __hash__(self) -> int:
        return self._hash

    def __reduce__(self) -> tuple[Any, ...]:
        return Term, (self.powers, self.scope)  # hashes of text differ between processes


class Fault(NamedTuple):
    """Why some rows have no value: "missing" in a column, "domain" of an expression, or a
    "level" of a margin's column that has no target.
    """

    cause: str
    where: str
    detail: Any = None


class Reading:
    """Terms being evaluated on some columns, with a tally of the rows on which they fail.

    Rows that are not `alive` have no prior weight, so nothing about them is a fault.
    """

    def __init__(self, columns: Columns, alive: Flags | None = None) -> None:
        self.columns, self.alive = columns, alive
        self.faults: Counter[Fault] = Counter()
        self._scopes: dict[Scope, Flags] = {}

    def inside(self, scope: Scope) -> Flags | None:
        """Which rows are in the scope; None for all."""
        if not scope:
            return None
        if scope not in self._scopes:
            inside = np.ones(self.columns.height, bool)
            for node in scope.known:
                if (values := evaluate(node, self.columns)).dtype != bool:
                    inside &= ~(np.isnan(values) & self._any_missing(node))
            if scope.condition is not None:
                inside &= self.defined(scope.condition, inside).astype(bool, copy=False)
            self._scopes[scope] = inside
        return self._scopes[scope]

    def defined(self, node: Node, inside: Flags | None) -> Values:
        """The expression's values, with 0 where it has none. Such rows inside are faults."""
        values = evaluate(node, self.columns)
        if values.dtype == bool or (finite := np.isfinite(values)).all():
            return values
        bad = self.relevant(~finite, inside)
        for name in names_in(node) if bad.any() else ():
            missing = self.columns.missing(name)
            self.note(Fault("missing", name), bad & missing)
            bad &= ~missing
        self.note(Fault("domain", show(node)), bad)
        return np.where(finite, values, 0.0)

    def term(self, term: Term) -> Values:
        inside = self.inside(term.scope)
        parts = []
        for node, pivot, exponent in term.powers:
            values = self.defined(node, inside)
            parts += [values - pivot if pivot else values] * exponent
        if inside is not None:
            parts.insert(0, inside)
        with np.errstate(over="ignore"):
            return reduce(np.multiply, parts) if parts else np.ones(self.columns.height, bool)

    def relevant(self, rows: Flags, inside: Flags | None) -> Flags:
        for mask in (inside, self.alive):
            rows = rows if mask is None else rows & mask
        return rows

    def note(self, fault: Fault, rows: Flags) -> None:
        if count := int(np.count_nonzero(rows)):
            self.faults[fault] = max(count, self.faults[fault])

    def _any_missing(self, node: Node) -> Flags:
        masks = (self.columns.missing(name) for name in names_in(node))
        return reduce(np.logical_or, masks, np.zeros(self.columns.height, bool))


def refuse(faults: Counter[Fault]) -> None:
    """Raise for the first fault, if there is one. Tallies from several chunks may be added."""
    if not faults:
        return
    first = next(iter(faults))
    count, (cause, where, detail) = faults[first], first
    if cause == "missing":
        raise InputError(
            f"The column {where!r} has {count:,} missing value(s). Fill them in, or use "
            'missing="ignore" (--missing ignore) to take each statistic among the rows where it '
            "is known."
        )
    if cause == "domain":
        raise InputError(
            f"{where} is infinite or undefined on {count:,} row(s). Check for infinite values, "
            "division by zero, and log, sqrt or logit outside its domain; a condition after '|' "
            "leaves such rows out."
        )
    strays = {f.detail[0]: n for f, n in faults.items() if f[:2] == (cause, where)}
    raise InputError(
        f"The margin for {where} has no target for {listing(strays)} "
        f"({sum(strays.values()):,} row(s) of the data).{detail[1]} Give each level a target "
        '(0 and "keep" are allowed), or merge it with another, as in "A;B".'
    )
