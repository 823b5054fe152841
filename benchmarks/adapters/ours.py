"""leastsurprise, through its public functions with their defaults."""

import numpy as np

from benchmarks.problems import Bootstrap, Impossible, Moments, Survey, Table


def rake(problem: Survey):
    import leastsurprise as ls

    frame, targets = problem.to_polars(), problem.targets
    options = {"ratio_bounds": problem.ratio_bounds} if problem.ratio_bounds else {}
    return lambda: ls.rake(frame, targets, weights="base", **options).weights


def rake_with_mean(problem: Survey):
    import leastsurprise as ls

    frame, targets, mean = problem.to_polars(), problem.targets, f"mean(y) = {problem.mean_of_y!r}"
    return lambda: ls.Discrete(frame, weights="base").update(ls.Margins(targets), mean).weights


def solve(problem: Moments):
    import leastsurprise as ls

    upper = np.where(problem.at_least, np.inf, problem.targets)
    return lambda: ls.solve(problem.features, problem.targets, upper).probabilities


def ipf(problem: Table):
    import leastsurprise as ls

    return lambda: ls.ipf(problem.prior, problem.margins).table


def bootstrap(problem: Bootstrap):
    import leastsurprise as ls

    frame, targets = problem.survey.to_polars(), problem.survey.targets

    def call():
        fit = ls.rake(frame, targets, weights="base")
        design = ls.Design(strata="stratum", clusters="cluster")
        mean = ls.estimate(
            fit, "mean(y)", design=design, method="bootstrap", replicates=problem.replicates, seed=1
        )
        return fit.weights, mean.value, mean.se

    return call


def diagnose(impossible: Impossible):
    import leastsurprise as ls

    adapter = rake if isinstance(impossible.problem, Survey) else solve
    attempt = adapter(impossible.problem)

    def call():
        try:
            attempt()
        except ls.Infeasible as error:
            return error.conflict
        raise ValueError("returned weights for facts that cannot hold")

    return call
