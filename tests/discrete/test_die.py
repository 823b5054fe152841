"""The die, whose answers are known in closed form."""

import math
import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx

import leastsurprise as ls

DIE = ls.Discrete(range(1, 7))
FACES = np.arange(1, 7)
ROOT = max(np.roots([2, 1, 0, -1, -2, -3]), key=lambda r: r.real).real
LOADED = ROOT**FACES / (ROOT**FACES).sum()


def test_mean_four():
    loaded = DIE.update("mean(x) = 4")
    assert_allclose(loaded.probabilities, LOADED, atol=1e-9)
    assert loaded.multipliers == approx({"mean(x) = 4": math.log(ROOT)})
    assert loaded.log_partition == approx(math.log((ROOT**FACES).mean()))
    assert loaded.kl == approx(math.log(6) - loaded.entropy)
    assert (loaded.facts[0].before, loaded.facts[0].after) == approx((3.5, 4))
    assert "q(x) ∝ exp(0.174629·x)" in str(loaded.report())


@pytest.mark.parametrize(
    "facts",
    [
        ["mean(x) >= 4"],
        ["4 <= mean(x)"],
        ["5 >= mean(x) >= 4"],
        ["mean(x) = prior(mean(x)) + 0.5"],
        ["mean(2*x + 1) = 9"],
        ["total(x) = 24"],
        ["mean(x) / mean(7 - x) = 4/3"],
        ["mean(x) >= mean(8 - x) >= mean(x - 9)"],
        ["mean(x) = 4", "mean(2*x) = 8", "mean(x) = 4"],
        ["mean(x) = 4", "P(x = 1) <= 0.5"],
    ],
)
def test_other_ways_to_say_it(facts):
    assert_allclose(DIE.update(facts).probabilities, LOADED, atol=1e-8)


@pytest.mark.parametrize("scale, offset", [(1e9, 0), (1e-9, 0), (1, 1e9), (1e-9, 1e-3)])
def test_units_do_not_matter(scale, offset):
    die = ls.Discrete(FACES * scale + offset)
    assert_allclose(
        die.update(f"mean(x) = {4 * scale + offset!r}").probabilities, LOADED, atol=1e-6
    )
    top = die.update(f"mean(x) = {6 * scale + offset!r}")
    assert top.probabilities.tolist() == [0, 0, 0, 0, 0, 1]


def test_a_prior_is_an_update_without_facts():
    for fair in (DIE, DIE.update(), DIE.update("mean(x) >= 3")):
        assert_allclose(fair.probabilities, 1 / 6)
        assert (fair.kl, fair.log_partition) == approx((0, 0), abs=1e-15)
        assert fair.gamma is fair.log_evidence is None
        assert not any(fair.multipliers.values())


def test_quantiles_are_facts_about_probabilities():
    assert_allclose(DIE.update("median(x) = 5").probabilities, [1 / 8] * 4 + [1 / 4] * 2)
    assert_allclose(DIE.update("quantile(x, 80%) <= 2").probabilities, [0.4] * 2 + [0.05] * 4)
    assert DIE.update("median(x) = 3").kl == approx(0, abs=1e-15)
    assert DIE.update("median(x) = 4.5").facts[0].after == approx(0.5)


def test_a_condition():
    fit = DIE.update("P(x = 6 | x > 3) = 50%")
    expected = 2 ** np.array([0, 0, 0, -0.5, -0.5, 0.5])
    assert_allclose(fit.probabilities, expected / expected.sum(), atol=1e-9)
    assert DIE.update("0.5 <= P(x = 6 | x > 3) <= 0.7").kl == approx(fit.kl)


@pytest.mark.parametrize("other", ["P(x > 3) = 0", "P(x = 6) = 0", "mean(x) = 1"])
def test_a_condition_is_never_emptied(other):
    with pytest.raises(ls.Infeasible) as raised:
        DIE.update("P(x = 1) >= 0.1", "P(x = 6 | x > 3) = 50%", other)
    assert set(raised.value.conflict) == {"P(x = 6 | x > 3) = 50%", other}


def test_a_measurement_is_met_part_way():
    fact = "mean(x) ~ normal(9, 0.5)"
    soft = DIE.update(fact, prior_strength=20)
    assert 20 * soft.multipliers[fact] == approx((9 - soft.stat("mean(x)")) / 0.25)


def test_edges_give_exact_zeros_and_near_edges_do_not():
    top = DIE.update("mean(x) = 6")
    assert (top.multipliers["mean(x) = 6"], top.log_partition) == (math.inf, None)
    assert top.kl == approx(math.log(6))
    middle = DIE.update("mean(x) = 3.5", "mean(x^2) = 12.5")
    assert middle.probabilities.tolist() == [0, 0, approx(0.5), approx(0.5), 0, 0]
    assert DIE.update("mean(x) = 5.999999").probabilities[4] == approx(1e-6, rel=1e-3)


