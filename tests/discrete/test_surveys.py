"""Weighting: R's answers for the schools, and the rules that keep weights right."""

from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from pytest import approx

import leastsurprise as ls

ROOT = Path(__file__).parents[2]
SCHOOLS = pl.read_csv(ROOT / "examples/data/schools.csv")
# From calibrate(calfun = "raking") in R's survey package, version 4.5.
FROM_R = pl.read_csv(ROOT / "tests/data/schools_weights_from_r.csv", infer_schema_length=None)
MARGINS = {"stype": {"E": 4421, "H": 755, "M": 1018}, "sch.wide": {"No": 1072, "Yes": 5122}}
PEOPLE = pl.DataFrame({"sex": list("FFFMM"), "age": [20, 40, 60, 30, 50]})
EVEN = {"sex": {"F": 0.5, "M": 0.5}}

CONVERSIONS = {
    "polars": lambda frame: frame,
    "enum": lambda frame: frame.cast({"stype": pl.Enum(["M", "H", "E", "unused"])}),
    "categorical": lambda frame: frame.cast({"stype": pl.Categorical}),
    "pandas": lambda frame: frame.to_pandas().set_index(np.arange(len(frame))[::-1]),
    "objects": lambda frame: frame.to_pandas().astype({"stype": object, "api99": "Int64"}),
    "pandas categories": lambda frame: frame.to_pandas().astype({"stype": "category"}),
    "arrow": lambda frame: frame.to_arrow(),
}


@pytest.mark.parametrize("convert", CONVERSIONS.values(), ids=CONVERSIONS)
@pytest.mark.parametrize(
    "case, facts, options",
    [
        ("clus_margins", [], {}),
        ("clus_continuous", ["total(api99) = 3914069"], {}),
        ("clus_bounded", ["total(api99) = 3914069"], {"ratio_bounds": (0.6, 1.7)}),
    ],
)
def test_schools_match_r(convert, case, facts, options):
    frame = convert(SCHOOLS)
    fit = ls.Discrete(frame, weights="pw").update(ls.Margins(MARGINS), *facts, **options)
    assert type(fit.to_frame()) is type(fit.sample(3)) is type(frame)
    assert_allclose(np.asarray(fit.to_frame()["weight"]), FROM_R[case], rtol=1e-6)
    assert "weight" not in getattr(frame, "column_names", frame.columns)


def test_margins_record_centred_multipliers():
    fit = ls.rake(PEOPLE, EVEN)
    half = np.log((0.5 / 0.4) / (0.5 / 0.6)) / 2
    found = [(fact.level, fact.before, fact.after, fact.multiplier) for fact in fit.facts]
    assert found == [
        ("F", approx(0.6), approx(0.5), approx(-half)),
        ("M", approx(0.4), approx(0.5), approx(half)),
    ]
    assert fit.log_partition == approx(np.log(0.6 * np.exp(-half) + 0.4 * np.exp(half)))
    assert (fit.multipliers, fit.ess, fit.design_effect) == ({}, approx(4.8), approx(5 / 4.8))


@pytest.mark.parametrize("rows", [400, 30_000])
@pytest.mark.parametrize("levels", [5, 1500])
def test_raking_agrees_with_proportional_fitting(rows, levels):
    rng = np.random.default_rng(rows)
    codes = {
        "a": rng.integers(levels, size=rows),
        "b": rng.integers(3, size=rows),
        "c": rng.integers(4, size=rows),
    }
    frame = pl.DataFrame(codes).with_columns(pl.col("a", "b").cast(str) + "th")
    truth, weights = rng.lognormal(0, 0.5, rows), np.ones(rows)
    for _ in range(500):
        for code in codes.values():
            weights *= np.bincount(code, truth)[code] / np.bincount(code, weights)[code]
    fit = ls.rake(frame, ls.Margins.of(frame, list(codes), weights=truth), population=truth.sum())
    assert_allclose(fit.weights, weights, rtol=1e-6)


def test_a_stray_label_among_many_rows_is_named():
    frame = pl.DataFrame({"sex": ["F", "M"] * 20_000 + ["X"]})
    with pytest.raises(ls.InputError, match=r"'X' \(1 row"):
        ls.rake(frame, EVEN)


def test_a_joint_margin_is_post_stratification():
    margins = ls.Margins.of(SCHOOLS, [("stype", "awards")], weights="enroll")
    expected = SCHOOLS.select(pl.col("enroll").mean().over("stype", "awards")).to_series()
    assert_allclose(ls.rake(SCHOOLS, margins).probabilities, expected / expected.sum())


