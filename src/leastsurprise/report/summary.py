"""The plain data from which every report is drawn."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class FactRecord:
    """What one fact, margin level or likelihood asked for, and what it did.

    Attributes
    ----------
    text : str
        The fact as it was written; for a margin, its column's name.
    level, group : object
        The margin's level, and the group under ``separately=``; None where there is none.
    before, after : float
        The fact's statistic under the prior and under the result. A margin's are shares, and a
        quantile's are probabilities. NaN where the statistic does not exist.
    multiplier : float
        λ in the fact's own units: 0 if it had no effect, infinite if it emptied some rows. A
        likelihood's is its γ.
    kind : str
        "fact", "measurement", "margin" or "likelihood".
    lower, upper : float
        The range that was asked for, in the units of `after`. Equal for an equality.
    spread : float
        The prior standard deviation of the fact's feature, which puts gaps on one scale.
    rows : int or None
        How many rows are in the level, event or condition on which the fact rests.
    """

    text: str
    level: object
    group: object
    before: float
    after: float
    multiplier: float
    kind: str = "fact"
    lower: float = -np.inf
    upper: float = np.inf
    spread: float = np.nan
    rows: int | None = None


@dataclass(frozen=True)
class WeightSummary:
    """The spread of a table's weights. The histogram has one more edge than counts."""

    rows: int
    population: float
    ess: float
    design_effect: float
    smallest: float
    largest: float
    zeros: int
    at_bounds: int
    top_share: float  # of the total weight, held by the heaviest 1% of rows (at least one row)
    edges: NDArray[np.float64]
    counts: NDArray[np.float64]
    outcomes: bool = False  # the rows are possible outcomes (a die), not a sample of cases


@dataclass(frozen=True)
class Profile:
    """One variable before and after: bars over labels, or a density over points."""

    name: str
    positions: tuple[str, ...] | NDArray[np.float64]
    before: NDArray[np.float64] | None  # None if the prior is improper
    after: NDArray[np.float64]


@dataclass(frozen=True)
class Table:
    """A further titled table. A cell is text, a number or None."""

    title: str
    columns: tuple[str, ...]
    rows: tuple[tuple[str | float | None, ...], ...]
    caption: str = ""


@dataclass(frozen=True)
class Summary:
    """Everything that a report says."""

    title: str
    facts: tuple[FactRecord, ...] = ()
    kl: float | None = None
    entropy: float | None = None
    weights: WeightSummary | None = None
    formula: str | None = None
    figures: Mapping[str, float | None] = field(default_factory=dict)  # such as "log_evidence"
    stats: Mapping[str, float] = field(default_factory=dict)
    errors: Mapping[str, tuple[float, float, float]] = field(default_factory=dict)  # se, low, high
    notes: tuple[str, ...] = ()  # how the input was read
    warnings: tuple[str, ...] = ()  # besides those that the report derives from the figures
    profiles: tuple[Profile, ...] = ()
    tables: tuple[Table, ...] = ()
