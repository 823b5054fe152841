"""Guess a table's multipliers by scaling sweeps, which cost far less than Newton steps.

A sweep scales the table to each margin in turn. Anderson's method then extrapolates from the last
few. Nothing here is trusted: the solver verifies the guess, and carries on from it if it is short.
"""

from math import inf

import numpy as np

from leastsurprise import progress
from leastsurprise.solver.blocks import Floats
from leastsurprise.weighting.tables.cells import Cells, summed

# A miss is a margin cell's relative change × √share, which is in the solver's standard deviations.
_ROUGH, _CLOSE = 3e-7, 5e-10  # the misses at which to stop, in single and in double precision
_LEAST_SCALE = 0.01  # for √share, so that even the smallest cells are met to 1e-7 of themselves
_LARGE = 50_000  # cells, from which a sweep's time goes on moving the table through memory
_MEMORY = 10
_LINEAR = 1e-2  # the mean square change in the logs below which sweeps act nearly linearly
_PATIENCE = 25  # sweeps in which the miss must halve


def swept(cells: Cells, targets: Floats) -> Floats:
    """The multipliers that came nearest to the target shares."""
    mixer, logs = _Anderson(np.sqrt(targets)), np.zeros(cells.width)
    if cells.prior.size >= _LARGE:
        logs = _settled(_Scaling(cells, targets, np.float32), mixer, logs, _ROUGH)
    return _settled(_Scaling(cells, targets, np.float64), mixer, logs, _CLOSE)


def _settled(scaling: "_Scaling", mixer: "_Anderson", logs: Floats, close: float) -> Floats:
    """Sweep until the miss is small or stops falling."""
    scale = np.maximum(mixer.scale, _LEAST_SCALE)
    best, least, goal, idle = logs, inf, inf, 0
    while least > close and idle < _PATIENCE:
        progress.advance("Scaling")
        after, change = scaling.sweep(logs)
        if not (miss := float(np.abs(change * scale).max())) < inf:
            break
        if miss < least:
            best, least = after, miss
        goal, idle = (miss / 2, 0) if miss < goal else (goal, idle + 1)
        logs = mixer.next(after, change)
    return best


class _Scaling:
    """A working table: the prior, times each margin's factor as it was when last applied.

    Writing the table costs more than reading it, so factors are applied only when they must be.
    """

    def __init__(self, cells: Cells, targets: Floats, precision: type) -> None:
        self.cells, self.targets = cells, cells.split(targets)
        self.table: Floats = cells.prior.astype(precision)
        self.applied = cells.split(np.zeros(cells.width))
        for target in self.targets:
            if not target.all():
                self.table *= target > 0

    def sweep(self, logs: Floats) -> tuple[Floats, Floats]:
        """Fit each margin in turn, given the others. Return the new logs, and their change."""
        after = logs.copy()
        parts = self.cells.split(after)
        for turn, target in enumerate(self.targets):
            ratios = np.where(target > 0, target / self._sums(turn, parts), 1.0)
            parts[turn][...] = self.applied[turn] + np.log(ratios)
        change = after - logs
        change[self.cells.spans[0]] = 0.0  # the first margin's factor follows from the others'
        return after, change

    def _sums(self, turn: int, parts: list[Floats]) -> Floats:
        """One margin under the others' newest factors, of which one is multiplied in passing."""
        table, passing = self.table, abs(turn - 1) % len(parts)
        for other, (part, applied) in enumerate(zip(parts, self.applied)):
            if other not in (turn, passing) and not np.array_equal(part, applied):
                table *= np.exp(part - applied, dtype=table.dtype)
                applied[...] = part
        factor = np.exp(parts[passing] - self.applied[passing], dtype=table.dtype)
        return summed(table, self.cells.margins[turn], None if passing == turn else factor)


class _Anderson:
    """Mixes recent sweeps so that their changes, on a given scale, come nearest to cancelling."""

    def __init__(self, scale: Floats) -> None:
        self.scale, self.size, self.count = scale, inf, 0
        self.results, self.changes = np.empty((2, _MEMORY, len(scale)))
        self.gram = np.empty((_MEMORY, _MEMORY))

    def next(self, after: Floats, change: Floats) -> Floats:
        change = change * self.scale
        previous, self.size = self.size, float(change @ change)
        if self.size > min(previous, _LINEAR):  # the history misleads, so start again
            self.count = 0
        slot, held = self.count % _MEMORY, min(self.count + 1, _MEMORY)
        self.results[slot], self.changes[slot], self.count = after, change, self.count + 1
        self.gram[slot, :held] = self.gram[:held, slot] = self.changes[:held] @ change
        sizes = np.sqrt(self.gram.diagonal()[:held]) + 1e-150
        cosines = self.gram[:held, :held] / sizes / sizes[:, None] + 1e-10 * np.eye(held)
        mix = np.linalg.solve(cosines, 1 / sizes) / sizes
        return np.asarray(mix / mix.sum() @ self.results[:held])