@pytest.mark.parametrize(
    "targets, population",
    [
        ({"F": 50, "M": 50}, 5),
        ({"F": 0.495, "M": 0.495}, 5),
        ({"f ": "50%", "m": "50%"}, 5),
        ({"F": 300, "M": 300}, 600),
        ({"F": 0.5, "M": 0.5, "X": 0}, 5),
    ],
)
def test_targets_as_people_type_them(targets, population):
    expected = np.array([1 / 6] * 3 + [1 / 4] * 2) * population
    assert_allclose(ls.rake(PEOPLE, {" Sex": targets}).weights, expected)


@pytest.mark.parametrize(
    "column",
    [[1, 1, 0], [1.0, 1.0, 0.0], ["1", "1", "0"], [True, True, False], pd.Series([1, "1", 0])],
)
@pytest.mark.parametrize("labels", [(1, 0), ("1.0", "0"), (True, False)])
def test_numbers_match_however_they_are_spelled(column, labels):
    fit = ls.rake({"owner": column}, {"owner": dict(zip(labels, (0.5, 0.5)))})
    assert_allclose(fit.weights, [0.75, 0.75, 1.5])


def test_levels_match_by_code_or_by_value_label():
    coded = ls.Discrete({"sex": [1, 1, 2]}, value_labels={"sex": {1: "Female", 2: "Male"}})
    fit = coded.update(ls.Margins({"sex": {"female": 0.5, 2: 0.5}}))
    assert fit.stat("P(sex = 'Male')") == approx(0.5)


@pytest.mark.parametrize(
    "targets, words",
    [
        ({"sex": {"F": 1}}, "no target for 'M'"),
        ({"sex": {"Female": 0.5, "M": 0.5}}, "'Female'"),
        ({"sex": {"F": 0.4, "M": 0.4, "X": 0.2}}, "'X', but no row"),
        ({"sex": {"F": 0.25, "M": 0.25}}, "sum to 0.5"),
        ({"sex": {"F": 1.5, "M": -0.5}}, "not negative"),
        ({"sex": {"F": 0.5, "M": np.nan}}, "not negative"),
        ({"sex": {"F": 0.3, "f": 0.2, "M": 0.5}}, "Did you mean 'F'"),
        ({"sxe": {"F": 1}}, "Did you mean 'sex'"),
        ({"sex": {"F": 300, "M": 300}, "age": {"..35": 500, "36..": 500}}, "agree within 2%"),
        ({"age": {"..40": 0.5, "40..": 0.5}}, "overlap"),
        ({"age": {"..40": 0.5, "41..55": 0.5}}, "60"),
        ({"age": {"18-40": 0.5, "41+": 0.5}}, "18..29"),
        ({("sex", "age"): {"F": 1}}, "tuple"),
    ],
)
def test_bad_margins_name_their_cause(targets, words):
    with pytest.raises(ls.InputError) as raised:
        ls.rake(PEOPLE, targets)
    assert words in str(raised.value)


@pytest.mark.parametrize(
    "weights, words",
    [
        ([1, 1, np.nan, 1, 1], "missing"),
        ([1, np.inf, 1, 1, 1], "infinite"),
        ([1, 1, 1, -1, 1], "negative"),
        ([0] * 5, "all zero"),
        ([1, 2], "5 rows"),
        ("sex", "text"),
    ],
)
def test_bad_weights_are_named(weights, words):
    with pytest.raises(ls.InputError, match=words):
        ls.Discrete(PEOPLE, weights)


def test_empty_data_is_named():
    with pytest.raises(ls.InputError, match="no rows"):
        ls.Discrete(PEOPLE.clear())


def test_population_size():
    people = ls.Discrete(PEOPLE, weights=[2] * 5)
    assert people.update("count(sex = 'F') = 7").weights.sum() == approx(10)
    assert people.update("count(sex = 'F') = 70", population=90).weights.sum() == approx(90)
    covered = people.update("count(sex = 'F') = 70", "count(sex = 'M') = 40", "total(age) = 4500")
    assert (covered.weights.sum(), covered.weights @ PEOPLE["age"].to_numpy()) == approx(
        (110, 4500)
    )


def test_contradictory_margins_are_named():
    frame = PEOPLE.with_columns(copy=pl.col("sex"))
    targets = {**EVEN, "age": {"..35": 0.5, "36..": 0.5}, "copy": {"F": 0.6, "M": 0.4}}
    with pytest.raises(
        ls.Infeasible, match=r"can only be 0\.5, but its target is 0\.[46]"
    ) as raised:
        ls.rake(frame, targets)
    assert raised.value.conflict == ("sex", "copy")


