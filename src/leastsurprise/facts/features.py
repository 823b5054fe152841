"""A problem's terms and margins together, as a function from columns to the solver's blocks."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from leastsurprise.facts.coder import Coder
from leastsurprise.facts.columns import Columns, Factor
from leastsurprise.facts.levels import TextLevels
from leastsurprise.facts.terms import Reading, Term, refuse
from leastsurprise.facts.tree import Member, Op
from leastsurprise.solver.blocks import Block, Codes, Dense, Flags, Floats, Ints, Sparse

_MANY_LEVELS = 32


class Features:
    """Picklable, with levels and pivots fixed, so that every chunk of a table reads alike.

    The order is the margins' codes, then the numeric terms, then the terms that are 0 or 1.
    Many facts about single levels are stored sparsely, last.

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
        distinct = list(dict.fromkeys(terms))
        rare = dict.fromkeys(term for term in distinct if _picks_levels(term))
        self._rare = list(rare) if len(rare) >= _MANY_LEVELS else []
        rest = [term for term in distinct if not (self._rare and term in rare)]
        self._dense = sorted(rest, key=lambda term: term.binary)
        self.terms = self._dense + self._rare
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
            terms = [term for term in self._dense if term.binary == binary]
            if terms or (binary and not (blocks or self._rare)):
                values = np.empty((len(terms), reading.columns.height), bool if binary else float)
                for row, term in zip(values, terms):
                    row[:] = reading.term(term)
                blocks.append(Dense(values.T))
        if self._rare:
            blocks.append(_sparse([np.flatnonzero(reading.term(t)) for t in self._rare], reading))
        return blocks

    def _factors(self, columns: Columns) -> Mapping[str, Factor]:
        expected = {
            part.name: [value for value in part.values if value is not None]
            for coder in self.coders
            for part in coder.parts
            if isinstance(part, TextLevels)
        }
        return columns.factors(expected)


def _picks_levels(term: Term) -> bool:
    """Whether the term is 1 only where a column has given values, and so is mostly 0."""
    tests = [term.scope.condition, *(power.expression for power in term.powers)]
    tests += [arg for t in tests if isinstance(t, Op) and t.op == "and" for arg in t.args]
    picks = (isinstance(t, Member) or (isinstance(t, Op) and t.op == "=") for t in tests)
    return term.binary and any(picks)


def _sparse(ones: list[Ints], reading: Reading) -> Sparse:
    from scipy import sparse

    starts = np.cumsum([0, *map(len, ones)])
    parts = np.ones(starts[-1]), np.concatenate(ones), starts
    return Sparse(sparse.csc_array(parts, (reading.columns.height, len(ones))).tocsr(), True)
