"""`Toplines`: tabulated answers, as text, a page, a frame or a workbook."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from math import isnan
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from leastsurprise.errors import InputError
from leastsurprise.report.report import Report
from leastsurprise.report.summary import Summary, Table
from leastsurprise.report.wording import MISSING, counted
from leastsurprise.solver.blocks import Floats, Ints

_LINE = 96  # characters; further subgroups go in another table
_CELL = len("50.0% ±10.0")


class Subgroup(NamedTuple):
    """The rows whose column `by` has the value `group`; all rows, if both are None."""

    by: str | None
    group: str | None


@dataclass(frozen=True, eq=False)
class Crosstab:
    """One question.

    Attributes
    ----------
    shares, margins_of_error : array
        Answers × subgroups; NaN where nobody in the subgroup answered.
    base, effective_base : array
        By subgroup: how many rows with weight answered, and Kish's effective number of them.
    unanswered : int
        How many rows with weight are left out of the base.
    """

    question: str
    answers: tuple[str, ...]
    shares: Floats
    margins_of_error: Floats
    base: Ints
    effective_base: Floats
    unanswered: int

    def __post_init__(self) -> None:
        for array in (self.shares, self.margins_of_error, self.base, self.effective_base):
            array.flags.writeable = False

    @property
    def caption(self) -> str:
        rows = counted(self.unanswered, "row")
        return f"Left out: {rows} with no answer." if self.unanswered else ""


@dataclass(frozen=True, eq=False, repr=False)
class Toplines:
    """What `toplines` returns. It prints as text, and shows as a page in notebooks."""

    FIELDS: ClassVar = (
        *("question", "answer", "by", "group"),
        *("share", "base", "effective_base", "margin_of_error"),
    )

    crosstabs: tuple[Crosstab, ...]
    subgroups: tuple[Subgroup, ...]  # the first is all rows
    level: float
    designed: bool  # whether the margins of error come from a design
    small_base: float
    _like: Any = None  # the caller's frame

    @property
    def notes(self) -> tuple[str, ...]:
        """How to read the tables."""
        origin = (
            "account for the design and the weighting"
            if self.designed
            else "are those of a simple random sample as large as the effective base"
        )
        notes = [f"Margins of error (±) are in points at {100 * self.level:g}%, and {origin}."]
        if any(self.small(crosstab).any() for crosstab in self.crosstabs):
            notes.append(f"* marks an effective base under {self.small_base:g}: read it with care.")
        return tuple(notes)

    def small(self, crosstab: Crosstab) -> Any:
        """Which subgroups have a small base for this question."""
        return crosstab.effective_base.round(6) < self.small_base

    def to_frame(self) -> Any:
        """One row for each question, answer and subgroup, in the caller's kind of frame.

        The columns are question, answer, by, group, share, base, effective_base and
        margin_of_error. The rows for the whole sample have no `by` and no `group`.
        """
        import narwhals as nw

        kinds = [*[nw.String()] * 4, nw.Float64(), nw.Int64(), nw.Float64(), nw.Float64()]
        schema = dict(zip(self.FIELDS, kinds))
        backend = "polars" if self._like is None else nw.from_native(self._like).implementation
        cells = dict(zip(schema, map(list, zip(*self.records()))))
        return nw.from_dict(cells, schema, backend=backend).to_native()  # type: ignore[arg-type]

    def records(self) -> Iterator[tuple[Any, ...]]:
        """The rows of `to_frame`, with None for what does not exist."""
        for table in self.crosstabs:
            bases = list(zip(table.base.tolist(), table.effective_base.tolist()))
            rows = zip(table.answers, table.shares.tolist(), table.margins_of_error.tolist())
            for answer, shares, margins in rows:
                for subgroup, share, base, margin in zip(self.subgroups, shares, bases, margins):
                    yield table.question, answer, *subgroup, _known(share), *base, _known(margin)

    def tables(self) -> tuple[Table, ...]:
        """For a report: ``result.report().with_tables(*toplines.tables())``."""
        *tables, last = self._all_tables()
        return (*tables, replace(last, caption=" ".join([last.caption, *self.notes]).strip()))

    def _all_tables(self) -> tuple[Table, ...]:
        return tuple(table for crosstab in self.crosstabs for table in self._tables(crosstab))

    def _tables(self, crosstab: Crosstab) -> Iterator[Table]:
        stubs = (*crosstab.answers, "Base", "Effective base")
        columns = [self._column(crosstab, place) for place in range(len(self.subgroups))]
        room = _LINE - min(max(map(len, stubs)), _LINE // 2)
        widths = [max(len(column[0]), _CELL) + 2 for column in columns]
        for count, places in enumerate(_panels(self.subgroups, widths, room)):
            heads, *cells = zip(*(columns[place] for place in places))
            yield Table(
                crosstab.question + (" (continued)" if count else ""),
                ("", *heads),
                tuple((stub, *row) for stub, row in zip(stubs, cells)),
                "" if count else crosstab.caption,
            )

    def _column(self, crosstab: Crosstab, place: int) -> list[str]:
        by, group = self.subgroups[place]
        mark = "*" if self.small(crosstab)[place] else ""
        pairs = zip(crosstab.shares[:, place], crosstab.margins_of_error[:, place])
        return [
            ("Total" if by is None else f"{by}: {group}") + mark,
            *(_cell(share, margin) for share, margin in pairs),
            f"{crosstab.base[place]:,}",
            f"{crosstab.effective_base[place]:,.0f}{mark}",
        ]

    def report(self) -> Report:
        """The tables as a report of their own, which has `to_html()`."""
        return Report(Summary("Toplines", notes=self.notes, tables=self._all_tables()))

    def to_excel(self, path: str | PathLike[str]) -> None:
        """Write a formatted workbook: the shares, their margins of error, and `to_frame`'s rows."""
        from leastsurprise.weighting.workbook import workbook

        if Path(path).suffix.lower() != ".xlsx":
            raise InputError(f"A workbook's name must end in .xlsx, and {path} does not.")
        content = workbook(self)
        try:
            Path(path).write_bytes(content)
        except OSError as error:
            raise InputError(f"Cannot write {path}: {error.strerror}.") from None

    def __repr__(self) -> str:
        return repr(self.report())

    def _repr_html_(self) -> str:
        return self.report()._repr_html_()


def _known(value: float) -> float | None:
    return None if isnan(value) else value


def _cell(share: float, margin: float) -> str:
    if isnan(share):
        return MISSING
    error = f"±{MISSING}" if isnan(margin) else f"±{100 * margin:.1f}"
    return f"{share:.1%} {error:>5}"


def _panels(subgroups: Sequence[Subgroup], widths: list[int], room: int) -> list[list[int]]:
    """Fill lines with the subgroups, and split a variable only if it needs more than a line."""
    panels: list[list[int]] = [[]]
    for _, members in groupby(range(len(subgroups)), lambda place: subgroups[place].by):
        places = list(members)
        whole = sum(widths[place] for place in places)
        for piece in [places] if whole <= room else [[place] for place in places]:
            if panels[-1] and sum(widths[place] for place in (*panels[-1], *piece)) > room:
                panels.append([])
            panels[-1] += piece
    return panels
