"""The options that tabulate the weighted answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from cyclopts import Group, Parameter

import leastsurprise as ls
from leastsurprise.cli.options import Names, given, require_flag
from leastsurprise.cli.results import NO_EXTRAS, Extras
from leastsurprise.cli.sampling import Sampling
from leastsurprise.files.outputs import check_output

if TYPE_CHECKING:
    from leastsurprise.report.report import Report
    from leastsurprise.weighting.crosstabs import Toplines

TOPLINES = Group("Toplines", sort_key=5)


@Parameter(name="*", group=TOPLINES)
@dataclass(frozen=True)
class Tabulating:
    """The questions, the subgroups, and where the tables go."""

    toplines: Names = field(default_factory=list)
    "Questions whose weighted answers go into the report."

    by: Names = field(default_factory=list)
    "Columns whose values are the subgroups."

    workbook: Path | None = None
    "Write the toplines to a formatted .xlsx file."

    show_missing: bool = False
    "Show rows with no answer as one more answer. By default, they are not in the base."

    small_base: float | None = None
    "Mark the subgroups with a smaller effective base. By default, 50."

    def __post_init__(self) -> None:
        require_flag("--toplines", self.toplines, vars(self))

    def check(self, inputs: Sequence[Path], output: Path | None) -> None:
        """Refuse a workbook that cannot be written."""
        if self.workbook:
            check_output("--workbook", self.workbook, (".xlsx",), inputs)
            if output and output.resolve() == self.workbook.resolve():
                raise ls.InputError(f"-o and --workbook both name {output}. Choose two names.")

    def added_to(
        self,
        report: "Report",
        result: "ls.Discrete",
        sampling: Sampling,
        wordings: Mapping[str, str | None],
    ) -> "tuple[Report, Extras]":
        """Return the report with the tables, and the workbook and the JSON's rows to go with it."""
        if not self.toplines:
            return report, NO_EXTRAS
        options = given({"level": sampling.level, "small_base": self.small_base})
        missing = "show" if self.show_missing else "ignore"
        found = ls.toplines(
            result, self.toplines, self.by, sampling.design(), missing=missing, **options
        )
        rows = [dict(zip(found.FIELDS, record)) for record in found.records()]
        shown = _worded(found, wordings)
        writers = {self.workbook: shown.to_excel} if self.workbook else {}
        return report.with_tables(*shown.tables()), Extras(writers, {"toplines": rows})


def _worded(toplines: "Toplines", wordings: Mapping[str, str | None]) -> "Toplines":
    """Head each table with the question as it was asked, if the file keeps that."""
    crosstabs = (
        replace(each, question=f"{each.question}: {wording}")
        if (wording := wordings.get(each.question)) and wording != each.question
        else each
        for each in toplines.crosstabs
    )
    return replace(toplines, crosstabs=tuple(crosstabs))
