"""The object that `report()` returns: one summary, shown as text, a page or plain data."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from leastsurprise.report import data, fragility, text
from leastsurprise.report.summary import Summary, Table


@dataclass(frozen=True, repr=False, eq=False)
class Report:
    """An account of a result, which prints as text and shows as a page in notebooks.

    Attributes
    ----------
    summary : Summary
        The plain data from which it is drawn.

    Examples
    --------
    >>> report = Report(Summary("A die", kl=0.043253)).with_stats({"P(x = 6)": 0.2468})
    >>> print(report)
    A die
    =====
    <BLANKLINE>
    KL divergence  0.043253
    <BLANKLINE>
    Statistics
      Statistic   Value
      P(x = 6)   0.2468
    >>> report.to_dict()["stats"]
    {'P(x = 6)': 0.2468}
    """

    summary: Summary

    @property
    def warnings(self) -> tuple[str, ...]:
        """The reasons, in words, why the result is fragile though correct."""
        return fragility.warnings(self.summary)

    def __repr__(self) -> str:
        return text.render(self.summary)

    def _repr_html_(self) -> str:
        from leastsurprise.report import page

        return page.render(self.summary, standalone=False)

    def to_html(self) -> str:
        """Return one self-contained page, with no scripts or links. Save it as UTF-8."""
        from leastsurprise.report import page

        return page.render(self.summary, standalone=True)

    def to_dict(self) -> dict[str, Any]:
        """Return everything as data that strict JSON can hold, with None for what is not finite."""
        return data.render(self.summary)

    def with_stats(
        self,
        stats: Mapping[str, float],
        errors: Mapping[str, tuple[float, float, float]] | None = None,
    ) -> "Report":
        """Return a report that also shows these statistics.

        Parameters
        ----------
        stats : mapping
            Each statistic's value, by its text.
        errors : mapping, optional
            For any of them, the standard error and the two ends of the interval.
        """
        kept = {name: error for name, error in self.summary.errors.items() if name not in stats}
        merged = {**self.summary.stats, **stats}
        return Report(replace(self.summary, stats=merged, errors={**kept, **(errors or {})}))

    def with_tables(self, *tables: Table) -> "Report":
        """Return a report that also shows these tables."""
        return Report(replace(self.summary, tables=(*self.summary.tables, *tables)))

    def with_notes(self, *notes: str) -> "Report":
        """Return a report that also shows these notes."""
        return Report(replace(self.summary, notes=(*self.summary.notes, *notes)))

    def with_title(self, title: str) -> "Report":
        """Return a report under another heading, such as the name of the study."""
        return Report(replace(self.summary, title=title))
