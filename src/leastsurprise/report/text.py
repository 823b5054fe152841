"""The report as plain text, with nothing but the standard library so that it starts at once."""

import unicodedata
from collections.abc import Sequence

from leastsurprise.report import fragility, layout
from leastsurprise.report.summary import Profile, Summary, Table
from leastsurprise.report.wording import visible

_WIDEST = 60  # a longer cell gets a line to itself, so that it does not push its column aside
_MOST_LEVELS = 60
_MOST_OUTCOMES = 20


def render(summary: Summary) -> str:
    """Write the whole report."""
    title = visible(summary.title)
    figures = [(figure.name, figure.value) for figure in layout.figures(summary)]
    sheets = layout.sheets(summary, _MOST_LEVELS)
    sheets += [layout.sheet(_outcomes(each)) for each in summary.profiles if _is_short(each)]
    blocks = [
        [title, "=" * min(_width(title), _WIDEST)],
        [visible(summary.formula)] if summary.formula else [],
        _aligned(figures, (False, False)),
        *map(_table, sheets),
        _bullets("Notes", summary.notes),
        _bullets("Warnings", fragility.warnings(summary)),  # last, where a terminal leaves the eye
    ]
    return "\n\n".join("\n".join(lines) for lines in blocks if lines)


def _is_short(profile: Profile) -> bool:
    return isinstance(profile.positions, tuple) and len(profile.positions) <= _MOST_OUTCOMES


def _outcomes(profile: Profile) -> Table:
    before = [None] * len(profile.after) if profile.before is None else profile.before.tolist()
    rows = tuple(zip(profile.positions, before, profile.after.tolist()))
    return Table(f"Distribution of {profile.name}", (profile.name, "Before", "After"), rows)


def _table(sheet: layout.Sheet) -> list[str]:
    lines = [*_aligned([sheet.columns, *sheet.rows], sheet.numeric), sheet.caption]
    return [sheet.title, *(f"  {line}" for line in lines if line)]


def _bullets(title: str, items: Sequence[str]) -> list[str]:
    """Leave wrapping to the terminal, so that a label in a warning can be copied whole."""
    return [title, *(f"  - {visible(item)}" for item in items)] if items else []


def _aligned(rows: Sequence[Sequence[str]], numeric: Sequence[bool]) -> list[str]:
    widths = [
        max((width for width in map(_width, column) if width <= _WIDEST), default=0)
        for column in zip(*rows)
    ]
    lines = []
    for row in rows:
        line, indent = "", 0
        for cell, width, right in zip(row, widths, numeric):
            room = width - _width(cell)
            line += " " * room + cell if right else cell + " " * room
            indent += width + 2
            if room < 0:
                lines.append(line)
                line = " " * indent
            else:
                line += "  "
        if line.strip():
            lines.append(line.rstrip())
    return lines


def _width(text: str) -> int:
    """Count a terminal's cells: two for a wide character, none for a mark or a joiner."""
    if text.isascii():
        return len(text)
    return sum(
        2 if unicodedata.east_asian_width(character) in "WF" else 1
        for character in text
        if unicodedata.category(character) not in ("Mn", "Me", "Cf")
    )
