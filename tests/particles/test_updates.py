"""Chains, facts in words, and finding γ, on a standard normal prior where all is in closed form."""

import pickle

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import leastsurprise as ls
from leastsurprise.distributions.particles.likelihoods import in_batches

SIZE = 2**13


@pytest.fixture(scope="module")
def prior():
    return ls.Particles({"a": stats.norm(), "b": stats.norm()}, seed=1, size=SIZE)


def measured(a):
    """A measurement of 2 with precision 100."""
    return -50 * (a - 2) ** 2


def tempered(gamma):
    """The mean, variance and KL that `measured` leads to."""
    variance = 1 / (1 + 100 * gamma)
    mean = 200 * gamma * variance
    return mean, variance, (variance + mean**2 - 1 - np.log(variance)) / 2


def test_batches_equal_one_update_and_seldom_move_the_particles(prior):
    data = np.random.default_rng(0).normal(1, 1, 40)
    posterior, moves = prior, 0
    for y in data:
        before = posterior.sample(1, seed=0)["b"]
        posterior = posterior.update(ls.Likelihood(lambda a, y=y: -((y - a) ** 2) / 2))
        moves += before[0] not in posterior._state.cloud.values[:, 1]
    exact = stats.multivariate_normal.logpdf(data, cov=1 + np.eye(40)) + 20 * np.log(2 * np.pi)
    assert posterior.log_evidence == approx(exact, abs=4 * posterior.log_evidence_se)
    assert posterior.log_evidence_se < 0.02
    assert posterior.stat("mean(a)") == approx(data.sum() / 41, abs=4 / np.sqrt(41 * posterior.ess))
    assert 1 <= moves <= 3


def test_a_likelihood_that_changes_is_caught(prior):
    batch = [0.5]
    first = prior.update(ls.Likelihood(lambda a: -((a - batch[0]) ** 2)))
    batch[0] = 2.0
    with pytest.raises(ls.InputError, match="no longer gives"):
        first.update(ls.Likelihood(measured))


def test_likelihoods_are_recorded_each_with_its_gamma(prior):
    both = prior.update(ls.Likelihood(measured, 0.5), ls.Likelihood(lambda b: -(b**2), 2, name="B"))
    assert both.multipliers == {"likelihood 1": 0.5, "B": 2}
    assert (both.facts[1].before, both.facts[1].after) == approx((-1, -0.2), rel=0.05)
    assert both.gamma is None


def test_expected_and_budget_find_gamma(prior):
    mean, variance, kl = tempered(3)
    expected = -50 * (variance + (mean - 2) ** 2)
    by_mean = prior.update(ls.Likelihood(measured, expected=expected))
    by_budget = prior.update(ls.Likelihood(measured, 50, budget=kl))
    assert (by_mean.gamma, by_budget.gamma) == approx((3, 3), rel=0.02)
    assert (by_mean.facts[0].after, by_budget.kl) == approx((expected, kl), abs=1e-7)
    with pytest.raises(ls.Infeasible):
        prior.update(ls.Likelihood(measured, expected=1))


def test_tempering_can_be_undone(prior):
    softer = prior.update(ls.Likelihood(measured)).update(ls.Likelihood(measured, 0.05, already=1))
    assert (softer.stat("mean(a)"), softer.stat("var(a)")) == approx(tempered(0.05)[:2], rel=0.02)


@pytest.mark.parametrize("mean", [0.5, 3, 9])
def test_a_mean_shifts_a_normal_however_far(prior, mean):
    text = f"mean(a) = {mean}"
    shifted = prior.update(text)
    assert shifted.stat("mean(a)") == approx(mean, abs=1e-8)
    assert (shifted.multipliers[text], shifted.kl) == approx((mean, mean**2 / 2), rel=0.02)
    assert (shifted.stat("sd(a)"), shifted.stat("sd(b)")) == approx((1, 1), abs=0.03)
    assert shifted.stat("prior(mean(a))") == approx(0, abs=1e-9)


def test_a_tilt_near_the_edge_of_existence():
    stretched = ls.Particles({"x": stats.expon()}, seed=1, size=SIZE).update("mean(x) = 50")
    assert stretched.multipliers["mean(x) = 50"] == approx(0.98, abs=1e-3)


