"""The rows of one step: tilted by a constant force, with their passes counted against a budget."""

from collections.abc import Callable
from functools import partial

from leastsurprise.solver.blocks import Floats
from leastsurprise.solver.chunk import Chunk
from leastsurprise.solver.passes import Order
from leastsurprise.solver.rows import Evaluation, Result, Rows
from leastsurprise.solver.tilt import Tilt

_WORK = 5e8  # rows × features × passes
_LEAST_PASSES, _MOST_PASSES = 2_000, 50_000


class Budget:
    """How many more passes a search may make. It counts work, not time, so results repeat."""

    def __init__(self, rows: Rows) -> None:
        self.passes = min(max(_WORK / rows.height / rows.width, _LEAST_PASSES), _MOST_PASSES)

    @property
    def spent(self) -> bool:
        return self.passes <= 0


class Leaning(Rows):
    """Rows with force·f added to their log weights, if there is a force."""

    def __init__(self, rows: Rows, force: Floats | None, budget: Budget) -> None:
        self._rows, self._force, self._budget = rows, force, budget
        self.height, self.width, self.total = rows.height, rows.width, rows.total
        self.binary = rows.binary

    def fold(
        self, function: Callable[[Chunk], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        if self._force is not None:
            function = partial(_leant, self._force, function)
        return self._rows.fold(function, merge)

    def evaluate(self, tilt: Tilt, order: Order = None) -> Evaluation:
        self._budget.passes -= 1
        if self._force is None:
            return self._rows.evaluate(tilt, order)
        return super().evaluate(tilt, order)

    def sample(self, size: int) -> Chunk:
        sample = self._rows.sample(size)
        return sample if self._force is None else _leant(self._force, Chunk.loaded, sample)


def _leant(force: Floats, function: Callable[[Chunk], Result], chunk: Chunk) -> Result:
    chunk = chunk.loaded()
    return function(Chunk(chunk.blocks, chunk.prior, Tilt(force).scores(chunk)))
