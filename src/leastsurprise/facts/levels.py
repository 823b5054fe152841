"""Put each row in one level of a margin: a label, merged labels ("A;B") or a band ("18..29")."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import inf
from typing import Any

import numpy as np

from leastsurprise.errors import InputError, suggestion
from leastsurprise.facts.columns import Columns, Factor
from leastsurprise.facts.labels import Spellings, fold
from leastsurprise.facts.terms import Fault, Reading, Scope
from leastsurprise.solver.blocks import Floats, Ints

_MOST_STRAYS = 20


@dataclass(frozen=True)
class TextLevels:
    """Labels of a text column. A value in none has the code len(labels)."""

    name: str
    labels: tuple[object, ...]
    values: dict[object, int]  # the data's value, or None for a missing one → its label

    def codes(self, factor: Factor) -> Ints:
        lookup = [self.values.get(value, len(self.labels)) for value in (*factor.values, None)]
        if lookup == list(range(len(lookup))):
            return factor.codes
        return np.array(lookup, np.min_scalar_type(len(self.labels))).take(factor.codes)


@dataclass(frozen=True)
class NumberLevels:
    """Labels of a numeric column, as sorted, disjoint, closed intervals."""

    name: str
    labels: tuple[object, ...]
    lows: Floats
    highs: Floats
    owners: Ints
    missing: int  # the code of a missing value

    def codes(self, values: np.ndarray[Any, Any]) -> Ints:
        if values.dtype.kind in "iu" and len(values) > 1000:
            low, high = int(values.min()), int(values.max())
            if 0 <= low <= high < len(values) // 2:  # code each possible value once
                return self._search(np.arange(high + 1)).take(values)
        codes = self._search(values)
        if values.dtype.kind == "f" and self.missing < len(self.labels):
            codes[np.isnan(values)] = self.missing
        return codes

    def _search(self, values: np.ndarray[Any, Any]) -> Ints:
        # A single-precision 0.1 must meet a target written 0.1.
        precision = values.dtype if values.dtype.kind == "f" else np.float64
        place = np.searchsorted(self.lows.astype(precision), values, side="right")
        highs = np.append(-inf, self.highs).astype(precision)
        place[~(values <= highs.take(place))] = 0
        codes = np.append(len(self.labels), self.owners)
        return codes.astype(np.min_scalar_type(len(self.labels))).take(place)


def match_text(
    name: str, labels: Sequence[object], values: Sequence[Any], columns: Columns
) -> TextLevels:
    """Match labels to the column's values. A label that the data has is never read as more."""
    if values == list(labels):
        return TextLevels(name, tuple(labels), {label: i for i, label in enumerate(labels)})
    spellings, coded = Spellings(values), codes_by_label(columns, name)

    def members(label: object) -> list[object]:
        if fold(label) is None:
            return [None]
        if (index := spellings.find(label)) is not None:
            return [values[index]]
        if codes := coded(label):
            return [member for code in codes for member in members_of_code(code)]
        if len(parts := _parts(label)) > 1:
            return [member for part in parts for member in members(part)]
        low, high = _band(label) or (inf, -inf)
        return [v for v in values if isinstance(n := fold(v), int | float) and low <= n <= high]

    def members_of_code(code: object) -> list[object]:
        return [] if (index := spellings.find(code)) is None else [values[index]]

    owners: dict[object, int] = {}
    for index, label in enumerate(labels):
        for value in members(label):
            if owners.setdefault(value, index) != index:
                raise _overlap(name, labels[owners[value]], label)
    return TextLevels(name, tuple(labels), owners)


def match_numbers(name: str, labels: Sequence[object], columns: Columns) -> NumberLevels:
    """Read labels as intervals of a numeric column."""
    coded = codes_by_label(columns, name)

    def intervals(label: object) -> list[tuple[float, float]]:
        keys = [fold(code) for code in coded(label) or [label]]
        if points := [(key, key) for key in keys if isinstance(key, int | float)]:
            return list(points)
        if len(parts := _parts(label)) > 1:
            return [interval for part in parts for interval in intervals(part)]
        return [band] if (band := _band(label)) else []

    found = sorted({(*span, i) for i, label in enumerate(labels) for span in intervals(label)})
    for (_, high, first), (low, _, second) in pairwise(found):
        if low <= high:
            raise _overlap(name, labels[first], labels[second])
    lows, highs, owners = np.array(found, float).reshape(-1, 3).T
    missing = next((i for i, label in enumerate(labels) if fold(label) is None), len(labels))
    return NumberLevels(name, tuple(labels), lows, highs, owners.astype(int), missing)


