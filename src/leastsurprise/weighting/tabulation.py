"""`toplines`: each question's weighted answers, overall and in subgroups."""

import re
from collections.abc import Callable, Sequence
from math import inf
from numbers import Real
from typing import Any

import numpy as np

from leastsurprise.distributions.discrete import Discrete
from leastsurprise.errors import InputError
from leastsurprise.facts.columns import Columns
from leastsurprise.facts.labels import Spellings, fold
from leastsurprise.solver.blocks import Flags, Floats, Ints
from leastsurprise.weighting.crosstabs import Crosstab, Subgroup, Toplines
from leastsurprise.weighting.design import Design
from leastsurprise.weighting.variance.cells import Cells, Coded, banners
from leastsurprise.weighting.variance.methods import analysis_of, critical_value
from leastsurprise.weighting.variance.replication import Replication
from leastsurprise.weighting.variance.taylor import Taylor

MOST_LEVELS = 250
NO_ANSWER = "(missing)"


def toplines(
    updated: Discrete,
    questions: str | Sequence[str],
    by: str | Sequence[str] | None = (),
    design: Design | None = None,
    *,
    missing: str = "ignore",
    level: float = 0.95,
    small_base: float = 50,
) -> Toplines:
    """Tabulate each question's weighted answers, overall and in each subgroup.

    Parameters
    ----------
    updated : Discrete
        A weighted sample. Its value labels name the answers and the subgroups.
    questions : str or list of str
        Columns whose values are the answers.
    by : str or list of str
        Columns whose values are the subgroups. They stand side by side, and are not crossed.
    design : Design, optional
        With one, margins of error are those of `estimate`, which account for the design and the
        weighting. Without, they are a simple random sample's of the effective base; except after
        ``constant_within=``, when the households are taken as the design's clusters.
    missing : "ignore", "show" or "error"
        Leave rows with no answer out of that question's base; show them as one more answer, or
        subgroup; or refuse them.
    level : float
        The confidence of the margins of error.
    small_base : float
        Subgroups with a smaller effective base are marked.

    Examples
    --------
    >>> poll = Discrete({"sex": list("FFFMM"), "vote": list("AABAB")}).update("P(sex = 'F') = 0.5")
    >>> toplines(poll, "vote", by="sex").to_frame()["share"].round(3).to_list()
    [0.583, 0.667, 0.5, 0.417, 0.333, 0.5]
    """
    if missing not in ("ignore", "show", "error"):
        raise InputError(f'missing must be "ignore", "show" or "error", not {missing!r}.')
    if not (isinstance(small_base, Real) and small_base >= 0):
        raise InputError(f"small_base must be a number of at least 0, not {small_base!r}.")
    analysis = analysis_of(updated)
    columns, weights = analysis.history.last.columns, analysis.history.last.shares
    asked, alive = _names(questions, "questions", columns), weights > 0
    if not asked:
        raise InputError("Name at least one question.")
    designed = design is not None or bool(analysis.history.households)
    variances = analysis.method(design, None) if designed else None
    reach = critical_value(level, inf if variances is None else variances.degrees_of_freedom)
    variables = [Coded(None, np.zeros(columns.height, np.intp), ("",))]
    variables += [_coded(name, columns, alive, missing) for name in _names(by, "by", columns)]
    subgroups = tuple(
        Subgroup(part.name, None if part.name is None else label)
        for part in variables
        for label in part.labels
    )
    crosstabs, passes = [], list(banners(variables))
    for name in asked:
        answers = _coded(name, columns, alive, missing)
        found = zip(*(_tabulate(Cells(answers, b, weights), weights, variances) for b in passes))
        shares, errors, base, effective = map(np.concatenate, found)
        skipped = int(np.count_nonzero(alive) - base[0])
        crosstabs.append(
            Crosstab(name, answers.labels, shares.T, reach * errors.T, base, effective, skipped)
        )
    return Toplines(tuple(crosstabs), subgroups, level, designed, float(small_base), columns.frame)


