"""Bayes' rule on a density, against conjugate posteriors."""

from math import inf, log

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from scipy import integrate, special, stats

import leastsurprise as ls

NORMAL = ls.Continuous(stats.norm())


def same(found, exact):
    x = exact.ppf([0.001, 0.1, 0.5, 0.9, 0.999])
    assert_allclose(found.pdf(x), exact.pdf(x), rtol=1e-6)
    assert_allclose(found.cdf(x), exact.cdf(x), atol=1e-8)


def flips(heads, tails, **options):
    return ls.Likelihood(lambda x: special.xlogy(heads, x) + special.xlog1py(tails, -x), **options)


def reading(value, error=1.0, **options):
    return ls.Likelihood(lambda x: stats.norm.logpdf(value, x, error), **options)


@pytest.mark.parametrize("gamma", [0, 1e-3, 1, 40])
@pytest.mark.parametrize(("a", "b"), [(0.5, 0.5), (2, 30)])
def test_the_exponent_is_on_the_likelihood_alone(a, b, gamma):
    found = ls.Continuous(stats.beta(a, b)).update(flips(3, 0, gamma=gamma))
    same(found, stats.beta(a + 3 * gamma, b))
    assert found.log_evidence == approx(
        special.betaln(a + 3 * gamma, b) - special.betaln(a, b), abs=1e-9
    )
    assert found.gamma == gamma


@pytest.mark.parametrize(
    ("prior", "loglik", "exact"),
    [
        (
            stats.gamma(0.001, scale=1000),
            lambda x: stats.poisson.logpmf(3, x),
            stats.gamma(3.001, scale=1 / 1.001),
        ),
        (
            stats.invgamma(1),
            lambda x: stats.norm.logpdf(4, 0, np.sqrt(x)),
            stats.invgamma(1.5, scale=9),
        ),
        (
            stats.pareto(2),
            lambda x: 5 * stats.uniform.logpdf(37.3, 0, x),
            stats.pareto(7, scale=37.3),
        ),
        (
            stats.norm(),
            lambda x: stats.norm.logpdf(3000, x, 1e-3),
            stats.norm(3000 / (1 + 1e-6), (1 + 1e6) ** -0.5),
        ),
        (
            stats.norm(),
            lambda x: np.where(abs(x - 20) < 0.01, 0, -inf),
            stats.truncnorm(19.99, 20.01),
        ),
    ],
    ids=["vague gamma", "inverse gamma", "uniform data", "far and sharp", "far box"],
)
def test_conjugate_posteriors(prior, loglik, exact):
    same(ls.Continuous(prior).update(ls.Likelihood(loglik)), exact)


@pytest.mark.parametrize(("value", "error"), [(1e12, 1e3), (0, 1e-12)])
def test_a_flat_prior_gives_the_likelihood(value, error):
    found = ls.Continuous(support=(-inf, inf)).update(reading(value, error))
    same(found, stats.norm(value, error))
    assert (found.kl, found.log_evidence) == (None, None)


def test_both_of_two_sharp_peaks_are_found():
    def loglik(x):
        return np.logaddexp(stats.norm.logpdf(x, -2, 1e-4), stats.norm.logpdf(x, 2.1, 1e-4))

    left, right = stats.norm.pdf([-2, 2.1])
    assert NORMAL.update(ls.Likelihood(loglik)).cdf(0) == approx(left / (left + right), abs=1e-7)


@pytest.mark.parametrize("trust", [{}, {"budget": 50}])
@pytest.mark.parametrize(("spread", "value", "error"), [(100, 37, 0.03), (2, 5, 1e-3)])
def test_a_precise_reading_that_may_be_an_outlier_is_not_missed(spread, value, error, trust):
    floor = stats.norm.logpdf(value, 0, 5 * spread)
    loglik = ls.Likelihood(
        lambda x: np.logaddexp(stats.norm.logpdf(value, x, error), floor), **trust
    )
    found = ls.Continuous(stats.norm(0, spread)).update(loglik)
    peak = stats.norm.logpdf(value, 0, np.hypot(spread, error))
    assert found.log_evidence == approx(np.logaddexp(peak, floor), abs=1e-8)


