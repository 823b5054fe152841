"""Facts lead to the classical densities, at any location and scale."""

from math import exp, inf, log, pi

import numpy as np
import pytest
from pytest import approx
from scipy import integrate, special, stats

import leastsurprise as ls

LINE, HALF = (-inf, inf), (0, inf)


def digamma(value):
    return float(special.digamma(value))


def moments(*values):
    return [f"mean(x^{k}) = {value!r}" for k, value in enumerate(values, 1)]


def gamma(shape, scale=1.0):
    facts = [f"mean(x) = {shape * scale!r}", f"mean(log(x)) = {digamma(shape) + log(scale)!r}"]
    return HALF, facts, stats.gamma(shape, scale=scale)


def beta(a, b):
    left, right = digamma(a) - digamma(a + b), digamma(b) - digamma(a + b)
    return (0, 1), [f"mean(log(x)) = {left!r}", f"mean(log(1 - x)) = {right!r}"], stats.beta(a, b)


FAMILIES = {
    "uniform": ((2, 5), [], stats.uniform(2, 3)),
    "uniform by a probability": (LINE, ["P(0 < x < 2) = 1"], stats.uniform(0, 2)),
    "tiny exponential": (HALF, ["mean(x) = 1e-40"], stats.expon(scale=1e-40)),
    "huge exponential": (HALF, ["mean(x) = 1e30"], stats.expon(scale=1e30)),
    "shifted exponential": ((1e6, inf), ["mean(x) = 1000001"], stats.expon(1e6)),
    "mirrored exponential": ((-inf, 0), ["mean(x) = -1"], stats.weibull_max(1)),
    "exponential with its own variance": (HALF, moments(1, 2), stats.expon()),
    "distant normal": (LINE, ["mean(x) = 1e9", "mean((x - 1e9)^2) = 1"], stats.norm(1e9)),
    "normal by raw moments": (LINE, moments(1000, 1000001), stats.norm(1000)),
    "normal in a huge box": ((-1e9, 1e9), moments(0, 1), stats.norm()),
    "normal with four moments": (LINE, moments(0, 1, 0, 3), stats.norm()),
    "shifted normal with four moments": (LINE, moments(1, 2, 4, 10), stats.norm(1)),
    "normal by inequalities": (LINE, ["mean(x) >= 1", "mean(x^2) <= 2"], stats.norm(1)),
    "normal by its sd": (LINE, ["mean(x) = 100", "sd(x) = 15"], stats.norm(100, 15)),
    "narrow normal": (LINE, ["mean(x) = 1e6", "var(x) = 1e-4"], stats.norm(1e6, 0.01)),
    "normal by its shape": (
        LINE,
        ["mean(x) = 5", "sd(x) = 2", "skew(x) = 0", "kurtosis(x) = 3"],
        stats.norm(5, 2),
    ),
    "laplace": (LINE, ["mean(abs(x - 7)) = 3"], stats.laplace(7, 3)),
    "gamma": gamma(3, 1e8),
    "narrow gamma": gamma(500, 1e-5),
    "singular gamma": gamma(0.05),
    "gamma below the floats": gamma(0.005),
    "skewed beta": beta(2, 700),
    "arcsine": beta(0.5, 0.5),
    "beta beyond the floats": beta(0.1, 0.2),
    "pareto with no mean": ((1, inf), ["mean(log(x)) = 10"], stats.pareto(0.1)),
    "lognormal": (
        HALF,
        ["mean(log(x)) = 50", "sd(log(x)) = 0.5"],
        stats.lognorm(0.5, scale=exp(50)),
    ),
    "cauchy": (LINE, [f"mean(log(1 + x^2)) = {log(4)!r}"], stats.cauchy()),
    "gumbel": (LINE, [f"mean(x) = {np.euler_gamma!r}", "mean(exp(-x)) = 1"], stats.gumbel_r()),
    "inverse gamma": (
        HALF,
        ["mean(1/x) = 3", f"mean(log(x)) = {-digamma(3)!r}"],
        stats.invgamma(3),
    ),
    "von mises": (
        (-pi, pi),
        [f"mean(cos(x)) = {float(special.i1(2) / special.i0(2))!r}"],
        stats.vonmises_line(2),
    ),
}


@pytest.mark.parametrize("name", FAMILIES)
def test_maximum_entropy(name, same):
    support, facts, exact = FAMILIES[name]
    same(ls.Continuous(support=support).update(*facts), exact)


@pytest.mark.parametrize(
    ("prior", "fact", "exact"),
    [
        (stats.norm(), "mean(x) = 50", stats.norm(50)),
        (stats.Normal(), "sd(x) = 3", stats.norm(0, 3)),
        (stats.gamma(3), "mean(x) = 2 * prior(mean(x))", stats.gamma(3, scale=2)),
        (stats.t(5), "mean(x) = 0", stats.t(5)),
        (stats.halfcauchy(), "mean(x) >= 2", stats.halfcauchy()),
        (stats.expon(), "P(x > 1) = 1", stats.expon(1)),
        (stats.expon(), "mean(max(1 - x, 0)) = 0", stats.expon(1)),
    ],
)
def test_least_divergence_from_a_prior(prior, fact, exact, same):
    same(ls.Continuous(prior).update(fact), exact)


