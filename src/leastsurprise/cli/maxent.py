"""The command ``maxent``: facts about x in, its maximum-entropy distribution out."""

# ruff: noqa: B008  (a group of options is frozen, and cyclopts needs it to have a default)

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

import leastsurprise as ls
from leastsurprise.cli.options import Facts
from leastsurprise.cli.results import Outputs
from leastsurprise.cli.support import Interval, parse_support

if TYPE_CHECKING:
    from leastsurprise.files.table import Table


def maxent(
    values: Annotated[str, Parameter(allow_leading_hyphen=True)],
    fact: list[str] | None = None,
    *,
    sources: Facts = Facts(),
    outputs: Outputs = Outputs(),
) -> str:
    """Find the distribution of greatest entropy that meets the facts.

    Parameters
    ----------
    values
        What x can be: whole numbers (1..6), a list (1,2,5 or red,green) or an interval ("[0,inf)").
    fact
        Facts about x, each in quotes, such as "mean(x) = 4".
    """
    outputs.check(sources.files())
    support, facts = parse_support(values), sources.texts(fact)
    if isinstance(support, Interval):
        if outputs.output:
            raise ls.InputError("A density has no rows for -o. Use --plot, --report or --stat.")
        prior = ls.Continuous(support=(support.low, support.high))
        density = prior.update(*facts, **sources.keywords())
        return outputs.deliver(density, outputs.describe(density), None)
    result = ls.Discrete(support).update(*facts, **sources.keywords())
    table = _table(outputs.output, support, result) if outputs.output else None
    return outputs.deliver(result, outputs.describe(result), table)


def _table(path: Path, outcomes: Sequence[object], result: "ls.Discrete") -> "Table":
    import polars as pl

    from leastsurprise.files.table import Table

    x = pl.Series("x", outcomes, strict=False)
    return Table(path, x.to_frame().with_columns(probability=result.probabilities))
