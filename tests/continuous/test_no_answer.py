"""Facts that nodes could meet but no density does, and facts that nothing meets."""

from math import inf

import pytest
from scipy import stats

import leastsurprise as ls

LINE, HALF = (-inf, inf), (0, inf)


def moments(*values):
    return [f"mean(x^{k}) = {value}" for k, value in enumerate(values, 1)]


@pytest.mark.parametrize(
    ("prior", "support", "facts"),
    [
        (None, LINE, []),
        (None, LINE, moments(0)),
        (None, LINE, moments(0, 1, 0.5)),
        (None, LINE, moments(0, 1, 0.001)),
        (None, LINE, moments(0, 1, 0, 5)),
        (None, LINE, moments(0, 1, 0, 3.01)),
        (None, LINE, ["mean(x) = 0", "sd(x) = 1", "skew(x) = 0.5"]),
        (None, HALF, moments(1, 3)),
        (None, HALF, moments(1, 2.001)),
        (None, HALF, ["mean(x) = 1", "sd(x) = 2"]),
        (None, HALF, ["mean(x) >= 1"]),
        (None, HALF, ["mean(log(x)) = 0"]),
        (stats.cauchy(), None, ["mean(x) = 1"]),
        (stats.cauchy(), None, ["mean(x) = 0"]),
        (stats.t(5), None, ["mean(x) = 0.5"]),
        (stats.lognorm(1), None, ["mean(x) = 2"]),
        (stats.pareto(3), None, ["mean(x) = 2"]),
        (stats.beta(3, 3), None, ["mean(1/x) = 4"]),
        (stats.norm(), None, ["mean(x^3) = 0.01"]),
        (stats.norm(), None, ["mean(exp(x)) = 2"]),
    ],
)
def test_an_optimum_that_is_only_approached(prior, support, facts):
    with pytest.raises(ls.NoDistribution, match="Bound the support"):
        ls.Continuous(prior, support).update(*facts)


def test_bounding_the_support_is_a_remedy():
    fit = ls.Continuous(support=(0, 20)).update(*moments(1, 3))
    assert fit.stat("mean(x^2)") == pytest.approx(3, abs=1e-9)


def test_a_point_mass_is_no_density():
    with pytest.raises(ls.NoDistribution, match="single points"):
        ls.Continuous(support=HALF).update("mean(x) = 0")
    with pytest.raises(ls.NoDistribution, match="single points"):
        ls.Continuous(support=(0, 1)).update(*moments(0.5, 0.25))
    with pytest.raises(ls.NoDistribution, match="single points"):
        ls.Continuous(stats.norm()).update("sd(x) = 0")


@pytest.mark.parametrize(
    ("support", "facts", "conflict"),
    [
        ((0, 1), moments(0.5, 0.2), [0, 1]),
        (LINE, moments(0, 1, 0, 0.5), [1, 3]),
        (HALF, moments(-1), [0]),
        (HALF, ["mean(x) = 1", "P(x > 10) = 0.5"], [0, 1]),
        ((0, 1), ["P(x = 0.5) = 0.5"], [0]),
    ],
)
def test_conflicts_are_named(support, facts, conflict):
    with pytest.raises(ls.Infeasible) as caught:
        ls.Continuous(support=support).update(*facts)
    assert caught.value.conflict == tuple(facts[i] for i in conflict)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "needs a prior"),
        ({"support": (1, 1)}, "low < high"),
        ({"support": 3}, "must be a pair"),
        ({"support": (1, 1 + 1e-14)}, "too few"),
        ({"prior": (0, 1)}, "support="),
        ({"prior": stats.poisson(3)}, "discrete"),
        ({"prior": stats.beta}, "without its parameters"),
        ({"prior": stats.norm([0, 1])}, "array parameters"),
        ({"prior": stats.norm(0, -1)}, "not valid"),
        ({"prior": stats.beta(2, 2), "support": (2, 3)}, "no mass"),
    ],
)
def test_bad_priors(arguments, message):
    with pytest.raises(ls.InputError, match=message):
        ls.Continuous(**arguments)


@pytest.mark.parametrize(
    ("fact", "options", "message"),
    [
        ("mean(y) = 0", {}, "no column named 'y'"),
        ("mean(log(x)) = 0", {}, "undefined"),
        (ls.Margins({"x": {1: 1.0}}), {}, "no levels"),
        ("mean(x) = 0", {"cap": 3}, "no option 'cap'"),
    ],
)
def test_bad_facts(fact, options, message):
    with pytest.raises(ls.InputError, match=message):
        ls.Continuous(stats.norm()).update(fact, **options)


def test_an_improper_prior_has_no_statistics():
    flat = ls.Continuous(support=HALF)
    with pytest.raises(ls.NoDistribution, match="Update it first"):
        flat.stat("mean(x)")
    with pytest.raises(ls.InputError, match="proper prior"):
        flat.update("mean(x) = prior(mean(x))")
