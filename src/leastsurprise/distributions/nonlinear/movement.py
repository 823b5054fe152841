"""Tell a report what else moved, since non-linear facts leave the means free."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np

from leastsurprise.distributions.demands import Demands
from leastsurprise.distributions.nonlinear.holding import averaged, call_of, shaped, summands
from leastsurprise.distributions.problem import Remarks, with_offset
from leastsurprise.errors import InputError
from leastsurprise.facts.columns import Columns
from leastsurprise.facts.compiler import Compiler
from leastsurprise.facts.features import Features
from leastsurprise.facts.source import Source, Table, means_of
from leastsurprise.facts.tree import Name, Node, show
from leastsurprise.report import summary
from leastsurprise.solver.blocks import Floats
from leastsurprise.solver.projection import Projection

_MUCH = 0.05  # prior standard deviations
_MOST_READ, _MOST_SHOWN, _BATCH = 200, 10, 10
_COLUMNS = ("variable", "mean before", "mean after", "shift in sds", "sd before", "sd after")


@dataclass(frozen=True)
class Movement:
    """Works out the remarks when it is called."""

    source: Source
    missing: str
    demands: Demands
    found: Projection
    offset: Floats | None

    def __call__(self) -> Remarks:
        used, (stated, bound) = shaped(self.demands.claims), self._set_means()
        subjects = [x for x in dict.fromkeys([*used, *self._columns()]) if x not in stated]
        rows: dict[Node, tuple[float, ...]] = {}
        for start in range(0, len(subjects), _BATCH):
            batch = subjects[start : start + _BATCH]
            rows.update(zip(batch, self._moments(batch)))
        shifts = {x: (new - old) / sd for x, (old, new, sd, _) in rows.items() if sd > 0}
        fixed = {
            part for parts in map(summands, stated | bound) if len(parts) == 1 for part in parts
        }
        free = [x for x in used if x not in bound and not summands(x) <= fixed]
        warnings = tuple(
            f"No fact sets {show(call_of(x))}, and it moved from {rows[x][0]:.4g} to "
            f"{rows[x][1]:.4g} ({shift:+.2g} standard deviations). If that is not meant, state "
            'it, or use hold="means".'
            for x, shift in shifts.items()
            if x in free and abs(shift) > _MUCH
        )
        shown = sorted(shifts, key=lambda x: (x not in used, -abs(shifts[x])))[:_MOST_SHOWN]
        numbers = {show(x): (*rows[x][:2], shifts[x], *rows[x][2:]) for x in shown}
        cells: Any = tuple((name, *row) for name, row in numbers.items())
        caption = "The variables in non-linear facts, then those whose means moved most."
        table = summary.Table(
            "What else moved", _COLUMNS, cells, caption * (len(shifts) > len(shown))
        )
        return Remarks(warnings, (table,) if shown else ())

    def _set_means(self) -> tuple[set[Node], set[Node]]:
        """The expressions whose means a fact states, and those on whose means a fact bears."""
        stated: set[Node] = set()
        bound: set[Node] = set()
        for claim, spans in zip(self.demands.claims, self.demands.claim_rows):
            for limit, span in zip(claim.limits, spans):
                subjects = averaged(limit)
                if limit.lower == limit.upper and len(subjects) == 1:
                    stated.update(subjects)
                elif self.found.multipliers[span].any():
                    bound.update(subjects)
        return stated, bound

    def _columns(self) -> list[Node]:
        """The complete numeric columns, if they are in memory."""
        columns = self.source.columns
        names = columns.names if isinstance(self.source, Table) else []
        return list(islice((Name(name) for name in names if _complete(columns, name)), _MOST_READ))

    def _moments(self, subjects: Sequence[Node]) -> list[tuple[float, ...]]:
        """Each one's mean before and after, and its standard deviation before and after."""
        compiler, own = Compiler(self.source, self.missing), self.demands.features
        pairs = [
            [compiler.statistic(call_of(x, word)) for word in ("mean", "sd")] for x in subjects
        ]
        features = Features([*own.terms, *(t for pair in pairs for t in pair[1].terms)], own.coders)
        places = [*range(own.starts[-1]), *(features.index[term] for term in own.terms)]

        def widened(vector: Floats) -> Floats:
            wide = np.zeros(features.width)
            wide[places] = vector
            return wide

        cuts = tuple(replace(cut, direction=widened(cut.direction)) for cut in self.found.tilt.cuts)
        tilt = replace(self.found.tilt, multipliers=widened(self.found.tilt.multipliers), cuts=cuts)
        rows = self.source.rows(features)
        with np.errstate(all="ignore"):
            after = with_offset(rows, self.offset).evaluate(tilt).means
        ends = features.by_term(means_of(rows)), features.by_term(after)
        return [tuple(statistic.value(end) for statistic in pair for end in ends) for pair in pairs]


def _complete(columns: Columns, name: str) -> bool:
    try:
        return columns.kind(name) == "number" and bool(np.isfinite(columns.numbers(name)).all())
    except InputError:  # it holds lists or objects, which matters only to facts that use it
        return False
