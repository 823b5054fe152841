"""Each kind of prior is drawn as SciPy defines it, or refused by name."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from scipy import stats

import leastsurprise as ls

SIZE = 2**12
SHAPE = [[1, 0.5], [0.5, 2]]


def draws(prior):
    return ls.Particles({"x": prior}, seed=1, size=SIZE).sample(20_000, seed=0)["x"]


@pytest.mark.parametrize(
    "prior",
    [
        stats.gamma(2, scale=1e9),
        stats.exponnorm(2),
        stats.betabinom(10, 2, 3),
        stats.nbinom(3, 0.2),
        stats.rv_discrete(values=([0.5, 1, 7], [0.2, 0.3, 0.5])),
        stats.Normal(mu=1e-9, sigma=1e-12),
        stats.truncate(stats.Normal(), 0, 2),
    ],
)
def test_univariate_priors_of_both_apis(prior):
    x = draws(prior)
    at = np.quantile(x, [0.1, 0.4, 0.9], method="inverted_cdf")
    assert_allclose((x[:, None] <= at).mean(0), prior.cdf(at), atol=0.015)


@pytest.mark.parametrize(
    "prior, covariance",
    [
        (stats.multivariate_normal([0, 1], SHAPE), SHAPE),
        (stats.multivariate_t([0, 1], SHAPE, df=12), np.multiply(SHAPE, 1.2)),
        (stats.dirichlet([1, 2, 3]), stats.dirichlet([1, 2, 3]).cov()),
    ],
)
def test_joint_priors(prior, covariance):
    assert_allclose(np.cov(draws(prior).T), covariance, rtol=0.1)


def test_a_multivariate_t_shares_one_scale():
    x = draws(stats.multivariate_t(np.zeros(3), df=3))
    assert np.mean((x**2).sum(1) / 3 < 1) == approx(stats.f.cdf(1, 3, 3), abs=0.015)


def test_the_likelihood_sees_only_the_support():
    def loglik(top, x, k):
        assert ((x > 0) & (x < top) & (top < 5)).all()
        assert k.dtype == np.int64
        return -200 * (x - 4.9) ** 2

    priors = {
        "top": stats.uniform(0, 5),
        "x": lambda top: stats.uniform(0, top),
        "k": stats.poisson(2),
    }
    posterior = ls.Particles(priors, seed=1, size=SIZE).update(ls.Likelihood(loglik))
    assert posterior.stat("mean(k)") == approx(2, abs=0.1)


@pytest.mark.parametrize(
    "priors, message",
    [
        ({}, "dict"),
        ({"x": 3.0}, "float"),
        ({"x": stats.wishart(3, np.eye(2))}, "wishart"),
        ({"x": stats.zipf(2)}, "zipf"),
        ({"x": stats.vonmises(1)}, "vonmises_line"),
        ({"x": stats.gamma}, "without its parameters"),
        ({"x": stats.norm(0, -1)}, "invalid parameters"),
        ({"x": stats.norm(np.zeros(201))}, "at most 200"),
        ({"x": lambda s: stats.norm(0, s)}, "not among the variables before"),
        ({"s": stats.norm(), "x": lambda s: stats.norm(0, s)}, "for some values of 's'"),
        ({"m": stats.norm(), "x": lambda m: stats.norm(m + np.zeros(8))}, r"mu\[:, None\]"),
    ],
)
def test_refusals(priors, message):
    with pytest.raises(ls.InputError, match=message):
        ls.Particles(priors, size=SIZE)


@pytest.mark.parametrize("options", [{"size": 10}, {"size": 10**9}, {"seed": -1}])
def test_bad_options(options):
    with pytest.raises(ls.InputError, match=next(iter(options))):
        ls.Particles({"x": stats.norm()}, **options)
