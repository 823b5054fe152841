"""The margins given to `ipf`: read them, and name the conflicts that need no search."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from numbers import Integral
from typing import Any

import numpy as np

from leastsurprise.errors import Infeasible, InputError, listing
from leastsurprise.information import as_numbers, as_weights
from leastsurprise.solver.blocks import Floats
from leastsurprise.weighting.tables.cells import Axes, summed

_AGREEMENT = 1e-9  # margins agree if their common sums are within this relative distance


@dataclass(frozen=True, eq=False)
class TableMargin:
    """One margin, shaped to broadcast against the table."""

    text: str
    axes: Axes  # in rising order
    targets: Floats
    rounding: float  # the relative precision of the numbers that were given

    @property
    def total(self) -> float:
        return float(self.targets.sum())


def cell_name(axes: Axes, shape: Sequence[int], place: int) -> str:
    """Spell the sum that one cell of a margin stands for, as in table[2, :].sum()."""
    index = np.unravel_index(place, shape)
    inside = ", ".join(str(i) if axis in axes else ":" for axis, i in enumerate(index))
    return f"table[{inside}].sum()" if axes else "table.sum()"


def labels_of(table: Any) -> list[Any]:
    """A pandas object's index for each axis. Other tables have none."""
    return list(table.axes) if hasattr(table, "reindex") and hasattr(table, "axes") else []


def read_margins(given: Any, shape: tuple[int, ...], labels: list[Any]) -> list[TableMargin]:
    if not isinstance(given, Mapping) or not given:
        raise InputError("margins must be a non-empty mapping, such as {0: rows, (1, 2): table}.")
    return [_margin(key, values, shape, labels) for key, values in given.items()]


def _margin(key: Any, values: Any, shape: tuple[int, ...], labels: list[Any]) -> TableMargin:
    text, count = f"axes {key}" if isinstance(key, tuple) else f"axis {key}", len(shape)
    listed = key if isinstance(key, tuple) else (key,)
    axes = [int(a) % count for a in listed if isinstance(a, Integral) and -count <= int(a) < count]
    if len(set(axes)) < len(listed):
        raise InputError(
            f"A margin's key is the axes that it keeps, each once, from 0 to {count - 1}; "
            f"not {key!r}."
        )
    name, expected = f"The margin for {text}", tuple(shape[axis] for axis in axes)
    numbers = as_numbers(values, name)
    if numbers.shape != expected:
        raise InputError(
            f"{name} has shape {numbers.shape}, but those axes of the prior have {expected}. "
            "The key lists the axes that a margin keeps, in the margin's own order."
        )
    targets = as_weights(numbers, name)
    for place, (axis, own) in enumerate(zip(axes, labels_of(values)) if labels else ()):
        targets = targets.take(_matched(own, labels[axis], name), place)
    targets = targets.transpose(np.argsort(axes))
    return TableMargin(
        text,
        tuple(sorted(axes)),
        targets.reshape([size if axis in axes else 1 for axis, size in enumerate(shape)]),
        float(np.finfo(numbers.dtype if numbers.dtype.kind == "f" else float).eps),
    )


def _matched(own: Any, wanted: Any, name: str) -> Any:
    """Where each of the prior's labels lies among a margin's. Plain row numbers are no labels."""
    if own.is_unique and wanted.is_unique and (places := own.get_indexer(wanted)).min() >= 0:
        return places
    numbers = list(range(len(own)))
    if list(own) not in (list(wanted), numbers) and list(wanted) != numbers:
        raise InputError(
            f"{name} has the labels {listing(own)}, but the prior has {listing(wanted)}. Give "
            "both the same labels, or pass a plain array to match them by position."
        )
    return numbers


def check_support(margin: TableMargin, prior_sums: Floats) -> None:
    """Refuse a positive target whose cells are all structural zeros."""
    if (empty := (prior_sums == 0) & (margin.targets > 0)).any():
        place = int(empty.argmax())
        raise Infeasible(
            f"The margin for {margin.text} cannot hold: it makes "
            f"{cell_name(margin.axes, empty.shape, place)} {margin.targets.flat[place]:.12g}, but "
            "the prior is 0 in all of those cells, and zeros stay zero. Give them a small "
            "positive prior, or set the target to 0.",
            [margin.text],
        )


def check_agreement(margins: Sequence[TableMargin], rescale: bool) -> None:
    """Refuse two margins that give different totals, or different sums over their common axes."""
    for a, b in combinations(margins, 2):
        common = tuple(axis for axis in a.axes if axis in b.axes)
        factor = a.total / b.total if rescale else 1.0
        for axes in dict.fromkeys([(), common]):
            left, right = summed(a.targets, axes), summed(b.targets, axes) * factor
            allowed = max(_AGREEMENT, 8 * a.rounding, 8 * b.rounding) * np.maximum(left, right)
            if (excess := np.abs(left - right) - allowed).max() > 0:
                place = int(excess.argmax())
                remedy = (
                    "Margins must agree on the axes that they share. Correct one, or fit it to "
                    "the other's sums with ipf first."
                    if axes
                    else "Correct one, or pass rescale=True to scale all to the first's total."
                )
                raise Infeasible(
                    f"These margins cannot both hold:\n  {a.text}\n  {b.text}\nThe first makes "
                    f"{cell_name(axes, left.shape, place)} {left.flat[place]:.12g}, and the second "
                    f"{right.flat[place]:.12g}.\n{remedy}",
                    [a.text, b.text],
                )