def test_each_kind_of_bound_limits_what_it_says():
    prior = np.array([1.0, 2, 3, 4, 10])
    people = ls.Discrete(PEOPLE, prior)
    by_ratio = people.update("mean(age) = 42.5", ratio_bounds=(0.8, 1.4))
    assert (by_ratio.weights / prior).max() == approx(1.4) and by_ratio.log_partition is None
    assert people.update("mean(age) = 42.5", weight_bounds=(2, 6)).weights.max() == approx(6)
    assert people.update(cap=2, population=100).weights == approx([6, 12, 18, 24, 40])
    loose = people.update("mean(age) = 42.5", ratio_bounds=(0.01, 100))
    assert loose.log_partition == approx(people.update("mean(age) = 42.5").log_partition)


@pytest.mark.parametrize(
    "options, conflict, words",
    [
        ({"ratio_bounds": (0.5, 2)}, ("sex", "ratio_bounds"), "between 0.2 and 0.7"),
        ({"cap": 2, "ratio_bounds": (0, 9)}, ("sex", "cap"), "and 0.8"),
        ({"weight_bounds": (2, 3)}, ("weight_bounds",), "mean weight is 1"),
        ({"ratio_bounds": (0.3, 3), "population": 1e6}, ("ratio_bounds",), "another scale"),
    ],
)
def test_tight_bounds_are_blamed(options, conflict, words):
    with pytest.raises(ls.Infeasible, match=words) as raised:
        ls.rake(PEOPLE, {"sex": {"F": 0.1, "M": 0.9}}, weights=np.ones(5), **options)
    assert raised.value.conflict == conflict


def test_zero_targets_and_zero_priors_give_exact_zeros():
    fit = ls.rake(PEOPLE, {"sex": {"F": 1, "M": 0}}, weights=[0, 1, 1, 1, 1])
    assert fit.weights.tolist() == [0, approx(2), approx(2), 0, 0]
    assert fit.facts[1].multiplier == -np.inf


@pytest.mark.parametrize("gap", [None, np.nan])
def test_missing_values_are_refused_or_left_out_of_each_fact(gap):
    people = ls.Discrete(pd.DataFrame({"sex": ["F", gap, "F", "M"], "pay": [10, 20, gap, 40]}))
    for fact, column in [(ls.Margins(EVEN), "sex"), ("mean(pay) = 30", "pay")]:
        with pytest.raises(ls.InputError, match=f"'{column}' has 1 missing"):
            people.update(fact)
    fit = people.update(ls.Margins(EVEN), "mean(pay) = 28", missing="ignore")
    a, b, c, d = fit.weights
    assert (a + c, (10 * a + 20 * b + 40 * d) / (a + b + d)) == approx((d, 28))
    assert fit.stat("total(pay)") == approx(10 * a + 20 * b + 40 * d)


def test_a_taken_column_name_is_not_overwritten():
    fit = ls.rake(PEOPLE.with_columns(weight=1), EVEN)
    with pytest.raises(ls.InputError, match="already has"):
        fit.to_frame()
    assert fit.to_frame("raked").columns == ["sex", "age", "weight", "raked"]


def test_many_levels_in_words_equal_a_margin():
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({"zone": rng.integers(50, size=2000), "y": rng.normal(size=2000)})
    margins = ls.Margins.of(
        frame, ["zone"], weights=rng.random(2000) * (frame["zone"] > 0).to_numpy()
    )
    words = [f"P(zone = {zone}) = {share!r}" for zone, share in margins.targets["zone"].items()]
    by_words, by_margin = (ls.Discrete(frame).update(f, "mean(y) = 0.1") for f in (words, margins))
    assert_allclose(by_words.weights, by_margin.weights, rtol=1e-6)


def test_pandas_own_types_are_labels():
    frame = pd.DataFrame(
        {"band": pd.cut([1, 2, 7, np.nan], [0, 5, 10]), "n": pd.array([1, None, 3, 4])}
    )
    people = ls.Discrete(frame)
    assert people.stat("P(band = '(0, 5]')", missing="ignore") == approx(2 / 3)
    assert people.stat("mean(n)", missing="ignore") == approx(8 / 3)


@pytest.mark.parametrize("lazy", [False, True])
def test_a_mean_in_each_of_many_regions(lazy):
    rng = np.random.default_rng(5)
    region, income = rng.integers(20, size=30_000), rng.normal(size=30_000)
    planted = np.exp(rng.normal(0, 0.3, 20)[region] * income + rng.normal(0, 0.3, 20)[region])
    shares, sums = np.bincount(region, planted), np.bincount(region, planted * income)
    frame = pl.DataFrame({"region": region, "income": income + 1e4})
    fit = ls.Discrete(frame.lazy() if lazy else frame).update(
        [f"mean(income | region = {i}) = {1e4 + mean}" for i, mean in enumerate(sums / shares)],
        ls.Margins({"region": dict(enumerate(shares / shares.sum()))}),
    )
    weights = fit.to_frame().lazy().collect()["weight"].to_numpy()
    assert_allclose(weights / weights.sum(), planted / planted.sum(), rtol=1e-7)
