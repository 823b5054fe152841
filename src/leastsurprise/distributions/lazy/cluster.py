"""A Dask DataFrame as partitions. Dask does all scheduling, spilling and recovery.

Every task is a pure function of a partition, and results merge along a fixed tree. So the answer
does not depend on which worker ran what, nor on whether a lost partition had to be made again.
"""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import dask
from dask.base import get_scheduler

from leastsurprise import progress
from leastsurprise.distributions.lazy.partitions import (
    HEAD_ROWS,
    Partitions,
    Piece,
    counted,
    merge_counted,
)
from leastsurprise.distributions.lazy.spool import Merge, Packed, Result, Store, pack, unpack
from leastsurprise.solver.blocks import Floats
from leastsurprise.solver.chunk import Chunk

_FAN_IN = 16


class DaskPartitions(Partitions):
    """A `dask.dataframe.DataFrame`, on the current client's cluster or else on local threads."""

    def head(self) -> Any:
        for partition in self.frame.partitions:
            if len(rows := partition.map_partitions(_first_rows, meta=self.frame).compute()):
                break
        # Categories of text would pass for numbers if these rows happened to hold none of them.
        unseen = [
            name
            for name, column in rows.select_dtypes("category").items()
            if column.isna().all() and column.cat.categories.dtype.kind in "OU"
        ]
        return rows.astype(dict.fromkeys(unseen, "string[pyarrow]"))

    def with_column(self, name: str, needs: Sequence[str], values: Callable[[Any], Floats]) -> Any:
        column = self._selected(needs).map_partitions(_series, values, meta=(name, "float64"))
        return self.frame.assign(**{name: column})

    def keep(
        self,
        names: Sequence[str],
        encode: Callable[[Piece], tuple[Chunk, Result]],
        merge: Merge[Result],
    ) -> tuple[Store | None, Result]:
        if not _on_cluster():
            return super().keep(names, encode, merge)
        progress.advance("Reading")
        kept = dask.persist(*self._tasks(names, partial(_packed, encode)))
        found = _merged(_each(_without_chunk, kept), partial(merge_counted, merge))
        return _Persisted(kept), self._checked(*found)

    def _fold(
        self, names: Sequence[str], function: Callable[[Piece], Any], merge: Merge[Any], stage: str
    ) -> tuple[int, Any]:
        progress.advance(stage)
        return _merged(self._tasks(names, function), partial(merge_counted, merge))

    def _tasks(self, names: Sequence[str], function: Callable[[Piece], Any]) -> list[Any]:
        task = dask.delayed(partial(_on_partition, function), name="read")
        return [task(*numbered) for numbered in enumerate(self._selected(names).to_delayed())]

    def _selected(self, names: Sequence[str]) -> Any:
        return self.frame[[column for column in self.frame.columns if str(column) in names]]


class _Persisted:
    """Chunks that stay on the workers that made them."""

    def __init__(self, kept: Sequence[Any]) -> None:
        self._kept = kept

    def fold(self, function: Callable[[Chunk], Result], merge: Merge[Result]) -> Result:
        tasks = _each(partial(_on_chunk, function), self._kept)
        result: Result = _merged(tasks, partial(merge_counted, merge))[1]
        return result


def _on_cluster() -> bool:
    """Whether the scheduler in force is a distributed client's."""
    return hasattr(getattr(get_scheduler(), "__self__", None), "scheduler_info")


def _each(function: Callable[[Any], Any], arguments: Sequence[Any]) -> list[Any]:
    return list(map(dask.delayed(function, name="pass"), arguments))


def _merged(tasks: list[Any], merge: Merge[Any]) -> tuple[int, Any]:
    while len(tasks) > 1:
        groups = [tasks[start : start + _FAN_IN] for start in range(0, len(tasks), _FAN_IN)]
        tasks = _each(partial(reduce, merge), groups)
    # Without a cluster, the tasks must share this process, which holds the spool.
    found: tuple[int, Any] = tasks[0].compute(scheduler=None if _on_cluster() else "threads")
    return found


def _first_rows(partition: Any) -> Any:
    return partition.head(HEAD_ROWS)


def _series(partition: Any, values: Callable[[Any], Floats]) -> Any:
    import pandas as pd

    return pd.Series(values(partition), partition.index)


def _on_partition(function: Callable[[Piece], Any], number: int, partition: Any) -> tuple[int, Any]:
    return counted(function, Piece(number, partition))


def _packed(encode: Callable[[Piece], tuple[Chunk, Any]], piece: Piece) -> tuple[Packed, Any]:
    """As plain arrays, whose size Dask can see when it decides what to spill."""
    chunk, result = encode(piece)
    return pack(chunk), result


def _without_chunk(kept: tuple[int, Any]) -> tuple[int, Any]:
    height, both = kept
    return height, both[1] if height else None


def _on_chunk(function: Callable[[Chunk], Any], kept: tuple[int, Any]) -> tuple[int, Any]:
    height, both = kept
    return height, function(unpack(both[0])) if height else None
