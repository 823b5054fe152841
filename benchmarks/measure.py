"""Measure the tools on one case, each in a process of its own.

So no tool inherits another's threads or heap, and one that crashes or hangs spoils only its row.
They take turns, so that a machine whose speed drifts treats them alike.
"""

import ctypes
import gc
import multiprocessing
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from dataclasses import dataclass
from itertools import product
from multiprocessing.connection import Connection
from pathlib import Path
from time import perf_counter
from typing import Any

from benchmarks.case import Adapter, Problem, Trial
from benchmarks.cases import all_cases

# A time is the best call in some turns. A turn is one call, or as many as fill its span. No further
# turn starts once the longest span is spent, so a slow tool is timed once a seed.
_TURNS = 8
_TURN_SECONDS, _LONGEST_SECONDS = 0.1, 4.0


@dataclass(frozen=True)
class Run:
    """A tool's trials by seed, and its first failure if it did not solve them all."""

    trials: dict[int, Trial]
    failure: str = ""


class _Worker:
    """A tool's process, which times it for one turn at each request."""

    def __init__(self, case: str, tool: str, small: bool, timeout: float) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, far = context.Pipe()
        self._process = context.Process(target=_work, args=(far, case, tool, small))
        self._process.start()
        far.close()
        self._timeout, self._alive = timeout, True
        self.trials: dict[int, Trial] = {}
        self.failure = ""

    def take_turn(self, seed: int) -> None:
        if not self._alive:
            return
        try:
            self._pipe.send(seed)
            if not self._pipe.poll(self._timeout):
                self.stop(f"no answer in {self._timeout:g} s")
            elif isinstance(message := self._pipe.recv(), Trial):
                self.trials[seed] = message
            elif message:
                self.failure = self.failure or message
        except (EOFError, OSError):
            self.stop("crashed")

    def stop(self, reason: str = "") -> None:
        self._alive, self.failure = False, self.failure or reason
        self._process.kill()
        self._process.join()


def measure(case: str, tools: list[str], seeds: int, small: bool, timeout: float) -> dict[str, Run]:
    workers = {tool: _Worker(case, tool, small, timeout) for tool in tools}
    try:
        for seed, _, worker in product(
            range(seeds), range(1 if small else _TURNS), workers.values()
        ):
            worker.take_turn(seed)
    finally:
        for worker in workers.values():
            worker.stop()
    return {tool: Run(worker.trials, worker.failure) for tool, worker in workers.items()}


def _work(pipe: Connection, name: str, tool: str, small: bool) -> None:
    """Answer each request with the seed's best trial so far, or the reason that there is none."""
    case = all_cases()[name]
    adapter, generate = case.tools[tool], case.small if small else case.problem
    latest, turns = None, iter(())
    while True:
        seed = pipe.recv()
        try:
            with redirect_stdout(sys.stderr):
                if latest is None:
                    adapter(case.small(0))()
                if seed != latest:
                    latest, turns = seed, _turns(adapter, generate(seed))
                pipe.send(next(turns, None))
        except ModuleNotFoundError as error:
            pipe.send(f"not installed: {error.name}")
        except Exception as error:
            pipe.send(f"failed on seed {seed}: {type(error).__name__}: {error}")


def _turns(adapter: Adapter, problem: Problem) -> Iterator[Trial]:
    call = adapter(problem)
    gc.collect()
    held = _reset_peak_memory()
    answer, best = _timed(call)
    megabytes = None if held is None else _peak_megabytes() - held
    grade, spent, turn_ends = problem.grade(answer), best, _TURN_SECONDS
    while True:
        while spent < turn_ends:
            seconds = _timed(call)[1]
            best, spent = min(best, seconds), spent + seconds
        yield Trial(best, megabytes, grade)
        if spent >= _LONGEST_SECONDS:
            return
        turn_ends = spent + _TURN_SECONDS


def _timed(call: Callable[[], Any]) -> tuple[Any, float]:
    start = perf_counter()
    answer = call()
    return answer, perf_counter() - start


def _reset_peak_memory() -> float | None:
    """Restart the kernel's record of peak resident memory, and return what is resident now.

    Unlike tracemalloc, the kernel sees what Rust and C++ allocate. Only Linux offers the reset.
    """
    try:
        # Freed pages go back first, or the call could reuse them unseen.
        ctypes.CDLL("libc.so.6").malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")
    except OSError:
        return None
    return _peak_megabytes()


def _peak_megabytes() -> float:
    (kibibytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kibibytes) * 1024 / 1e6
