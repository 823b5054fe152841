"""The choices that settle an ambiguous file, and the wording of a file's failures."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from leastsurprise.errors import InputError

Decimal = Literal[".", ","]


@dataclass(frozen=True)
class Reading:
    """How to read one file. What is None is worked out from the file.

    Attributes
    ----------
    header_row, skip_rows : int, tuple of int
        Rows as a spreadsheet numbers them, from 1.
    flag_prefix : str or None
        What the command line puts before these options' names; None for a call from Python.
    """

    sheet: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    decimal: Decimal | None = None
    header_row: int | None = None
    skip_rows: tuple[int, ...] = ()
    flag_prefix: str | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"{self.option('decimal')} must be '.' or ',', not {self.decimal!r}.")
        if self.header_row is not None and self.header_row < 1:
            raise InputError(f"{self.option('header_row')} counts from 1.")

    def option(self, name: str) -> str:
        """Spell an option as this caller would type it."""
        if self.flag_prefix is None:
            return f"{name}="
        prefix = "--" if name == "na" else self.flag_prefix  # one --na serves every file
        return prefix + name.replace("_", "-")


@contextmanager
def explaining(action: str, path: Path, *errors: type[Exception]) -> Iterator[None]:
    """Turn the system's refusal to `action` a file, or a library's, into an InputError."""
    expected: tuple[type[Exception], ...] = (OSError, *errors)
    try:
        yield
    except InputError:
        raise
    except expected as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0].rstrip(".")
        raise InputError(f"Cannot {action} {path}: {cause}.") from error
