import pickle
from math import inf, log

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy import stats

import leastsurprise as ls

CRISIS = ["mean(b) = -0.2", "sd(a) = 1.9", "corr(a, b) = 0.6", "mean_bottom(b, 5%) = -4.2"]


def notes(fit):
    return " ".join(str(fit.report()).split())


@pytest.mark.parametrize("sd", [0.4, 2.0])
def test_the_sd_of_a_normal_leaves_a_normal(sd):
    x = np.linspace(-20, 20, 2001)
    fit = ls.Discrete(x, weights=stats.norm.pdf(x)).update(f"sd(x) = {sd}")
    assert fit.kl == approx((sd**2 - 1) / 2 - log(sd), rel=1e-8)
    assert fit.multipliers[f"sd(x) = {sd}"] == approx(sd - 1 / sd, rel=1e-7)


def test_correlating_normals_shrinks_them():
    """The least KL from N(0, I) at correlation r has variances 1, and is −½ log(1 − r²)."""
    a, b = (each.ravel() for each in np.meshgrid(*[np.linspace(-7, 7, 57)] * 2))
    prior = ls.Discrete({"a": a, "b": b}, weights=np.exp(-(a * a + b * b) / 2))
    assert prior.update("corr(a, b) = -0.8").kl == approx(-log(1 - 0.64) / 2, rel=1e-7)


def test_the_order_of_facts_does_not_matter(scenarios):
    forward, backward = scenarios.update(*CRISIS), scenarios.update(*CRISIS[::-1])
    assert np.array_equal(forward.weights, backward.weights)
    assert [record.text for record in backward.facts] == CRISIS[::-1]


@pytest.mark.parametrize(
    ("subject", "target", "others"),
    [
        ("sd(a)", 1.9, []),
        ("mean(a)", 0.3, ["sd(a) = 1.9", "skew(a) = 0.5"]),
        ("skew(a)", 0.5, ["sd(a) = 1.9", "mean(a) = 0.3"]),
        ("mean_top(a, 10%)", 3.5, ["corr(a, b) = 0.6"]),
        ("log(mean(size))", 0.2, []),
    ],
)
def test_a_multiplier_is_the_price_of_its_target(scenarios, subject, target, others):
    low, fit, high = (
        scenarios.update(f"{subject} = {target + d}", *others) for d in (-1e-4, 0, 1e-4)
    )
    assert fit.facts[0].multiplier == approx((high.kl - low.kl) / 2e-4, rel=1e-3)
    assert (fit.facts[0].before, fit.facts[0].after) == approx((scenarios.stat(subject), target))


@pytest.mark.parametrize(
    ("facts", "verdict"),
    [
        (["sd(a) = 1.9", "mean_bottom(b, 1%) = -5.5"], "proven: the non-linear facts"),
        (["mean(a) = 0", "sd(a) = 1", "kurtosis(a) = 3"], "linear in the weights"),
        (["mean(a | g = 'x') = 0", "var(a | g = 'x') <= 1"], "linear in the weights"),
        (["mean(a) / mean(size) >= 0.2", "abs(mean(b) - 1) <= 0.5"], "linear in the weights"),
        (["sd(a) = 1"], "local"),
        (["mean_bottom(a, 5%) >= -2"], "local"),
        (["corr(a, b) = 0.6"], "local"),
    ],
)
def test_the_report_says_whether_the_optimum_is_proven(scenarios, facts, verdict):
    assert verdict in notes(scenarios.update(*facts))


@pytest.mark.parametrize("copies", [1, 400])
def test_another_start_finds_the_better_of_two_optima(copies):
    """Narrowing around the mean keeps the light middle cluster; the heavy one is far cheaper."""
    x, weights = [-10.5, -9.5, -0.5, 0.5, 7.5, 8.5], [20, 20, 5, 5, 25, 25]
    fit = ls.Discrete(x * copies, weights=weights * copies).update("var(x) = 1")
    assert fit.stat("mean(x)") == approx(8, abs=0.2)
    assert fit.kl < log(2)


def test_a_symmetric_start_is_left(die):
    assert die.update("mean(x - 3.5)^2 = 1").kl == approx(die.update("mean(x) = 4.5").kl)
    assert die.update("var(x) = 0.1").stat("var(x)") == approx(0.1)


@pytest.mark.parametrize(
    ("facts", "left"),
    [
        (["var(x) = 6.25"], 2),
        (["sd(x) = 0"], 1),
        (["mean(x) = 3", "sd(x) = 0"], 1),
        (["mean_bottom(x, 10%) = 3"], 4),
    ],
)
def test_facts_on_the_edge_give_exact_zeros(die, facts, left):
    fit = die.update(*facts)
    assert np.count_nonzero(fit.weights) == left
    assert fit.kl == approx(log(6 / left))


