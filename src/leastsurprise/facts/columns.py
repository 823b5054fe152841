"""Borrowed columns, from any kind of frame, as numbers or as codes.

Numeric arrays need only NumPy. Everything else goes through Polars, one column at a time.
"""

import copy
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from leastsurprise.errors import InputError, listing, suggestion
from leastsurprise.facts.encoding import encode, encode_together
from leastsurprise.facts.labels import Spellings, is_missing
from leastsurprise.solver.blocks import Flags, Floats, Ints
from leastsurprise.solver.threads import parallel_map

_FEW_ROWS, _MANY_ROWS = 6_000, 50_000
_LONGEST_RANGE = 100_000_000

Kind = Literal["number", "text", "time"]
ValueLabels = Mapping[str, Mapping[Any, str]]


class Factor(NamedTuple):
    """A column as indices into its values. A missing cell has the code len(values)."""

    codes: Ints
    values: Sequence[Any]


class Columns:
    """The variables of a sequence (named x), a dict, or a pandas, Polars or Arrow frame.

    Attributes
    ----------
    frame : object or None
        The caller's frame, if it was one.
    names : list of str
        A dict's array of several dimensions gives the names ``b[0]``, ``b[1]`` and so on.
    variables : dict
        What was given, by name, with such arrays whole.
    value_labels : mapping
        For a coded column, the label of each code.
    """

    def __init__(self, data: Any, value_labels: ValueLabels | None = None) -> None:
        self.frame, self.variables = _variables(data)
        # `read` leaves an SPSS or Stata file's labels on its frame.
        self.value_labels = value_labels or getattr(data, "__dict__", {}).get("value_labels", {})
        self._cells = dict(self.variables)
        for name, column in self.variables.items():
            if isinstance(column, np.ndarray) and column.ndim > 1:
                del self._cells[name]
                for index in np.ndindex(column.shape[1:]):
                    self._cells[f"{name}[{','.join(map(str, index))}]"] = column[:, *index]
        self.names = list(self._cells)
        lengths = {name: len(column) for name, column in self.variables.items()}
        if len(set(lengths.values())) > 1:
            raise InputError(f"The columns differ in length: {lengths}.")
        self.height = next(iter(lengths.values()), 0)
        self._series: dict[str, Any] = {}
        self._factors: dict[str, Factor] = {}
        self._guesses: dict[str, Factor] = {}

    def with_column(self, name: str, values: Floats) -> "Columns":
        """These columns and one more, which only the library's own facts use."""
        more = copy.copy(self)
        more._cells = {**self._cells, name: values}
        return more

    @cached_property
    def _spellings(self) -> Spellings:
        return Spellings(self.names)

    def resolve(self, name: object) -> str:
        """The data's spelling of a column's name."""
        if isinstance(name, str) and name in self._cells:
            return name
        if (index := self._spellings.find(name)) is not None:
            return self.names[index]
        hint = suggestion(name, self.names) or f" There are {listing(self.names)}."
        raise InputError(f"There is no column named {name!r}.{hint}")

    def series(self, name: str) -> Any:
        """A numeric NumPy array or a Polars series."""
        column = self._cells[name]
        if isinstance(column, np.ndarray) and column.dtype.kind in "fiub":
            return column
        if name not in self._series:
            self._series[name] = _converted(column, name)
        return self._series[name]

    def kind(self, name: str) -> Kind:
        column = self.series(name)
        if isinstance(column, np.ndarray):
            return "number"
        import polars as pl

        dtype = column.dtype.base_type()
        if dtype.is_numeric() or dtype in (pl.Boolean, pl.Null):
            return "number"
        return "time" if dtype in (pl.Date, pl.Datetime) else "text"

    def array(self, name: str) -> np.ndarray[Any, Any]:
        """The column as NumPy would hold it; missing numbers are NaN."""
        column = self.series(name)
        if isinstance(column, np.ndarray):
            return column
        if self.kind(name) == "number" and not column.dtype.is_float():
            exact = column.dtype.is_integer() or column.dtype.to_python() is bool
            column = column if exact and not column.null_count() else column.cast(float)
        return np.asarray(column.to_numpy())

    def numbers(self, name: str) -> Floats:
        """A column of numbers, or of times as microseconds since 1970."""
        if self.kind(name) == "time":
            import polars as pl

            column = self.series(name)
            return np.asarray(column.dt.epoch("us").cast(pl.Float64).to_numpy())
        if self.kind(name) == "text":
            examples = listing(self.factor(name).values, 3)
            raise InputError(f"The column {name!r} holds text ({examples}), not numbers.")
        return self.array(name).astype(np.float64, copy=False)

    def missing(self, name: str) -> Flags:
        if self.kind(name) == "number":
            return np.isnan(self.numbers(name))
        return np.asarray(self.series(name).is_null().to_numpy())

    def factor(self, name: str) -> Factor:
        """The column as codes, with exactly the values that occur, in order."""
        if name not in self._factors:
            if self.kind(name) == "number":
                values, codes = np.unique(self.array(name), return_inverse=True)
                self._factors[name] = Factor(codes, values[values == values].tolist())
            else:
                column = self.series(name)
                labels = column.drop_nulls().unique().sort().cast(str).to_list()
                self._factors[name] = Factor(encode(column, labels)[0], labels)
        return self._factors[name]

    def factors(self, expected: Mapping[str, Sequence[object]]) -> dict[str, Factor]:
        """Text columns as codes. Guessing their values saves a search: a column that holds only
        expected values gets the expected list, whether or not each occurs.
        """
        names = list(expected)
        if self.height <= _FEW_ROWS and not self._guesses:
            self._guess_together(expected)
        run = parallel_map if self.height > _MANY_ROWS else map
        return dict(zip(names, run(lambda name: self._guessed(name, expected[name]), names)))

    def _guess_together(self, expected: Mapping[str, Sequence[Any]]) -> None:
        plain = {
            name: list(labels)
            for name, labels in expected.items()
            if set(map(type, labels)) == {str} and _holds_strings(self.series(name))
        }
        if len(plain) > 2:
            codes = encode_together([*map(self.series, plain)], [*plain.values()])
            if codes is not None:
                self._guesses.update(zip(plain, map(Factor, codes, plain.values())))

    def _guessed(self, name: str, expected: Sequence[object]) -> Factor:
        labels = list(expected)
        if name in self._guesses and self._guesses[name].values == labels:
            return self._guesses[name]
        if name not in self._factors and all(isinstance(label, str) for label in labels):
            codes, complete = encode(self.series(name), labels)
            if complete:
                self._guesses[name] = Factor(codes, labels)
                return self._guesses[name]
        return self.factor(name)


