"""The one evaluator of expressions: a value for each row, NaN where it is not known."""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from leastsurprise.facts.columns import Columns
from leastsurprise.facts.tree import Member, Name, Node, Number, Op

# Operators rather than ufuncs where both do the same, since those are slow on single numbers.
OPERATIONS: dict[str, Callable[..., Any]] = {
    "+": lambda *terms: reduce(operator.add, terms),
    "*": operator.mul,
    "/": operator.truediv,
    "^": lambda base, power: base**power,
    "neg": operator.neg,
    "log": np.log,
    "exp": np.exp,
    "logit": lambda p: np.log(p) - np.log1p(-p),
    "sqrt": np.sqrt,
    "abs": np.abs,
    "sin": np.sin,
    "cos": np.cos,
    "min": lambda *terms: reduce(np.minimum, terms),
    "max": lambda *terms: reduce(np.maximum, terms),
}
_COMPARISONS = {
    "<": np.less,
    "<=": np.less_equal,
    "=": np.equal,
    "!=": np.not_equal,
    ">=": np.greater_equal,
    ">": np.greater,
}

Values = np.ndarray[Any, Any]


def evaluate(node: Node, columns: Columns) -> Values:
    """Evaluate a bound expression. A test that is known on every row comes back as booleans."""
    with np.errstate(all="ignore"):
        values = _evaluate(node, columns)
    return values if np.ndim(values) else np.full(columns.height, values)


def _evaluate(node: Node, columns: Columns) -> Any:
    match node:
        case Number(value):
            return np.float64(value)
        case Name(name):
            return columns.numbers(name)
        case Member(name, wanted):
            codes, values = columns.factor(name)
            chosen = set(wanted)
            flags = np.array([value in chosen for value in values] + [False])
            found = codes == int(flags.argmax()) if flags.sum() == 1 else flags.take(codes)
            return _unless(found, codes == len(values))
        case Op("same", (Name(left), Name(right))):
            (a, a_values), (b, b_values) = columns.factor(left), columns.factor(right)
            places = {value: index for index, value in enumerate(b_values)}
            as_b = np.array([places.get(value, -1) for value in a_values] + [-1]).take(a)
            return _unless(as_b == b, (a == len(a_values)) | (b == len(b_values)))
        case Op("and" | "or" | "not" as op, args):
            return _logic(op, [_evaluate(arg, columns) for arg in args])
        case Op(op, args) if op in _COMPARISONS:
            a, b = (_evaluate(arg, columns) for arg in args)
            return _unless(_COMPARISONS[op](a, b), np.isnan(a) | np.isnan(b))
        case Op("+" | "min" | "max" as op, args):  # one term at a time, as there may be thousands
            return reduce(OPERATIONS[op], (_number(arg, columns) for arg in args))
        case Op("^", args):
            base, power = (_number(arg, columns) for arg in args)
            return _power(base, power)
        case Op(op, args):
            return OPERATIONS[op](*(_number(arg, columns) for arg in args))
    raise AssertionError(f"{node} was not bound")


def _number(node: Node, columns: Columns) -> Any:
    return _evaluate(node, columns).astype(np.float64, copy=False)


def _power(base: Any, power: Any) -> Any:
    if np.ndim(power) == 0 and power in (2, 3, 4, 5, 6, 7, 8):  # far quicker than pow
        return reduce(np.multiply, [base] * int(power))
    return np.where(np.isnan(base) | np.isnan(power), np.nan, base**power)


def _unless(truth: Any, unknown: Any) -> Any:
    return np.where(unknown, np.nan, truth) if unknown.any() else truth


def _logic(op: str, parts: list[Any]) -> Any:
    """Three-valued: "false and unknown" is false, and "true or unknown" is true."""
    if op == "not":
        return ~parts[0] if parts[0].dtype == bool else 1 - parts[0]
    if all(part.dtype == bool for part in parts):
        return reduce(np.logical_and if op == "and" else np.logical_or, parts)
    decided = reduce(np.logical_or, [part == (op == "or") for part in parts])
    unknown = reduce(np.logical_or, [np.isnan(part) for part in parts]) & ~decided
    return _unless(decided if op == "or" else ~decided, unknown)
