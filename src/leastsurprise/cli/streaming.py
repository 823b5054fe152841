"""``update`` for data that is too large to load: when to stream it, and where."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter

from leastsurprise.cli.options import DataFile
from leastsurprise.cli.results import Extras, Outputs
from leastsurprise.errors import InputError, require
from leastsurprise.facts.margins import Margins
from leastsurprise.files.formats import STREAMED
from leastsurprise.files.stream_paths import files_named, is_pattern, loaded_bytes

LARGE_DATA = Group("Large data", sort_key=8)

LARGE_BYTES, HUGE_BYTES = 1e9, 8e9  # once loaded: worth streaming; not to be loaded unasked
_CONNECT_SECONDS = 10


@Parameter(name="*", group=LARGE_DATA)
@dataclass(frozen=True)
class Streaming:
    """Whether the data is read a piece at a time, and by whom."""

    stream: Literal["auto", "always", "never"] = "auto"
    "Read Parquet or CSV a piece at a time. By default, large files and quoted globs are."

    scheduler: Annotated[str | None, Parameter(metavar="ADDRESS")] = None
    "Solve on this Dask cluster, whose workers can open the data under the same paths."

    def chosen(self, data: Path, file: DataFile, outputs: Outputs, whole: Sequence[str]) -> bool:
        """Tell whether to stream. `whole` names the flags in use that need all rows in memory."""
        demand = self._demand(data)
        if self.stream == "never":
            if demand:
                raise InputError(f"{demand} needs streaming, so leave out --stream never.")
            return False
        obstacles = [*whole, *_obstacles(files_named(data)[0], file, outputs)]
        if demand and obstacles:
            raise InputError(
                f"{demand} streams the data, but {obstacles[0]} needs all rows in memory. "
                "Leave one of them out."
            )
        size = 0 if demand else loaded_bytes(data)
        if obstacles and size >= HUGE_BYTES:
            raise InputError(
                f"{obstacles[0]} needs all rows in memory, and {data} would take about "
                f"{size / 1e9:.0f} GB. Leave it out, or load the file with --stream never."
            )
        return bool(demand) or (size >= LARGE_BYTES and not obstacles)

    def _demand(self, data: Path) -> str | None:
        """What the user typed that rules out loading the data."""
        if self.scheduler:
            return "--scheduler"
        if is_pattern(data):
            return f"The glob {data}"
        return "--stream always" if self.stream == "always" else None

    def update(
        self,
        data: Path,
        facts: Sequence[str | Margins],
        keywords: Mapping[str, Any],
        *,
        wanted: Sequence[str],
        weights: str | None,
        file: DataFile,
        outputs: Outputs,
        weight_column: str,
        notes: Sequence[str],
    ) -> str:
        """Weight the files, write every output or none, and return what to print.

        `wanted` names the columns that the facts, the weights and the outputs use.
        """
        from leastsurprise.distributions.lazy import LazyDiscrete
        from leastsurprise.files.streams import Stream

        stream = Stream.open(files_named(data), wanted, file.reading(), file.missing_codes())
        if outputs.output:
            stream.head.check_free(weight_column)
        with stream.explaining_errors(), self._cluster():
            readers = stream.readers(cluster=bool(self.scheduler))
            prior = LazyDiscrete(stream.rows(readers, cluster=bool(self.scheduler)), weights)
            result = prior.update(*facts, **keywords)
            report = outputs.describe(result, (*stream.notes(readers), *notes))
            write = partial(stream.write, weight_column, result.weigh, readers)
            writers = {outputs.output: write} if outputs.output else {}
            return outputs.deliver(result, report, None, Extras(writers=writers))

    @contextmanager
    def _cluster(self) -> Iterator[None]:
        if self.scheduler is None:
            yield
            return
        distributed = require("distributed", "dask")
        try:
            client = distributed.Client(
                self.scheduler, timeout=_CONNECT_SECONDS, set_as_default=False
            )
        except (OSError, ValueError) as error:
            raise InputError(f"--scheduler {self.scheduler}: {error}") from None
        with client, client.as_current():
            yield


def _obstacles(data: Path, file: DataFile, outputs: Outputs) -> Iterator[str]:
    for path in filter(None, (data, outputs.output)):
        if path.suffix.lower() not in STREAMED:
            yield f"the format of {path}"
    if file.skip_rows:
        yield "--skip-rows"
