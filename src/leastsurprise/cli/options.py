"""Groups of options that commands share. Each field is a flag, and its docstring is its help."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter

from leastsurprise.errors import InputError
from leastsurprise.files.reading import Decimal, Reading
from leastsurprise.files.text import read_facts

FACTS = Group("Facts", sort_key=1)
WEIGHTS = Group("Weights", sort_key=2)
OUTPUT = Group("Output", sort_key=3)
DATA_FILE = Group("Reading the data", sort_key=7)

Names = Annotated[list[str], Parameter(consume_multiple=True, metavar="COLUMN...")]
OptionsFile = Annotated[
    Path | None, Parameter(help="A TOML file of options. Those on the command line win.")
]
PriorWeights = Annotated[
    str | None,
    Parameter(group=WEIGHTS, metavar="COLUMN", help="The prior weights. By default, all equal."),
]
WeightColumn = Annotated[
    str, Parameter(group=OUTPUT, help="The name of the column that -o adds. By default, weight.")
]


@Parameter(name="*", group=FACTS)
@dataclass(frozen=True)
class Facts:
    """Where further facts and options come from, and how to read the facts."""

    facts: list[Path] = field(default_factory=list)
    "A file of facts, one a line, with # for comments. May be repeated."

    prior_strength: float | None = None
    'How many observations the prior is worth. Needed with "~ normal(...)".'

    hold: Literal["means"] | None = None
    "Keep the prior mean of each expression in a fact about spread, shape, dependence or a tail."

    options: OptionsFile = None

    def texts(self, typed: list[str] | None) -> list[str]:
        """Return the facts on the command line, then those in the files."""
        for text in filter(os.path.isfile, typed or []):
            raise InputError(
                f"{text} is a file, but stands where a fact belongs. Put --margins or --facts "
                "before each such file, and quotes around a glob."
            )
        return [*(typed or []), *(fact for path in self.facts for fact in read_facts(path))]

    def files(self) -> list[Path]:
        """Return the files that these options read."""
        return [*self.facts, *([self.options] if self.options else [])]

    def keywords(self) -> dict[str, Any]:
        """Return the options of `update` that were given."""
        return given({"prior_strength": self.prior_strength, "hold": self.hold})


@Parameter(name="*", group=WEIGHTS)
@dataclass(frozen=True)
class Limits:
    """The scale of the weights and what else binds them, under the names that `update` takes."""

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

    constant_within: Names = field(default_factory=list)
    "Give one weight to all rows of a household."

    separately: Names = field(default_factory=list)
    "Weight each wave or region by itself."

    def keywords(self) -> dict[str, Any]:
        """Return the options of `update` that were given."""
        return given(vars(self))


@dataclass(frozen=True)
class FileFlags:
    """What a file does not say for itself."""

    sheet: str | None = None
    "The sheet of a workbook. By default, the one that holds the columns in use."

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

    def reading(self, flag_prefix: str = "--") -> Reading:
        """Return these options as the readers take them."""
        text = self.encoding, self.delimiter, self.decimal
        return Reading(self.sheet, *text, self.header_row, tuple(self.skip_rows), flag_prefix)


@Parameter(name="*", group=DATA_FILE)
@dataclass(frozen=True)
class DataFile(FileFlags):
    """How to read the data, and which of its rows and values count."""

    na: Annotated[list[str], Parameter(metavar="COLUMN=VALUE")] = field(default_factory=list)
    "A value that stands for no answer. May be repeated."

    where: Annotated[str | None, Parameter(metavar="CONDITION")] = None
    'Use only these rows, such as "age >= 18". The others are written with an empty weight.'

    def missing_codes(self) -> dict[str, list[str]]:
        """Return the values of --na by column."""
        codes: dict[str, list[str]] = {}
        for pair in self.na:
            column, equals, value = pair.partition("=")
            if not equals:
                raise InputError(f"--na takes COLUMN=VALUE, such as age=999, not {pair!r}.")
            codes.setdefault(column, []).append(value)
        return codes


def given(options: dict[str, Any]) -> dict[str, Any]:
    """Leave out the options that the user did."""
    return {name: v for name, v in options.items() if v is not False and v not in (None, [])}


def flags(options: dict[str, Any]) -> list[str]:
    """Spell the options that were given as the command line does."""
    return ["--" + name.replace("_", "-") for name in given(options)]


def require_flag(flag: str, value: object, dependents: dict[str, Any]) -> None:
    """Refuse options that would have no effect, because the one that they qualify is absent."""
    if not value and (strays := flags(dependents)):
        raise InputError(f"{strays[0]} needs {flag}.")
