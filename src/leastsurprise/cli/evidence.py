"""The options that state a likelihood, as an expression in the language of facts."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated

import numpy as np
from cyclopts import Group, Parameter

from leastsurprise.cli.options import require_flag
from leastsurprise.errors import InputError
from leastsurprise.facts.binding import Binder
from leastsurprise.facts.columns import Columns
from leastsurprise.facts.expressions import evaluate
from leastsurprise.facts.likelihood import Likelihood
from leastsurprise.facts.parser import columns_in, parse
from leastsurprise.facts.source import Table
from leastsurprise.facts.tree import is_logical, names_in
from leastsurprise.solver.blocks import Floats

EVIDENCE = Group("Bayes' rule", sort_key=6)

LogLikelihood = Floats | Callable[[Floats], Floats]


@Parameter(name="*", group=EVIDENCE)
@dataclass(frozen=True)
class Evidence:
    """Likelihoods, and how far to trust them. Each number is given once for all, or once each."""

    log_likelihood: Annotated[list[str], Parameter(allow_leading_hyphen=True, metavar="EXPR")] = (
        field(default_factory=list)
    )
    'The log-likelihood of the data, such as "7*log(x) + 3*log(1 - x)". May be repeated.'

    gamma: list[float] = field(default_factory=list)
    "The power of the likelihood: 1 is Bayes' rule, and less discounts the data."

    budget: list[float] = field(default_factory=list)
    "Go toward --gamma only as far as keeps the KL divergence within this many nats."

    def __post_init__(self) -> None:
        require_flag("--log-likelihood", self.log_likelihood, vars(self))
        count = len(self.log_likelihood)
        for name, values in vars(self).items():
            if len(values) not in (0, 1, count):
                raise InputError(
                    f"--{name} is given {len(values)} times, and --log-likelihood {count}. "
                    "Give it once for all, or once for each."
                )

    def variables(self) -> list[str]:
        """Return the names that the likelihoods use."""
        return [name for text in self.log_likelihood for name in columns_in(text)]

    def of_rows(self, columns: Columns) -> list[Likelihood]:
        """Return the likelihoods, each as one value a row."""
        return self._likelihoods(lambda text: _on_rows(text, columns))

    def of_x(self) -> list[Likelihood]:
        """Return the likelihoods, each as a function of x."""
        return self._likelihoods(lambda text: lambda x: _on_rows(text, Columns(x)))

    def _likelihoods(self, compiled: Callable[[str], LogLikelihood]) -> list[Likelihood]:
        dials = {name: v for name, v in vars(self).items() if v and name != "log_likelihood"}
        return [
            Likelihood(compiled(text), name=text, **{k: v[i % len(v)] for k, v in dials.items()})
            for i, text in enumerate(self.log_likelihood)
        ]


@Parameter(name="*", group=EVIDENCE)
@dataclass(frozen=True)
class EvidenceOnDraws(Evidence):
    """Likelihoods for rows that may hold them already."""

    already: list[float] = field(default_factory=list)
    "Required with --log-likelihood: 0 if the rows are draws from the prior, 1 from the posterior."

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.log_likelihood and not self.already:
            raise InputError(
                "--log-likelihood needs --already, since the wrong guess tempers the wrong way. "
                "Write --already 0 if the rows are draws from the prior, and --already 1 if they "
                "are draws from the posterior, which hold the likelihood once."
            )


def _on_rows(text: str, columns: Columns) -> Floats:
    node = parse(text)
    if is_logical(node):
        raise InputError(
            f"The log-likelihood {text} is true or false. To rule out the rest, write log({text})."
        )
    bound = Binder(Table(columns)).number(node)
    values = evaluate(bound, columns).astype(np.float64, copy=False)
    for name in names_in(bound):
        if missing := np.count_nonzero(np.isnan(values) & columns.missing(name)):
            raise InputError(
                f"The log-likelihood needs {name!r}, which has {missing:,} missing value(s). "
                "Fill them in, or leave those rows out with --where."
            )
    return values
