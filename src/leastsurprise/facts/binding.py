"""Check a row-by-row expression against the data, and give its names the data's spelling."""

from typing import Any

import numpy as np

from leastsurprise.errors import InputError, listing, suggestion
from leastsurprise.facts.labels import Spellings, fold
from leastsurprise.facts.levels import codes_by_label
from leastsurprise.facts.source import Source
from leastsurprise.facts.tree import (
    COMPARISONS,
    FUNCTIONS,
    Member,
    Name,
    Node,
    Number,
    Op,
    Text,
    is_logical,
    show,
)

_ARITHMETIC = ("+", "*", "/", "^", "neg")


def check_function(node: Op) -> None:
    """Refuse a call of an ordinary function with the wrong number of arguments."""
    several = node.op in ("min", "max")
    if (len(node.args) > 1) != several:
        wanted = "two or more arguments, as in max(x, 0)" if several else "one argument"
        raise InputError(f"{node.op} takes {wanted}: {show(node)}")


class Binder:
    """Makes trees fit for `expressions.evaluate`."""

    def __init__(self, source: Source) -> None:
        self.source, self.columns = source, source.columns

    def number(self, node: Node) -> Node:
        """Bind an expression whose value is a number. True counts as 1."""
        match node:
            case Number():
                return node
            case Name(name):
                name = self.columns.resolve(name)
                if self.columns.kind(name) == "time":
                    raise InputError(
                        f"{name!r} holds dates. Compare it, as in {name} >= '2020-01-31'."
                    )
                if self.columns.kind(name) == "text":
                    self.columns.numbers(name)  # refuses, with examples of the text
                return Name(name)
            case Op(op, args, False) if op in _ARITHMETIC:
                return Op(op, tuple(map(self.number, args)))
            case Op(op, args, True) if op in FUNCTIONS:
                check_function(node)
                return Op(op, tuple(map(self.number, args)), True)
            case Op(op, _, True):
                raise InputError(
                    f"{op}(...) cannot stand inside a statistic, where only {', '.join(FUNCTIONS)} "
                    f"and prior(...) can.{suggestion(op, FUNCTIONS)}"
                )
            case Op("|"):
                raise InputError(f"'|' means \"given\" and cannot stand here: {show(node)}")
        if is_logical(node):
            return self.test(node)
        raise InputError(f"{show(node)} is not a number. A column's name goes in `backticks`.")

    def test(self, node: Node) -> Node:
        """Bind an expression that is true or false."""
        match node:
            case Op("and" | "or" | "not" | "chain" as op, args, False):
                return Op("and" if op == "chain" else op, tuple(map(self.test, args)))
            case Op("in", (subject, *choices), False):
                tests = [self._compare("=", subject, choice) for choice in choices]
                members = [test for test in tests if isinstance(test, Member)]
                if len(members) == len(tests) and len({member.name for member in members}) == 1:
                    return Member(members[0].name, tuple(v for m in members for v in m.values))
                return Op("or", tuple(tests)) if len(tests) > 1 else tests[0]
            case Op(op, (left, right), False) if op in COMPARISONS:
                return self._compare(op, left, right)
            case Name(name):
                values = self.source.distinct({(name := self.columns.resolve(name)): [None]})[name]
                if all(fold(value) in (0, 1) for value in values):
                    return Member(name, tuple(value for value in values if fold(value)))
        raise InputError(
            f"{show(node)} is not true or false. Compare it with a value, as in x > 3."
        )

    def _compare(self, op: str, left: Node, right: Node) -> Node:
        if isinstance(left, Number | Text) and isinstance(right, Name):
            op, left, right = op.translate(str.maketrans("<>", "><")), right, left
        if not isinstance(left, Name):
            return Op(op, (self.number(left), self.number(right)))
        name = self.columns.resolve(left.name)
        kind = self.columns.kind(name)
        if isinstance(right, Name):
            right = self._name_or_truth(right, name)
        if isinstance(right, Name) and kind == self.columns.kind(right.name) == "time":
            return Op(op, (Name(name), right))
        if kind == "time":
            return Op(
                op,
                (
                    Name(name),
                    _moment(right, getattr(self.columns.series(name).dtype, "time_zone", None)),
                ),
            )
        if kind == "number" and not isinstance(right, Text):
            if isinstance(right, Number):
                right = _as_stored(right, self.columns.array(name).dtype)
            return Op(op, (Name(name), self.number(right)))
        if op not in ("=", "!=") or not isinstance(right, Name | Number | Text):
            raise InputError(
                f"Labels can only be compared by =, != and in, to a label or a column: "
                f"{show(Op(op, (left, right)))}"
            )
        if isinstance(right, Name) and self.columns.kind(right.name) != "text":
            raise InputError(
                f"{name!r} holds text and {right.name!r} does not, so they never match."
            )
        same = (
            Op("same", (Name(name), right))
            if isinstance(right, Name)
            else self._member(name, right)
        )
        return same if op == "=" else Op("not", (same,))

    def _name_or_truth(self, node: Name, beside: str) -> Node:
        try:
            return Name(self.columns.resolve(node.name))
        except InputError as error:
            if node.name.lower() in ("true", "false"):
                return Number(float(node.name.lower() == "true"))
            if self.columns.kind(beside) == "text":
                raise InputError(
                    f"{error} If it is a label, put it in quotes: '{node.name}'."
                ) from None
            raise

    def _member(self, name: str, label: Number | Text) -> Member:
        values = self.source.distinct({name: [None]})[name]
        spellings = Spellings(values)
        wanted = [label.value] if label.value in values else None
        wanted = wanted or codes_by_label(self.columns, name)(label.value) or [label.value]
        found = [index for value in wanted if (index := spellings.find(value)) is not None]
        if not found:
            known = list(self.columns.value_labels.get(name, {}).values()) or values
            hint = suggestion(label.value, known[:10_000]) or f" It has {listing(known)}."
            raise InputError(f"No row has {name} = {show(label)}.{hint}")
        return Member(name, tuple(values[index] for index in found))


def _moment(node: Node, zone: str | None) -> Number:
    """A time as `Columns.numbers` gives it. Without an offset, it is in the column's zone."""
    from datetime import UTC, datetime
    from zoneinfo import ZoneInfo

    try:
        moment = datetime.fromisoformat(node.value if isinstance(node, Text) else "")
    except ValueError:
        raise InputError(f"{show(node)} is not a date. Write it in quotes: '2020-01-31'.") from None
    if moment.tzinfo and not zone:
        raise InputError(f"{show(node)} has a time zone, but the column has none.")
    moment = moment.replace(tzinfo=moment.tzinfo or ZoneInfo(zone or "UTC"))
    return Number(float(round((moment - datetime.fromtimestamp(0, UTC)).total_seconds() * 1e6)))


def _as_stored(number: Number, column: np.dtype[Any]) -> Number:
    """Round a number as the column's values were, so that a single-precision 0.1 equals 0.1."""
    if column.kind in "iu" and 2**53 <= abs(number.value) < 2**64:
        raise InputError(f"{number.value:.0f} is too long to compare exactly. Put it in quotes.")
    with np.errstate(over="ignore"):
        return Number(float(column.type(number.value))) if column.kind == "f" else number
