"""Densities, priors and likelihoods, against closed forms."""

import math
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy import special, stats

COIN = "--log-likelihood", "7*log(x) + 3*log(1 - x)"


def mean(run, *arguments):
    return run(*arguments, "--stat", "mean(x)", "--json").json["stats"]["mean(x)"]


def test_a_mean_on_the_half_line_gives_the_exponential(run):
    report = run("maxent", "[0,inf)", "mean(x) = 2", "--stat", "P(x > 2)", "--json").json
    assert (report["kl"], report["stats"]["P(x > 2)"]) == (None, approx(math.exp(-1)))


@pytest.mark.parametrize("values", [["[0,1]"], []])
def test_a_tempered_beta_posterior(run, values):
    command = "maxent", *values, "--prior", "beta(2, 2)", *COIN, "--gamma", 0.5
    report = run(*command, "--stat", "mean(x)", "--json").json
    assert report["stats"]["mean(x)"] == approx(5.5 / 9)
    assert report["log_evidence"] == approx(special.betaln(5.5, 3.5) - special.betaln(2, 2))


def test_each_source_has_its_own_gamma(run):
    sources = "--log-likelihood", "-(x - 3)^2/2", "--log-likelihood", "-(x + 1)^2/2"
    gammas = "--gamma", 2, "--gamma", 0.5
    assert mean(run, "maxent", "--prior", "normal(0, 1)", *sources, *gammas) == approx(5.5 / 3.5)


def test_a_discrete_prior_can_be_tilted_to_where_it_underflows(run):
    command = "maxent", "0..2000", "--prior", "poisson(3)", "mean(x) = 1500"
    report = run(*command, "--stat", "var(x)", "--json").json
    assert report["stats"]["var(x)"] == approx(1500)
    assert report["kl"] == approx(1500 * math.log(500) - 1497)


def test_a_budget_bounds_the_divergence(run):
    report = run("maxent", "[0,1]", *COIN, "--budget", 0.1, "--json").json
    a, b = 1 + 7 * report["gamma"], 1 + 3 * report["gamma"]
    assert (report["kl"], -stats.beta(a, b).entropy()) == approx((0.1, 0.1), abs=1e-6)


@pytest.mark.parametrize(
    "arguments, expected",
    [
        (["--prior", "gamma(3, scale=1/2)"], 1.5),
        (["--prior", "Normal(1, sqrt(4))", "mean(x) >= 2"], 2),
        (["[0,inf)", "--prior", "norm()"], math.sqrt(2 / math.pi)),
        (["0..10", "--prior", "binom(10, 30%)"], 3),
        (["0,1", "--prior", "expon"], 1 / (1 + math.e)),
        (["0,1", "--prior", "99%,1%", "--log-likelihood", "log(0.05 + 0.85*x)"], 0.009 / 0.0585),
        (["1..6", "--log-likelihood", "log(x > 4)"], 5.5),
    ],
)
def test_ways_to_state_a_prior(run, arguments, expected):
    assert mean(run, "maxent", *arguments) == approx(expected)


@pytest.mark.parametrize(
    "arguments, status, cause",
    [
        (["(-inf,inf)", "mean(x) = 1"], 1, "prior"),
        (["--prior", "betta(2, 2)"], 2, "'beta'"),
        (["--prior", "beta(2)"], 2, "beta(a, b, loc=0, scale=1)"),
        (["--prior", "norm(0, 1, 2)"], 2, "norm(loc=0, scale=1)"),
        (["--prior", "beta(-1, 2)"], 2, "no valid values"),
        (["--prior", "gamma(2, 3)"], 2, "shift"),
        (["--prior", "uniform(1, 3)"], 2, "shift"),
        (["--prior", "beta(a, 2)"], 2, "where a number belongs"),
        (["--prior", "describe(2)"], 2, "no family"),
        (["--prior", "poisson(3)"], 2, "0..100"),
        (["0..3", "--prior", "poisson_binom(0.3)"], 2, "no valid values"),
        (["--prior", "0.5,0.5"], 2, "values of x are missing"),
        (["1..3", "--prior", "0.5,0.5"], 2, "3 values"),
        (["0,1", "--prior", "beta(0.5, 2)"], 2, "infinite at x = 0"),
        (["a,b", "--prior", "norm()"], 2, "labels"),
        (["1..6", "--gamma", 0], 2, "needs --log-likelihood"),
        (["1..6", "--log-likelihood", "x > 3"], 2, "log(x > 3)"),
        (["1..6", "--log-likelihood", "log(x - 3)"], 2, "NaN"),
        (["[0,1]", "--log-likelihood", "y"], 2, "'y'"),
        (["[0,1]", *COIN, "--gamma", 1, "--gamma", 2], 2, "once for each"),
        (["[0,1]", "-o", "out.csv"], 2, "no rows"),
    ],
)
def test_failures_have_a_status_and_a_cause(run, arguments, status, cause):
    outcome = run("maxent", *arguments)
    assert (outcome.status, outcome.out) == (status, "")
    assert cause in outcome.err


def test_draws_are_tilted_by_what_they_do_not_hold_already(run):
    Path("draws.csv").write_text("x,log_lik\n1,-1\n2,-2\n3,-4\n")
    command = "update", "draws.csv", "--log-likelihood", "log_lik", "--gamma", 0.5, "-o", "out.csv"
    assert "--already 1" in run(*command).err
    for already in 0, 1:
        assert run(*command, "--already", already).status == 0
        expected = np.exp((0.5 - already) * np.array([-1, -2, -4]))
        assert pl.read_csv("out.csv")["weight"].to_list() == approx(3 * expected / expected.sum())


def test_a_draw_without_a_value_is_located(run):
    Path("draws.csv").write_text("x,log_lik\n1,-1\n2,\n")
    outcome = run("update", "draws.csv", "--log-likelihood", "log_lik", "--already", 0)
    assert "row 3 of column 'log_lik'" in outcome.err


def test_a_spread_moves_the_mean_unless_that_is_held(run):
    command = "maxent", "0,1,2,10", "var(x) = 9"
    assert mean(run, *command, "--hold", "means") == approx(3.25)
    assert mean(run, *command) < 2.5
