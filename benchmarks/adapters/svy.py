"""svy, on Polars. Building its `Sample` is not timed."""

from benchmarks.adapters import TOLERANCE
from benchmarks.problems import Bootstrap, Survey

_RAKING = {"tol": TOLERANCE, "max_iter": 1000, "wgt_name": "raked"}


def rake(problem: Survey):
    import svy

    sample, shares = svy.Sample(problem.to_polars(), svy.Design(wgt="base")), problem.targets

    def call():
        raked = sample.weighting.rake(shares=shares, update_design_wgts=False, **_RAKING)
        return raked.data["raked"].to_numpy()

    return call


def bootstrap(problem: Bootstrap):
    import svy

    design = svy.Design(wgt="base", stratum="stratum", psu="cluster")
    sample, shares = svy.Sample(problem.survey.to_polars(), design), problem.survey.targets

    def call():
        replicated = sample.weighting.create_bs_wgts(problem.replicates, rstate=1)
        raked = replicated.weighting.rake(shares=shares, **_RAKING)
        (mean,) = raked.estimation.mean("y", method="replication").estimates
        return raked.data["raked"].to_numpy(), mean.est, mean.se

    return call