@pytest.mark.parametrize("windows", [[(17.295, 17.305)], [(5, 15), (72.8, 73.2)]])
def test_narrow_windows_are_found(windows):
    def loglik(x):
        return np.log(sum((low < x) & (x < high) for low, high in windows))

    found = ls.Continuous(stats.norm(0, 100)).update(ls.Likelihood(loglik))
    assert found.log_evidence == approx(log(np.diff(stats.norm.cdf(windows, 0, 100)).sum()))


def test_a_second_peak_far_beyond_the_first_is_found():
    loglik = ls.Likelihood(lambda x: np.logaddexp(-(x**2), -((x - 100) ** 2)))
    assert ls.Continuous(support=(-inf, inf)).update(loglik).cdf(50) == approx(0.5)


def test_a_formula_may_overflow_inside_a_vague_prior():
    loglik = ls.Likelihood(lambda x: stats.poisson.logpmf(7, np.exp(x)))  # NaN beyond x = 710
    found = ls.Continuous(stats.norm(0, 1e5)).update(loglik)
    assert found.stat("mean(x)") == approx(special.digamma(7))


def test_a_function_of_one_point_may_leave_its_domain_in_a_far_tail():
    loglik = ls.Likelihood(lambda x: log(1 - special.expit(x)), vectorized=False)
    assert ls.Continuous(stats.norm(0, 4.5)).update(loglik).log_evidence == approx(log(0.5))


def test_two_hundred_batches_equal_one_update_and_few_are_evaluated_again():
    data, calls, belief = np.random.default_rng(0).normal(3, 1, 200), [], NORMAL

    def batch(own):
        def loglik(x):
            calls.append(own != value)
            return -0.5 * (own - x) ** 2

        return ls.Likelihood(loglik, gamma=0.7)

    for value in data:
        belief = belief.update(batch(value))
    assert sum(calls) < 6 * len(data)
    at_once = NORMAL.update(ls.Likelihood(lambda x: -0.5 * ((data - x[:, None]) ** 2).sum(1), 0.7))
    same(belief, stats.norm(0.7 * data.sum() / 141, 141**-0.5))
    assert belief.log_evidence == approx(at_once.log_evidence, abs=1e-9)


def test_a_function_whose_data_have_changed_is_refused():
    data = np.array([1.0])
    found = NORMAL.update(ls.Likelihood(lambda x: stats.norm.logpdf(data, x)))
    data[0] = 2.0
    with pytest.raises(ls.InputError, match="other values"):
        found.pdf(0.123)


def test_later_data_can_undo_earlier_data():
    same(NORMAL.update(reading(500, 0.01)).update(reading(-500, 0.01)), stats.norm(0, 20001**-0.5))


def test_the_information_gained():
    found = NORMAL.update(reading(2))
    assert found.kl == approx(0.5 * (log(2) + 0.5 + 1 - 1))
    level = stats.norm.logpdf(0)
    assert (found.facts[0].before, found.facts[0].after) == approx((level - 2.5, level - 0.75))


def test_an_expected_log_likelihood_finds_gamma():
    expected = stats.norm.logpdf(0) - 0.5 * (1 / 4 + (2 / 4) ** 2)  # under gamma = 3
    found = NORMAL.update(reading(2, expected=expected))
    assert found.gamma == approx(3, abs=1e-8)
    assert found.log_evidence == approx(NORMAL.update(reading(2, gamma=3)).log_evidence)
    with pytest.raises(ls.Infeasible):
        NORMAL.update(reading(2, expected=0))


def test_an_expectation_near_the_maximum_needs_nodes_that_the_prior_lacks():
    found = NORMAL.update(ls.Likelihood(lambda x: -((x - 1) ** 2), expected=-1e-9))
    assert found.gamma == approx(5e8, rel=1e-6)


