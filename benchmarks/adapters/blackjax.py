"""BlackJAX: adaptive tempered SMC with Hamiltonian moves, scaled to the particles at each stage.

It runs in double precision, and compiling is left out of the time.
"""

from benchmarks.posteriors import Posterior

_PARTICLES, _MOVES, _LEAPS, _STEP = 1000, 5, 10, 0.2


def tempering(posterior: Posterior):
    """Return a function from a seed to the log evidence."""
    import blackjax
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)

    def sampler(particles):
        tuning = {
            "step_size": _STEP,
            "inverse_mass_matrix": jnp.cov(particles.T),
            "num_integration_steps": _LEAPS,
        }
        return blackjax.adaptive_tempered_smc(
            lambda t: -0.5 * jnp.sum((t / posterior.scales) ** 2),
            lambda t: posterior.loglik(t, jnp),
            blackjax.hmc.build_kernel(),
            blackjax.hmc.init,
            blackjax.smc.extend_params(tuning),
            blackjax.smc.resampling.systematic,
            target_ess=0.5,
            num_mcmc_steps=_MOVES,
        )

    step = jax.jit(lambda key, state: sampler(state.particles).step(key, state))

    def run(seed):
        key, start = jax.random.split(jax.random.key(seed))
        draws = posterior.scales * jax.random.normal(start, (_PARTICLES, len(posterior.scales)))
        state, log_evidence = sampler(draws).init(draws), 0.0
        while state.tempering_param < 1:
            key, own = jax.random.split(key)
            state, info = step(own, state)
            log_evidence += float(info.log_likelihood_increment)
        return log_evidence

    return run
