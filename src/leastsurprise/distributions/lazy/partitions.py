"""A table that is read a piece at a time, and the lazy Polars frame as one."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial, reduce
from itertools import islice
from math import isclose
from typing import Any, NamedTuple, NoReturn

import polars as pl

from leastsurprise import progress
from leastsurprise.distributions.lazy.spool import Merge, Result, Spool, Store
from leastsurprise.errors import InputError
from leastsurprise.solver.blocks import Floats
from leastsurprise.solver.chunk import Chunk
from leastsurprise.solver.threads import cores, parallel_map

HEAD_ROWS = 10_000
BATCH_ROWS = 1 << 18
_MOST_AT_ONCE = 8  # batches in memory, however many cores there are


class Unreadable(InputError):
    """Polars could not give the frame's rows. Its own error is the cause."""


class Piece(NamedTuple):
    """Some rows, never none, in an eager frame, and their place among the pieces."""

    number: int
    frame: Any


class Partitions(ABC):
    """The pieces of a table.

    Attributes
    ----------
    height : int or None
        The number of rows, once a pass has counted them.
    passes : int
        How many times the table has been read.
    """

    def __init__(self, frame: Any) -> None:
        self.frame, self.passes = frame, 0
        self.height: int | None = None

    @abstractmethod
    def head(self) -> Any:
        """The first few rows, as an eager frame."""

    @abstractmethod
    def with_column(self, name: str, needs: Sequence[str], values: Callable[[Any], Floats]) -> Any:
        """The lazy frame plus a column, which `values` computes from a piece of some others."""

    @abstractmethod
    def _fold(
        self, names: Sequence[str], function: Callable[[Piece], Any], merge: Merge[Any], stage: str
    ) -> tuple[int, Any]:
        """Merge what `counted(function, piece)` gives for each piece of these columns."""

    def fold(
        self,
        names: Sequence[str],
        function: Callable[[Piece], Result],
        merge: Merge[Result],
        stage: str,
    ) -> Result:
        """Read some columns once: apply a picklable function to each piece, and merge in order."""
        result: Result = self._checked(*self._fold(names, function, merge, stage))
        return result

    def keep(
        self,
        names: Sequence[str],
        encode: Callable[[Piece], tuple[Chunk, Result]],
        merge: Merge[Result],
    ) -> tuple[Store | None, Result]:
        """As `fold`, but also keep a chunk of each piece, if there is room, for further passes."""
        spool = Spool()

        def spooled(piece: Piece) -> Result:
            chunk, result = encode(piece)
            spool.add(piece.number, chunk)
            return result

        result = self.fold(names, spooled, merge, "Reading")
        return spool if spool.whole else None, result

    def _checked(self, height: int, result: Any) -> Any:
        self.passes += 1
        if self.height not in (None, height):
            _refuse_change(f"The frame had {self.height:,} rows, and now has {height:,}")
        self.height = height
        return result


def confirm_total(expected: float, found: float) -> None:
    """Refuse rows whose weights do not sum to what they did: they are other rows."""
    if not isclose(expected, found, rel_tol=1e-7):
        _refuse_change(f"The frame's weights summed to {expected:.9g}, and now to {found:.9g}")


def _refuse_change(what: str) -> NoReturn:
    raise InputError(
        f"{what}. It is read several times, so it must give the same rows each time: seed any "
        "sampling, sort before head or unique, and leave its files alone."
    )


def counted(function: Callable[[Piece], Any], piece: Piece) -> tuple[int, Any]:
    """A piece's height and result. The function is spared the empty ones."""
    height = len(piece.frame)
    return height, function(piece) if height else None


def merge_counted(merge: Merge[Any], a: tuple[int, Any], b: tuple[int, Any]) -> tuple[int, Any]:
    if not (a[0] and b[0]):
        return a if a[0] else b
    return a[0] + b[0], merge(a[1], b[1])


class PolarsPartitions(Partitions):
    """A `polars.LazyFrame`, in the batches of its streaming engine."""

    def head(self) -> Any:
        with _reading():
            return self.frame.head(HEAD_ROWS).collect(engine="streaming")

    def with_column(self, name: str, needs: Sequence[str], values: Callable[[Any], Floats]) -> Any:
        return self.frame.with_columns(computed(needs, values).alias(name))

    def _fold(
        self, names: Sequence[str], function: Callable[[Piece], Any], merge: Merge[Any], stage: str
    ) -> tuple[int, Any]:
        pieces, found = self._pieces(names), (0, None)
        while some := list(islice(pieces, min(cores(), _MOST_AT_ONCE))):
            results = parallel_map(partial(counted, function), some)
            found = reduce(partial(merge_counted, merge), results, found)
            progress.advance(stage, found[0] / self.height if self.height else None)
        return found

    def _pieces(self, names: Sequence[str]) -> Iterator[Piece]:
        query = self.frame.select(pl.selectors.by_name(names))
        with _reading():
            batches = query.collect_batches(chunk_size=BATCH_ROWS, engine="streaming")
            yield from (Piece(number, batch) for number, batch in enumerate(batches))


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, OSError) as error:
        raise Unreadable(f"The lazy frame cannot be read: {error}") from error


def computed(needs: Sequence[str], values: Callable[[Any], Floats]) -> pl.Expr:
    """An expression for one number a row, which the streaming engine asks for batch by batch."""
    return pl.struct(pl.selectors.by_name(needs)).map_batches(
        lambda rows: pl.Series(values(rows.struct.unnest())), pl.Float64, is_elementwise=True
    )