def test_rounding_noise_far_out_is_not_taken_for_a_peak():
    def loglik(x):  # beyond 1e16 the difference is all rounding error
        return special.gammaln(x + 5) - special.gammaln(x) - 5 * np.log(x + 2)

    found = ls.Continuous(stats.halfcauchy()).update(ls.Likelihood(loglik), "P(x > 3) = 0.5")
    assert found.cdf(3) == approx(0.5)
    assert found.sf(1e6) < 1e-5


def test_a_budget_bounds_what_a_liar_can_do():
    found = NORMAL.update(reading(1000, 0.001, budget=0.5))
    assert found.kl == approx(0.5, abs=1e-9)
    assert found.stat("mean(x)") <= 1  # the root of twice the budget
    assert NORMAL.update(reading(0.1, 10, budget=0.5)).gamma == 1


def test_each_source_has_its_own_budget():
    sources = reading(50, 0.1, budget=0.3), reading(-1, 0.001, budget=4)
    alone = [NORMAL.update(source).gamma for source in sources]
    assert [record.multiplier for record in NORMAL.update(*sources).facts] == approx(alone)


def test_the_evidence_does_not_depend_on_other_facts():
    found = NORMAL.update(reading(2), "mean(x) = -20")
    same(found, stats.norm(-20, 0.5**0.5))
    assert found.log_evidence == approx(stats.norm.logpdf(2, 0, 2**0.5))


def test_a_posterior_can_be_cooled():
    same(
        ls.Continuous(stats.beta(9, 5)).update(flips(7, 3, gamma=0.5, already=1)),
        stats.beta(5.5, 3.5),
    )


def test_a_formula_may_break_down_where_nothing_depends_on_it():
    def loglik(x):  # NaN beyond x = 37
        return np.log(special.expit(x)) + 0 * np.log(1 - special.expit(x))

    found = ls.Continuous(stats.norm(0, 4.5)).update(ls.Likelihood(loglik))
    assert found.log_evidence == approx(log(0.5), abs=1e-9)


def test_kinks_are_integrated():
    data = np.random.default_rng(0).normal(size=15)
    found = NORMAL.update(ls.Likelihood(lambda x: -np.abs(x[:, None] - data).sum(axis=1)))
    mass = integrate.quad(lambda x: np.exp(-x * x / 2 - abs(x - data).sum()), -4, 4, points=data)[0]
    assert found.log_evidence == approx(log(mass) + stats.norm.logpdf(0), abs=1e-8)


@pytest.mark.parametrize(
    ("loglik", "error", "message"),
    [
        (np.log, ls.InputError, "NaN"),
        (lambda x: np.where(x > 1, inf, 0), ls.InputError, r"\+inf"),
        (lambda x: stats.norm.logpdf([1, 2, 3], x).sum(), ls.InputError, "axis of their own"),
        (lambda x: log(x), ls.InputError, "vectorized=False"),
        (lambda x: x.sum(), ls.InputError, "shape"),
        (lambda x: x * 0 - inf, ls.InputError, "impossible under the whole prior"),
        (np.zeros(3), ls.InputError, "function of x"),
        (lambda x: np.random.default_rng(0).random(len(x)), ls.InputError, "too rough"),
        (lambda x: x**2, ls.NoDistribution, "no finite integral"),
    ],
)
def test_bad_likelihoods(loglik, error, message):
    with pytest.raises(error, match=message):
        NORMAL.update(ls.Likelihood(loglik))


def test_an_improper_posterior():
    with pytest.raises(ls.NoDistribution, match="toward -inf"):
        ls.Continuous(support=(-inf, inf)).update(ls.Likelihood(lambda x: -np.logaddexp(0, x)))
    with pytest.raises(ls.InputError, match="must be proper"):
        ls.Continuous(support=(-inf, inf)).update(reading(0, budget=1))
