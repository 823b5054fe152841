"""Balancing weights: their moments, their form, their table and their errors."""

import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize

import leastsurprise as ls

COVARIATES = ["age", "region", "log(pay)", "age^2", "married"]


def study(rows=400, seed=0):
    rng = np.random.default_rng(seed)
    age, region = rng.normal(40, 10, rows), rng.choice(["N", "S", "W"], rows)
    treat = rng.random(rows) < 1 / (1 + np.exp(0.8 - (age - 40) / 20 - 0.6 * (region == "S")))
    return pl.DataFrame(
        {
            "treat": treat.astype(int),
            "age": age,
            "region": region,
            "pay": rng.lognormal(10, 0.5, rows),
            "married": rng.random(rows) < 0.4,
            "base": rng.uniform(1, 3, rows),
        }
    )


def matrix(frame):
    age, levels = frame["age"].to_numpy(), [frame["region"] == level for level in "NSW"]
    return np.column_stack([age, *levels, frame["pay"].log(), age**2, frame["married"]])


@pytest.mark.parametrize(("estimand", "target"), [("ATT", [1]), ("ATC", [0]), ("ATE", [0, 1])])
def test_each_arm_is_an_exponential_tilt_with_the_targets_means(estimand, target):
    frame = study()
    found = ls.balance(frame, "treat", COVARIATES, estimand, "base")
    x, base, treat = matrix(frame), frame["base"].to_numpy(), frame["treat"].to_numpy()
    inside = np.isin(treat, target)
    for arm in (treat == 0, treat == 1):
        assert_allclose(found.weights[arm] @ x[arm], base[inside] @ x[inside], rtol=1e-8)
        logs = np.log(found.weights[arm] / base[arm])
        assert_allclose(x[arm] @ np.linalg.lstsq(x[arm], logs)[0], logs, atol=1e-8)


def test_the_table_follows_the_usual_definitions():
    frame = study()
    table = ls.balance(frame, "treat", COVARIATES).table
    assert [row.name for row in table[:3]] == ["age", "region: N", "region: S"]
    treated, control = matrix(frame.filter(treat=1)), matrix(frame.filter(treat=0))
    binary = np.isin(treated, (0, 1)).all(axis=0)
    sds = np.where(binary, treated.std(axis=0), treated.std(axis=0, ddof=1))
    assert_allclose([row.before for row in table], (treated.mean(0) - control.mean(0)) / sds)
    assert_allclose([row.control_after for row in table], treated.mean(0), rtol=1e-8)
    assert_allclose([row.after for row in table], 0, atol=1e-8)


def test_a_tolerance_gives_the_optimum_of_a_general_solver():
    frame = study(70)
    found = ls.balance(frame, "treat", COVARIATES, tolerance=0.1)
    sds, x = np.array([row.sd for row in found.table]), matrix(frame.filter(treat=0))
    gaps = ((x - matrix(frame.filter(treat=1)).mean(0)) / sds).T
    limits = [
        {"type": "eq", "fun": lambda q: q.sum() - 1},
        {"type": "ineq", "fun": lambda q: 0.1 + np.append(gaps @ q, -gaps @ q)},
    ]
    start = np.full(len(x), 1 / len(x))
    best = minimize(
        lambda q: q @ np.log(q / start),
        start,
        bounds=[(1e-9, 1)] * len(x),
        constraints=limits,
        tol=1e-12,
    )
    assert found.kl == pytest.approx(best.fun, rel=1e-5)


@pytest.mark.parametrize("estimand", ["ATT", "ATE"])
def test_tolerances_may_differ_by_covariate(estimand):
    found = ls.balance(study(), "treat", ["age", "region"], estimand, tolerance={"age": 0.05})
    assert_allclose([row.after for row in found.table], [0.05, 0, 0, 0], atol=1e-8)


@pytest.mark.parametrize("change", ["age * 1e-9", "age * 1e9", "age + 1e9"])
def test_units_do_not_matter(change):
    plain, changed = (ls.balance(study(), "treat", [text, "region"]) for text in ("age", change))
    assert_allclose(changed.weights, plain.weights, rtol=1e-6)
    assert changed.effect("pay").se == pytest.approx(plain.effect("pay").se, rel=1e-6)


def test_spellings_of_the_same_study_agree():
    frame = study()
    expected = ls.balance(frame, "treat", ["age", "region"]).weights
    codes = frame["region"].replace_strict({"N": 1, "S": 2, "W": 3}).to_numpy()
    other = pd.DataFrame({"arm": np.where(frame["treat"], "drug", "none"), "age (y)": frame["age"]})
    other["site"], other["kind"], other["one"] = codes, pd.Categorical(codes), 1.0
    labels = {"site": {1: "N", 2: "S", 3: "W"}}
    for site, value_labels in [("category(site)", None), ("site", labels), ("kind", None)]:
        texts = ["age (y)", site, "2 * `age (y)`", "one"]
        found = ls.balance(other, "arm = 'drug'", texts, value_labels=value_labels)
        assert_allclose(found.weights, expected, rtol=1e-7)
    assert list(found.to_frame().columns) == [*other.columns, "weight"]


