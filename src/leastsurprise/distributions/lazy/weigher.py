"""Each row's weight as a function of the row: a column, times the tilt of each update so far."""

from dataclasses import dataclass, replace
from math import inf
from typing import Any, NamedTuple

import numpy as np

from leastsurprise.distributions.fit import Fit
from leastsurprise.facts.columns import Columns
from leastsurprise.facts.features import Features
from leastsurprise.facts.terms import Reading, Scope, refuse
from leastsurprise.facts.tree import Node, names_in
from leastsurprise.solver.blocks import Floats
from leastsurprise.solver.chunk import Chunk
from leastsurprise.solver.tilt import Tilt


class Step(NamedTuple):
    """What one update does to the weights."""

    features: Features
    tilt: Tilt
    scale: float  # the new total ÷ the old

    def weights(self, chunk: Chunk) -> Floats:
        return self.tilt.weights(chunk) * self.scale


@dataclass(frozen=True)
class Weigher:
    """Small and picklable, so it goes to the rows rather than they to it."""

    column: str | None = None
    steps: tuple[Step, ...] = ()

    def __bool__(self) -> bool:
        """False if every row weighs 1."""
        return self.column is not None or bool(self.steps)

    def after(self, fit: Fit) -> "Weigher":
        step = Step(fit.features, fit.tilt, fit.population / fit.source.total)
        return replace(self, steps=(*self.steps, step))

    @property
    def names(self) -> list[str]:
        """The columns that the weights depend on."""
        own = [] if self.column is None else [self.column]
        return own + [name for step in self.steps for name in names_read(step.features)]

    def prior(self, columns: Columns) -> Floats | None:
        """The weights of some rows; None for 1 each."""
        weights = None if self.column is None else columns.numbers(self.column)
        for step in self.steps:
            weights = step.weights(checked_chunk(step.features, columns, weights))
        return weights

    def __call__(self, frame: Any) -> Floats:
        """The weights of the rows of an eager frame."""
        weights = self.prior(Columns(frame)) if len(frame) else None
        return np.ones(len(frame)) if weights is None else weights


def reading_of(columns: Columns, prior: Floats | None) -> Reading:
    return Reading(columns, None if prior is None or prior.all() else prior > 0)


def chunk_of(features: Features, reading: Reading, prior: Floats | None) -> Chunk:
    """Some rows as the solver takes them. Any faults are left in the reading's tally."""
    offset = None if reading.alive is None else np.where(reading.alive, 0.0, -inf)
    return Chunk(features.read(reading), prior, offset)


def checked_chunk(features: Features, columns: Columns, prior: Floats | None) -> Chunk:
    reading = reading_of(columns, prior)
    chunk = chunk_of(features, reading, prior)
    refuse(reading.faults)
    return chunk


def names_read(features: Features) -> list[str]:
    """The columns that the features are functions of."""
    nodes = [power.expression for term in features.terms for power in term.powers]
    nodes += [node for each in features.terms for node in nodes_of(each.scope)]
    nodes += [node for each in features.coders for node in nodes_of(each.scope)]
    return [part.name for coder in features.coders for part in coder.parts] + names_in(*nodes)


def nodes_of(scope: Scope) -> list[Node]:
    return [*scope.known, *([] if scope.condition is None else [scope.condition])]
