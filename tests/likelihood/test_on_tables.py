"""Bayes' rule on a table, against plain NumPy."""

import math
from math import inf, log

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from scipy import special, stats

import leastsurprise as ls

RANDOM = np.random.default_rng(0)
X, PRIOR = RANDOM.normal(size=50), RANDOM.dirichlet(np.ones(50))
A, B = RANDOM.normal(-3, 2, size=(2, 50))
TABLE = ls.Discrete(X, weights=PRIOR)


def tempered(logs):
    return special.softmax(np.log(PRIOR) + logs)


@pytest.mark.parametrize("gamma", [0, 0.3, 1, 50])
def test_tempered_bayes(gamma):
    found = TABLE.update(ls.Likelihood(A, gamma))
    assert_allclose(found.probabilities, tempered(gamma * A), rtol=1e-10)
    assert found.log_evidence == approx(special.logsumexp(gamma * A, b=PRIOR), abs=1e-12)
    assert found.log_partition == approx(found.log_evidence, abs=1e-12)
    assert found.kl == approx(stats.entropy(found.probabilities, PRIOR), abs=1e-12)
    assert (found.facts[0].before, found.facts[0].after) == approx(
        (PRIOR @ A, tempered(gamma * A) @ A)
    )


@pytest.mark.parametrize("gamma", [0.4, 1, 3])
def test_batches_are_coherent_for_every_gamma(gamma):
    chained = TABLE.update(ls.Likelihood(A, gamma)).update(ls.Likelihood(B, gamma))
    at_once = TABLE.update(ls.Likelihood(A + B, gamma))
    assert_allclose(chained.probabilities, at_once.probabilities, rtol=1e-10)
    assert chained.log_evidence == approx(at_once.log_evidence)


def test_only_gamma_one_is_the_least_kl_update_of_the_joint():
    heads = special.expit(X)
    weights = np.append(PRIOR * heads, PRIOR * (1 - heads))
    joint = ls.Discrete({"x": np.tile(X, 2), "heads": np.repeat([1, 0], 50)}, weights=weights)
    conditioned = joint.update("P(heads = 1) = 1")
    bayes, cooled = (TABLE.update(ls.Likelihood(np.log(heads), gamma)) for gamma in (1, 0.5))
    assert_allclose(conditioned.probabilities[:50], bayes.probabilities)
    assert conditioned.kl == approx(-bayes.log_evidence)
    assert ls.kl_divergence(np.append(cooled.probabilities, np.zeros(50)), weights) > conditioned.kl


def test_a_chain_brings_back_rows_that_underflowed():
    found = TABLE.update(ls.Likelihood(1e4 * A)).update(ls.Likelihood(-1e4 * A))
    assert_allclose(found.probabilities, PRIOR, rtol=1e-9)
    assert found.log_evidence == approx(0, abs=1e-9)


@pytest.mark.parametrize("options", [{}, {"ratio_bounds": (0.2, 5)}])
def test_the_level_of_a_log_likelihood_costs_no_precision(options):
    whole = np.round(A)
    near, far = (
        TABLE.update(ls.Likelihood(whole - c), "mean(x) = 0.1", **options) for c in (0, 1e13)
    )
    assert_allclose(far.probabilities, near.probabilities, rtol=1e-12)
    assert far.kl == approx(stats.entropy(near.probabilities, PRIOR), abs=1e-10)


def test_each_source_has_its_own_gamma():
    found = TABLE.update(ls.Likelihood(A, 2, name="lab"), ls.Likelihood(B, 0.1))
    assert_allclose(found.probabilities, tempered(2 * A + 0.1 * B))
    assert dict(found.multipliers) == {"lab": 2, "likelihood 2": 0.1}
    assert found.gamma is None


def test_data_and_a_fact_at_once():
    found = TABLE.update(ls.Likelihood(A), "mean(x) = 0.3")
    assert found.probabilities @ X == approx(0.3, abs=1e-9)
    assert_allclose(found.probabilities, tempered(A + found.multipliers["mean(x) = 0.3"] * X))
    assert found.log_evidence == approx(special.logsumexp(A, b=PRIOR))


