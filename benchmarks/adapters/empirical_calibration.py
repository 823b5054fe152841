"""empirical-calibration, with the entropy objective. It has no tolerance to set.

`autoscale` stays off: here it is slower on average, and no more exact.
"""

from benchmarks.problems import Moments


def solve(problem: Moments):
    import empirical_calibration as ec

    features, targets = problem.features, problem.targets[None]
    return lambda: ec.calibrate(features, targets, objective=ec.Objective.ENTROPY)[0]
