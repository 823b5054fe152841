"""humanleague's iterative proportional fitting. It has no tolerance to set."""

from benchmarks.problems import Table


def ipf(problem: Table):
    import humanleague

    axes, margins = list(problem.margins), list(problem.margins.values())
    return lambda: humanleague.ipf(problem.prior, axes, margins)[0]
