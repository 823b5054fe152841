"""Weight Parquet files without loading them, and compare that with loading them.

Run ``python -m benchmarks.streaming``. The job is eight margins and two means, with prior weights:
read, solve, and write every row with its weight. Each trial is a process of its own.
"""

import argparse
import json
import math
import resource
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
import polars as pl

import leastsurprise as ls
from benchmarks.generators import survey

BLOCK_ROWS = 1_000_000
MOST_BYTES, MOST_SLOWDOWN, MOST_GROWTH = 2e9, 3, 1.25


def block() -> tuple[pl.DataFrame, dict]:
    """A million rows of a survey, and targets that they can meet."""
    problem = survey(BLOCK_ROWS, seed=0, mean=True)
    answers = {k: pl.Series(m.labels).gather(m.codes) for k, m in problem.margins.items()}
    ages = np.random.default_rng(1).integers(18, 91, BLOCK_ROWS, np.int16)
    frame = pl.DataFrame(answers | problem.columns).with_columns(
        pl.col(pl.Float64).round(2), age=ages
    )
    shares = {k: dict(zip(m.labels, m.shares.tolist())) for k, m in problem.margins.items()}
    return frame, {"shares": shares, "means": {"y": round(frame["y"].mean() + 1, 2), "age": 52}}


def write_rows(frame: pl.DataFrame, rows: int, path: Path) -> None:
    """The block over and over. Nothing in the library gains from rows that repeat."""
    pl.concat([frame.lazy()] * math.ceil(rows / BLOCK_ROWS)).head(rows).sink_parquet(path)


def trial(way: str, folder: Path) -> dict:
    """Do the job in this process, and then check the written weights with Polars alone."""
    targets = json.loads((folder / "targets.json").read_text())
    facts = [
        ls.Margins(targets["shares"]),
        *(f"mean({k}) = {v}" for k, v in targets["means"].items()),
    ]
    read = pl.scan_parquet if way == "streamed" else pl.read_parquet
    start = perf_counter()
    result = ls.Discrete(read(folder / "rows.parquet"), weights="base").update(*facts)
    solved = perf_counter()
    result.to_frame().lazy().sink_parquet(folder / "weighted.parquet")
    figures = {"solve": solved - start, "all": perf_counter() - start, "peak": _peak_bytes()}
    return figures | {"error": _error(pl.scan_parquet(folder / "weighted.parquet"), targets)}


def _peak_bytes() -> int:
    """Linux's own mark, since `getrusage` would count the parent's memory at the fork."""
    if (status := Path("/proc/self/status")).exists():
        return 1024 * int(status.read_text().partition("VmHWM:")[2].split()[0])
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def _error(rows: pl.LazyFrame, targets: dict) -> float:
    """The worst miss of a fact, in standard deviations."""
    weight, misses = pl.col("weight"), []
    for name, target in targets["means"].items():
        miss = (weight * (pl.col(name) - target)).sum() / weight.sum() / pl.col(name).std()
        misses.append(rows.select(miss.abs()).collect().item())
    for name, shares in targets["shares"].items():
        totals = dict(rows.group_by(name).agg(weight.sum()).collect().rows())
        whole = sum(totals.values())
        misses += [abs(totals[k] / whole - p) / math.sqrt(p * (1 - p)) for k, p in shares.items()]
    return max(misses)


def measure(way: str, rows: int, folder: Path, repeats: int) -> dict:
    command = [sys.executable, "-m", "benchmarks.streaming", "--trial", way, str(folder)]
    trials = [json.loads(subprocess.check_output(command)) for _ in range(repeats)]
    best = {name: min(each[name] for each in trials) for name in ("solve", "all")}
    best |= {name: max(each[name] for each in trials) for name in ("peak", "error")}
    print(
        f"| {rows:,} | {way} | {best['solve']:.1f} s | {best['all']:.1f} s | "
        f"{best['peak'] / 1e6:,.0f} MB | {best['error']:.0e} |",
        flush=True,
    )
    return best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000_000, help="a tenth is also loaded")
    parser.add_argument("--folder", help="where to put the files: about 30 bytes a row")
    parser.add_argument("--trial", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.trial:
        print(json.dumps(trial(options.trial[0], Path(options.trial[1]))))
        return
    print(
        "| Rows | Way | Read and solve | With writing | Peak memory | Error |\n" + "|---" * 6 + "|"
    )
    (frame, targets), tenth = block(), options.rows // 10
    with TemporaryDirectory(dir=options.folder) as name:
        folder = Path(name)
        (folder / "targets.json").write_text(json.dumps(targets))
        write_rows(frame, tenth, folder / "rows.parquet")
        loaded, small = (measure(way, tenth, folder, 2) for way in ("loaded", "streamed"))
        write_rows(frame, options.rows, folder / "rows.parquet")
        large = measure("streamed", options.rows, folder, 1)
    print("\n| Target | Found | Limit | Met |\n|---|---|---|---|")
    for title, found, limit in [
        ("Peak memory, in GB", large["peak"] / 1e9, MOST_BYTES / 1e9),
        ("Time a row, all rows ÷ a tenth", large["all"] / small["all"] / 10, MOST_GROWTH),
        ("Streamed ÷ loaded, read and solve", small["solve"] / loaded["solve"], MOST_SLOWDOWN),
        ("Streamed ÷ loaded, with writing", small["all"] / loaded["all"], MOST_SLOWDOWN),
    ]:
        print(f"| {title} | {found:.2f} | {limit:g} | {'yes' if found <= limit else 'NO'} |")


if __name__ == "__main__":
    main()
