"""A problem's terms and margins together, as a function from columns to the solver's blocks."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from leastsurprise.facts.coder import Coder
from leastsurprise.facts.columns import Columns, Factor
from leastsurprise.facts.levels import TextLevels
from leastsurprise.facts.terms import Reading, Term, refuse
from leastsurprise.facts.tree import Member, Node, Op
from leastsurprise.solver.blocks import Block, Dense, Flags, Floats, Sparse
from leastsurprise.solver.codes import Codes

_MANY_EVENTS, _MANY_SCOPES = 32, 12  # from which facts about single levels are stored sparsely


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
        events = [term for term in distinct if term.binary and _picks_levels(term)]
        amounts = [term for term in distinct if not term.binary and _picks(term.scope.condition)]
        self._rare = amounts if len({term.scope for term in amounts}) >= _MANY_SCOPES else []
        if self._rare or len(events) >= _MANY_EVENTS:
            self._rare += events
        rare = set(self._rare)
        self._dense = sorted((t for t in distinct if t not in rare), key=lambda term: term.binary)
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
        last: list[Block] = []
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
            if terms := [term for term in self._rare if term.binary == binary]:
                last.append(_sparse(terms, reading))
        return blocks + last

    def _factors(self, columns: Columns) -> Mapping[str, Factor]:
        expected = {
            part.name: [value for value in part.values if value is not None]
            for coder in self.coders
            for part in coder.parts
            if isinstance(part, TextLevels)
        }
        return columns.factors(expected)


def _picks_levels(term: Term) -> bool:
    return any(map(_picks, [term.scope.condition, *(power.expression for power in term.powers)]))


def _picks(test: Node | None) -> bool:
    """Whether a test holds only where a column has given values, and so mostly fails."""
    if isinstance(test, Op):
        return test.op == "=" or (test.op == "and" and any(map(_picks, test.args)))
    return isinstance(test, Member)


def _sparse(terms: list[Term], reading: Reading) -> Sparse:
    from scipy import sparse

    places, values = [], []
    for term in terms:
        column, inside = reading.term(term), reading.inside(term.scope)
        places.append(np.flatnonzero(column if term.binary or inside is None else inside))
        values.append(column[places[-1]])
    starts = np.cumsum([0, *map(len, places)])
    parts = np.concatenate(values, dtype=float), np.concatenate(places), starts
    matrix = sparse.csc_array(parts, (reading.columns.height, len(terms)))
    return Sparse(matrix.tocsr(), terms[0].binary)
