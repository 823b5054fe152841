"""One weight a household, against R's weights and against a table with one row a household."""

import pickle
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import optimize

import leastsurprise as ls

ROOT = Path(__file__).parents[2]
AGES = {"young": 0.3, "middle": 0.45, "old": 0.25}


def people(homes=300, seed=0):
    rng = np.random.default_rng(seed)
    home = rng.permutation(np.repeat(np.arange(homes), rng.integers(1, 6, homes)))
    return pl.DataFrame(
        {
            "home": home,
            "age": rng.choice(list(AGES), len(home)),
            "pay": rng.normal(10, 3, len(home)),
            "base": rng.uniform(1, 3, homes)[home],
        }
    )


def spread_within(frame, weights):
    ranges = frame.with_columns(w=weights).group_by("home").agg(pl.max("w") - pl.min("w"))
    return ranges["w"].max()


def test_weights_match_r():
    schools = pl.read_csv(ROOT / "examples/data/schools.csv")
    expected = pl.read_csv(ROOT / "tests/data/schools_weights_from_r.csv")["clus_constant"]
    targets = {"stype": {"E": 4421, "H": 755, "M": 1018}}
    fit = ls.rake(schools, targets, weights="pw", constant_within="dnum")
    assert_allclose(fit.weights, expected, rtol=1e-6)


@pytest.mark.parametrize("homes", [300, 30_000])
def test_equals_the_problem_with_one_row_a_household(homes):
    frame = people(homes)
    fit = ls.Discrete(frame, "base").update(
        ls.Margins({"age": AGES}), "mean(pay) = 10.4", constant_within="home"
    )
    shares = [(pl.col("age") == level).mean().alias(level) for level in AGES]
    table = frame.group_by("home").agg(*shares, pl.mean("pay"), pl.sum("base"), pl.len())
    table = table.sort("home")
    targets = [*AGES.values(), 10.4]
    direct = ls.solve(table.select(*AGES, "pay").to_numpy(), targets, targets, table["base"])
    each = direct.probabilities / table["len"].to_numpy()
    assert_allclose(fit.probabilities, each[frame["home"]], rtol=1e-6)
    assert fit.kl == pytest.approx(direct.kl, rel=1e-6)


def test_statistics_are_taken_row_by_row():
    frame = people()
    prior = ls.Discrete(frame, "base")
    fit = prior.update("mean(pay | age = 'old') = prior(median(pay)) + 1", constant_within="home")
    plain = ls.Discrete(frame, fit.weights)
    assert plain.stat("mean(pay | age = 'old')") == pytest.approx(prior.stat("median(pay)") + 1)
    assert fit.stat("sd(pay)") == pytest.approx(plain.stat("sd(pay)"))
    assert fit.stat("prior(sd(pay))") == pytest.approx(prior.stat("sd(pay)"))
    assert fit.facts[0].rows is None and "Update" in str(fit.report())
    assert_allclose(pickle.loads(pickle.dumps(fit)).weights, fit.weights)


@pytest.mark.parametrize("bound", [{"ratio_bounds": (0.55, 1.7)}, {"weight_bounds": (0.8, 4.5)}])
def test_bounds_apply_to_each_persons_weight(bound):
    frame = people()
    fit = ls.rake(frame, {"age": AGES}, "base", constant_within="home", **bound)
    (name, (low, high)), *_ = bound.items()
    values = fit.weights / (frame["base"].to_numpy() if name == "ratio_bounds" else 1)
    assert (values.min(), values.max()) == pytest.approx((low, high))
    assert spread_within(frame, fit.weights) == 0
    assert fit.stat("P(age = 'middle')") == pytest.approx(0.45)


def test_a_zero_target_empties_whole_households():
    frame = people()
    fit = ls.rake(frame, {"age": {"young": 0.5, "middle": 0.5, "old": 0}}, constant_within="home")
    has_old = frame.select((pl.col("age") == "old").any().over("home"))["age"].to_numpy()
    assert np.array_equal(fit.weights == 0, has_old)


def test_households_can_make_targets_unreachable():
    couples = {"home": [1, 1, 2, 2], "sex": ["F", "M", "F", "M"]}
    with pytest.raises(ls.Infeasible, match=r"can only be 0\.5") as caught:
        ls.rake(couples, {"sex": {"F": 0.6, "M": 0.4}}, constant_within="home")
    assert caught.value.conflict == ("sex",)


def test_several_columns_name_a_household():
    frame = people().with_columns(street=pl.col("home") // 10, door=pl.col("home") % 10)
    by_two = ls.rake(frame, {"age": AGES}, constant_within=["street", "door"])
    assert_allclose(by_two.weights, ls.rake(frame, {"age": AGES}, constant_within="home").weights)


def test_what_cannot_be_constant_is_refused():
    data = {"home": [1, 1, 2], "x": [1.0, 2.0, 4.0]}
    uneven = ls.Discrete(data, [1, 2, 1])
    with pytest.raises(ls.InputError, match="so ratio_bounds could refer"):
        uneven.update("mean(x) = 2", constant_within="home", ratio_bounds=(0.1, 9))
    with pytest.raises(ls.InputError, match=r"so prior\(...\) could refer"):
        uneven.update("mean(x) = prior(mean(x))", constant_within="home")
    level = uneven.update(constant_within="home")
    assert level.update("mean(x) = 2", constant_within="home", ratio_bounds=(0.1, 9)).kl > 0
    with pytest.raises(ls.InputError, match="Likelihood"):
        ls.Discrete(data).update(ls.Likelihood(lambda x: -x), constant_within="home")
    with pytest.raises(ls.InputError, match="1 missing value"):
        ls.Discrete(data | {"home": [1, None, 2]}).update("mean(x) = 2", constant_within="home")


def test_uneven_prior_weights_give_the_nearest_constant_weights():
    frame = people(12)
    base = np.random.default_rng(1).uniform(1, 9, frame.height)
    home, pay, prior = frame["home"].to_numpy(), frame["pay"].to_numpy(), base / base.sum()
    direct = optimize.minimize(
        lambda q: q[home] @ np.log(q[home] / prior),
        np.full(12, 1 / frame.height),
        method="SLSQP",
        bounds=[(1e-9, 1)] * 12,
        constraints={"type": "eq", "fun": lambda q: [q[home].sum() - 1, q[home] @ pay - 10]},
        tol=1e-14,
    )
    fit = ls.Discrete(frame, base).update("mean(pay) = 10", constant_within="home")
    assert_allclose(fit.weights, direct.x[home] * base.sum(), rtol=1e-4)
    assert spread_within(frame, fit.weights) == 0
    assert fit.kl == pytest.approx(direct.fun)
    assert fit.stat("prior(mean(pay))") == pytest.approx(prior @ pay)


def test_rows_with_no_prior_weight_stay_out_of_their_household():
    frame = people().with_columns(pl.col("base") * (pl.col("pay") > 6))
    present = frame["base"].to_numpy() > 0
    whole, rest = (
        ls.rake(rows, {"age": AGES}, "base", constant_within="home")
        for rows in (frame, frame.filter(present))
    )
    assert not whole.weights[~present].any()
    assert_allclose(whole.weights[present], rest.weights)
    supplied = ls.replicate_weights(ls.Discrete(frame, "base"), ls.Design(clusters="home"), seed=1)
    assert ls.estimate(whole, "mean(pay)", supplied.design).se == pytest.approx(
        ls.estimate(whole, "mean(pay)", method="bootstrap", seed=1).se
    )
