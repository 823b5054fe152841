"""What a density can be asked."""

import json
import pickle
from math import inf, log, sqrt

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx
from scipy import stats

import leastsurprise as ls

NORMAL = ls.Continuous(stats.norm())
WAIT = ls.Continuous(support=(0, inf)).update("mean(x) = 2")


@pytest.mark.parametrize(
    "prior",
    [
        stats.beta(0.5, 0.5, loc=2, scale=3),
        stats.t(0.3),
        stats.triang(0.3),
        stats.laplace(1e6, 1e-2),
        stats.dgamma(0.5),
        stats.rv_histogram(([1, 4, 2], [0, 1, 2, 3]), density=False),
    ],
)
def test_a_prior_is_reproduced(prior):
    x = prior.ppf([0.01, 0.2, 0.6, 0.99])
    assert_allclose(ls.Continuous(prior).cdf(x), [0.01, 0.2, 0.6, 0.99], atol=1e-8)


def test_a_mixture_with_a_narrow_part():
    parts = [stats.Normal(), stats.Normal(mu=5, sigma=1e-5)]
    found = ls.Continuous(stats.Mixture(parts, weights=[0.99, 0.01]))
    assert found.stat("mean(x)") == approx(0.05, abs=1e-9)


@pytest.mark.parametrize("support", [(-1, 2), (50, inf)])
def test_a_support_truncates_the_prior(support, same):
    same(ls.Continuous(stats.norm(), support), stats.truncnorm(*support), entropy=False)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("kurtosis(x)", 3),
        ("P(x > 10)", stats.norm.sf(10)),
        ("mean(x | x > 20)", stats.truncnorm(20, inf).mean()),
        ("mean(exp(5 * x))", np.exp(12.5)),
        ("quantile(x, 1%)", stats.norm.ppf(0.01)),
        ("median(x^2)", stats.chi2(1).median()),
        ("median(x | x > 0)", stats.norm.ppf(0.75)),
        ("quantile(max(x, 0), 30%)", 0),
        ("mean_top(x, 5%)", stats.norm.pdf(stats.norm.isf(0.05)) / 0.05),
        ("corr(x, x^3)", 3 / sqrt(15)),
    ],
)
def test_statistics(text, value):
    assert NORMAL.stat(text) == approx(value, rel=1e-9, abs=0)


def test_moments_of_heavy_tails():
    assert ls.Continuous(stats.pareto(2.2)).stat("var(x)") == approx(stats.pareto(2.2).var())
    assert ls.Continuous(stats.pareto(1)).stat("mean(x)") == inf
    assert ls.Continuous(stats.t(3)).stat("mean(x^4)") == inf
    assert ls.Continuous(support=(0, 1)).stat("mean(1 / (1 - x))") == inf
    with pytest.raises(ls.InputError, match="does not exist"):
        ls.Continuous(stats.cauchy()).stat("mean(x)")


def test_statistics_that_make_no_sense():
    with pytest.raises(ls.InputError, match="undefined"):
        NORMAL.stat("mean(log(x))")
    with pytest.raises(ls.InputError, match="meets the condition"):
        WAIT.stat("mean(x | x < 0)")


def test_shapes_and_edges():
    assert isinstance(WAIT.pdf(1), float)
    assert WAIT.cdf(np.ones((2, 3))).shape == (2, 3)
    assert WAIT.ppf([]).shape == (0,)
    assert_allclose(WAIT.pdf([-1, 0, 1e300, inf, np.nan]), [0, 0.5, 0, 0, np.nan])
    assert_allclose(WAIT.cdf([-inf, 0, inf, np.nan]), [0, 0, 1, np.nan])
    assert_array_equal(WAIT.ppf([0, 1, -0.1, 1.1, np.nan]), [0, inf, np.nan, np.nan, np.nan])
    assert WAIT.logpdf(2000) == approx(-1000 - log(2))


def test_far_tails_keep_their_precision():
    assert NORMAL.sf(7) == approx(stats.norm.sf(7), rel=1e-7, abs=0)
    assert NORMAL.ppf(1e-12) == approx(stats.norm.ppf(1e-12), rel=1e-9)
    assert WAIT.isf(1e-10) == approx(2 * log(1e10), rel=1e-9)


def test_samples():
    draws = WAIT.sample(20_000, seed=1)
    assert stats.kstest(draws, stats.expon(scale=2).cdf).pvalue > 0.01
    assert_array_equal(draws, WAIT.sample(20_000, seed=1))


def test_to_scipy_can_be_a_prior_again(same):
    frozen = WAIT.to_scipy()
    assert frozen.stats("mvsk") == approx((2, 4, 2, 6))
    assert frozen.moment(5) == approx(120 * 32)
    assert frozen.rvs(3, random_state=1).shape == (3,)
    same(ls.Continuous(frozen), stats.expon(scale=2))


def test_divergences():
    wide = ls.Continuous(stats.norm(1, 2))
    assert ls.kl_divergence(NORMAL, wide) == approx(log(2) + 2 / 8 - 0.5)
    assert ls.kl_divergence(WAIT, stats.expon(), base=2) == approx((1 - log(2)) / log(2))
    assert ls.kl_divergence(NORMAL, WAIT) == inf
    assert ls.kl_divergence(NORMAL, NORMAL.update("P(0 < x < 1) = 0")) == inf
    assert ls.entropy(NORMAL) == approx(stats.norm.entropy())


def test_pickling():
    fit = NORMAL.update(ls.Likelihood(stats.norm(2).logpdf), "mean(x) = 0.5", "sd(x) = 0.5")
    fit.cdf(0.0)
    twin = pickle.loads(pickle.dumps(fit))
    assert (twin.pdf(1.0), twin.facts, twin.kl) == (fit.pdf(1.0), fit.facts, fit.kl)
    assert twin.update("mean(x) = 1").stat("mean(x)") == approx(1)


def test_reports_and_plots():
    assert "exp(-0.5·x)" in str(WAIT.report())
    assert json.loads(json.dumps(WAIT.report().to_dict(), allow_nan=False))["kl"] is None
    assert "mean(x) = 1" in NORMAL.update("mean(x) = 1").report().to_html()
    x, y = WAIT.plot().axes[0].lines[0].get_data()
    assert_allclose(y, stats.expon(scale=2).pdf(x))
