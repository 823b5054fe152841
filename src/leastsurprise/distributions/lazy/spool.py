"""Encoded rows, kept outside memory between the solver's passes.

Parsing a table and matching its labels costs several times what a pass over the result does, so
it is done once.
"""

import mmap
import os
import pickle
import shutil
import tempfile
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from functools import reduce
from itertools import accumulate
from typing import IO, Any, Protocol, TypeVar

import numpy as np

from leastsurprise.solver.chunk import Chunk
from leastsurprise.solver.threads import parallel_map

Result = TypeVar("Result")
Merge = Callable[[Result, Result], Result]
Packed = tuple[bytes, list[Any]]

_SPARE_BYTES = 1 << 30  # of the disk, left for others
_ALIGNMENT = 64
_BATCHES = 64  # fixed, so that sums are added in the same order on any number of cores


class Store(Protocol):
    """Chunks that can be visited again and again."""

    def fold(self, function: Callable[[Chunk], Result], merge: Merge[Result]) -> Result: ...


def pack(chunk: Chunk) -> Packed:
    """A chunk as a small pickle and the bytes of its arrays, which are not copied."""
    buffers: list[pickle.PickleBuffer] = []
    outline = pickle.dumps(chunk, protocol=5, buffer_callback=buffers.append)
    return outline, [np.frombuffer(buffer.raw(), np.uint8) for buffer in buffers]


def unpack(packed: Packed) -> Chunk:
    chunk: Chunk = pickle.loads(packed[0], buffers=packed[1])
    return chunk


class Spool:
    """A temporary file without a name, so that nothing is left even if the process is killed.

    Attributes
    ----------
    whole : bool
        False once the disk has had no room for a chunk.
    """

    def __init__(self) -> None:
        self._folder, self._lock = _folder(), threading.Lock()
        self._file = tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115  (closed with the spool)
        self._close = weakref.finalize(self, _discard, self._file)
        self._places: dict[int, tuple[bytes, int, list[int]]] = {}  # outline, start, sizes
        self.whole = True

    def add(self, number: int, chunk: Chunk) -> None:
        """Keep a chunk. Threads may add them in any order."""
        outline, buffers = pack(chunk)
        sizes = [len(buffer) for buffer in buffers]
        with self._lock:
            with suppress(OSError):  # such as a quota, which the free space does not show
                if self.whole and shutil.disk_usage(self._folder).free > sum(sizes) + _SPARE_BYTES:
                    self._places[number] = outline, self._append(buffers, sizes), sizes
            if number not in self._places:
                self.whole = False
                self._close()

    def _append(self, buffers: list[Any], sizes: list[int]) -> int:
        """Write at the next place that can be mapped, and return it."""
        start = _rounded_up(self._file.tell(), mmap.ALLOCATIONGRANULARITY)
        for offset, buffer in zip(_offsets(sizes), [*buffers, b"\0"]):
            self._file.seek(start + offset)
            self._file.write(buffer)
        self._file.flush()
        return start

    def fold(self, function: Callable[[Chunk], Result], merge: Merge[Result]) -> Result:
        def folded(numbers: Any) -> Result:
            return reduce(merge, (function(self._chunk(number)) for number in numbers))

        batches = np.array_split(sorted(self._places), min(_BATCHES, len(self._places)))
        return reduce(merge, parallel_map(folded, batches))

    def _chunk(self, number: int) -> Chunk:
        """Map one chunk only, so that it leaves this process's memory as soon as it is dropped."""
        outline, start, sizes = self._places[number]
        offsets = _offsets(sizes)
        view = memoryview(
            mmap.mmap(self._file.fileno(), offsets[-1] + 1, offset=start, access=mmap.ACCESS_READ)
        )
        return unpack((outline, [view[at : at + size] for at, size in zip(offsets, sizes)]))


def _discard(file: IO[bytes]) -> None:
    with suppress(OSError):  # closing tries again to write what did not fit
        file.close()


def _folder() -> str:
    """/var/tmp unless TMPDIR says otherwise, since many systems hold /tmp in memory."""
    if "TMPDIR" not in os.environ and os.access("/var/tmp", os.W_OK):
        return "/var/tmp"
    return tempfile.gettempdir()


def _offsets(sizes: list[int]) -> list[int]:
    """Where each buffer starts, and then where the last one ends."""
    return list(accumulate((_rounded_up(size, _ALIGNMENT) for size in sizes), initial=0))


def _rounded_up(size: int, unit: int) -> int:
    return -(-size // unit) * unit
