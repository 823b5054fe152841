"""rimpy, on Polars. It takes no prior weights, so it rakes from equal ones and its KL is larger."""

from benchmarks.adapters import TOLERANCE
from benchmarks.problems import Survey


def rake(problem: Survey):
    import rimpy

    frame, targets = problem.to_polars().select(list(problem.margins)), problem.targets
    return lambda: rimpy.rake(frame, targets, convergence_threshold=TOLERANCE)["weight"].to_numpy()