def _names(given: Any, role: str, columns: Columns) -> list[str]:
    names = [given] if isinstance(given, str | int) else [] if given is None else given
    if not hasattr(names, "__iter__"):
        raise InputError(f"{role} takes the name of a column, or a list of names.")
    return list(dict.fromkeys(map(columns.resolve, names)))


def _coded(name: str, columns: Columns, alive: Flags, missing: str) -> Coded:
    """Label the values that rows with weight have. Codes that share a label are one answer."""
    factor = columns.factor(name)
    counts = np.bincount(factor.codes[alive], minlength=len(factor.values) + 1)
    if len(present := np.flatnonzero(counts[:-1]).tolist()) > MOST_LEVELS:
        raise InputError(
            f"{name!r} has {len(present):,} different values, and a topline shows at most "
            f"{MOST_LEVELS}. Group them into bands first."
        )
    present = _ordered(present, factor.values, _categories(columns, name))
    named = {fold(code): label for code, label in columns.value_labels.get(name, {}).items()}
    if str(columns.series(name).dtype) == "Boolean":  # with missing values, it reads as 0 and 1
        named = {0: "False", 1: "True", **named}
    plain = _plain(columns, name)
    labels = {i: str(named.get(fold(factor.values[i]), plain(factor.values[i]))) for i in present}
    if counts[-1] and missing == "error":
        raise InputError(
            f'The column {name!r} has {counts[-1]:,} missing value(s). Use missing="ignore" to '
            'leave those rows out of its base, or missing="show" to count them.'
        )
    if counts[-1] and missing == "show":
        labels[len(factor.values)] = NO_ANSWER
    if not labels:
        raise InputError(f"The column {name!r} is missing on every row that has weight.")
    places = {label: place for place, label in enumerate(dict.fromkeys(labels.values()))}
    lookup = np.full(len(counts), len(places))
    lookup[list(labels)] = [places[label] for label in labels.values()]
    return Coded(name, np.where(alive, lookup.take(factor.codes), len(places)), tuple(places))


def _categories(columns: Columns, name: str) -> list[object]:
    """The declared order of a pandas categorical or a Polars Enum."""
    given = columns.variables.get(name)
    dtype = getattr(getattr(given, "to_native", lambda: given)(), "dtype", None)
    declared = hasattr(dtype, "ordered") or str(dtype).startswith("Enum")
    return list(getattr(dtype, "categories", ())) if declared else []


def _ordered(codes: list[int], values: Sequence[Any], declared: list[object]) -> list[int]:
    """In the declared order. Otherwise text that starts with a number goes by it: 2 before 10."""
    spellings = Spellings(declared)

    def rank(code: int) -> float:
        if declared:
            return spellings.find(values[code]) or 0
        start = re.match(r"\d+(\.\d+)?", values[code]) if isinstance(values[code], str) else None
        return float(start[0]) if start else inf

    return sorted(codes, key=rank)


def _plain(columns: Columns, name: str) -> Callable[[Any], str]:
    """How to write a column's values as they were typed."""
    if columns.kind(name) == "time":
        return lambda value: re.sub(r"( 00:00:00)?\.0+$", "", value)
    if columns.kind(name) == "text" or (dtype := columns.array(name).dtype).kind != "f":
        return str
    # A missing value makes a column's codes floats, but they should still read 1, 2, 3.
    return lambda value: str(dtype.type(value)).removesuffix(".0")


def _tabulate(
    cells: Cells, weights: Floats, variances: Taylor | Replication | None
) -> tuple[Floats, Floats, Ints, Floats]:
    """Shares and standard errors (groups × answers), and each group's base and effective base."""
    base, sizes, squares = (
        cells.sums(values).sum(axis=1) for values in (np.ones(len(weights)), weights, weights**2)
    )
    with np.errstate(all="ignore"):  # nobody in a subgroup may have answered
        shares, effective = cells.shares, np.nan_to_num(sizes**2 / squares)
        if variances is None:
            spread = shares * (1 - shares) / effective[:, None]
        else:
            spread = variances.share_variances(cells)
    errors = np.where(base[:, None] > 0, np.sqrt(spread), np.nan)
    return shares, errors, base.astype(np.int64), effective
