"""What a command shows and writes when it has found a distribution."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple, Protocol

from cyclopts import Parameter

from leastsurprise.cli.options import OUTPUT, require_flag
from leastsurprise.facts.parser import columns_in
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


class Extras(NamedTuple):
    """What a command delivers besides: more files, and more keys of the JSON."""

    writers: Mapping[Path, Writer] = {}
    data: Mapping[str, object] = {}


NO_EXTRAS = Extras()


@Parameter(name="*", group=OUTPUT)
@dataclass(frozen=True)
class Destinations:
    """The files to write, and the form of what is printed."""

    output: Annotated[Path | None, Parameter(alias="-o")] = None
    "Write the table to a .csv, .tsv, .xlsx, .parquet, .sav or .dta file."

    report: Path | None = None
    "Write the report as one .html page."

    title: str | None = None
    "The report's heading, such as the name of the study."

    plot: Path | None = None
    "Write the plots to a .png, .svg or .pdf file."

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

    def send(
        self,
        report: "Report",
        table: "Table | None",
        draw: Callable[[], "Figure"],
        extras: Extras = NO_EXTRAS,
    ) -> str:
        """Write every file or none, and return what to print."""
        report = report.with_title(self.title) if self.title else report
        writers = dict(extras.writers)
        if self.report:
            writers[self.report] = partial(Path.write_text, data=report.to_html(), encoding="utf-8")
        if self.plot:
            writers[self.plot] = draw().savefig
        if self.output and table:
            writers[self.output] = partial(write_table, table)
        if self.json:
            printout = json.dumps({**report.to_dict(), **extras.data}, indent=2, allow_nan=False)
        else:
            printout = str(report)
        write_all(writers)
        return printout


@Parameter(name="*", group=OUTPUT)
@dataclass(frozen=True)
class Outputs(Destinations):
    """The same, and what to show of a distribution."""

    plot_variable: str | None = None
    "The variable that --plot shows before and after."

    stat: Annotated[list[str], Parameter(allow_leading_hyphen=True)] = field(default_factory=list)
    'A statistic to show, such as "mean(income)". May be repeated.'

    def __post_init__(self) -> None:
        require_flag("--plot", self.plot, {"plot_variable": self.plot_variable})

    def variables(self) -> list[str]:
        """Return the names that the statistics and the plot use."""
        plotted = [self.plot_variable] if self.plot_variable else []
        return [*(name for text in self.stat for name in columns_in(text)), *plotted]

    def describe(self, result: Result, notes: Iterable[str] = ()) -> "Report":
        """Return the result's report, with the statistics that were asked for."""
        stats = {text: result.stat(text) for text in self.stat}
        return result.report().with_stats(stats).with_notes(*notes)

    def deliver(
        self, result: Result, report: "Report", table: "Table | None", extras: Extras = NO_EXTRAS
    ) -> str:
        """As `send`, with the result's own plots."""
        return self.send(report, table, partial(result.plot, self.plot_variable), extras)
