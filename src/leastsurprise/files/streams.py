"""Parquet and CSV files, one or many, read and written without ever being in memory."""

import codecs
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from leastsurprise import progress
from leastsurprise.distributions.lazy.partitions import Unreadable, computed
from leastsurprise.errors import InputError
from leastsurprise.files.columns import (
    MissingCodes,
    for_typed_format,
    interpret,
    is_total,
    refuse_totals,
)
from leastsurprise.files.data import Data
from leastsurprise.files.delimited import write_like
from leastsurprise.files.formats import PARQUET, open_table
from leastsurprise.files.header import literal_name, plain_name
from leastsurprise.files.reading import Reading, explaining
from leastsurprise.files.stream_cluster import on_cluster
from leastsurprise.files.stream_paths import parquet_rows
from leastsurprise.files.stream_types import Reader, expressions, find_witnesses
from leastsurprise.files.table import Table
from leastsurprise.solver.blocks import Floats

_HEAD_BYTES, _TAIL_BYTES = 1 << 20, 1 << 16
_HEAD_ROWS = 100
_PLAIN_TEXT = (
    "Streaming takes UTF-8 text with standard quoting and no row longer than the header. "
    "Convert the file, or load it whole with --stream never."
)
_FILLED = pl.any_horizontal(pl.selectors.string().str.contains(r"\S"))


@dataclass(frozen=True)
class Stream:
    """Files with the same columns.

    Attributes
    ----------
    head : Table
        The first rows, as the reader of whole files sees them: header, delimiter and decimal mark.
    used : mapping
        The columns that are needed, each with its values that stand for no answer.
    """

    paths: Sequence[Path]
    head: Table
    used: MissingCodes

    @classmethod
    def open(
        cls, paths: Sequence[Path], wanted: Sequence[str], reading: Reading, na: MissingCodes
    ) -> "Stream":
        """Look at the start of the files, for facts that use the wanted names."""
        head = _head(paths, wanted, reading)
        interpret(head, (), na, {}, keep_codes=False)  # refuses a name that is no column
        used = {
            column: [code for key in na if head.column(key) == column for code in na[key]]
            for column in map(head.column, wanted)
            if column
        }
        stream = cls(paths, head, used)
        if head.dialect:
            stream._check_text()
        return stream

    def cells(
        self, source: list[Path] | bytes | None = None, has_header: bool = True
    ) -> pl.LazyFrame:
        """Every column as the files hold it, or as some of them or some of their lines do."""
        source = list(self.paths) if source is None else source
        if self.head.dialect is None:
            return pl.scan_parquet(source, glob=False).rename(literal_name)
        return self._scan(source, self.head.first_row - 1 if has_header else 0).filter(_FILLED)

    def rows(self, readers: Mapping[str, Reader], cluster: bool) -> Any:
        """The columns that are needed, converted, as a lazy Polars frame or a Dask one."""
        query = partial(_converted, self._needs, readers)
        return on_cluster(self, query) if cluster else query(self.cells())

    def readers(self, cluster: bool) -> dict[str, Reader]:
        """How to read each used column that is not ready as it is. For text, this takes a pass."""
        if self.head.dialect is None:
            coded = (name for name, codes in self.used.items() if codes)
            return {n: Reader.of(self._answers, self.head.cells[n].clear()) for n in coded}
        found = find_witnesses(self.rows({}, cluster), list(self.used), self._answers)
        readers = {name: Reader.of(self._meaning, cells) for name, cells in found.items()}
        for path in filter(_may_end_in_totals, self.paths):
            self._refuse_totals(path, readers)
        return readers

    def notes(self, readers: Mapping[str, Reader]) -> list[str]:
        """How the files were read, in the words for a loaded file."""
        found, bare = list(self.head.notes), replace(self.head, notes=())
        for name, read in readers.items():
            found += Data(bare, read(read.witnesses).to_frame(), (name,), bare).notes
        return found

    def write(
        self,
        column: str,
        weigh: Callable[[pl.DataFrame], Floats],
        readers: Mapping[str, Reader],
        path: Path,
    ) -> None:
        """Write the cells as they were, plus the weights that follow from their meaning."""

        def weights(cells: pl.DataFrame) -> Floats:
            return weigh(cells.with_columns(read(cells[name]) for name, read in readers.items()))

        cells, added = self.cells(), computed(self._needs, weights).alias(column)
        if path.suffix.lower() not in PARQUET:
            progress.advance(f"Writing {path.name}")
            write_like(self.head, cells.with_columns(added), path)
            return
        found = find_witnesses(cells, list(self.head.headings) if self.head.dialect else [])
        stored = {name: Reader.of(self._stored, witnesses) for name, witnesses in found.items()}
        typed = {name: read for name, read in stored.items() if read.dtype != pl.String}
        progress.advance(f"Writing {path.name}")
        cells.with_columns(added, *expressions(typed)).rename(plain_name).sink_parquet(path)

    @contextmanager
    def explaining_errors(self) -> Iterator[None]:
        """Word the failures that only show in the middle of a file."""
        try:
            yield
        except (Unreadable, pl.exceptions.PolarsError, OSError) as error:
            first, *rest = self.paths
            cause = str(error.__cause__ or error).partition("\n")[0].rstrip(".")
            raise InputError(
                f"Cannot stream {first}{' or a file after it' if rest else ''}: {cause}."
                + (f" {_PLAIN_TEXT}" if self.head.dialect else "")
            ) from error

    @property
    def _needs(self) -> list[str]:
        """The used columns; at least one, so that rows can be counted."""
        return list(self.used) or self.head.cells.columns[:1]

    def _scan(self, source: list[Path] | bytes, skipped: int) -> pl.LazyFrame:
        assert self.head.dialect is not None
        return pl.scan_csv(
            source,
            glob=False,
            has_header=False,
            separator=self.head.dialect.delimiter,
            skip_rows=skipped,
            schema=dict.fromkeys(self.head.headings, pl.String),
            missing_columns="insert",
            raise_if_empty=False,
        )

    def _check_text(self) -> None:
        """Refuse what the streaming parser would misread, and files whose headers differ."""
        assert self.head.dialect is not None
        first, expected = self.paths[0], self.head.cells.head(_HEAD_ROWS)
        plain = self.head.dialect.encoding.startswith("utf-8")
        with self.explaining_errors():
            start = self.cells().select(pl.selectors.by_name(expected.columns)).head(len(expected))
            if not (plain and start.collect().fill_null("").equals(expected.fill_null(""))):
                raise InputError(f"{first} cannot be streamed. {_PLAIN_TEXT}")
            headers = [self._scan([p], self.head.first_row - 2).head(1) for p in self.paths]
            for path, header in zip(self.paths, found := pl.collect_all(headers)):
                if not header.equals(found[0]):
                    raise InputError(f"{path} and {first} do not have the same header.")

    def _refuse_totals(self, path: Path, readers: Mapping[str, Reader]) -> None:
        """Check a file as if it were loaded, with the rows above the last added into one."""
        numeric = {name: read for name, read in readers.items() if read.dtype.is_numeric()}
        if not numeric:
            return
        place = max(self.head.headings, key=len) + "_"  # a name that no column has
        rows = self._scan([path], self.head.first_row - 1).with_row_index(place).filter(_FILLED)
        numbers = partial(_converted, list(numeric), numeric)
        ends, sums = pl.collect_all([rows.tail(3), numbers(rows).sum()], engine="streaming")
        last = numbers(ends.tail(1).lazy()).collect()
        table = replace(self.head, path=path, cells=ends.drop(place), kept=ends[place])
        refuse_totals(table, pl.concat([sums - last, last.clear(1), last]))

    def _answers(self, cells: pl.Series) -> pl.Series:
        """Some cells of a column, less those that stand for no answer."""
        return self._meaning(cells, loose=False)

    def _meaning(self, cells: pl.Series, loose: bool = True) -> pl.Series:
        """Some cells of a column as facts read them."""
        table = replace(self.head, cells=cells.to_frame(), loose=loose)
        na = {cells.name: self.used[cells.name]}
        try:
            return interpret(table, [cells.name], na, {}, keep_codes=False).to_series()
        except InputError as error:  # a row's place in a batch would mislead
            raise InputError(re.sub(r"\brow \d+ of ", "", str(error))) from None

    def _stored(self, cells: pl.Series) -> pl.Series:
        """Some text cells of a column as a typed format should hold them."""
        return for_typed_format(replace(self.head, cells=cells.to_frame())).to_series()