def test_the_figures_of_a_shifted_normal():
    fit = ls.Continuous(stats.norm()).update("mean(x) = 2")
    assert (fit.kl, fit.log_partition, fit.multipliers["mean(x) = 2"]) == approx((2, 2, 2))
    assert (fit.facts[0].before, fit.facts[0].after) == approx((0, 2), abs=1e-9)


def test_a_measurement_meets_the_prior_half_way(same):
    same(
        ls.Continuous(stats.norm()).update("mean(x) ~ normal(2, 1)", prior_strength=1),
        stats.norm(1),
    )


@pytest.mark.parametrize("edge", [1, 10, 30])
def test_a_probability_rescales_each_side(edge):
    fit = ls.Continuous(stats.norm()).update(f"P(x > {edge}) = 0.3")
    above = stats.norm.logpdf(edge + 0.1) + log(0.3) - stats.norm.logsf(edge)
    assert fit.logpdf([0, edge + 0.1]) == approx(
        [log(0.7 * stats.norm.pdf(0) / stats.norm.cdf(edge)), above]
    )
    assert fit.cdf(edge) == approx(0.7, abs=1e-9)


@pytest.mark.parametrize("event", ["abs(x - 3) < 1e-6", "sin(5 * x) > 0.5", "exp(x) > 2 or x < -1"])
def test_steps_are_found_inside_any_expression(event):
    fit = ls.Continuous(stats.norm()).update(f"P({event}) = 0.5")
    draws = ls.Discrete(fit.ppf((np.arange(20_000) + 0.5) / 20_000))
    assert draws.stat(f"P({event})") == approx(0.5, abs=1e-3)


def test_quantiles_are_met():
    fit = ls.Continuous(stats.lognorm(1)).update("median(x) = 2", "quantile(x, 90%) = 3")
    assert fit.ppf([0.5, 0.9]) == approx([2, 3], rel=1e-8)


@pytest.mark.parametrize(
    "targets", [(0, 1, 0.1, 5), (0, 1, 0.5, 1.2501)], ids=["far peak", "spikes"]
)
def test_hard_moments_hold_under_a_plain_sum(targets):
    fit = ls.Continuous(support=LINE).update(*moments(*targets))
    x = np.linspace(-100, 100, 200_001)
    shares = fit.pdf(x) * (x[1] - x[0])
    assert [shares @ x**k for k in range(5)] == approx([1, *targets], abs=1e-7)


@pytest.mark.parametrize("seed", range(24))
def test_a_planted_density_is_recovered_from_six_or_eight_moments(seed):
    degree, rng = 6 + 2 * (seed % 2), np.random.default_rng(seed)
    pulls = rng.normal(size=degree + 1) * [0, 1, 1, 0.4, 0.1, 0.02, 0.01, 0.002, 0][: degree + 1]
    pulls[-1] = -0.01 if degree == 6 else -0.001
    x, step = np.linspace(-15, 15, 30_001, retstep=True)
    shares = special.softmax(np.polynomial.polynomial.polyval(x, pulls))
    facts = moments(*(float(shares @ x**k) for k in range(1, degree + 1)))
    fit = ls.Continuous(support=LINE).update(*facts)
    assert fit.entropy == approx(stats.entropy(shares) + log(step), abs=1e-6)


def test_a_tail_is_not_blamed_for_nodes_that_the_other_end_lacks():
    def integral(power):
        return integrate.quad(lambda x: x**power * exp(1.5 * x**3 - 3 * x**4), 0, 5)[0]

    facts = [f"mean(x^{k}) = {integral(k) / integral(0)!r}" for k in (3, 4)]
    assert list(ls.Continuous(support=HALF).update(*facts).multipliers.values()) == approx(
        [1.5, -3]
    )


def test_a_periodic_fact_does_not_set_the_scale():
    fit = ls.Continuous(support=LINE).update("mean(sin(100 * x)) = 0.2", "mean(x^4) = 1e-8")
    assert integrate.quad(lambda x: np.sin(100 * x) * fit.pdf(x), -0.1, 0.1)[0] == approx(0.2)


def test_a_half_cauchy_can_take_any_mean():
    fit = ls.Continuous(stats.halfcauchy()).update("mean(x) = 2")
    assert integrate.quad(lambda x: x * fit.pdf(x), 0, inf)[0] == approx(2, abs=1e-7)
    assert fit.facts[0].before == inf


@pytest.mark.parametrize("target", [-3, -1.5])
def test_the_mean_of_a_tail(target):
    fit = ls.Continuous(stats.norm()).update(f"mean_bottom(x, 5%) = {target}")
    edge = fit.ppf(0.05)
    assert integrate.quad(lambda x: x * fit.pdf(x), -15, edge)[0] / 0.05 == approx(target, abs=1e-8)
    assert fit.pdf(edge - 1e-9) == approx(
        fit.pdf(edge + 1e-9), rel=1e-6
    )  # else the edge could gain


def test_a_mean_can_be_held():
    fit = ls.Continuous(stats.gamma(3)).update("sd(x) = 1", hold="means")
    assert (fit.stat("mean(x)"), fit.stat("sd(x)")) == approx((3, 1), abs=1e-9)
