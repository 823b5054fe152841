"""Measure one tool on one case, in a process of its own.

So no tool inherits another's threads or heap, and one that crashes or hangs spoils only its row.
"""

import ctypes
import gc
import multiprocessing
import re
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from time import perf_counter
from typing import Any

from benchmarks.case import Adapter, Problem, Trial
from benchmarks.cases import all_cases

# A time is the best of at least three calls and of as many as fill the shorter span. No further
# call starts once the longer span is spent, so a slow tool is timed once a seed.
_CALLS = 3
_SHORTEST_SECONDS, _LONGEST_SECONDS = 0.2, 4.0


@dataclass(frozen=True)
class Run:
    """A tool's trials by seed, and its first failure if it did not solve them all."""

    trials: dict[int, Trial]
    failure: str = ""


def measure(case: str, tool: str, seeds: int, small: bool, timeout: float) -> Run:
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    worker = context.Process(target=_work, args=(sender, case, tool, seeds, small))
    worker.start()
    sender.close()
    trials, failure = {}, ""
    try:
        for seed in range(seeds):
            if not receiver.poll(timeout):
                return Run(trials, failure or f"no answer in {timeout:g} s")
            if isinstance(message := receiver.recv(), Trial):
                trials[seed] = message
            else:
                failure = failure or message
        return Run(trials, failure)
    except EOFError:
        return Run(trials, failure or "crashed")
    finally:
        worker.kill()
        worker.join()


def _work(sender: Connection, name: str, tool: str, seeds: int, small: bool) -> None:
    """Send a trial for each seed, or else the reason that there is none."""
    case = all_cases()[name]
    adapter, generate = case.tools[tool], case.small if small else case.problem
    for seed in range(seeds):
        try:
            with redirect_stdout(sys.stderr):
                if seed == 0:
                    adapter(case.small(0))()
                sender.send(_trial(adapter, generate(seed)))
        except ModuleNotFoundError as error:
            sender.send(f"not installed: {error.name}")
            return
        except Exception as error:
            sender.send(f"failed on seed {seed}: {type(error).__name__}: {error}")


def _trial(adapter: Adapter, problem: Problem) -> Trial:
    call = adapter(problem)
    gc.collect()
    held = _reset_peak_memory()
    answer, seconds = _timed(call)
    megabytes = None if held is None else _peak_megabytes() - held
    times, spent = [seconds], seconds
    while spent < (_LONGEST_SECONDS if len(times) < _CALLS else _SHORTEST_SECONDS):
        times.append(_timed(call)[1])
        spent += times[-1]
    return Trial(min(times), megabytes, problem.grade(answer))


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
