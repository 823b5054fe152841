"""The three ways of choosing γ, against their closed forms."""

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy import stats

import leastsurprise as ls
from leastsurprise.bayes.model import Model
from leastsurprise.bayes.safe_bayes import cumulative_loss

DATA = np.random.default_rng(0).normal(1, 2, 120)
GRID = np.linspace(-12, 12, 1201)
PRIORS = {
    "Discrete": lambda: ls.Discrete(GRID, stats.norm.pdf(GRID, 0, 3)),
    "Continuous": lambda: ls.Continuous(stats.norm(0, 3)),
    "Particles": lambda: ls.Particles({"x": stats.norm(0, 3)}, seed=1, size=2**13),
}


def unit_variance(rows, x):
    return -((rows - x[:, None]) ** 2) / 2


@pytest.mark.parametrize("kind", PRIORS)
def test_matching_is_the_inverse_of_the_variance(kind):
    assert ls.choose_gamma(PRIORS[kind](), unit_variance, DATA) == approx(1 / DATA.var(), rel=1e-5)


def test_matching_is_the_sandwich_in_a_regression():
    rng = np.random.default_rng(1)
    x = rng.normal(size=(150, 3)) * [1, 10, 0.1]
    y = x.sum(1) + rng.normal(size=150) * (1 + abs(x[:, 0]))
    scores = x * (y - x @ np.linalg.lstsq(x, y)[0])[:, None]
    exact = np.trace(x.T @ x @ np.linalg.solve(scores.T @ scores, x.T @ x)) / np.trace(x.T @ x)
    prior = ls.Particles(
        {"unused": stats.poisson(1), "b": stats.norm(np.zeros(4), 5)}, 1, size=2**12
    )
    found = ls.choose_gamma(
        prior, lambda rows, b: -((rows[1] - b[:, :3] @ rows[0].T) ** 2) / 2, (x, y)
    )
    assert found == approx(exact, rel=1e-5)


def test_matching_a_loss_with_kinks():
    data = stats.norm(0, 2).ppf((np.arange(2000) + 0.5) / 2000)
    found = ls.choose_gamma(PRIORS["Discrete"](), lambda rows, x: -abs(rows - x[:, None]), data)
    assert found == approx(2 * stats.norm.pdf(0, 0, 2), rel=0.05)


@pytest.mark.parametrize("kind", ["Discrete", "Continuous"])
def test_coverage_tempers_overdispersed_counts(kind):
    counts = pl.DataFrame({"k": np.random.default_rng(0).negative_binomial(1, 0.2, 200)})
    prior = (
        ls.Discrete(np.linspace(0.01, 12, 600))
        if kind == "Discrete"
        else ls.Continuous(stats.expon(0, 10))
    )

    def poisson(rows, rate):
        return rows["k"].to_numpy() * np.log(rate[:, None]) - rate[:, None]

    found = ls.choose_gamma(prior, poisson, counts, "coverage", seed=1)
    assert found == approx(counts["k"].mean() / counts["k"].var(), rel=0.2)


@pytest.mark.parametrize(
    "kind, tolerance", [("Discrete", 1e-3), ("Continuous", 1e-3), ("Particles", 0.5)]
)
def test_the_safebayes_loss_is_conjugate(kind, tolerance):
    variances = 1 / (1 / 9 + 0.5 * np.arange(1, len(DATA)))
    means = variances * 0.5 * DATA.cumsum()[:-1]
    exact = ((DATA[1:] - means) ** 2 + variances).sum() / 2
    found = cumulative_loss(Model(PRIORS[kind](), unit_variance, DATA), 0.5)
    assert found == approx(exact, abs=tolerance)


def test_safebayes_stops_a_posterior_from_chasing_the_last_row():
    # The leader always loses the next row, so a posterior that hedges does better.
    def loglik(rows, x):
        return -5.0 * (x[:, None] != rows)

    sides = ls.Discrete([0, 1])
    assert ls.choose_gamma(sides, loglik, [0, 1] * 20, "safebayes", grid=[0.01, 0.1, 1]) == 0.01
    assert ls.choose_gamma(sides, loglik, [1] * 40, "safebayes") == 1


@pytest.mark.parametrize(
    "options, message",
    [
        ({"method": "safe bayes"}, "Did you mean 'safebayes'"),
        ({"level": 0.9}, "goes with"),
        ({"method": "coverage", "level": 95}, "level"),
        ({"method": "safebayes", "grid": [0, 1]}, "grid"),
        ({"loglik": lambda rows, x: unit_variance(rows, x).sum(1)}, "draws × rows"),
        ({"data": [1.0]}, "two rows"),
        ({"data": [1.0, np.nan]}, "NaN"),
        ({"data": {"a": [1, 2], "b": [1, 2, 3]}}, "differ in length"),
        ({"data": DATA + 20}, "on an edge"),
        ({"prior": stats.norm()}, "must be a Discrete"),
    ],
)
def test_refusals(options, message):
    given = {"prior": PRIORS["Discrete"](), "loglik": unit_variance, "data": DATA} | options
    with pytest.raises(ls.InputError, match=message):
        ls.choose_gamma(**given)


def test_matching_with_a_year_and_its_square():
    rng = np.random.default_rng(0)
    x, y = np.vander(rng.uniform(1990, 2020, 100), 3), rng.normal(0, 2, 100)
    q, r = np.linalg.qr(x)
    scores = q * (y - q @ (q.T @ y))[:, None]
    exact = np.trace(r.T @ np.linalg.solve(scores.T @ scores, r)) / np.trace(x.T @ x)
    prior = ls.Particles({"b": stats.norm(np.zeros(3), 1e5)}, 1, size=2**12)
    found = ls.choose_gamma(prior, lambda rows, b: -((rows[1] - b @ rows[0].T) ** 2) / 2, (x, y))
    assert found == approx(exact, rel=1e-4)


def test_coverage_in_small_units():
    found = ls.choose_gamma(ls.Discrete(GRID / 1e4), unit_variance, DATA / 1e4, "coverage", seed=1)
    assert found == approx(1e8 / DATA.var(), rel=0.2)
