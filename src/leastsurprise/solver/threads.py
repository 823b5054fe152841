"""Run a function over many items on all cores, with a result that does not depend on timing."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_blas_lock = threading.Lock()


def cores() -> int:
    """How many cores this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def parallel_map(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Return the results in order. The threads are new, since inherited ones hang after a fork."""
    helpers = min(cores(), len(items)) - 1
    if helpers < 1:
        return [function(item) for item in items]
    from concurrent.futures import ThreadPoolExecutor
    from contextvars import copy_context

    results: dict[int, Result] = {}
    queue = iter(list(enumerate(items)))

    def work() -> None:
        for index, item in queue:
            results[index] = function(item)

    with one_blas_thread(), ThreadPoolExecutor(helpers) as pool:
        # The copied context carries NumPy's error state.
        futures = [pool.submit(copy_context().run, work) for _ in range(helpers)]
        work()
        for future in futures:
            future.result()
    return [results[index] for index in range(len(items))]


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Stop BLAS from starting threads that would compete with ours."""
    # The setting is global, so only the first caller in changes it and puts it back.
    if not _blas_lock.acquire(blocking=False):
        yield
        return
    try:
        with _blas().limit(limits=1):
            yield
    finally:
        _blas_lock.release()


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
