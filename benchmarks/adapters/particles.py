"""particles: its waste-free adaptive tempering, and that chained to its importance sampler.

Each function takes a posterior, and returns a function from a seed to the log evidence.
"""

import numpy as np

from benchmarks.posteriors import Posterior

_BATCH = 256  # as leastsurprise calls the likelihood, which keeps its arrays in cache


def tempering(posterior: Posterior):
    """Few long chains, as Dau and Chopin advise for waste-free SMC."""
    model = _model(posterior)
    return lambda seed: _temper(model, seed, chains=100, length=200).logLt


def chain(posterior: Posterior):
    """A short run finds the posterior; a normal fit is refined once, then importance sampled."""
    from particles import distributions, smc_samplers

    model = _model(posterior)

    def run(seed):
        found = _temper(model, seed, chains=100, length=5 * len(posterior.scales))
        draws, weights = found.X.theta["t"], found.W
        for size in (20_000, 100_000):
            fit = distributions.MvNormal(weights @ draws, cov=np.cov(draws.T, aweights=weights))
            sampler = smc_samplers.ImportanceSampler(model, distributions.StructDist({"t": fit}))
            sampler.run(size)
            draws, weights = sampler.X.theta["t"], sampler.wgts.W
        return sampler.log_norm_cst

    return run


def _model(posterior: Posterior):
    from particles import distributions, smc_samplers

    class Model(smc_samplers.StaticModel):
        def loglik(self, theta, t=None):
            batches = np.split(theta["t"], range(_BATCH, len(theta), _BATCH))
            return np.concatenate([posterior.loglik(batch, np) for batch in batches])

    prior = distributions.MvNormal(cov=np.diag(posterior.scales**2))
    return Model(prior=distributions.StructDist({"t": prior}))


def _temper(model, seed: int, chains: int, length: int):
    import particles
    from particles import smc_samplers

    np.random.seed(seed)  # noqa: NPY002 (particles has only the global generator)
    smc = particles.SMC(fk=smc_samplers.AdaptiveTempering(model, len_chain=length), N=chains)
    smc.run()
    return smc