def codes_by_label(columns: Columns, name: str) -> Any:
    """A function from a value label to the codes that carry it."""
    codes: dict[object, list[object]] = {}
    for code, label in columns.value_labels.get(name, {}).items():
        codes.setdefault(label, []).append(code)
    labels = list(codes)
    spellings = Spellings(labels)

    def lookup(label: object) -> list[object]:
        index = spellings.find(label) if labels and isinstance(label, str) else None
        return [] if index is None else codes[labels[index]]

    return lookup


def _parts(label: object) -> list[str]:
    return label.split(";") if isinstance(label, str) else []


def _band(label: object) -> tuple[float, float] | None:
    if not (
        isinstance(label, str)
        and (ends := re.fullmatch(r"\s*(.*?)\s*(?:\.\.|…)\s*(.*?)\s*", label))
    ):
        return None
    low, high = fold(ends[1]) if ends[1] else -inf, fold(ends[2]) if ends[2] else inf
    if not (isinstance(low, int | float) and isinstance(high, int | float)):
        return None
    if low > high:
        raise InputError(f"The band {label!r} runs backwards.")
    return low, high


def _overlap(name: str, first: object, second: object) -> InputError:
    return InputError(
        f"In the margin for {name!r}, the levels {first!r} and {second!r} overlap. Each row must "
        "fall in one level, and a band includes both of its ends."
    )


@dataclass(frozen=True)
class Coder:
    """A margin's level for each row. Rows that it leaves out get one more code, the last."""

    parts: tuple[TextLevels | NumberLevels, ...]  # one a column
    cells: Ints | None  # for a joint margin: each level's label in each column
    scope: Scope
    skips_missing: bool

    @property
    def title(self) -> str:
        return " × ".join(part.name for part in self.parts)

    @property
    def levels(self) -> int:
        return len(self.parts[0].labels if self.cells is None else self.cells)

    @property
    def size(self) -> int:
        return self.levels + (bool(self.scope) or self.skips_missing)

    def codes(self, reading: Reading, factors: Mapping[str, Factor]) -> Ints:
        columns = reading.columns
        each = [
            part.codes(factors[part.name])
            if isinstance(part, TextLevels)
            else part.codes(columns.array(part.name))
            for part in self.parts
        ]
        codes = each[0] if self.cells is None else self._joint(each, self.cells)
        inside = reading.inside(self.scope)
        if codes.max(initial=0) == self.levels:
            self._note_faults(reading, reading.relevant(codes == self.levels, inside))
            codes = np.minimum(codes, self.size - 1)
        return codes if inside is None else np.where(inside, codes, np.uint32(self.levels))

    def _joint(self, each: list[Ints], cells: Ints) -> Ints:
        shape = [len(part.labels) + 1 for part in self.parts]
        keys = np.ravel_multi_index(tuple(each), shape)
        known = np.ravel_multi_index(tuple(cells.T), shape)
        if np.prod(shape, dtype=float) <= 1 << 22:
            table = np.full(np.prod(shape), self.levels, np.min_scalar_type(self.levels))
            table[known] = np.arange(self.levels)
            return table.take(keys)
        order = np.argsort(known)
        found = order.take(np.searchsorted(known, keys, sorter=order), mode="clip")
        return np.where(known[found] == keys, found, self.levels)

    def _note_faults(self, reading: Reading, unplaced: np.ndarray[Any, Any]) -> None:
        columns = reading.columns
        for part in self.parts:
            if any(fold(label) is None for label in part.labels):
                continue
            missing = columns.missing(part.name)
            if not self.skips_missing:
                reading.note(Fault("missing", part.name), unplaced & missing)
            unplaced = unplaced & ~missing
        if not unplaced.any():
            return
        factors = [columns.factor(part.name) for part in self.parts]
        rows = np.column_stack([factor.codes[unplaced] for factor in factors])
        strays, counts = np.unique(rows, axis=0, return_counts=True)
        counts[min(len(counts), _MOST_STRAYS) - 1] += counts[_MOST_STRAYS:].sum()
        for stray, count in zip(strays[:_MOST_STRAYS], counts):
            cell = tuple([*factor.values, None][code] for factor, code in zip(factors, stray))
            level = cell if self.cells is not None else cell[0]
            reading.faults[Fault("level", repr(self.title), (level, self._hint(cell)))] = int(count)

    def _hint(self, cell: tuple[object, ...]) -> str:
        for part, value in zip(self.parts, cell):
            if isinstance(part, TextLevels) and value not in part.values:
                unused = set(range(len(part.labels))) - set(part.values.values())
                near = suggestion(value, [part.labels[i] for i in sorted(unused)] or part.labels)
                return near.replace("Did you mean", "Is that the target's")
            if isinstance(part, NumberLevels) and not len(part.owners):
                return ' The column holds numbers; write a band as "18..29" or "65..".'
        return ""
