"""Time whole processes, start-up included, against the least that each job could cost.

Run ``python -m benchmarks.processes``. The two commands of a pair take turns, and each keeps its
best time, so that a busy moment favours neither.
"""

import argparse
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import polars as pl

from benchmarks.generators import survey

DIE = "import leastsurprise as ls; ls.Discrete(range(1, 7)).update('mean(x) = 4')"
COPY = "import polars as pl; pl.read_csv('data.csv').write_csv('out.csv')"
UPDATE = "update data.csv --margins margins.csv --weights base -o out.csv"


@dataclass(frozen=True)
class Pair:
    name: str
    ours: list[str]
    floor: list[str]
    limit: float


def pairs(rows: int) -> list[Pair]:
    command = shutil.which("leastsurprise", path=Path(sys.executable).parent)
    numpy = _python("import numpy")
    return [
        Pair("import and the die / import numpy", _python(DIE), numpy, 3),
        Pair("maxent 1..6 / import numpy", [command, "maxent", "1..6", "mean(x) = 4"], numpy, 5),
        Pair(f"update, {rows:,} rows / Polars copy", [command, *UPDATE.split()], _python(COPY), 2),
    ]


def write_survey(folder: Path, rows: int) -> None:
    """Save a survey with eight text columns and two of numbers, and its eight margins."""
    problem = survey(rows, seed=0)
    answers = {
        name: pl.Series(margin.labels).gather(margin.codes)
        for name, margin in problem.margins.items()
    }
    pl.DataFrame(answers | problem.columns).write_csv(folder / "data.csv")
    targets = [
        (name, label, share)
        for name, margin in problem.margins.items()
        for label, share in zip(margin.labels, margin.shares)
    ]
    frame = pl.DataFrame(targets, schema=["variable", "level", "target"], orient="row")
    frame.write_csv(folder / "margins.csv")


def best_times(pair: Pair, folder: Path, repeats: int) -> tuple[float, float]:
    turns = [(_seconds(pair.ours, folder), _seconds(pair.floor, folder)) for _ in range(repeats)]
    ours, floor = zip(*turns)
    return min(ours), min(floor)


def _seconds(command: list[str], folder: Path) -> float:
    # pip compiles what it installs. Under other installers, the first turn fills this cache.
    cache = {"PYTHONPYCACHEPREFIX": str(folder / "bytecode"), "PYTHONDONTWRITEBYTECODE": ""}
    (folder / "out.csv").unlink(missing_ok=True)
    start = perf_counter()
    subprocess.run(
        command, cwd=folder, env=os.environ | cache, check=True, stdout=subprocess.DEVNULL
    )
    return perf_counter() - start


def _python(code: str) -> list[str]:
    return [sys.executable, "-c", code]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=7)
    options = parser.parse_args()
    print("| Processes | Ours | Floor | Ratio | Limit |\n|---|---|---|---|---|")
    with TemporaryDirectory() as folder:
        write_survey(Path(folder), options.rows)
        for pair in pairs(options.rows):
            ours, floor = best_times(pair, Path(folder), options.repeats)
            times = f"{1000 * ours:.0f} ms | {1000 * floor:.0f} ms"
            print(f"| {pair.name} | {times} | {ours / floor:.2f} | {pair.limit} |", flush=True)


if __name__ == "__main__":
    main()
