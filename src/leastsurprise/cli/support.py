"""The values that x may take, as the command line spells them: 1..6, a list, or an interval."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from leastsurprise.errors import InputError

LONGEST_RANGE = 10_000_000

_RANGE = re.compile(r"\s*([+-]?\d{1,15})\s*\.\.\s*([+-]?\d{1,15})\s*")
_INTERVAL = re.compile(r"\s*[\[(]([^,]+),([^,]+)[\])]\s*")
_SPELLINGS = (
    'Write whole numbers as 1..6, a list as 1,2,5 or red,green, or an interval as "[0,inf)".'
)


class Interval(NamedTuple):
    """All the real numbers between two ends."""

    low: float
    high: float


WHOLE_LINE = Interval(-math.inf, math.inf)


def is_fact(text: str) -> bool:
    """Tell a fact from a list of labels, which may have brackets or signs, but hardly both."""
    return bool(re.search(r"\w\s*\(", text) and re.search("[=~≤≥]", text))


def is_family(prior: str | None) -> bool:
    """Tell a prior such as beta(2, 2), which has values of its own, from a list of weights."""
    return prior is not None and prior.lstrip()[:1].isalpha()


def parse_support(text: str) -> Sequence[float] | Sequence[str] | Interval:
    """Return the outcomes or the interval that the text names.

    >>> parse_support("-1..2"), parse_support("1, 2.5"), parse_support("[0,inf)")
    (range(-1, 3), [1, 2.5], Interval(low=0.0, high=inf))
    """
    if ends := _RANGE.fullmatch(text):
        return _whole_numbers(int(ends[1]), int(ends[2]))
    if ends := _INTERVAL.fullmatch(text):
        with suppress(ValueError):
            return Interval(*(float(end.replace("∞", "inf")) for end in ends.groups()))
    items = [item.strip() for item in text.split(",")]
    if not text.strip():
        raise InputError(f"The values of x are missing. {_SPELLINGS}")
    if len(items) < 2 or not all(items) or re.search(r"\.\.|…|^\s*[\[({]", text) or is_fact(text):
        raise InputError(f"Cannot read {text!r} as the values of x. {_SPELLINGS}")
    outcomes = _numbers(items) or items
    repeated, count = Counter(outcomes).most_common(1)[0]
    if count > 1:
        raise InputError(f"{repeated!r} is listed {count} times among the values of x. Keep one.")
    return outcomes


def _whole_numbers(first: int, last: int) -> range:
    if first > last:
        raise InputError(f"The range {first}..{last} is empty. Write {last}..{first}.")
    if last - first >= LONGEST_RANGE:
        raise InputError(
            f"The range {first}..{last} has {last - first + 1:,} values, and the limit is "
            f'{LONGEST_RANGE:,}. Use the interval "[{first},{last}]" instead.'
        )
    return range(first, last + 1)


def _numbers(items: list[str]) -> list[float] | None:
    """Return the items as numbers, or None if they are labels."""
    try:
        numbers = [float(item) for item in items]
    except ValueError:
        return None
    if not all(map(math.isfinite, numbers)):
        raise InputError(f"The values of x must be finite. {_SPELLINGS}")
    return [int(x) if x.is_integer() and abs(x) < 2**53 else x for x in numbers]
