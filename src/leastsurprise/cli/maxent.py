"""The command ``maxent``: facts about x in, its least surprising distribution out."""

# ruff: noqa: B008  (a group of options is frozen, and cyclopts needs it to have a default)

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

import leastsurprise as ls
from leastsurprise.cli.evidence import Evidence
from leastsurprise.cli.options import FACTS, Facts
from leastsurprise.cli.results import Outputs
from leastsurprise.cli.support import WHOLE_LINE, Interval, is_fact, is_family, parse_support
from leastsurprise.facts.columns import Columns

if TYPE_CHECKING:
    from leastsurprise.files.table import Table


def maxent(
    values: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    fact: list[str] | None = None,
    *,
    prior: Annotated[str | None, Parameter(group=FACTS)] = None,
    sources: Facts = Facts(),
    evidence: Evidence = Evidence(),
    outputs: Outputs = Outputs(),
) -> str:
    """Find the distribution of greatest entropy that meets the facts.

    Parameters
    ----------
    values
        What x can be: whole numbers (1..6), a list (1,2,5 or red,green) or an interval ("[0,inf)").
        With a continuous --prior, they may be left out.
    fact
        Facts about x, each in quotes, such as "mean(x) = 4".
    prior
        Stay nearest to this: a family of scipy.stats, such as "beta(2, 2)", or one weight for each
        of the values, such as 0.2,0.8. By default, flat.
    """
    outputs.check(sources.files())
    if prior is not None and values and is_fact(values):
        fact, values = [values, *(fact or [])], None
    support = WHOLE_LINE if values is None and is_family(prior) else parse_support(values or "")
    facts = sources.texts(fact)
    if isinstance(support, Interval):
        if outputs.output:
            raise ls.InputError("A density has no rows for -o. Use --plot, --report or --stat.")
        density = _density(support, prior).update(*facts, *evidence.of_x(), **sources.keywords())
        return outputs.deliver(density, outputs.describe(density), None)
    likelihoods = evidence.of_rows(Columns(support)) if evidence.log_likelihood else []
    result = _outcomes(support, prior).update(*facts, *likelihoods, **sources.keywords())
    table = _table(outputs.output, support, result) if outputs.output else None
    return outputs.deliver(result, outputs.describe(result), table)


def _density(interval: Interval, prior: str | None) -> "ls.Continuous":
    if prior is None:
        return ls.Continuous(support=tuple(interval))
    from leastsurprise.cli.priors import is_discrete, parse_prior

    if is_discrete(family := parse_prior(prior)):
        raise ls.InputError(f"--prior {prior} is of whole numbers. Give the values too, as 0..100.")
    return ls.Continuous(family, tuple(interval))


def _outcomes(outcomes: Sequence[Any], prior: str | None) -> "ls.Discrete":
    if prior is None:
        return ls.Discrete(outcomes)
    from leastsurprise.cli.priors import prior_on

    return prior_on(outcomes, prior)


def _table(path: Path, outcomes: Sequence[object], result: "ls.Discrete") -> "Table":
    import polars as pl

    from leastsurprise.files.table import Table

    x = pl.Series("x", outcomes, strict=False)
    return Table(path, x.to_frame().with_columns(probability=result.probabilities))
