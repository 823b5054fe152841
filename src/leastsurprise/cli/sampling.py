"""The options that say how a sample was drawn, so that its statistics get standard errors."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import groupby
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Group, Parameter

import leastsurprise as ls
from leastsurprise.cli.options import Names, flags, given, require_flag
from leastsurprise.report.summary import Table

if TYPE_CHECKING:
    from leastsurprise.report.report import Report
    from leastsurprise.solver.blocks import Floats

ERRORS = Group("Standard errors (any of these makes --stat show them)", sort_key=4)

_ORIGINS = {
    "taylor": "Taylor linearisation",
    "jackknife": "the jackknife",
    "bootstrap": "the bootstrap",
    "supplied": "the data's replicate weights",
}


@Parameter(name="*", group=ERRORS)
@dataclass(frozen=True)
class Sampling:
    """The design, and how to find variances under it."""

    strata: Names = field(default_factory=list)
    "The column that names each row's stratum. Several are crossed."

    clusters: Annotated[str | None, Parameter(metavar="COLUMN")] = None
    "The column that names each row's first-stage cluster."

    fpc: Annotated[str | None, Parameter(metavar="COLUMN|NUMBER")] = None
    "How many clusters each stratum has in the population, or the share that was sampled."

    method: Literal["taylor", "jackknife", "bootstrap"] | None = None
    "By default taylor, or bootstrap with --export-replicates."

    replicates: int | None = None
    "How many the bootstrap draws. By default, 200."

    seed: int | None = None
    "For the bootstrap. By default 0, so that a run can be repeated."

    level: float | None = None
    "The confidence of intervals and margins of error. By default, 0.95."

    export_replicates: bool = False
    "Add the recalibrated replicate weights to -o, as weight_1, weight_2 and so on."

    replicate_weights: Annotated[str | None, Parameter(metavar="PATTERN")] = None
    'The columns that replicate the prior weights, as a regular expression such as "rep[0-9]+".'

    replicate_scale: Annotated[str | None, Parameter(metavar="NAME|NUMBER")] = None
    "Their factor on each squared difference: a number, bootstrap, jackknife, brr or sdr."

    def __post_init__(self) -> None:
        draws = {"replicates": self.replicates, "seed": self.seed}
        require_flag("--method bootstrap", self._method == "bootstrap", draws)
        scale = {"replicate_scale": self.replicate_scale}
        require_flag("--replicate-weights", self.replicate_weights, scale)
        pattern = {"replicate_weights": self.replicate_weights}
        require_flag("--replicate-scale", self.replicate_scale, pattern)

    def flags(self) -> list[str]:
        """Return the flags that were given."""
        return flags(vars(self))

    def keys(self) -> list[str]:
        """Return the columns that only tell rows apart."""
        return [*self.strata, *filter(None, [self.clusters])]

    def variables(self, columns: Sequence[str]) -> list[str]:
        """Return those of the data's columns that hold the design's numbers."""
        names = [self.fpc] if self.fpc else []
        with suppress(re.error):  # the design explains a faulty pattern
            names += filter(re.compile(self.replicate_weights or "").fullmatch, columns)
        return names

    def design(self) -> "ls.Design | None":
        """Return the design, or None if nothing asks for errors under one."""
        if not given(vars(self) | {"level": None}):
            return None
        return ls.Design(
            self.strata or None,
            self.clusters,
            _number_or_name(self.fpc),
            replicate_weights=self.replicate_weights,
            scale=_number_or_name(self.replicate_scale),
        )

    def with_errors(self, report: "Report", result: "ls.Discrete") -> "Report":
        """Give the report's statistics their standard errors and intervals, if any flag asks."""
        if not self.flags():
            return report
        options = self._options() | given({"level": self.level})
        found = [ls.estimate(result, text, **options) for text in report.summary.stats]
        errors = {each.text: (each.se, *each.interval) for each in found}
        origin = _ORIGINS["supplied" if self.replicate_weights else self._method or "taylor"]
        notes = (
            f"Standard errors are from {origin}. Intervals are at {100 * each.level:g}%, on "
            f"{each.degrees_of_freedom:,.10g} degrees of freedom."
            for each in found[:1]
        )
        return report.with_stats(report.summary.stats, errors).with_notes(*notes)

    def exported(self, result: "ls.Discrete", column: str) -> "tuple[dict[str, Floats], Table]":
        """Return the replicate weights by name, and the table that says how to use them."""
        found = ls.replicate_weights(result, **self._options())
        names = [f"{column}_{place}" for place in range(1, len(found.scales) + 1)]
        runs = groupby(zip(names, found.scales.tolist()), lambda pair: pair[1])
        spans = [([name for name, _ in run], scale) for scale, run in runs]
        table = Table(
            "Replicate weights",
            ("First", "Last", "Scale"),
            tuple((span[0], span[-1], scale) for span, scale in spans),
            "A statistic's variance is Σ scale·(replicate's value − value)², on "
            f"{found.degrees_of_freedom:,.10g} degrees of freedom.",
        )
        return dict(zip(names, found.weights.T)), table

    @property
    def _method(self) -> str | None:
        """The exported replicates are the ones behind the errors that are shown."""
        drawn = self.export_replicates and not self.replicate_weights
        return self.method or ("bootstrap" if drawn else None)

    def _options(self) -> dict[str, Any]:
        draws = given({"replicates": self.replicates}) | {"seed": self.seed or 0}
        return {"design": self.design(), "method": self._method, **draws}


def _number_or_name(text: str | None) -> float | str | None:
    with suppress(ValueError):
        return float(text or "")
    return text
