"""Parquet and CSV files, one or many, read and written without ever being in memory."""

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
from leastsurprise.distributions.lazy.partitions import computed
from leastsurprise.errors import InputError, require
from leastsurprise.files.columns import MissingCodes, for_typed_format, interpret
from leastsurprise.files.formats import open_table
from leastsurprise.files.reading import Reading, explaining
from leastsurprise.files.stream_paths import PARQUET, TABBED
from leastsurprise.files.stream_types import Reader, expressions, settled_types
from leastsurprise.files.table import Dialect, Table
from leastsurprise.files.values import trimmed
from leastsurprise.solver.blocks import Floats

_HEAD_BYTES = 1 << 20
_HEAD_ROWS = 100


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
        head = _head(paths[0], wanted, reading)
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

    def cells(self) -> pl.LazyFrame:
        """Every column as the files hold it. Those of text files are text."""
        if self.head.dialect is None:
            return pl.scan_parquet(list(self.paths), glob=False)
        rows = self._scan(self.paths, self.head.first_row - 1)
        filled = pl.nth(0).str.strip_chars() != "", (~pl.selectors.first()).is_not_null()
        return rows.filter(pl.any_horizontal(filled))

    def dask_cells(self) -> Any:
        """The same rows, for a cluster whose workers can open the same paths."""
        dd = require("dask.dataframe", "dask")
        names = [str(path.absolute()) for path in self.paths]
        if self.head.dialect is None:
            return dd.read_parquet(names)
        rows = dd.read_csv(
            names,
            sep=self.head.dialect.delimiter,
            header=None,
            names=list(self.head.headings),
            skiprows=self.head.first_row - 1,
            dtype="string",
            keep_default_na=False,
            na_values=[""],
        )
        return rows.dropna(how="all")

    def readers(self, cells: Any) -> dict[str, Reader]:
        """How to read each used column that is not ready as it is. For text, this takes a pass."""
        if self.head.dialect is None:
            meant = [name for name, codes in self.used.items() if codes]
            types = {name: self.head.cells[name].dtype for name in meant}
        else:
            types = settled_types(cells, list(self.used), partial(self._meaning, self.head.loose))
        return {
            name: Reader(partial(self._meaning, self.head.loose and dtype != pl.String), dtype)
            for name, dtype in types.items()
        }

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

        cells, needs = self.cells(), list(self.used) or self.head.cells.columns[:1]
        added = computed(needs, weights).alias(column)
        if path.suffix.lower() not in PARQUET:
            progress.advance(f"Writing {path.name}")
            self._write_text(cells.with_columns(added), path)
            return
        texts = list(self.head.headings) if self.head.dialect else []
        types = settled_types(cells, texts, self._stored)
        typed = {n: Reader(self._stored, kind) for n, kind in types.items() if kind != pl.String}
        progress.advance(f"Writing {path.name}")
        cells.with_columns(added, *expressions(typed)).sink_parquet(path)

    @contextmanager
    def explaining_errors(self, *others: type[Exception]) -> Iterator[None]:
        """Word the failures that only show in the middle of a file."""
        first, *rest = self.paths
        name = Path(f"{first} or a file after it") if rest else first
        with explaining("stream", name, pl.exceptions.PolarsError, *others):
            yield

    def _scan(self, paths: Sequence[Path], skipped: int) -> pl.LazyFrame:
        assert self.head.dialect is not None
        return pl.scan_csv(
            list(paths),
            glob=False,
            has_header=False,
            separator=self.head.dialect.delimiter,
            skip_rows=skipped,
            schema=dict.fromkeys(self.head.headings, pl.String),
        )

    def _check_text(self) -> None:
        """Refuse what the streaming parser would misread, and files whose headers differ."""
        assert self.head.dialect is not None
        first, expected = self.paths[0], self.head.cells.head(_HEAD_ROWS)
        plain = self.head.dialect.encoding.startswith("utf-8")
        with self.explaining_errors():
            start = self.cells().select(pl.selectors.by_name(expected.columns)).head(len(expected))
            if not (plain and _blanked(start.collect()).equals(_blanked(expected))):
                raise InputError(
                    f"{first} cannot be streamed, which takes UTF-8 text with standard quoting. "
                    "Convert it, or load it whole with --stream never."
                )
            headers = [self._scan([p], self.head.first_row - 2).head(1) for p in self.paths]
            for path, header in zip(self.paths, found := pl.collect_all(headers)):
                if not header.equals(found[0]):
                    raise InputError(f"{path} and {first} do not have the same header.")

    def _meaning(self, loose: bool, cells: pl.Series) -> pl.Series:
        """Some cells of a column as facts read them; as labels unless they are `loose`."""
        if self.head.loose and not loose:
            cells = trimmed(cells)
        table = replace(self.head, cells=cells.to_frame(), loose=loose)
        na = {cells.name: self.used[cells.name]}
        try:
            return interpret(table, [cells.name], na, {}, keep_codes=False).to_series()
        except InputError as error:  # a row's place in a batch would mislead
            raise InputError(re.sub(r"\brow \d+ of ", "", str(error))) from None

    def _stored(self, cells: pl.Series) -> pl.Series:
        """Some text cells of a column as a typed format should hold them."""
        return for_typed_format(replace(self.head, cells=cells.to_frame())).to_series()

    def _write_text(self, rows: pl.LazyFrame, path: Path) -> None:
        dialect, suffix = self.head.dialect or Dialect(), path.suffix.lower()
        commas = suffix == ".csv" and self.head.path.suffix.lower() in TABBED
        style: dict[str, Any] = {
            "include_header": False,
            "separator": "\t" if suffix in TABBED else "," if commas else dialect.delimiter,
            "line_terminator": dialect.line_end,
            "decimal_comma": self.head.decimal == ",",
        }
        header = pl.DataFrame({n: [self.head.heading(n) or None] for n in rows.collect_schema()})
        with path.open("wb") as file:
            file.write(header.write_csv(None, **style).encode(dialect.encoding))
            file.flush()
            rows.sink_csv(file, **style)


def _blanked(cells: pl.DataFrame) -> pl.DataFrame:
    return cells.fill_null("")


def _head(path: Path, wanted: Sequence[str], reading: Reading) -> Table:
    """Hand the start of a file to the reader of whole files."""
    with TemporaryDirectory() as folder, explaining("read", path, pl.exceptions.PolarsError):
        start = Path(folder, path.name)
        if path.suffix.lower() in PARQUET:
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
    if len(block) < _HEAD_BYTES:
        return block
    lines, quotes = block.splitlines(keepends=True), block.count(b'"')
    quotes -= lines.pop().count(b'"')
    while quotes % 2:
        quotes -= lines.pop().count(b'"')
    return b"".join(lines)