def _variables(data: Any) -> tuple[Any, dict[str, Any]]:
    library = type(data).__module__.partition(".")[0]
    if library == "polars" and hasattr(data, "get_columns"):
        return data.clone(), {column.name: column for column in data.get_columns()}
    if hasattr(data, "collect_schema") or library == "dask":
        raise InputError("This needs the rows in memory. Collect the lazy frame first.")
    if isinstance(data, Mapping):
        return None, _by_name((name, _sequence(column, name)) for name, column in data.items())
    if hasattr(data, "columns"):
        import narwhals as nw

        try:
            frame = nw.from_native(data, eager_only=True)
        except (TypeError, ValueError) as error:
            raise InputError(f"This table cannot be used: {error}") from None
        # A shallow copy keeps the rows in this order if the caller sorts theirs in place.
        kept = data.copy(deep=False) if library == "pandas" else data
        return kept, _by_name((column.name, column) for column in frame.iter_columns())
    return None, {"x": _sequence(data, "The outcomes")}


def _by_name(columns: Iterable[tuple[object, Any]]) -> dict[str, Any]:
    named: dict[str, Any] = {}
    for name, column in columns:
        if str(name) in named:
            raise InputError(f"Two columns are named {str(name)!r}. Rename one.")
        named[str(name)] = column
    return named


def _sequence(values: Any, name: object) -> Any:
    if isinstance(values, str | bytes) or not hasattr(values, "__iter__"):
        raise InputError(
            f"{name} must be a sequence, a dict of columns or a data frame, not "
            f"{type(values).__name__}. To open a file, use read(path)."
        )
    if isinstance(values, range):
        if values[_LONGEST_RANGE:]:
            raise InputError(f"A range may have at most {_LONGEST_RANGE:,} outcomes.")
        return np.arange(values.start, values.stop, values.step)
    if isinstance(values, np.ma.MaskedArray):
        values = values.tolist()
    if isinstance(values, np.ndarray):
        return np.atleast_1d(values)
    if hasattr(values, "dtype") or hasattr(values, "to_pylist"):
        return values
    values = list(values)
    try:
        array = np.asarray(values) if values and not isinstance(values[0], str) else None
    except ValueError:
        raise InputError(f"{name} has items of different shapes.") from None
    return array if array is not None and array.dtype.kind in "fiub" else values


def _holds_strings(column: Any) -> bool:
    return not isinstance(column, np.ndarray) and column.dtype.base_type().__name__ == "String"


def _converted(column: Any, name: str) -> Any:
    if hasattr(type(column), "to_native"):
        column = column.to_native()
    if isinstance(dtype := getattr(column, "dtype", None), np.dtype) and dtype.kind in "fiub":
        return np.asarray(column)
    import polars as pl

    try:
        series = column if isinstance(column, pl.Series) else _series(column)
    except (TypeError, ValueError, OverflowError, pl.exceptions.PolarsError) as error:
        raise InputError(f"The column {name!r} cannot be read: {error}") from None
    dtype = series.dtype.base_type()
    if dtype in (pl.Int128, pl.UInt128):
        series = series.cast(pl.Float64)
    if dtype.is_nested() or dtype in (pl.Object, pl.Binary, pl.Duration):
        raise InputError(
            f"The column {name!r} holds {series.dtype}. Convert it to numbers, dates or text."
        )
    return series.alias("") if series.name.startswith("^") else series  # else read as a pattern


def _series(column: Any) -> Any:
    import polars as pl

    if isinstance(column, np.ndarray) and column.dtype.kind in "OU":
        column = column.tolist()
    if isinstance(column, np.ndarray) and column.dtype.kind == "M":
        column = column.astype("datetime64[us]")
    if hasattr(column, "factorize") and not _is_plain_to_polars(column.dtype):
        # pandas' objects and categories: convert each distinct value once.
        codes, distinct = column.factorize()
        return _series([*distinct.tolist(), None]).gather(codes % (len(distinct) + 1))
    try:
        series = pl.Series(column)
    except TypeError:  # mixed types, or NaN as the missing label
        series = None
    if series is None or series.dtype.is_object():
        return pl.Series([_plain(value) for value in column], strict=False)
    return series


def _is_plain_to_polars(dtype: Any) -> bool:
    return bool(dtype.kind in "Mmf" or getattr(dtype, "storage", None) == "pyarrow")


def _plain(value: object) -> object:
    """None for each library's way of saying "missing", and text for unknown objects."""
    if isinstance(value, np.generic):
        value = value.item()
    if is_missing(value):
        return None
    return value if isinstance(value, str | int | float) else str(value)
