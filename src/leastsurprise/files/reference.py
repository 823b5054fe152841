"""A reference sample, whose shares and statistics become the facts for another file."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from math import isfinite
from pathlib import Path

import polars as pl

from leastsurprise.distributions.discrete import Discrete
from leastsurprise.errors import InputError, listing
from leastsurprise.facts.labels import fold
from leastsurprise.facts.margins import Margins
from leastsurprise.files.columns import MissingCodes, labelled
from leastsurprise.files.data import Data, Uses, names_meant
from leastsurprise.files.formats import open_table
from leastsurprise.files.reading import Reading
from leastsurprise.files.table import Table
from leastsurprise.files.values import looks_numeric

_NO_WEIGHTS = "none"
_WEIGHT_LIKE = re.compile(r"(?i)weight|wgt|gewicht|(?<![a-z])(?:wt|pw)|wt$")
_MOST_LEVELS = 60  # of a column that is matched without being named; the states of the US fit
_GLANCE_ROWS = 200


@dataclass(frozen=True)
class Reference:
    """A sample to resemble.

    Attributes
    ----------
    matched : sequence of str
        Columns, joint margins ("sex*region") and statistics. If none, the columns in common.
    """

    table: Table
    matched: Sequence[str]
    weights: str | None
    na: MissingCodes

    @classmethod
    def open(
        cls,
        path: Path,
        matched: Sequence[str],
        weights: str | None,
        reading: Reading,
        na: MissingCodes,
    ) -> "Reference":
        """Read the file. The data's codes for no answer hold for its columns of the same names."""
        table = open_table(path, _names([*matched, *filter(None, [weights])]), reading)
        return cls(table, matched, weights, {name: na[name] for name in na if table.column(name)})

    def names(self) -> list[str]:
        """Return the columns that the data is asked for."""
        return _names(self.matched)

    def facts_for(
        self, data: Table, prior_weights: str | None
    ) -> tuple[list[str | Margins], tuple[str, ...]]:
        """Return the facts that make the data resemble this sample, and notes on their origin."""
        weights = self._weights(prior_weights)
        matched = self.matched or self._common(data, [weights, prior_weights])
        sample = Data.of(self.table, Uses(_names([*matched, *filter(None, [weights])])), self.na)
        if not self.matched:
            _refuse_measurements(sample, matched)
        try:
            with sample.locating_errors():
                facts = [self._fact(text, sample, data, weights) for text in matched]
        except InputError as error:
            raise InputError(f"--like {self.table.path}: {error}") from error
        origin = f"the {sample.frame.height:,} rows of {self.table.path.name}"
        origin += f", weighted by {weights}" if weights else ""
        return facts, (*sample.notes, f"The targets for {', '.join(matched)} are from {origin}.")

    @contextmanager
    def owning_targets(self) -> Iterator[None]:
        """Say where a margin's levels came from, since the user never wrote them down."""
        try:
            yield
        except InputError as error:
            if "The margin for" not in str(error):
                raise
            raise InputError(
                f"{error}\nWith --like, a column needs the same levels in the data as in "
                f"{self.table.path}. Recode it, or choose others with --like-columns."
            ) from error

    def _weights(self, prior_weights: str | None) -> str | None:
        """Passing over a reference's weights gives wrong targets, and so does guessing them."""
        if self.weights is not None:
            unweighted = fold(self.weights) == _NO_WEIGHTS and not self.table.column(self.weights)
            return None if unweighted else self.weights
        matched = set(map(fold, self.names()))
        for name in self.table.cells.columns:
            suspect = _WEIGHT_LIKE.search(name) or fold(name) == fold(prior_weights)
            if suspect and fold(name) not in matched:
                raise InputError(
                    f"{self.table.path} has a column {name!r}. If that holds its weights, add "
                    f"--like-weights {name}. If all rows count equally, add --like-weights none."
                )
        return None

    def _common(self, data: Table, weights: Sequence[str | None]) -> list[str]:
        names, spared = self.table.cells.columns, set(map(fold, weights))
        unnamed = {name for name in names if not self.table.heading(name).strip()}
        common = [n for n in names if data.column(n) and fold(n) not in spared and n not in unnamed]
        if not common:
            raise InputError(
                f"{self.table.path} has the columns {listing(names)}, and {data.path} has none of "
                "them. Give the columns to match the same names in both."
            )
        return common

    def _fact(self, text: str, sample: Data, data: Table, weights: str | None) -> str | Margins:
        named = self.table.column(text) is not None
        if not named and "(" in text:
            value = Discrete(sample.frame, weights, sample.value_labels).stat(text, "ignore")
            if not isfinite(value):
                raise InputError(f"{text} is {value}.")
            return f"{text} = {value!r}"
        names = tuple(map(sample.columns.resolve, [text] if named else text.split("*")))
        frame = sample.frame.with_columns(
            labelled(sample.frame[name], sample.value_labels[name])
            for name in names
            if name in sample.value_labels and not _holds_bare_codes(data, name)
        )
        return Margins.of(frame, [names if names[1:] else names[0]], weights)


def _names(texts: Sequence[str]) -> list[str]:
    return [*names_meant(texts), *(part for text in texts for part in text.split("*"))]


def _holds_bare_codes(data: Table, name: str) -> bool:
    """Otherwise levels go by their labels, since two files may number them differently."""
    column = data.column(name)
    if column is None or column in data.codebook.variable_value_labels:
        return False
    cells = data.cells[column].drop_nulls().head(_GLANCE_ROWS).cast(pl.String)
    return 2 * looks_numeric(cells).sum() > len(cells)


def _refuse_measurements(sample: Data, names: Sequence[str]) -> None:
    """An id or an income would be taken for a column of levels."""
    for name in names:
        count = sample.frame[name].drop_nulls().n_unique()
        if count > _MOST_LEVELS:
            raise InputError(
                f"Both files have the columns {listing(names)}, but {name!r} has {count:,} "
                f"different values in {sample.table.path}. Say what to match with --like-columns, "
                'which takes columns, and statistics such as "mean(age)".'
            )
