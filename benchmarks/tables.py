"""Runs as Markdown: the tools side by side, and our worst seed against each target."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import median

from benchmarks.case import OURS, Case, Target
from benchmarks.measure import Run

Runs = Mapping[tuple[str, str], Run]  # by case and tool

_NONE = "–"


def comparison(case: Case, runs: Mapping[str, Run]) -> str:
    header = ["Tool", "Median time", "Slowest seed", "Peak memory", "Error", "KL", "Note"]
    rows = [[tool, *_cells(run)] for tool, run in runs.items()]
    return f"### {case.name}\n\n{case.title}.\n\n{_table(header, rows)}"


def targets(cases: Iterable[Case], runs: Runs) -> str:
    header = ["Case", "Figure", "Worst seed", "Median", "Must", "Goal", "Verdict"]
    rows = [
        [case.name, target.text, *_standing(target, _figures(case, target, runs))]
        for case in cases
        for target in case.targets
    ]
    return f"### Targets\n\n{_table(header, rows)}"


def _cells(run: Run) -> list[str]:
    trials, failure = list(run.trials.values()), " ".join(run.failure.split())[:200]
    if not trials:
        return [*[_NONE] * 5, failure]
    seconds, first = [trial.seconds for trial in trials], trials[0].grade
    return [
        _duration(median(seconds)),
        _duration(max(seconds)),
        _largest((trial.megabytes for trial in trials), "{:,.0f} MB"),
        _largest((trial.grade.error for trial in trials), "{:.0e}"),
        _NONE if first.kl is None or 0 not in run.trials else f"{first.kl:.9f}",
        failure or first.note,
    ]


def _figures(case: Case, target: Target, runs: Runs) -> list[float]:
    """The target's figure on each seed that the baseline solved; nothing if we failed on any."""
    ours, base = runs.get((case.name, OURS)), runs.get((target.case or case.name, target.tool))
    if ours is None or base is None or ours.failure:
        return []
    figures = [target.figure(ours.trials[seed], trial) for seed, trial in base.trials.items()]
    return [] if None in figures else figures


def _standing(target: Target, figures: list[float]) -> list[str]:
    sign = "≥" if target.higher_is_better else "≤"
    bounds = [
        _NONE if bound is None else f"{sign} {bound:g}{target.unit}"
        for bound in (target.must, target.goal)
    ]
    if not figures:
        return [_NONE, _NONE, *bounds, "not measured"]
    worst = min(figures) if target.higher_is_better else max(figures)
    shown = [f"{figure:,.2f}{target.unit}" for figure in (worst, median(figures))]
    return [*shown, *bounds, _verdict(target, worst)]


def _verdict(target: Target, worst: float) -> str:
    def reaches(bound: float) -> bool:
        return worst >= bound if target.higher_is_better else worst <= bound

    if target.goal is not None and reaches(target.goal):
        return "goal met"
    if target.must is None:
        return "short of goal"
    return "met" if reaches(target.must) else "**missed**"


def _largest(values: Iterable[float | None], form: str) -> str:
    known = [value for value in values if value is not None]
    return form.format(max(known)) if known else _NONE


def _duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 0.9995 else f"{seconds * 1e3:.3g} ms"


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Columns are padded, so that the table reads in a terminal too."""
    cells = [[cell.replace("|", "\\|") for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in cells)
