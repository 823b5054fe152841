"""Far tails, rare values, overflow, and moments that do not exist."""

import numpy as np
import pytest
from pytest import approx
from scipy import special, stats

import leastsurprise as ls


def particles(**priors):
    return ls.Particles(priors, seed=1, size=2**13)


@pytest.mark.parametrize(
    "prior, text",
    [
        (stats.halfcauchy(), "mean(x)"),
        (stats.cauchy(), "prior(mean(x))"),
        (stats.t(1.5), "sd(x)"),
        (stats.expon(), "mean(1 / x)"),
        (stats.invgamma(0.001), "mean(x)"),
    ],
)
def test_a_moment_that_does_not_exist_is_refused(prior, text):
    with pytest.raises(ls.InputError, match="does not exist"):
        particles(x=prior).stat(text)


def test_moments_that_exist_are_given():
    model = particles(x=stats.halfcauchy(), y=stats.lognorm(1), z=stats.bernoulli(0.001))
    found = [model.stat(text) for text in ("median(x)", "mean(y)", "mean(z)")]
    assert found == approx([1, np.exp(0.5), 0.001], rel=0.03, abs=0.001)
    assert model.update("mean(x) = 1").stat("mean(x)") == approx(1)
    with pytest.raises(ls.InputError, match="does not exist"):
        model.update("mean(x) <= 1000")


@pytest.mark.parametrize("prior, seen", [(stats.poisson(3), 60), (stats.binom(1000, 0.5), 300)])
def test_data_far_out_in_a_discrete_prior(prior, seen):
    values = np.arange(1000)
    exact = special.logsumexp(prior.logpmf(values) - (values - seen) ** 2 / 2)
    posterior = particles(k=prior).update(ls.Likelihood(lambda k: -((k - seen) ** 2) / 2))
    assert posterior.log_evidence == approx(exact, abs=0.03)


def test_a_fact_far_out_in_a_discrete_prior():
    moved = particles(k=stats.poisson(3)).update("mean(k) = 30")
    assert moved.kl == approx(30 * np.log(10) - 27, abs=0.03)


def test_a_value_rarer_than_one_particle_is_found():
    posterior = particles(ill=stats.bernoulli(1e-6))
    for _ in range(3):
        posterior = posterior.update(ls.Likelihood(lambda ill: np.log(100) * ill))
    assert posterior.stat("mean(ill)") == approx(0.5, abs=0.02)


def naive_logistic(x, y):
    def loglik(b):
        p = 1 / (1 + np.exp(-b[:, None] * x))
        return (y * np.log(p) + (1 - y) * np.log(1 - p)).sum(1)

    return ls.Likelihood(loglik)


def test_overflow_far_from_the_posterior_is_forgiven():
    x, y = np.full(40, 50.0), np.arange(40) % 2
    posterior = particles(b=stats.norm(0, 10)).update(naive_logistic(x, y))
    exact = special.betaln(20, 20) + stats.norm.logpdf(0, 0, 500)
    assert posterior.log_evidence == approx(exact, abs=0.005)


@pytest.mark.parametrize(
    "likelihood",
    [
        naive_logistic(np.full(40, 50.0), np.ones(40)),  # the best fit is where it overflows
        ls.Likelihood(lambda b: -100 * np.log(b) - 50 / b**2),  # a negative scale
    ],
)
def test_any_other_nan_is_an_error(likelihood):
    with pytest.raises(ls.InputError, match="NaN"):
        particles(b=stats.norm(0, 10)).update(likelihood)
