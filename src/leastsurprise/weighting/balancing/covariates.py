"""The treatment, covariates and outcome of a study, read from its columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from leastsurprise.distributions.partition import located
from leastsurprise.errors import InputError, listing
from leastsurprise.facts.binding import Binder
from leastsurprise.facts.columns import Columns
from leastsurprise.facts.labels import fold
from leastsurprise.facts.parser import parse
from leastsurprise.facts.source import Table
from leastsurprise.facts.terms import Reading, Scope, refuse
from leastsurprise.facts.tree import Name, Node, Op, names_in, show
from leastsurprise.solver.blocks import Flags, Floats, Ints

MOST_FEATURES = 5_000  # a standard error solves a system with one equation for each


@dataclass(frozen=True, eq=False)
class Quantity:
    """A covariate whose mean is balanced."""

    text: str
    values: Floats
    level: str | None = None  # "missing" for the indicator of a covariate's missing values


@dataclass(frozen=True, eq=False)
class Category:
    """A covariate whose levels' shares are balanced."""

    text: str
    codes: Ints
    levels: Sequence[Any]


Covariate = Quantity | Category


def read_treatment(table: Table, given: Any) -> Flags:
    """Which rows were treated: a column of 0 and 1, a condition, or one such value a row."""
    table, node = _variable(table, given, "treatment")
    columns = table.columns
    if isinstance(node, Name):
        name = columns.resolve(node.name)
        values = columns.factor(name).values
        if any(fold(value) not in (0, 1) for value in values):
            example = f"{show(Name(name))} = {values[-1]!r}"
            raise InputError(
                f"The treatment {name!r} holds {listing(values, 4)}, not just 0 and 1. Say which "
                f'rows were treated, as in "{example}".'
            )
    return _complete(table, Binder(table).test(node), "treatment").astype(bool)


def read_outcome(table: Table, given: Any) -> Floats:
    table, node = _variable(table, given, "outcome")
    return _complete(table, Binder(table).number(node), "outcome")


def _variable(table: Table, given: Any, role: str) -> tuple[Table, Node]:
    """The table that holds a variable, and its tree, whether it is written out or given by row."""
    if isinstance(given, str | int):
        return table, _tree(table.columns, _text(given), role)
    columns, names = located(table.columns, given, role)
    if columns is table.columns:
        raise InputError(f"The {role} is one column or expression, not the list {names!r}.")
    return Table(columns, table.prior), Name(role)


def _complete(table: Table, node: Node, role: str) -> Floats:
    """The values of an expression that must be known wherever there is weight."""
    reading = Reading(table.columns, table.alive)
    values = reading.defined(node, None).astype(np.float64, copy=False)
    for (cause, name, _), count in reading.faults.items():
        if cause == "missing":
            raise InputError(
                f"The {role} needs {name!r}, which has {count:,} missing value(s). Remove those "
                "rows before balancing, or fill them in."
            )
    refuse(reading.faults)
    return values


def read_covariates(table: Table, texts: Any, missing: str, target: Floats) -> list[Covariate]:
    """Evaluate each covariate. `target` weights the population that the arms are to resemble."""
    if missing not in ("error", "ignore"):
        raise InputError(f'missing must be "error" or "ignore", not {missing!r}.')
    texts = list(texts) if hasattr(texts, "__iter__") and not isinstance(texts, str) else [texts]
    trees = {text: _tree(table.columns, text, "covariate") for text in map(_text, texts)}
    if not trees:
        raise InputError("There are no covariates. Name at least one column or expression.")
    found: list[Covariate] = []
    for text, node in trees.items():
        if (name := _category_column(table.columns, node)) is not None:
            found.append(_category(table, text, name, missing))
        else:
            found += _quantities(table, text, Binder(table).number(node), missing, target)
    sizes = [len(each.levels) if isinstance(each, Category) else 1 for each in found]
    if sum(sizes) > MOST_FEATURES:
        widest = found[int(np.argmax(sizes))]
        raise InputError(
            f"balance takes at most {MOST_FEATURES:,} covariates and levels, and these make "
            f"{sum(sizes):,}, of which {widest.text!r} has {max(sizes):,}. Is it an identifier?"
        )
    return found


def _text(covariate: Any) -> str:
    """A frame's column may be named by a number."""
    return str(covariate) if isinstance(covariate, int) else covariate


def _tree(columns: Columns, text: Any, role: str) -> Node:
    """A column's name needs no backticks when it stands alone."""
    if not isinstance(text, str):
        raise InputError(
            f"A {role} is a column's name or an expression, not {type(text).__name__}."
        )
    is_name = text in columns.names or fold(text) in map(fold, columns.names)
    return Name(text) if is_name else parse(text)


def _category_column(columns: Columns, node: Node) -> str | None:
    """The column, if it is text, categorical, codes that all have labels, or in category(...)."""
    match node:
        case Op("category", (Name(name),), True):
            return columns.resolve(name)
        case Name(name):
            labels = columns.value_labels.get(name := columns.resolve(name))
            declared = str(getattr(columns.variables.get(name), "dtype", "")).lower()
            if columns.kind(name) == "text" or declared.startswith(("categor", "enum")):
                return name
            if labels and all(value in labels for value in columns.factor(name).values):
                return name
    return None


def _category(table: Table, text: str, name: str, missing: str) -> Category:
    codes, values = table.columns.factor(name)
    labels = table.columns.value_labels.get(name, {})
    levels = [*(labels.get(value, value) for value in values), "missing"]
    counts = np.bincount(codes if table.alive is None else codes[table.alive], None, len(levels))
    if counts[-1] and missing == "error":
        raise _missing(name, int(counts[-1]))
    places = np.maximum(np.cumsum(counts > 0) - 1, 0)  # levels without weight are left out
    return Category(text, places[codes], [level for level, n in zip(levels, counts) if n])


def _quantities(
    table: Table, text: str, node: Node, missing: str, target: Floats
) -> list[Quantity]:
    """An expression's values and, if some are missing, their indicator.

    Once the share that is missing is balanced, the value that fills them in cancels out.
    """
    reading = Reading(table.columns, table.alive)
    ignoring = missing == "ignore" and any(map(table.has_missing, names_in(node)))
    known = reading.inside(Scope(None, (node,))) if ignoring else None
    values = reading.defined(node, known).astype(np.float64, copy=False)
    for (cause, name, _), count in reading.faults.items():
        if cause == "missing":
            raise _missing(name, count)
    refuse(reading.faults)
    if known is None or known.all():
        return [Quantity(text, values)]
    filler = np.average(values, weights=target * known) if target[known].any() else 0.0
    return [
        Quantity(text, np.where(known, values, filler)),
        Quantity(text, np.where(known, 0.0, 1.0), "missing"),
    ]


def _missing(name: str, count: int) -> InputError:
    return InputError(
        f"The covariate {name!r} has {count:,} missing value(s). Fill them in, or use "
        'missing="ignore" (--missing ignore) to balance the share that is missing, and the rest '
        "among the rows where it is known."
    )
