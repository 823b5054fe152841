"""What a command shows and writes when it has found a distribution."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Protocol

from cyclopts import Parameter

from leastsurprise.cli.options import OUTPUT
from leastsurprise.errors import InputError
from leastsurprise.files.formats import TABLE_SUFFIXES, write_table
from leastsurprise.files.outputs import Writer, check_output, write_all

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from leastsurprise.files.table import Table
    from leastsurprise.report.report import Report


class Result(Protocol):
    """What the output options need of a distribution."""

    def stat(self, text: str) -> float: ...

    def report(self) -> "Report": ...

    def plot(self, variable: str | None = None) -> "Figure": ...


@Parameter(name="*", group=OUTPUT)
@dataclass(frozen=True)
class Outputs:
    """The statistics to show and the files to write."""

    output: Annotated[Path | None, Parameter(alias="-o")] = None
    "Write the table to a .csv, .tsv, .xlsx, .parquet, .sav or .dta file."

    stat: list[str] = field(default_factory=list)
    'A statistic to show, such as "mean(income)". May be repeated.'

    report: Path | None = None
    "Write the report as one .html page."

    plot: Path | None = None
    "Write the plots to a .png, .svg or .pdf file."

    plot_variable: str | None = None
    "The variable that --plot shows before and after."

    json: bool = False
    "Print the report as JSON."

    def check(self, inputs: Sequence[Path]) -> None:
        """Refuse a file that cannot be written. Only -o may name an input."""
        if self.output:
            check_output("-o", self.output, TABLE_SUFFIXES)
        if self.report:
            check_output("--report", self.report, (".html", ".htm"), inputs)
        if self.plot:
            check_output("--plot", self.plot, (".png", ".svg", ".pdf"), inputs)
        elif self.plot_variable:
            raise InputError("--plot-variable needs --plot, with a file to write.")

    def variables(self) -> list[str]:
        """Return the names that the statistics and the plot use."""
        from leastsurprise.facts.parser import columns_in

        plotted = [self.plot_variable] if self.plot_variable else []
        return [*(name for text in self.stat for name in columns_in(text)), *plotted]

    def describe(self, result: Result, notes: Iterable[str] = ()) -> "Report":
        """Return the result's report, with the statistics that were asked for."""
        stats = {text: result.stat(text) for text in self.stat}
        return result.report().with_stats(stats).with_notes(*notes)

    def deliver(self, result: Result, report: "Report", table: "Table | None") -> str:
        """Write every file or none, and return what to print."""
        writers: dict[Path, Writer] = {}
        if self.report:
            writers[self.report] = partial(Path.write_text, data=report.to_html(), encoding="utf-8")
        if self.plot:
            writers[self.plot] = result.plot(self.plot_variable).savefig
        if self.output and table:
            writers[self.output] = partial(write_table, table)
        printout = json.dumps(report.to_dict(), indent=2, allow_nan=False) if self.json else report
        write_all(writers)
        return str(printout)
