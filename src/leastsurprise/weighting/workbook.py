"""Toplines as a formatted Excel workbook, in which numbers are numbers and labels are only text."""

from io import BytesIO
from itertools import groupby
from math import isnan
from typing import TYPE_CHECKING, Any

import xlsxwriter

from leastsurprise.errors import InputError
from leastsurprise.report.wording import MISSING

if TYPE_CHECKING:
    from leastsurprise.weighting.crosstabs import Crosstab, Toplines

_MOST_ROWS, _MOST_COLUMNS = 1_048_575, 16_383
_HEAD = {"bold": True, "font_color": "#FFFFFF", "bg_color": "#1F3A5F", "valign": "vcenter"}
_STYLES: dict[str, dict[str, Any]] = {
    "head": _HEAD,
    "banner": _HEAD | {"align": "center", "text_wrap": True, "left": 1, "left_color": "#FFFFFF"},
    "question": {"bold": True, "bg_color": "#DCE6F2"},
    "answer": {"indent": 1, "text_wrap": True},
    "note": {"italic": True, "font_color": "#595959"},
    "share": {"num_format": "0.0%", "align": "right"},
    "margin": {"num_format": '"±"0.0%', "align": "right"},
    "base": {"num_format": "#,##0", "align": "right", "font_color": "#595959"},
    "rule": {"top": 1, "top_color": "#BFBFBF"},
    "edge": {"left": 1, "left_color": "#BFBFBF"},
    "small": {"italic": True, "bg_color": "#FFF4D6"},
    "starred": {"num_format": '#,##0"*"'},
}
_DATA_STYLES = [(), (), (), (), ("share",), ("base",), ("base",), ("share",)]


class _Sheet:
    """A worksheet whose cells take any mix of the named styles."""

    def __init__(self, book: Any, name: str) -> None:
        self._book, self.page = book, book.add_worksheet(name)
        self._formats: dict[tuple[str, ...], Any] = {}

    def style(self, *names: str) -> Any:
        if names not in self._formats:
            merged = {key: value for name in names for key, value in _STYLES[name].items()}
            self._formats[names] = self._book.add_format(merged)
        return self._formats[names]

    def put(self, row: int, column: int, value: str | float | None, *styles: str) -> None:
        style = self.style(*styles)
        if value is None:
            self.page.write_blank(row, column, None, style)
        elif not isinstance(value, str):
            self.page.write_number(row, column, value, style)
        elif value.startswith("<r>"):  # XlsxWriter would take it for markup
            self.page.write_rich_string(row, column, value[:1], value[1:2], value[2:], style)
        else:
            self.page.write_string(row, column, value, style)


def workbook(toplines: "Toplines") -> bytes:
    """The file's content."""
    columns = len(toplines.subgroups)
    rows = columns * sum(len(crosstab.answers) for crosstab in toplines.crosstabs)
    if rows > _MOST_ROWS or columns > _MOST_COLUMNS:
        raise InputError(
            f"{rows:,} shares in {columns:,} subgroups do not fit a worksheet. Split the questions "
            "among several workbooks, or use to_frame()."
        )
    content = BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        _crosstabs(_Sheet(book, "Toplines"), toplines, "share")
        _crosstabs(_Sheet(book, "Margins of error"), toplines, "margin")
        _data(_Sheet(book, "Data"), toplines)
    return content.getvalue()


def _crosstabs(sheet: _Sheet, toplines: "Toplines", figure: str) -> None:
    edges, row = _banner(sheet, toplines), 2
    for crosstab in toplines.crosstabs:
        row = _question(sheet, row, toplines, crosstab, figure, edges) + 1
    for offset, note in enumerate(toplines.notes):
        sheet.put(row + offset, 0, note, "note")
    stubs = [text for each in toplines.crosstabs for text in (each.question, *each.answers)]
    page = sheet.page
    page.set_column(0, 0, min(max(18, 3 + max(map(len, stubs))), 50))
    page.freeze_panes(2, 1)
    page.hide_gridlines(2)
    page.set_landscape()
    page.repeat_rows(0, 1)
    page.repeat_columns(0)
    page.fit_to_pages(1 + len(toplines.subgroups) // 16, 0)


def _banner(sheet: _Sheet, toplines: "Toplines") -> set[int]:
    """Write the two heading rows, and return the columns at which a variable starts."""
    sheet.put(0, 0, sheet.page.name, "head")
    sheet.put(1, 0, None, "head")
    starts = set()
    for by, members in groupby(enumerate(toplines.subgroups, 1), lambda pair: pair[1].by):
        labels = {column: "Total" if by is None else each.group for column, each in members}
        first, last = min(labels), max(labels)
        if last > first:
            sheet.page.merge_range(0, first, 0, last, "", sheet.style("banner"))
        sheet.put(0, first, by, "banner")
        for column, label in labels.items():
            sheet.put(1, column, label, "banner")
            sheet.page.set_column(column, column, min(max(10, len(label or "") + 2), 18))
        starts.add(first)
    return starts


def _question(
    sheet: _Sheet,
    top: int,
    toplines: "Toplines",
    crosstab: "Crosstab",
    figure: str,
    edges: set[int],
) -> int:
    """Write one question's block, and return the row below it."""
    figures = crosstab.shares if figure == "share" else crosstab.margins_of_error
    foot = top + 1 + len(crosstab.answers)
    sheet.put(top, 0, crosstab.question, "question")
    for row, answer in enumerate(crosstab.answers, top + 1):
        sheet.put(row, 0, answer, "answer")
    sheet.put(foot, 0, "Base", "answer", "note", "rule")
    sheet.put(foot + 1, 0, "Effective base", "answer", "note")
    for place, small in enumerate(toplines.small(crosstab)):
        column = place + 1
        marks = ["edge"] * (column in edges) + ["small"] * bool(small)
        sheet.put(top, column, None, "question")
        for row, value in enumerate(figures[:, place].tolist(), top + 1):
            sheet.put(row, column, MISSING if isnan(value) else value, figure, *marks)
        sheet.put(foot, column, int(crosstab.base[place]), "base", "rule", *marks)
        marks += ["starred"] * bool(small)
        sheet.put(foot + 1, column, float(crosstab.effective_base[place]), "base", *marks)
    if not crosstab.caption:
        return foot + 2
    sheet.put(foot + 2, 0, crosstab.caption, "note")
    return foot + 3


def _data(sheet: _Sheet, toplines: "Toplines") -> None:
    for column, name in enumerate(toplines.FIELDS):
        sheet.put(0, column, name, "head")
    row = 0
    for row, record in enumerate(toplines.records(), 1):
        for column, (value, styles) in enumerate(zip(record, _DATA_STYLES)):
            sheet.put(row, column, value, *styles)
    sheet.page.set_column(0, len(toplines.FIELDS) - 1, 18)
    sheet.page.freeze_panes(1, 0)
    sheet.page.autofilter(0, 0, row, len(toplines.FIELDS) - 1)
