"""The ways in which a request can fail, and helpers that word them."""

from collections.abc import Iterable
from importlib import import_module
from typing import Any


class Error(Exception):
    """The base of every error that leastsurprise raises on purpose."""


class InputError(Error, ValueError):
    """The input is wrong. The message says what, where, and what to do."""


class Infeasible(Error):
    """The facts cannot all hold.

    Attributes
    ----------
    conflict : tuple of str
        The texts of a minimal set of facts that cannot hold together. A margin goes by its
        column's name, and a bound by its option's.
    """

    def __init__(self, message: str, conflict: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.conflict = tuple(conflict)


class NoDistribution(Error):
    """The facts are consistent, but no distribution attains the optimum."""


class NotConverged(Error):
    """The solver found neither a verified answer nor a proof that there is none."""


def suggestion(word: object, known: Iterable[object]) -> str:
    """Return " Did you mean ...?" for the nearest of `known`, or "" if none is near."""
    from difflib import get_close_matches

    wanted = str(word).casefold()
    spellings = {str(name).casefold(): name for name in known}
    near = get_close_matches(wanted, spellings, n=1) or [
        name for name in spellings if name and (wanted.startswith(name) or name.startswith(wanted))
    ]
    return f" Did you mean {spellings[near[0]]!r}?" if near else ""


def listing(items: Iterable[object], most: int = 8) -> str:
    """Join the first few items for a message, and count the rest."""
    names = [repr(item) for item in items]
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def require(module: str, extra: str) -> Any:
    """Import an optional dependency, or name the extra that installs it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f"This needs {module}, which comes with the '{extra}' extra. "
            f'In a clone of leastsurprise, run: pip install ".[{extra}]"'
        ) from error
