"""The command ``update``: a data file and facts in, the same rows with weights out."""

# ruff: noqa: B008  (a group of options is frozen, and cyclopts needs it to have a default)

from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import leastsurprise as ls
from leastsurprise import progress
from leastsurprise.cli.evidence import EvidenceOnDraws
from leastsurprise.cli.options import (
    DataFile,
    Facts,
    Limits,
    PriorWeights,
    WeightColumn,
    flags,
    require_flag,
)
from leastsurprise.cli.results import Outputs
from leastsurprise.cli.sampling import Sampling
from leastsurprise.cli.streaming import Streaming
from leastsurprise.cli.tabulating import Tabulating
from leastsurprise.cli.targets import Targets
from leastsurprise.facts.margins import Margins
from leastsurprise.facts.parser import columns_in
from leastsurprise.files.data import Data, Uses
from leastsurprise.files.formats import is_workbook, open_table
from leastsurprise.files.reference import Reference
from leastsurprise.files.stream_paths import files_named
from leastsurprise.files.table import Table


def update(
    data: Path,
    fact: list[str] | None = None,
    *,
    targets: Targets = Targets(),
    sources: Facts = Facts(),
    evidence: EvidenceOnDraws = EvidenceOnDraws(),
    weights: PriorWeights = None,
    limits: Limits = Limits(),
    outputs: Outputs = Outputs(),
    weight_column: WeightColumn = "weight",
    sampling: Sampling = Sampling(),
    tabulating: Tabulating = Tabulating(),
    file: DataFile = DataFile(),
    streaming: Streaming = Streaming(),
) -> str:
    """Weight the rows of a file so that the facts hold.

    Parameters
    ----------
    data
        A CSV, TSV, Excel, Parquet, SPSS or Stata file, or a quoted glob of CSV or Parquet files.
    fact
        Facts about its columns, each in quotes, such as "mean(age) = 47.2".
    """
    inputs = [data, *targets.files(), *sources.files()]
    outputs.check(inputs)
    tabulating.check(inputs, outputs.output)
    require_flag("-o", outputs.output, {"export_replicates": sampling.export_replicates})
    targets, file = _with_sheet_placed(data, targets, file)
    job = _Job(
        (*targets.read_margins(), *sources.texts(fact)),
        targets.reference(file.missing_codes()),
        sources.keywords() | limits.keywords(),
        evidence,
        weights,
        weight_column,
        file,
        sampling,
        tabulating,
        outputs,
    )
    with job.reference.owning_targets() if job.reference else nullcontext():
        if streaming.chosen(data, file, outputs, job.flags_for_whole_data()):
            return job.streamed(data, streaming)
        return job.loaded(data)


def _with_sheet_placed(data: Path, targets: Targets, file: DataFile) -> tuple[Targets, DataFile]:
    """If the data have no sheets, --sheet can only mean the margins'."""
    if not targets.margins or targets.margins_file.sheet or is_workbook(data):
        return targets, file
    margins_file = replace(targets.margins_file, sheet=file.sheet)
    return replace(targets, margins_file=margins_file), replace(file, sheet=None)


@dataclass(frozen=True)
class _Job:
    """All that was asked, with the files of facts and targets read."""

    facts: tuple[str | Margins, ...]
    reference: Reference | None
    keywords: dict[str, Any]
    evidence: EvidenceOnDraws
    weights: str | None
    weight_column: str
    file: DataFile
    sampling: Sampling
    tabulating: Tabulating
    outputs: Outputs

    def __post_init__(self) -> None:
        known = self.facts, self.reference, self.keywords, self.evidence.log_likelihood
        shown = self.outputs.stat, self.tabulating.toplines, self.sampling.export_replicates
        if not any([*known, *shown]):
            raise ls.InputError('Give a fact such as "mean(age) = 47.2", or --margins or --facts.')

    def flags_for_whole_data(self) -> list[str]:
        """Return the flags in use that rule out streaming."""
        grouping = {name: self.keywords.get(name) for name in ("separately", "constant_within")}
        others = {"where": self.file.where, "toplines": self.tabulating.toplines}
        return flags(grouping | others | vars(self.evidence) | vars(self.sampling))

    def loaded(self, path: Path) -> str:
        """Weight the rows in memory, and return what to print."""
        table = open_table(path, self._uses().names(), self.file.reading())
        if self.outputs.output:
            table.check_free(self.weight_column)
        job, notes = self._with_reference(table)
        uses = job._uses(*self.sampling.variables(table.cells.columns))
        data = Data.of(table, uses, self.file.missing_codes())
        with data.locating_errors():
            return job._weighted(data, notes)

    def streamed(self, path: Path, streaming: Streaming) -> str:
        """Weight the rows a piece at a time, and return what to print."""
        from leastsurprise.files.streams import Stream

        job, notes = self, tuple[str, ...]()
        if self.reference:
            start = Stream.open(files_named(path), self._uses().names(), self.file.reading(), {})
            job, notes = self._with_reference(start.head)
        return streaming.update(
            path,
            job.facts,
            job.keywords,
            wanted=job._uses().names(),
            weights=job.weights,
            file=job.file,
            outputs=job.outputs,
            weight_column=job.weight_column,
            notes=notes,
        )

    def _with_reference(self, table: Table) -> "tuple[_Job, tuple[str, ...]]":
        """State the reference sample as facts, which takes a look at the data's columns."""
        if self.reference is None:
            return self, ()
        facts, notes = self.reference.facts_for(table, self.weights)
        return replace(self, facts=(*facts, *self.facts), reference=None), notes

    def _uses(self, *more: str) -> Uses:
        texts = (fact for fact in self.facts if isinstance(fact, str))
        variables = [
            *(name for text in texts for name in columns_in(text)),
            *filter(None, [self.weights]),
            *(self.reference.names() if self.reference else ()),
            *self.keywords.get("separately", ()),
            *self.evidence.variables(),
            *self.outputs.variables(),
            *more,
        ]
        margins = [fact for fact in self.facts if isinstance(fact, Margins)]
        keys = [*self.keywords.get("constant_within", ()), *self.sampling.keys()]
        shown = [*self.tabulating.toplines, *self.tabulating.by]
        return Uses(variables, margins, keys, shown, self.file.where)

    def _weighted(self, data: Data, notes: tuple[str, ...]) -> str:
        progress.advance("Weighting")
        prior = ls.Discrete(data.frame, self.weights, data.value_labels)
        result = prior.update(*self.facts, *self.evidence.of_rows(data.columns), **self.keywords)
        report = self.outputs.describe(result, (*data.notes, *notes))
        report = self.sampling.with_errors(report, result)
        added = {self.weight_column: result.weights}
        if self.sampling.export_replicates:
            replicates, scales = self.sampling.exported(result, self.weight_column)
            added, report = added | replicates, report.with_tables(scales)
        wordings = data.table.codebook.column_labels
        report, extras = self.tabulating.added_to(report, result, self.sampling, wordings)
        table = data.with_weights(added) if self.outputs.output else None
        return self.outputs.deliver(result, report, table, extras)