@pytest.mark.parametrize(
    ("view", "kl"),
    [
        ("mean_top(x, 10%) - mean_bottom(x, 10%) <= 4", 0.149697),  # from a primal solve
        ("mean_top(x, 10%) / mean_bottom(x, 10%) <= 3", log(6 / 5)),
        ("mean_top(x, 10%)^2 <= 25", log(6 / 5)),
    ],
)
def test_a_tail_that_starts_all_at_one_value_can_be_thinned(die, view, kl):
    assert die.update(view).kl == approx(kl, abs=1e-6)


def test_two_views_on_a_tail_without_variance_do_not_make_a_step_singular():
    rows = [  # every digit matters, since it was rounding error that did
        (100.0328190331761, 99.99517484174902, 0.05327464496021997),
        (99.99586324026318, 99.95343400010707, 0.023900850427793566),
        (100.00280211053688, 100.00907646779307, 0.42745764889218973),
        (99.99710837145312, 100.00040056075608, 0.003943603203914191),
        (99.99452676989195, 99.9843573816823, 0.14200693540977954),
        (100.01893606028644, 100.00169002951765, 0.07858878458122945),
        (100.00164441205021, 99.99961941279246, 0.0),
        (99.98233110333808, 100.00771839002446, 0.16312718951970803),
        (99.99577611326183, 100.00614631314238, 0.0),
        (100.01767771005747, 100.0188849060146, 0.04703494547529294),
        (100.0031172242255, 100.00199763127719, 0.002189366180816479),
        (99.99203184456933, 100.0105286770891, 0.0584760313490559),
    ]
    a, b, weights = np.array(rows).T
    fit = ls.Discrete({"a": a, "b": b}, weights).update(
        "cov(b, 0.6*a + 0.4*b)/var(b) >= 0.4502873142791576",
        "mean_top(0.6*a + 0.4*b, 0.05) <= 100.01806568123953",
        "sd(b) = 0.016809697654473304",
        "mean_top(0.6*a + 0.4*b, 0.05) = 100.01806568123953",
    )
    assert fit.kl < 0.185  # of the weights that the targets were taken from


def test_a_fact_that_already_holds_changes_nothing(scenarios):
    fit = scenarios.update("0 <= corr(a, b) <= 0.9", "mean_top(a, 5%) >= 0")
    assert (fit.kl, *fit.multipliers.values()) == approx((0, 0, 0), abs=1e-14)


@pytest.mark.parametrize("subject", ["sd(a)", "mean_top(a, 5%)", "mean(a | b > 0)"])
def test_a_measurement_balances_its_miss_against_the_divergence(scenarios, subject):
    measured = 1.3 * scenarios.stat(subject)
    soft = scenarios.update(f"{subject} ~ normal({measured}, 0.1)", prior_strength=50)
    reached = soft.stat(subject)
    low, high = (scenarios.update(f"{subject} = {reached + d}").kl for d in (-1e-4, 1e-4))
    assert soft.kl == approx((low + high) / 2, rel=1e-5)
    assert 50 * (high - low) / 2e-4 == approx((measured - reached) / 0.01, rel=1e-3)


def test_margins_bounds_and_tails_hold_together(scenarios):
    margins = ls.Margins({"g": {"x": 0.4, "y": 0.3, "z": 0.3}})
    fit = scenarios.update(margins, "sd(a) = 1.7", "mean_top(b, 5%) = 3.6", ratio_bounds=(0.5, 2))
    assert (fit.stat("P(g = 'x')"), fit.stat("sd(a)")) == approx((0.4, 1.7), rel=1e-8)
    assert fit.stat("mean_top(b, 5%)") == approx(3.6, rel=1e-8)
    assert fit.weights.max() == approx(2)


def test_a_likelihood_and_a_fact_hold_together(scenarios):
    data = ls.Likelihood(lambda b: -((b - 1) ** 2))
    chained = scenarios.update(data).update("sd(a) = 1.6")
    assert scenarios.update(data, "sd(a) = 1.6").weights == approx(chained.weights, rel=1e-6)


def test_units_and_offsets_do_not_matter(columns, scenarios):
    other = ls.Discrete({"a": 1e6 + columns["a"], "b": 1e-9 * columns["b"]})
    fit = other.update("skew(a) = 0.5", "corr(a, b) = 0.6", "mean_bottom(b, 5%) = -4e-9")
    plain = scenarios.update("skew(a) = 0.5", "corr(a, b) = 0.6", "mean_bottom(b, 5%) = -4")
    assert fit.kl == approx(plain.kl, rel=1e-7)


