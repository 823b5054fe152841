"""weightpipe, on pandas: its Newton calibration, without the pipeline and its diagnostics.

Its tolerance is fixed, at 1e-7 of each total.
"""

from benchmarks.problems import Moments, Survey


def rake(problem: Survey):
    frame = problem.to_pandas()
    size = frame["base"].sum()
    totals = {
        name + label: share * size
        for name, shares in problem.targets.items()
        for label, share in shares.items()
    }
    return _calibration(frame[list(problem.margins)], frame["base"], totals, problem.ratio_bounds)


def solve(problem: Moments):
    import pandas as pd

    frame = pd.DataFrame(problem.features).add_prefix("x")
    totals = dict(zip(frame.columns, problem.targets * len(frame)))
    return _calibration(frame, pd.Series(1.0, frame.index), totals, None)


def _calibration(frame, base, totals, bounds):
    from weightpipe.methods.linear import linear_calibrate

    options = {
        "formula": list(frame.columns),
        "totals": totals | {"(Intercept)": base.sum()},
        "bounds": bounds,
        "calfun": "raking",
    }
    return lambda: linear_calibrate(base, frame, **options)[0].to_numpy()
