"""Put each row in one level of a margin, or say which rows have none."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from leastsurprise.errors import InputError, suggestion
from leastsurprise.facts.columns import Factor
from leastsurprise.facts.labels import fold
from leastsurprise.facts.levels import Levels, NumberLevels, TextLevels
from leastsurprise.facts.terms import Fault, Reading, Scope
from leastsurprise.solver.blocks import Ints

_MOST_STRAYS = 20


@dataclass(frozen=True)
class Coder:
    """A margin's level for each row. Rows that it leaves out get one more code, the last."""

    parts: tuple[TextLevels | NumberLevels, ...]  # one a column
    levels: int
    cells: Ints | None  # for a joint margin, rows of: a piece in each column, then their level
    scope: Scope
    skips_missing: bool

    @property
    def title(self) -> str:
        return " × ".join(part.name for part in self.parts)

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
        shape = [len(part.pieces) + 1 for part in self.parts]
        keys = np.ravel_multi_index(tuple(each), shape)
        known = np.ravel_multi_index(tuple(cells.T[:-1]), shape)
        if np.prod(shape, dtype=float) <= 1 << 22:
            table = np.full(np.prod(shape), self.levels, np.min_scalar_type(self.levels))
            table[known] = cells[:, -1]
            return table.take(keys)
        order = np.argsort(known)
        found = order.take(np.searchsorted(known, keys, sorter=order), mode="clip")
        return np.where(known[found] == keys, cells[found, -1], self.levels)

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


def joint_cells(parts: Sequence[Levels], levels: Sequence[tuple[object, ...]]) -> Ints:
    """The combinations of pieces that each level of a joint margin covers."""
    covering: list[dict[object, list[int]]] = [{} for _ in parts]
    for part, by_label in zip(parts, covering):
        for code, piece in enumerate(part.pieces):
            for index in piece:
                by_label.setdefault(part.labels[index], []).append(code)
    owners: dict[tuple[int, ...], int] = {}
    for index, level in enumerate(levels):
        for cell in product(*(by_label[label] for by_label, label in zip(covering, level))):
            if owners.setdefault(cell, index) != index:
                raise _overlap(parts, levels[owners[cell]], level)
    return np.array([(*cell, owner) for cell, owner in owners.items()])


def check_disjoint(part: Levels) -> None:
    """Refuse a plain margin whose levels share rows."""
    if len(part.pieces) > len(part.labels):
        first, second, *_ = part.pieces[len(part.labels)]
        raise _overlap([part], part.labels[first], part.labels[second])


def _overlap(parts: Sequence[Levels], first: object, second: object) -> InputError:
    return InputError(
        f"In the margin for {' × '.join(part.name for part in parts)!r}, the levels {first!r} and "
        f"{second!r} overlap. Each row must fall in one level, and a band includes both its ends."
    )