def test_a_lazy_frame_takes_smooth_facts_but_not_tails(columns, scenarios):
    lazy = ls.Discrete(pl.LazyFrame(columns))
    assert lazy.update("corr(a, b) = 0.6").kl == approx(scenarios.update("corr(a, b) = 0.6").kl)
    with pytest.raises(ls.InputError, match="in memory"):
        lazy.update("mean_top(a, 5%) = 4")


def test_a_density_takes_facts_about_its_spread_and_tail():
    normal = ls.Continuous(stats.norm())
    assert normal.update("sd(x) = 2").pdf(1.0) == approx(stats.norm.pdf(1, 0, 2), rel=1e-8)
    fit = normal.update("mean_bottom(x, 5%) = -3")
    assert fit.to_scipy().expect(ub=fit.ppf(0.05)) / 0.05 == approx(-3, rel=1e-7)
    flat = ls.Continuous(support=(-inf, inf)).update("mean(x) = 100", "var(x) <= 225")
    assert flat.pdf(130.0) == approx(stats.norm.pdf(130, 100, 15), rel=1e-8)


def test_means_are_held_unless_a_fact_sets_them(scenarios):
    free = scenarios.update("mean_bottom(a, 5%) = -6", "cov(a, b) = 2", "mean(b) = -0.1")
    held = scenarios.update(*(record.text for record in free.facts), hold="means")
    assert (held.stat("mean(a)"), held.stat("mean(b)")) == approx((scenarios.stat("mean(a)"), -0.1))
    assert held.kl > free.kl
    assert [record.text for record in held.facts][3:] == ["mean(a) (held)"]


@pytest.mark.parametrize("floor", [-1.0, 0.3])
def test_a_held_mean_stays_where_an_inequality_puts_it(scenarios, floor):
    fit = scenarios.update("sd(size) = 0.6", f"mean(size) >= 1 + {floor}", hold="means")
    assert fit.stat("mean(size)") == approx(max(1 + floor, scenarios.stat("mean(size)")))


@pytest.mark.parametrize("target", [-0.1, -0.17, -0.23, -0.31, -0.4, -0.52])
@pytest.mark.parametrize(
    ("fact", "view"),
    [
        ("mean(a) =", "mean_top(-a, 5%) = 4"),
        ("mean(2 * a) =", "sd(a) = 1.7"),
        ("mean(0.6*a + 0.4*b) =", "cov(a, b) = 1.2"),
        ("mean(a - b) <=", "cov(a, b) = 1.2"),
        ("mean(a) - mean(b) <=", "cov(a, b) = 1.2"),
    ],
)
def test_a_held_mean_gives_way_to_a_fact_about_a_sum(scenarios, fact, view, target):
    fit = scenarios.update(f"{fact} {target}", view, hold="means")
    alone = scenarios.update(f"{fact} {target}")
    assert fit.stat("mean(a)") == approx(alone.stat("mean(a)"))


@pytest.mark.parametrize("sign", ["=", "<="])
def test_a_held_portfolio_follows_its_assets(scenarios, sign):
    views = f"mean(a) {sign} -0.3", "sd(b) = 1.6", "mean_bottom(0.6*a + 0.4*b, 5%) = -4"
    fit = scenarios.update(*views, hold="means")
    assert (fit.stat("mean(a)"), fit.stat("mean(b)")) == approx((-0.3, scenarios.stat("mean(b)")))


def test_a_portfolio_with_a_free_asset_keeps_its_prior_mean(scenarios):
    fit = scenarios.update("mean(a) = -0.3", "sd(a + b) = 2.6", hold="means")
    assert fit.stat("mean(a + b)") == approx(scenarios.stat("mean(a + b)"))


def test_a_mean_that_is_set_through_its_parts_draws_no_warning(scenarios):
    fit = scenarios.update("mean(a) = -0.3", "mean(b) = -0.3", "mean_top(-a - b, 5%) = 7")
    assert "No fact sets" not in notes(fit)


def test_the_report_warns_of_a_free_mean_that_moved(scenarios):
    warning = "No fact sets mean(size), and it moved"
    fit = scenarios.update("sd(size) = 1", "mean(size) >= 0")
    assert warning in notes(pickle.loads(pickle.dumps(fit)))
    assert "What else moved" in notes(fit)
    assert warning not in notes(scenarios.update("sd(size) = 1", hold="means"))


def test_the_report_skips_columns_that_are_not_numbers():
    frame = pl.DataFrame({"x": [1.0, 2, 4], "lists": [[1], [2], []], "gaps": [1.0, None, 2]})
    assert "What else moved" in notes(ls.Discrete(frame).update("sd(x) = 1.4"))
