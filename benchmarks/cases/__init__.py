"""The cases. Every module in this folder is found by itself, and lists its own in `CASES`."""

from importlib import import_module
from pkgutil import iter_modules

from benchmarks.case import Case


def all_cases() -> dict[str, Case]:
    modules = [import_module(f"{__name__}.{found.name}") for found in iter_modules(__path__)]
    return {case.name: case for module in modules for case in module.CASES}
