"""A problem's terms and margins together, as a function from columns to the solver's blocks."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from leastsurprise.facts.columns import Columns, Factor
from leastsurprise.facts.levels import Coder, TextLevels
from leastsurprise.facts.terms import Reading, Term, refuse
from leastsurprise.solver.blocks import Block, Codes, Dense, Flags, Floats


class Features:
    """Picklable, with levels and pivots fixed, so that every chunk of a table reads alike.

    The order is the margins' codes, then the numeric terms, then the terms that are 0 or 1.

    Attributes
    ----------
    starts : list of int
        Where each margin's codes begin.
    index : dict
        Where each term is.
    """

    def __init__(self, terms: Iterable[Term] = (), coders: Sequence[Coder] = ()) -> None:
        self.coders, self.starts = tuple(coders), [0]
        for coder in coders:
            self.starts.append(self.starts[-1] + coder.size)
        self.terms = sorted(dict.fromkeys(terms), key=lambda term: term.binary)
        self.index = {term: place for place, term in enumerate(self.terms, self.starts[-1])}
        self.width = self.starts[-1] + len(self.terms)

    def by_term(self, means: Floats) -> dict[object, float]:
        """The terms' part of one number a feature, as `Statistic` takes it."""
        return dict(zip(self.terms, means[self.starts[-1] :].tolist()))

    def blocks(self, columns: Columns, alive: Flags | None = None) -> list[Block]:
        """Evaluate on these columns, or say which rows cannot be."""
        reading = Reading(columns, alive)
        blocks = self.read(reading)
        refuse(reading.faults)
        return blocks

    def read(self, reading: Reading) -> list[Block]:
        """Evaluate, and leave any faults in the reading's tally."""
        blocks: list[Block] = []
        if self.coders:
            factors = self._factors(reading.columns)
            codes = [coder.codes(reading, factors) for coder in self.coders]
            blocks.append(Codes(codes, [coder.size for coder in self.coders]))
        for binary in (False, True):
            terms = [term for term in self.terms if term.binary == binary]
            if terms or (binary and not blocks):
                values = np.empty((len(terms), reading.columns.height), bool if binary else float)
                for row, term in zip(values, terms):
                    row[:] = reading.term(term)
                blocks.append(Dense(values.T))
        return blocks

    def _factors(self, columns: Columns) -> Mapping[str, Factor]:
        expected = {
            part.name: [value for value in part.values if value is not None]
            for coder in self.coders
            for part in coder.parts
            if isinstance(part, TextLevels)
        }
        return columns.factors(expected)
