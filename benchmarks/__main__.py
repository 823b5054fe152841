"""Time leastsurprise beside its peers, and print the results as Markdown."""

import argparse
import os
import platform
from contextlib import suppress
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from itertools import chain

from benchmarks import tables
from benchmarks.case import Case
from benchmarks.cases import all_cases
from benchmarks.measure import measure


def main() -> None:
    cases = all_cases()
    arguments = _arguments(cases)
    chosen = [cases[name] for name in arguments.cases]
    plan = _plan(cases, chosen, arguments.tools)
    print(_setting({tool for tools in plan.values() for tool in tools}, arguments), end="\n\n")
    runs = {}
    for name, tools in plan.items():
        options = arguments.seeds, arguments.small, arguments.timeout
        by_tool = measure(name, tools, *options)
        runs |= {(name, tool): run for tool, run in by_tool.items()}
        print(tables.comparison(cases[name], by_tool), end="\n\n", flush=True)
    if not arguments.small:
        print(tables.targets(chosen, runs))


def _arguments(cases: dict[str, Case]) -> argparse.Namespace:
    tools = sorted({tool for case in cases.values() for tool in case.tools})
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        description=__doc__,
        epilog="cases:\n" + "\n".join(f"  {c.name:22}{c.title}" for c in cases.values()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    names = partial(_names, cases)
    add("cases", nargs="*", type=names, metavar="CASE", help="a case, or a group such as survey")
    add("--seeds", type=int, default=5, metavar="N", help="run seeds 0 to N - 1 (default: 5)")
    add("--tools", nargs="+", choices=tools, default=tools, metavar="TOOL", help=", ".join(tools))
    add("--small", action="store_true", help="solve small problems, to check the adapters")
    add("--timeout", type=float, default=120, help="seconds a tool may take a seed (default: 120)")
    arguments = parser.parse_args()
    if arguments.seeds < 1:
        parser.error("--seeds must be at least 1")
    arguments.cases = list(dict.fromkeys(chain(*arguments.cases) if arguments.cases else cases))
    return arguments


def _names(cases: dict[str, Case], word: str) -> list[str]:
    """The case called `word`, or else the group whose names begin with it."""
    names = [word] if word in cases else [name for name in cases if name.startswith(f"{word}-")]
    if not names:
        raise argparse.ArgumentTypeError(f"no case is called {word!r}; try {', '.join(cases)}")
    return names


def _plan(cases: dict[str, Case], chosen: list[Case], tools: list[str]) -> dict[str, list[str]]:
    """The tools to run on each case, including the baselines that the chosen ones' targets need."""
    wanted = {(case.name, tool) for case in chosen for tool in case.tools}
    wanted |= {(t.case, t.tool) for case in chosen for t in case.targets}
    plan = {
        name: [tool for tool in case.tools if tool in tools and (name, tool) in wanted]
        for name, case in cases.items()
    }
    return {name: tools for name, tools in plan.items() if tools}


def _setting(tools: set[str], arguments: argparse.Namespace) -> str:
    software = [f"Python {platform.python_version()}"]
    for package in ["numpy", "scipy", "polars", *sorted(tools)]:
        with suppress(PackageNotFoundError):
            software.append(f"{package} {version(package)}")
    machine = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores"
    sizes = " Small problems, not the sizes named." if arguments.small else ""
    return f"{machine}. {', '.join(software)}. Seeds: {arguments.seeds}.{sizes}"


if __name__ == "__main__":
    main()