@pytest.mark.parametrize("covariate", ["region", "region = 'W'"])
def test_controls_with_no_like_among_the_treated_get_zero(covariate):
    frame = study().filter((pl.col("treat") == 0) | (pl.col("region") != "W"))
    found = ls.balance(frame, "treat", ["age", "region = 'S'", covariate])
    assert np.array_equal(found.weights == 0, frame["region"] == "W")
    without = ls.balance(frame.filter(pl.col("region") != "W"), "treat", ["age", "region = 'S'"])
    assert found.effect("pay").se == pytest.approx(without.effect("pay").se, rel=1e-6)


def test_rows_without_prior_weight_count_for_nothing():
    frame = study()
    extra = frame.head(2).with_columns(base=0.0, age=None, region=pl.Series(["A", None]))
    found = ls.balance(
        pl.concat([frame, extra], how="vertical_relaxed"), "treat", COVARIATES, weights="base"
    )
    expected = ls.balance(frame, "treat", COVARIATES, weights="base")
    assert_allclose(found.weights, [*expected.weights, 0, 0], rtol=1e-7)
    assert len(found.table) == len(expected.table)


def test_missing_values_are_refused_or_balanced():
    place = pl.int_range(pl.len())
    frame = study().with_columns(
        pl.when(place % 7 > 0).then("age"), pl.when(place % 9 > 0).then("region")
    )
    for covariate in ("age", "region"):
        with pytest.raises(ls.InputError, match=f"'{covariate}' has .. missing"):
            ls.balance(frame, "treat", covariate)
    weighted = ls.balance(frame, "treat", ["age", "region"], missing="ignore").to_frame()
    arms = [ls.Discrete(weighted.filter(treat=arm), "weight") for arm in (0, 1)]
    for text in ("mean(age)", "P(region = 'S')", "count(age > -100)"):
        assert arms[0].stat(text, "ignore") == pytest.approx(arms[1].stat(text, "ignore"))


def test_a_lack_of_overlap_names_the_covariates():
    frame = study()
    with pytest.raises(ls.Infeasible, match=r"control rows(.|\n)*mean of age \+") as caught:
        ls.balance(frame, "treat", ["region", "age + 100 * treat", "pay"])
    assert caught.value.conflict == ("age + 100 * treat",)
    with pytest.raises(ls.Infeasible, match="share of region: W can only be 0,"):
        ls.balance(
            frame.filter((pl.col("treat") == 1) | (pl.col("region") != "W")), "treat", COVARIATES
        )
    with pytest.raises(ls.Infeasible) as caught:
        ls.balance(frame, "treat", ["age", "region", "age + treat"])
    assert caught.value.conflict == ("age", "age + treat")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"treatment": "region"}, "as in \"region = 'W'\""),
        ({"treatment": "age > 0"}, "no control rows"),
        ({"covariates": []}, "no covariates"),
        ({"covariates": ["agee"]}, "Did you mean 'age'"),
        ({"covariates": [["age"]]}, "not list"),
        ({"covariates": ["log(married)"]}, "undefined"),
        ({"frame": study().lazy()}, "Collect"),
        ({"estimand": "ATO"}, "estimand must be"),
        ({"tolerance": -1}, "at least 0"),
        ({"tolerance": {"pay": 0.1}}, "no such covariate"),
        ({"frame": study(5001), "covariates": ["category(age)"]}, "identifier"),
    ],
)
def test_bad_input_is_explained(arguments, message):
    with pytest.raises(ls.InputError, match=message):
        ls.balance(**{"frame": study(), "treatment": "treat", "covariates": ["age"]} | arguments)


def test_the_report_and_the_love_plot():
    frame = study().rename({"age": "$<b>$"})
    found = pickle.loads(pickle.dumps(ls.balance(frame, "treat", ["region", "$<b>$"])))
    report = found.report("pay", scale="ratio")
    content = json.loads(json.dumps(report.to_dict(), allow_nan=False))
    assert content["stats"] == {"ATT on pay (ratio)": found.effect("pay", "ratio").value}
    assert content["ess"] == pytest.approx(found.ess["control"])
    assert "region: S" in str(report) and "$<b>$" not in report.to_html()
    (axes,) = found.plot().axes
    before = next(line for line in axes.lines if line.get_label() == "before")
    drawn = dict(zip((label.get_text() for label in axes.get_yticklabels()), before.get_xdata()))
    assert drawn == {row.name: row.before for row in found.table}