@pytest.mark.parametrize("gammas", [(1, 0), (0.2, 2.5)])
def test_expected_log_likelihoods_find_their_gammas(gammas):
    shares = tempered(gammas[0] * A + gammas[1] * B)
    found = TABLE.update(*(ls.Likelihood(v, expected=shares @ v, name="lab") for v in (A, B)))
    assert [record.multiplier for record in found.facts] == approx(gammas, abs=1e-7)


@pytest.mark.parametrize("expected", [PRIOR @ A - 1, A.max() + 1])
def test_an_expectation_out_of_reach(expected):
    with pytest.raises(ls.Infeasible) as caught:
        TABLE.update(ls.Likelihood(A, expected=expected, name="lab"))
    assert caught.value.conflict == ("lab",)


@pytest.mark.parametrize("scale", [1, 1e12])
def test_a_budget_is_spent_exactly(scale):
    found = TABLE.update(ls.Likelihood(scale * A, budget=0.2))
    assert stats.entropy(found.probabilities, PRIOR) == approx(0.2, abs=1e-10)
    assert_allclose(found.probabilities, tempered(found.gamma * scale * A))


def test_the_ends_of_a_budget():
    assert TABLE.update(ls.Likelihood(A, 0.5, budget=100)).gamma == 0.5
    assert TABLE.update(ls.Likelihood(A, budget=0)).gamma == 0
    veto = np.where(X.max() == X, 0, -inf)
    assert_allclose(TABLE.update(ls.Likelihood(veto, budget=0.1)).probabilities, PRIOR)
    with pytest.raises(ls.Infeasible, match="other facts alone"):
        TABLE.update(ls.Likelihood(A, budget=1e-3), "mean(x) = 1")


def test_draws_that_hold_the_likelihood():
    draws = ls.Discrete(X, weights=tempered(A))
    found = draws.update(ls.Likelihood(A, 0.25, already=1))
    assert_allclose(found.probabilities, tempered(0.25 * A))
    assert found.log_evidence is None
    limited = draws.update(ls.Likelihood(A, 0.25, already=1, budget=0.01))
    assert 0.25 < limited.gamma < 1
    assert limited.kl == approx(0.01)


def test_impossible_rows_get_nothing_unless_gamma_is_zero():
    die, even = ls.Discrete(range(1, 7)), lambda x: np.log(x % 2 == 0)
    found = die.update(ls.Likelihood(even, 0.01))
    assert found.probabilities[::2].tolist() == [0, 0, 0]
    assert found.kl == approx(log(2))
    assert die.update(ls.Likelihood(even, 0)).kl == 0


def test_variables_are_passed_by_name():
    frame = ls.Discrete({"mu": X, "sd": np.exp(B), "label": ["a"] * 50})
    exact = special.softmax(stats.norm.logpdf(1, X, np.exp(B)))
    for likelihood in (
        ls.Likelihood(lambda sd, mu: stats.norm.logpdf(1, mu, sd)),
        ls.Likelihood(lambda **v: stats.norm.logpdf(1, v["mu"], v["sd"])),
        ls.Likelihood(lambda mu, sd: -math.log(sd) - ((1 - mu) / sd) ** 2 / 2, vectorized=False),
    ):
        assert_allclose(frame.update(likelihood).probabilities, exact, atol=1e-15)
    with pytest.raises(ls.InputError, match="Did you mean 'mu'"):
        frame.update(ls.Likelihood(lambda mus: mus))


def test_rows_without_weight_may_have_any_value():
    found = ls.Discrete([1, 2, 3], weights=[1, 0, 1]).update(ls.Likelihood([0, np.nan, log(3)]))
    assert found.probabilities == approx([0.25, 0, 0.75])


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ([0, np.nan], {}, "NaN at 1 of 2"),
        ([0, inf], {}, r"\+inf at 1 of 2"),
        ([0, 0, 0], {}, "shape"),
        ([-inf, -inf], {}, "impossible under the whole prior"),
        ([0, -inf], {"already": 1, "gamma": 0.5}, "draws that hold"),
        ([0, 1], {"gamma": -1}, "not negative"),
        ([0, 1], {"budget": inf}, "finite"),
        ([0, 1], {"expected": 0.6, "gamma": 2}, "cannot go with"),
        ([0, 1e300], {"gamma": 1e100}, "overflows"),
    ],
)
def test_bad_likelihoods(values, options, message):
    with pytest.raises(ls.InputError, match=message):
        ls.Discrete([1, 2]).update(ls.Likelihood(values, **options))
