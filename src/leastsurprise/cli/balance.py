"""The command ``balance``: a study in, weights under which its arms are alike out."""

# ruff: noqa: B008  (a group of options is frozen, and cyclopts needs it to have a default)

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter

import leastsurprise as ls
from leastsurprise.cli.options import (
    WEIGHTS,
    DataFile,
    Names,
    OptionsFile,
    PriorWeights,
    WeightColumn,
    given,
    require_flag,
)
from leastsurprise.cli.results import Destinations
from leastsurprise.files.data import Data, Uses, names_meant
from leastsurprise.files.formats import open_table

STUDY = Group("Study", sort_key=0)
EFFECTS = Group("Effects", sort_key=1)


@Parameter(name="*", group=EFFECTS)
@dataclass(frozen=True)
class Effects:
    """The outcomes on which to estimate the treatment's effect, and how."""

    outcome: Names = field(default_factory=list)
    'Columns, or expressions such as "earnings > 0".'

    scale: Literal["difference", "ratio", "odds"] | None = None
    "How the arms' means are compared. By default, difference."

    level: float | None = None
    "The confidence of the intervals. By default, 0.95."

    clusters: Names = field(default_factory=list)
    "The columns that name groups of rows that are not independent."

    def __post_init__(self) -> None:
        require_flag("--outcome", self.outcome, vars(self))

    def keywords(self) -> dict[str, Any]:
        """Return the options of `effect` that were given."""
        return given(vars(self) | {"outcome": None})


def balance(
    data: Path,
    *,
    treatment: Annotated[str, Parameter(group=STUDY)],
    covariates: Annotated[Names, Parameter(group=STUDY)],
    estimand: Annotated[str, Parameter(group=STUDY, metavar="ATT|ATC|ATE")] = "ATT",
    options: Annotated[OptionsFile, Parameter(group=STUDY)] = None,
    effects: Effects = Effects(),
    weights: PriorWeights = None,
    tolerance: Annotated[float, Parameter(group=WEIGHTS)] = 0.0,
    missing: Annotated[Literal["error", "ignore"], Parameter(group=WEIGHTS)] = "error",
    outputs: Destinations = Destinations(),
    weight_column: WeightColumn = "weight",
    file: DataFile = DataFile(),
) -> str:
    """Weight a study's arms so that their covariates agree, and estimate effects.

    Parameters
    ----------
    data
        A CSV, TSV, Excel, Parquet, SPSS or Stata file.
    treatment
        A column of 0 and 1, or a condition such as "arm = 'drug'".
    covariates
        Columns, or expressions such as "age^2". Each level of a text column is balanced, and of a
        column of numbers if it is written "category(site)".
    estimand
        Whom the arms must resemble: the treated (the default), the controls or everyone.
    tolerance
        The standardised difference that may remain. By default, 0.
    missing
        With ignore, the share of a covariate that is missing is balanced too.
    """
    outputs.check([data, *filter(None, [options])])
    texts = [treatment, *covariates, *effects.outcome, *filter(None, [weights])]
    uses = Uses(names_meant(texts), keys=effects.clusters, where=file.where)
    table = open_table(data, uses.names(), file.reading())
    if outputs.output:
        table.check_free(weight_column)
    study = Data.of(table, uses, file.missing_codes())
    with study.locating_errors():
        result = ls.balance(
            study.frame,
            treatment,
            covariates,
            estimand,
            weights,
            tolerance=tolerance,
            missing=missing,
            value_labels=study.value_labels,
        )
        report = result.report(*effects.outcome, **effects.keywords()).with_notes(*study.notes)
    weighted = study.with_weights({weight_column: result.weights}) if outputs.output else None
    return outputs.send(report, weighted, result.plot)
