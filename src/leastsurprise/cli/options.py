"""Groups of options that commands share. Each field is a flag, and its docstring is its help."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Group, Parameter

from leastsurprise.errors import InputError
from leastsurprise.files.reading import Decimal, Reading
from leastsurprise.files.text import read_facts

if TYPE_CHECKING:
    from leastsurprise.facts.margins import Margins

FACTS = Group("Facts", sort_key=1)
WEIGHTS = Group("Weights", sort_key=2)
OUTPUT = Group("Output", sort_key=3)
DATA_FILE = Group("Reading the data", sort_key=4)
MARGINS_FILE = Group("Reading the margins", sort_key=5)


@Parameter(name="*", group=FACTS)
@dataclass(frozen=True)
class Facts:
    """Where further facts and options come from, and how to weigh measurements."""

    facts: list[Path] = field(default_factory=list)
    "A file of facts, one a line, with # for comments. May be repeated."

    prior_strength: float | None = None
    'How many observations the prior is worth. Needed with "~ normal(...)".'

    options: Path | None = None
    "A TOML file of options. Those on the command line win."

    def texts(self, typed: list[str] | None) -> list[str]:
        """Return the facts on the command line, then those in the files."""
        return [*(typed or []), *(fact for path in self.facts for fact in read_facts(path))]

    def files(self) -> list[Path]:
        """Return the files that these options read."""
        return [*self.facts, *([self.options] if self.options else [])]

    def keywords(self) -> dict[str, Any]:
        """Return the options of `update` that were given."""
        return _given({"prior_strength": self.prior_strength})


@Parameter(name="*", group=WEIGHTS)
@dataclass(frozen=True)
class Limits:
    """The scale of the weights and their bounds, under the names that `update` takes."""

    population: float | None = None
    "What the weights sum to. By default, what the facts fix, or else the prior weights' sum."

    ratio_bounds: Annotated[tuple[float, float] | None, Parameter(metavar="LOW HIGH")] = None
    "Limits on weight ÷ prior weight."

    weight_bounds: Annotated[tuple[float, float] | None, Parameter(metavar="LOW HIGH")] = None
    "Limits on the weight itself."

    cap: float | None = None
    "The largest weight ÷ mean weight."

    missing: Literal["error", "ignore"] | None = None
    "With ignore, each fact holds among the rows where it is known."

    def keywords(self) -> dict[str, Any]:
        """Return the options of `update` that were given."""
        return _given(vars(self))


@Parameter(name="*", group=DATA_FILE)
@dataclass(frozen=True)
class DataFile:
    """What the data file does not say for itself."""

    na: Annotated[list[str], Parameter(metavar="COLUMN=VALUE")] = field(default_factory=list)
    "A value that stands for no answer. May be repeated."

    sheet: str | None = None
    "The sheet of a workbook. By default, the one that holds the facts' columns."

    encoding: str | None = None
    "Such as cp1251, for text that is not in UTF-8, UTF-16 or Windows-1252."

    delimiter: str | None = None
    "One character, or tab."

    decimal: Decimal | None = None
    "The decimal mark, where 1.234 or 1,234 could be read in two ways."

    header_row: int | None = None
    "The row of column names, counted from 1."

    skip_rows: Annotated[list[int], Parameter(consume_multiple=True)] = field(default_factory=list)
    "Rows to leave out, such as units or totals, counted from 1."

    def reading(self) -> Reading:
        """Return these options as the readers take them."""
        text = self.encoding, self.delimiter, self.decimal
        return Reading(self.sheet, *text, self.header_row, tuple(self.skip_rows), "--")

    def missing_codes(self) -> dict[str, list[str]]:
        """Return the values of --na by column."""
        codes: dict[str, list[str]] = {}
        for pair in self.na:
            column, equals, value = pair.partition("=")
            if not equals:
                raise InputError(f"--na takes COLUMN=VALUE, such as age=999, not {pair!r}.")
            codes.setdefault(column, []).append(value)
        return codes


@Parameter(name="*", group=MARGINS_FILE)
@dataclass(frozen=True)
class MarginsFiles:
    """The files of targets, and what they do not say for themselves."""

    margins: Annotated[list[Path], Parameter(group=FACTS)] = field(default_factory=list)
    "A file of targets, with the columns variable, level and target. May be repeated."

    margins_sheet: str | None = None
    "As --sheet."

    margins_encoding: str | None = None
    "As --encoding."

    margins_delimiter: str | None = None
    "As --delimiter."

    margins_decimal: Decimal | None = None
    "As --decimal."

    margins_header_row: int | None = None
    "As --header-row."

    margins_skip_rows: Annotated[list[int], Parameter(consume_multiple=True)] = field(
        default_factory=list
    )
    "As --skip-rows."

    def read(self) -> list["Margins"]:
        """Return the margins in all the files."""
        from leastsurprise.files.margins import margins_in

        text = self.margins_encoding, self.margins_delimiter, self.margins_decimal
        rows = self.margins_header_row, tuple(self.margins_skip_rows)
        reading = Reading(self.margins_sheet, *text, *rows, "--margins-")
        return [margins_in(path, reading) for path in self.margins]


def _given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}