def test_data_and_a_fact_at_once(prior):
    both = prior.update(ls.Likelihood(measured), "mean(a) = 1.5")
    assert both.stat("mean(a)") == approx(1.5)
    assert both.stat("var(a)") == approx(1 / 101, rel=0.03)
    assert both.log_evidence == approx(-2 / 1.01 - np.log(101) / 2, abs=0.02)


@pytest.mark.parametrize("heavy", [stats.lognorm(1), stats.cauchy(), stats.t(5)])
def test_a_heavy_tail_cannot_be_tilted_up(heavy):
    with pytest.raises(ls.NoDistribution):
        ls.Particles({"x": heavy}, seed=1, size=SIZE).update("mean(x) = 3")


def test_a_heavy_tail_elsewhere_is_no_obstacle():
    model = ls.Particles({"mu": stats.norm(), "tau": stats.halfcauchy()}, seed=1, size=SIZE)
    assert model.update("mean(mu) = 1").kl == approx(0.5, rel=0.03)


def test_a_fact_outside_the_support_is_infeasible():
    with pytest.raises(ls.Infeasible) as caught:
        ls.Particles({"x": stats.uniform()}, seed=1, size=SIZE).update("mean(x) = 1.5")
    assert caught.value.conflict == ("mean(x) = 1.5",)


def test_a_seed_fixes_everything_and_results_pickle(prior):
    first, again = (prior.update(ls.Likelihood(measured)) for _ in range(2))
    other = prior.resized(SIZE, seed=2).update(ls.Likelihood(measured))
    assert first.log_evidence == again.log_evidence != other.log_evidence
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(first)).draws["a"], again.draws["a"])
    assert not first.draws["a"].flags.writeable


def test_calls_are_bounded_and_may_be_plain(prior):
    sizes = []
    batched = prior.update(ls.Likelihood(lambda a: sizes.append(len(a)) or measured(a)))
    plain = prior.update(ls.Likelihood(lambda a: float(measured(a)), vectorized=False))
    assert max(sizes) == 256
    assert plain.log_evidence == approx(batched.log_evidence, abs=1e-6)


@pytest.mark.parametrize("rows", [1, 257])
def test_no_call_has_a_single_draw(rows):
    joint = in_batches(ls.Likelihood(stats.multivariate_normal(np.zeros(2)).logpdf))
    assert joint.values({"x": np.zeros((rows, 2))}, rows) == approx(-np.log(2 * np.pi))


@pytest.mark.parametrize(
    "loglik, message",
    [
        (lambda a: np.where(a > 1, np.nan, 0), "NaN"),
        (lambda a: np.full(len(a), -np.inf), "impossible"),
        (lambda a: a.sum(), "shape"),
        (lambda c: c, "no variable"),
        (np.zeros(SIZE), "function"),
    ],
)
def test_bad_likelihoods(prior, loglik, message):
    with pytest.raises(ls.InputError, match=message):
        prior.update(ls.Likelihood(loglik))


def test_reports_and_plots(prior):
    posterior = prior.update(ls.Likelihood(measured))
    report = posterior.report().to_dict()
    assert report["log_evidence_se"] == posterior.log_evidence_se
    assert report["pareto_k"] < 0.7
    assert [axes.get_title("left") for axes in posterior.plot("b").axes] == ["Distribution of b"]
    (axes,) = posterior.plot_gamma([0.01, 1], ["a"]).axes
    assert axes.lines[0].get_ydata() == approx([tempered(0.01)[0], tempered(1)[0]], abs=0.03)
    with pytest.raises(ls.InputError, match="one Likelihood"):
        prior.plot_gamma()


@pytest.mark.parametrize("seed", range(3))
def test_what_a_correlation_leaves_free_is_not_chosen_by_noise(seed):
    prior = ls.Particles({"a": stats.norm(), "b": stats.norm()}, seed=seed)
    linked = prior.update("corr(a, b) = 0.9")
    assert (linked.stat("sd(a)"), linked.stat("sd(b)")) == approx((1, 1), abs=0.01)
    assert linked.kl == approx(-np.log(1 - 0.9**2) / 2, abs=1e-3)
