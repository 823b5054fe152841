"""`Margins`: the population's share of each level of some columns."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from leastsurprise.errors import InputError
from leastsurprise.facts.columns import Columns
from leastsurprise.facts.labels import fold
from leastsurprise.facts.parser import columns_in
from leastsurprise.information import as_weights
from leastsurprise.solver.blocks import Floats

KEEP = "keep"


@dataclass(frozen=True, eq=False)
class Margin:
    """One margin as it was given. A kept level's target is NaN."""

    columns: tuple[Any, ...]
    levels: tuple[Any, ...]
    targets: Floats
    given: str | None
    joint: bool
    percent: bool = False  # the targets were written with "%"

    @property
    def title(self) -> str:
        return " × ".join(map(str, self.columns))


class Margins:
    """Targets for the levels of categorical columns: a fact for `update`.

    Parameters
    ----------
    targets : mapping
        ``{column: {level: target}}``, as shares, percentages or counts. A tuple of columns with
        tuples of levels is a joint margin. A level may be a band of numbers ("18..29", "65..",
        ends included), several labels ("HS;Some college"), or None for missing values. A target
        of "keep" holds a level at its prior share, and the other levels share the rest.
    given : str or mapping, optional
        A condition, or one for each of some columns: the margin then holds among those rows.

    Examples
    --------
    >>> from leastsurprise import Discrete
    >>> people = Discrete({"sex": ["F", "F", "F", "M"]})
    >>> people.update(Margins({"sex": {"F": 50, "M": 50}})).weights.round(3)
    array([0.667, 0.667, 0.667, 2.   ])
    """

    def __init__(
        self, targets: Mapping[Any, Any], given: str | Mapping[Any, str] | None = None
    ) -> None:
        if not isinstance(targets, Mapping):
            raise InputError("Margins takes {column: {level: target}}.")
        conditions = given if isinstance(given, Mapping) else dict.fromkeys(targets, given)
        if unknown := [key for key in conditions if key not in targets]:
            raise InputError(f"There is a condition for {unknown[0]!r}, but no margin.")
        self.margins = tuple(_margin(k, levels, conditions.get(k)) for k, levels in targets.items())

    @classmethod
    def of(cls, frame: Any, columns: Sequence[Any], weights: Any = None) -> "Margins":
        """Take the shares of a reference sample, among the rows where each column is known.

        A tuple among `columns` makes a joint margin. `weights` is a column's name or an array.
        """
        data = Columns(frame)
        prior = prior_weights(data, weights)
        columns = [columns] if isinstance(columns, str | int) else columns
        return cls({key: _shares(data, key, prior) for key in columns})

    def __add__(self, other: "Margins") -> "Margins":
        """Both sets of margins, which may put one column under several conditions."""
        if not isinstance(other, Margins):
            return NotImplemented
        both = Margins({})
        both.margins = self.margins + other.margins
        return both

    @property
    def targets(self) -> dict[Any, dict[Any, float | str]]:
        """The targets as they were given."""
        return {
            margin.columns if margin.joint else margin.columns[0]: {
                level: KEEP if math.isnan(target) else target
                for level, target in zip(margin.levels, margin.targets.tolist())
            }
            for margin in self.margins
        }

    def columns(self) -> list[str]:
        """The names that these margins need, those in conditions included."""
        names = [str(name) for margin in self.margins for name in margin.columns]
        names += [name for m in self.margins if m.given for name in columns_in(m.given)]
        return list(dict.fromkeys(names))

    def __repr__(self) -> str:
        titles = (m.title + (f" | {m.given}" if m.given else "") for m in self.margins)
        return f"<Margins: {', '.join(titles)}>"


def prior_weights(columns: Columns, weights: Any) -> Floats | None:
    """Read the `weights=` argument: None, a column's name or an array."""
    if not columns.height:
        raise InputError("The data has no rows.")
    if isinstance(weights, str | int):
        name = columns.resolve(weights)
        return as_weights(columns.numbers(name), f"The column of weights {name!r}")
    index, own = (getattr(each, "index", None) for each in (columns.frame, weights))
    if index is not None and hasattr(own, "equals") and not index.equals(own):
        raise InputError(
            "The weights' index differs from the frame's. Pass weights.reindex(frame.index) to "
            "match them by label, or weights.to_numpy() to match them by position."
        )
    return None if weights is None else as_weights(weights, "weights", columns.height)


def _margin(key: Any, levels: Any, given: str | None) -> Margin:
    joint = isinstance(key, tuple)
    if not hasattr(levels, "items") or not len(levels):
        raise InputError(f"The margin for {key!r} must be a non-empty {{level: target}} mapping.")
    labels, targets = zip(*levels.items())
    if joint and not all(isinstance(cell, tuple) and len(cell) == len(key) for cell in labels):
        raise InputError(f"Each level of the joint margin {key!r} must be a tuple of {len(key)}.")
    if len(set(labels)) < len(labels):
        repeated = next(label for label, count in Counter(labels).items() if count > 1)
        raise InputError(f"The margin for {key!r} has the level {repeated!r} twice.")
    percent = any(isinstance(target, str) and "%" in target for target in targets)
    numbers = [
        target if type(target) is float and 0 <= target < math.inf else _target(key, label, target)
        for label, target in zip(labels, targets)
    ]
    return Margin(key if joint else (key,), labels, np.array(numbers), given, joint, percent)


def _target(key: Any, level: Any, target: Any) -> float:
    number = fold(target.replace("%", "") if isinstance(target, str) else target)
    if number == KEEP:
        return math.nan
    if isinstance(number, int | float) and 0 <= number < math.inf:
        return float(number)
    raise InputError(
        f"The target for {key!r} = {level!r} is {target!r}. "
        f'It must be a number that is not negative, or "{KEEP}".'
    )


def _shares(data: Columns, key: Any, prior: Floats | None) -> dict[Any, float]:
    names = key if isinstance(key, tuple) else (key,)
    factors = [data.factor(data.resolve(name)) for name in names]
    shape = [len(factor.values) + 1 for factor in factors]
    cells, codes = np.unique(
        np.ravel_multi_index(tuple(factor.codes for factor in factors), shape), return_inverse=True
    )
    totals = {}
    for total, *cell in zip(np.bincount(codes, prior).tolist(), *np.unravel_index(cells, shape)):
        if all(code < size - 1 for code, size in zip(cell, shape)):
            level = tuple(factor.values[code] for factor, code in zip(factors, cell))
            totals[level if isinstance(key, tuple) else level[0]] = total
    if not (whole := sum(totals.values())):
        raise InputError(f"The reference sample has no weight on rows where {key!r} is known.")
    return {level: total / whole for level, total in totals.items()}