def _converted(
    names: Sequence[str], readers: Mapping[str, Reader], cells: pl.LazyFrame
) -> pl.LazyFrame:
    return cells.select(pl.selectors.by_name(names)).with_columns(expressions(readers))


def _may_end_in_totals(path: Path) -> bool:
    """Tell from its last bytes whether a text file is worth a pass to find out."""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - _TAIL_BYTES, 0))
        lines = file.read().decode(errors="replace").splitlines()
    last = next((line for line in reversed(lines) if re.search(r"\w", line)), "")
    return any(map(is_total, re.findall(r"\w+", last)))


def _head(paths: Sequence[Path], wanted: Sequence[str], reading: Reading) -> Table:
    """Hand the first rows to the reader of whole files, in a private temporary folder."""
    parquet = paths[0].suffix.lower() in PARQUET
    path = next(filter(parquet_rows, paths), paths[0]) if parquet else paths[0]
    with TemporaryDirectory() as folder, explaining("read", path, pl.exceptions.PolarsError):
        start = Path(folder, path.name)
        if parquet:
            pl.scan_parquet(path, glob=False).head(_HEAD_ROWS).sink_parquet(start)
        else:
            start.write_bytes(_first_records(path))
        try:
            return replace(open_table(start, wanted, reading), path=path)
        except InputError as error:
            raise InputError(str(error).replace(str(start), str(path))) from None


def _first_records(path: Path) -> bytes:
    """The start of a text file, up to a line end that is outside quotes."""
    with path.open("rb") as file:
        block = file.read(_HEAD_BYTES)
    if block.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InputError(f"{path} cannot be streamed. {_PLAIN_TEXT}")
    if len(block) < _HEAD_BYTES:
        return block
    lines, quotes = block.splitlines(keepends=True), block.count(b'"')
    quotes -= lines.pop().count(b'"')
    while quotes % 2:
        quotes -= lines.pop().count(b'"')
    return b"".join(lines)
