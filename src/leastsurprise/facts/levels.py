"""Match a margin's labels to a column: plain labels, mergers ("A;B") and bands ("18..29")."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from math import inf, nextafter
from typing import Any

import numpy as np

from leastsurprise.errors import InputError
from leastsurprise.facts.columns import Columns, Factor
from leastsurprise.facts.labels import Spellings, fold
from leastsurprise.solver.blocks import Floats, Ints


@dataclass(frozen=True)
class Levels:
    """A column cut into disjoint pieces. A value in none has the code len(pieces).

    Each piece is the labels that cover it: first one for each label alone, then those where labels
    overlap, which a joint margin allows.
    """

    name: str
    labels: tuple[object, ...]
    pieces: tuple[tuple[int, ...], ...]


@dataclass(frozen=True)
class TextLevels(Levels):
    values: dict[object, int]  # the data's value, or None for a missing one → its piece

    def codes(self, factor: Factor) -> Ints:
        lookup = [self.values.get(value, len(self.pieces)) for value in (*factor.values, None)]
        if lookup == list(range(len(lookup))):
            return factor.codes
        return np.array(lookup, np.min_scalar_type(len(self.pieces))).take(factor.codes)


@dataclass(frozen=True)
class NumberLevels(Levels):
    lows: Floats  # the ends of sorted, disjoint, closed intervals
    highs: Floats
    owners: Ints  # the piece of each
    missing: int  # the code of a missing value

    def codes(self, values: np.ndarray[Any, Any]) -> Ints:
        high = float(values.max()) if len(values) > 1000 else inf
        if high < len(values) // 2 and values.min() >= 0:
            whole = values.astype(np.intp, copy=False)
            if values.dtype.kind != "f" or (whole == values).all():  # code each possible value once
                return self._search(np.arange(int(high) + 1)).take(whole)
        codes = self._search(values)
        if values.dtype.kind == "f" and self.missing < len(self.pieces):
            codes[np.isnan(values)] = self.missing
        return codes

    def _search(self, values: np.ndarray[Any, Any]) -> Ints:
        # A single-precision 0.1 must meet a target written 0.1.
        precision = values.dtype if values.dtype.kind == "f" else np.float64
        with np.errstate(over="ignore"):
            place = np.searchsorted(self.highs.astype(precision), values)
            lows = np.append(self.lows, inf).astype(precision)
        place[~(values >= lows.take(place))] = len(self.owners)
        codes = np.append(self.owners, len(self.pieces))
        return codes.astype(np.min_scalar_type(len(self.pieces))).take(place)


def _pieces(
    labels: Sequence[object], covers: Sequence[Sequence[int]]
) -> tuple[tuple[tuple[int, ...], ...], list[int]]:
    """The pieces, and the piece of each value or interval, from the labels that cover it."""
    codes: dict[tuple[int, ...], int] = {(index,): index for index in range(len(labels))}
    owners = [codes.setdefault(tuple(sorted(set(cover))), len(codes)) for cover in covers]
    return tuple(codes), owners


def match_text(
    name: str, labels: Sequence[object], values: Sequence[Any], columns: Columns
) -> TextLevels:
    """Match labels to the column's values. A label that the data has is never read as more."""
    if values == list(labels):
        pieces = tuple((index,) for index in range(len(labels)))
        return TextLevels(name, tuple(labels), pieces, dict(zip(labels, range(len(labels)))))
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

    covers: dict[object, list[int]] = {}
    for index, label in enumerate(labels):
        for value in members(label):
            covers.setdefault(value, []).append(index)
    found, owners = _pieces(labels, list(covers.values()))
    return TextLevels(name, tuple(labels), found, dict(zip(covers, owners)))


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

    spans = [
        (float(low), nextafter(high, inf), index)
        for index, label in enumerate(labels)
        for low, high in intervals(label)
    ]
    # Between two neighbouring ends, the same labels apply throughout.
    ends = sorted({end for span in spans for end in span[:2]})
    places = {end: place for place, end in enumerate(ends)}
    covers: dict[int, list[int]] = {}
    for low, beyond, index in spans:
        for place in range(places[low], places[beyond]):
            covers.setdefault(place, []).append(index)
    used = sorted(covers)
    pieces, owners = _pieces(labels, [covers[place] for place in used])
    lows = np.array([ends[place] for place in used])
    highs = np.array([nextafter(ends[place + 1], -inf) for place in used])
    missing = next((i for i, label in enumerate(labels) if fold(label) is None), len(pieces))
    return NumberLevels(name, tuple(labels), pieces, lows, highs, np.array(owners, int), missing)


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
