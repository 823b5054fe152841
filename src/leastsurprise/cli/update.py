"""The command ``update``: a data file and facts in, the same rows with weights out."""

# ruff: noqa: B008  (a group of options is frozen, and cyclopts needs it to have a default)

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import polars as pl
from cyclopts import Parameter

import leastsurprise as ls
from leastsurprise import progress
from leastsurprise.cli.options import OUTPUT, WEIGHTS, DataFile, Facts, Limits, MarginsFiles
from leastsurprise.cli.results import Outputs
from leastsurprise.facts.parser import columns_in
from leastsurprise.files.formats import is_workbook
from leastsurprise.files.tables import read_data


def update(
    data: Path,
    fact: list[str] | None = None,
    *,
    targets: MarginsFiles = MarginsFiles(),
    sources: Facts = Facts(),
    weights: Annotated[str | None, Parameter(group=WEIGHTS)] = None,
    limits: Limits = Limits(),
    outputs: Outputs = Outputs(),
    weight_column: Annotated[str, Parameter(group=OUTPUT)] = "weight",
    file: DataFile = DataFile(),
) -> str:
    """Weight the rows of a file so that the facts hold.

    Parameters
    ----------
    data
        A CSV, TSV, Excel, Parquet, SPSS or Stata file.
    fact
        Facts about its columns, each in quotes, such as "mean(age) = 47.2".
    weights
        The column of prior weights. By default, all rows are equal.
    weight_column
        The name of the column that -o adds. By default, weight.
    """
    outputs.check([data, *targets.margins, *sources.files()])
    if targets.margins and not targets.margins_sheet and not is_workbook(data):
        # The only sheets that --sheet can mean are the margins'.
        targets, file = replace(targets, margins_sheet=file.sheet), replace(file, sheet=None)
    margins, facts = targets.read(), sources.texts(fact)
    if not (margins or facts or outputs.stat or limits.keywords()):
        raise ls.InputError('Give a fact such as "mean(age) = 47.2", or --margins or --facts.')
    wanted = [
        *(name for text in facts for name in columns_in(text)),
        *([weights] if weights else []),
        *outputs.variables(),
    ]
    source = read_data(data, wanted, file.reading(), file.missing_codes(), margins)
    if outputs.output:
        source.table.check_free(weight_column)
    progress.advance("Weighting")
    with source.locating_errors():
        prior = ls.Discrete(source.frame, weights, value_labels=source.value_labels)
        result = prior.update(*margins, *facts, **sources.keywords(), **limits.keywords())
        report = outputs.describe(result, source.notes)
    table = None
    if outputs.output:
        table = source.table.with_column(pl.Series(weight_column, result.weights))
    return outputs.deliver(result, report, table)
