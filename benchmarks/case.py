"""What a benchmark case is: a seeded problem, the tools that solve it, and our targets."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

OURS = "leastsurprise"


@dataclass(frozen=True)
class Grade:
    """How good an answer is. `error` is the worst miss of a fact, in standard deviations."""

    error: float | None = None
    kl: float | None = None
    note: str = ""


class Problem(Protocol):
    def grade(self, answer: Any) -> Grade:
        """Judge a tool's answer without help from any tool, or raise if it is no answer."""


# An adapter imports its tool and converts the problem to the tool's own kind of input, neither of
# which is timed. It returns the call that is.
Adapter = Callable[[Any], Callable[[], Any]]


@dataclass(frozen=True)
class Trial:
    """One tool on one seed. `megabytes` is the peak beyond what the input already holds."""

    seconds: float
    megabytes: float | None
    grade: Grade


@dataclass(frozen=True)
class Target:
    """A figure that our worst seed must reach.

    `figure` takes our trial and the baseline's on the same seed. The baseline is the run of `tool`
    on `case`, which by default are ourselves and the case that holds the target.
    """

    text: str
    figure: Callable[[Trial, Trial], float | None]
    must: float | None
    goal: float | None = None
    higher_is_better: bool = False
    unit: str = "×"
    tool: str = OURS
    case: str | None = None


def faster_than(peer: str, must: float | None, goal: float | None = None) -> Target:
    return Target(
        f"{peer} ÷ ours",
        lambda ours, theirs: theirs.seconds / ours.seconds,
        must,
        goal,
        higher_is_better=True,
        tool=peer,
    )


def time_relative_to(case: str, most: float) -> Target:
    return Target(
        f"time ÷ that of {case}", lambda ours, base: ours.seconds / base.seconds, most, case=case
    )


def time_within(seconds: float) -> Target:
    return Target("time", lambda ours, _: ours.seconds, seconds, unit=" s")


def memory_within(megabytes: float) -> Target:
    return Target("extra memory", lambda ours, _: ours.megabytes, megabytes, unit=" MB")


@dataclass(frozen=True)
class Case:
    """`problem` and `small` take a seed. Each tool solves `small` first, to load its code."""

    name: str
    title: str
    problem: Callable[[int], Problem]
    small: Callable[[int], Problem]
    tools: Mapping[str, Adapter]
    targets: Sequence[Target] = ()
