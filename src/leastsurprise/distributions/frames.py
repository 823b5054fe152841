"""Tell what kind of frame the caller gave, and hand rows back in that kind."""

from typing import Any

import numpy as np

from leastsurprise.errors import InputError
from leastsurprise.facts.columns import Columns
from leastsurprise.solver.blocks import Floats, Ints


def check_free(name: str, taken: list[str]) -> None:
    if name in taken:
        raise InputError(
            f"The data already has a column named {name!r}. Name the new one otherwise, as in "
            'to_frame("new_weight").'
        )


def with_weights(columns: Columns, name: str, weights: Floats) -> Any:
    """The rows as they were, plus a column. A sequence or a dict becomes a Polars frame."""
    import narwhals as nw

    check_free(name, columns.names)
    frame = nw.from_native(_frame(columns), eager_only=True)
    added = nw.new_series(name, weights.copy(), backend=frame.implementation)
    return frame.with_columns(added).to_native()


def is_lazy(frame: Any) -> bool:
    """Whether this is a Polars LazyFrame or a Dask DataFrame, without importing either."""
    kinds = {(kind.__module__.partition(".")[0], kind.__name__) for kind in type(frame).__mro__}
    return not kinds.isdisjoint({("polars", "LazyFrame"), ("dask", "DataFrame")})


def is_sequence(columns: Columns) -> bool:
    """Whether the data is a bare list of outcomes rather than a table."""
    return columns.frame is None and list(columns.variables) == ["x"]


def taken(columns: Columns, rows: Ints) -> Any:
    """Some rows: an array if the outcomes were a sequence, else a frame."""
    if is_sequence(columns):
        given = columns.variables["x"]
        return (given if isinstance(given, np.ndarray) else columns.array("x"))[rows]
    import narwhals as nw

    return nw.from_native(_frame(columns), eager_only=True)[rows].to_native()


def _frame(columns: Columns) -> Any:
    if columns.frame is not None:
        return columns.frame
    import polars as pl

    return pl.DataFrame({name: columns.series(name) for name in columns.names})