def test_a_conflict_is_explained():
    with pytest.raises(ls.Infeasible) as raised:
        DIE.update("P(x = 2) <= 0.9", "mean(x) = 5", "P(x = 1) = 0.5")
    assert raised.value.conflict == ("mean(x) = 5", "P(x = 1) = 0.5")
    assert "Given the second, mean(x) can only lie between 1.5 and 3.5." in str(raised.value)
    assert pickle.loads(pickle.dumps(raised.value)).conflict == raised.value.conflict


def test_a_chain_takes_the_last_result_as_its_prior():
    chained = DIE.update("mean(x) = 4").update("P(x = 6) = 0.5")
    assert_allclose(chained.probabilities[:5], LOADED[:5] / LOADED[:5].sum() / 2, atol=1e-9)
    assert chained.stat("prior(mean(x))") == approx(4)


def test_results_are_read_only_and_pickle():
    fit = DIE.update("mean(x | x > 1) = 4.5")
    with pytest.raises(ValueError, match="read-only"):
        fit.weights[0] = 1
    copy = pickle.loads(pickle.dumps(fit))
    assert copy.facts == fit.facts and copy.stat("mean(x | x > 1)") == approx(4.5)


def test_sampling():
    draws = DIE.update("mean(x) = 4").sample(20_000, seed=0)
    assert_allclose(np.bincount(draws)[1:] / 20_000, LOADED, atol=0.01)


def test_the_die_loads_nothing_heavy():
    script = (
        "import sys, leastsurprise as ls\n"
        "str(ls.Discrete(range(6)).update('mean(x) = 3').report())\n"
        "print(*{'scipy', 'polars', 'pandas', 'matplotlib', 'rich', 'torch'} & set(sys.modules))"
    )
    assert not subprocess.check_output([sys.executable, "-c", script]).strip()


def test_an_answer_far_narrower_than_the_prior_is_met_on_its_own_scale():
    x = np.sinh(np.linspace(-9, 9, 400))
    fit = ls.Discrete(x, weights=np.gradient(x)).update("mean(x^2) = 1", "mean(x^4) = 2.9")
    assert [fit.probabilities @ x**2, fit.probabilities @ x**4] == approx([1, 2.9], abs=1e-8)
    assert np.isfinite(list(fit.multipliers.values())).all()


@pytest.mark.parametrize("weight", [1e-8, 1e-23, 1e-200])
def test_an_outcome_that_the_prior_all_but_ruled_out(weight):
    fit = ls.Discrete([0, 1], weights=[1, weight]).update("P(x = 1) = 0.5")
    assert fit.multipliers["P(x = 1) = 0.5"] == approx(-math.log(weight))


@pytest.mark.parametrize("target", [6.000001, 1e7, 1e308])
def test_the_range_is_stated_however_far_the_target(target):
    with pytest.raises(ls.Infeasible, match=r"between 1 and 6\.\n"):
        DIE.update(f"mean(x) = {target}")


def test_a_repeated_measurement_counts_twice():
    twice = DIE.update(["mean(x) ~ normal(4, 0.5)"] * 2, prior_strength=1)
    once = DIE.update("mean(x) ~ normal(4, 0.5 / sqrt(2))", prior_strength=1)
    assert_allclose(twice.probabilities, once.probabilities, atol=1e-10)


@pytest.mark.parametrize("rest", ["= 30", "<= 30", ">= 30", "~ normal(30, 2)"])
def test_a_percentage_without_its_sign_is_refused(rest):
    with pytest.raises(ls.InputError, match="Did you mean 30%"):
        DIE.update(f"P(x <= 2) {rest}", prior_strength=1)


def test_a_computed_ceiling_above_one_is_no_mistake():
    assert DIE.update("P(x <= 5) <= 3 * prior(P(x <= 5))").kl == approx(0)


def test_a_ratio_of_nothing_to_nothing_is_a_conflict():
    with pytest.raises(ls.Infeasible) as caught:
        DIE.update("P(x = 1) / P(x = 2) = 2", "mean(x) = 4", "P(x = 2) = 0")
    assert set(caught.value.conflict) == {"P(x = 1) / P(x = 2) = 2", "P(x = 2) = 0"}


@pytest.mark.parametrize("share", [1e-5, 1e-7, 1e-9])
def test_a_mean_within_a_condition_that_is_made_rare(share):
    fit = DIE.update(f"P(x <= 2) = {share}", "mean(x | x <= 2) = 1.9")
    assert_allclose(fit.probabilities[:2], [0.1 * share, 0.9 * share], rtol=1e-5)
