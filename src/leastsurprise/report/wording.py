"""Numbers and users' labels as a reader should see them."""

import math
import re
from numbers import Integral

from leastsurprise.report.summary import FactRecord

MISSING = "–"
_DIGITS = 6
# Controls can drive a terminal, direction overrides can reorder the figures beside a label, and
# surrogates cannot be encoded. Joiners stay, since several scripts need them.
_UNSAFE = re.compile(
    "[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]",
)


def visible(text: str) -> str:
    r"""Spell out the characters that would act instead of showing.

    >>> print(visible("red\x1b[31m"))
    red\x1b[31m
    """
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)


def shortened(text: str, most: int) -> str:
    """Cut the middle out of a long label, since labels often differ only at the end."""
    if len(text) <= most:
        return text
    tail = most // 3
    return f"{text[: most - tail - 1]}…{text[-tail:]}"


def number(value: float | None, digits: int = _DIGITS) -> str:
    """Write a number to some significant digits, never rounding away whole units.

    >>> number(3914069.2), number(0.17462893), number(float("nan"))
    ('3,914,069', '0.174629', '–')
    """
    if isinstance(value, Integral):
        return f"{int(value):,}"
    if value is None or math.isnan(value):
        return MISSING
    if math.isinf(value):
        return "∞" if value > 0 else "-∞"
    if 10 ** (digits - 1) <= abs(value) < 1e15:
        return f"{value:,.0f}"
    return f"{value + 0.0:,.{digits}g}"  # adding 0.0 clears the sign of -0.0


def on_scale(value: float, spread: float) -> str:
    """Write a statistic so that a change of a hundredth of `spread` shows, and noise does not."""
    if not (0 < spread < math.inf and math.isfinite(value)):
        return number(value)
    if abs(value) <= 1e-9 * spread:
        return "0"
    needed = math.ceil(math.log10(abs(value) / spread)) + 3
    return number(value, min(max(needed, _DIGITS), 16))


def percent(share: float, decimals: int = 1) -> str:
    """Write a share as a percentage, with more digits where it would round to nothing."""
    if not math.isfinite(share):
        return MISSING
    if 0 < abs(share) < 10 ** -(decimals + 2):
        return f"{100 * share:.2g}%"
    return f"{share + 0.0:.{decimals}%}"


def counted(count: int, noun: str) -> str:
    """Write a count with its noun, such as "1 row" or "1,200 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def level_name(level: object) -> str:
    """Name a level or a group; a joint one is a tuple."""
    if isinstance(level, tuple):
        return " × ".join(map(level_name, level))
    return "" if level is None else str(level)


def fact_name(fact: FactRecord) -> str:
    """Name a fact in full, with its level and its group."""
    level = "" if fact.level is None else f": {level_name(fact.level)}"
    group = "" if fact.group is None else f" [{level_name(fact.group)}]"
    return f"{fact.text}{level}{group}"
