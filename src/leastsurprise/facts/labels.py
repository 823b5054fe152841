"""Match a label or a column's name, as a person typed it, to the data's spelling."""

import math
import re
import unicodedata
from collections.abc import Hashable, Sequence
from decimal import Decimal
from functools import cached_property
from numbers import Real

import numpy as np

from leastsurprise.errors import InputError, listing


def fold(label: object) -> Hashable:
    """A key that ignores case, surrounding space, Unicode form, and 1 against 1.0 against "1"."""
    if is_missing(label):
        return None
    if isinstance(label, np.generic):
        label = label.item()
    if isinstance(label, Real | Decimal):
        return label if isinstance(label, int) else float(label)
    text = unicodedata.normalize("NFKC", str(label)).strip().casefold()
    if text in ("true", "false"):
        return int(text == "true")
    if text[:1] in "+-.0123456789" and "_" not in text:
        try:
            number = float(text)
        except ValueError:
            return _without_idle_time(text)
        if math.isfinite(number):
            return int(text) if text.isdecimal() else number
    return text


def is_missing(value: object) -> bool:
    """Whether this is some library's way of saying "missing"."""
    return value is None or type(value).__name__ in ("NAType", "NaTType") or bool(value != value)


def _without_idle_time(text: str) -> str:
    """Spell a date and time one way, dropping a time of midnight and zero fractions."""
    if not re.match(r"\d{4}-\d\d-\d\d[ t]\d\d:", text):
        return text
    return re.sub(r"\.0+(?!\d)", "", f"{text[:10]} {text[11:]}").removesuffix(" 00:00:00")


class Spellings:
    """Known labels, in which to look up many."""

    def __init__(self, known: Sequence[object]) -> None:
        self.known = known
        self._exact = {label: index for index, label in enumerate(known)}

    @cached_property
    def _folded(self) -> dict[Hashable, list[int]]:
        folded: dict[Hashable, list[int]] = {}
        for index, label in enumerate(self.known):
            folded.setdefault(fold(label), []).append(index)
        return folded

    def find(self, wanted: object) -> int | None:
        """The index of the exact match, else of the only one with the same `fold`."""
        if (index := self._exact.get(wanted)) is not None:
            return index
        near = self._folded.get(fold(wanted), [])
        if len(near) > 1:
            raise InputError(
                f"{wanted!r} could mean any of {listing(self.known[i] for i in near)}. "
                "Spell it exactly as the data does."
            )
        return near[0] if near else None


def find(wanted: object, known: Sequence[object]) -> int | None:
    """Look up one label; see `Spellings.find`."""
    return Spellings(known).find(wanted)
