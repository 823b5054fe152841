"""entropy-pooling. It has no tolerance to set, and stacking its matrices is not timed.

This is its default method, TNC. L-BFGS-B is often quicker, but misses views by up to 1e-4.
"""

import numpy as np

from benchmarks.problems import Moments


def solve(problem: Moments):
    from entropy_pooling import ep

    views, targets, at_least = problem.features.T, problem.targets[:, None], problem.at_least
    rows = len(problem.features)
    prior = np.full((rows, 1), 1 / rows)
    # The tool's form is A·q = b and G·q ≤ h, and the first equality makes q sum to 1.
    equal = np.vstack([np.ones(rows), views[~at_least]]), np.vstack([[1.0], targets[~at_least]])
    below = (-views[at_least], -targets[at_least]) if at_least.any() else ()
    return lambda: ep(prior, *equal, *below)
