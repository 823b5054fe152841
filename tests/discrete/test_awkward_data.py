"""Legitimate but unusual data gives the right answer or a named error."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx
from scipy import sparse

import leastsurprise as ls


@pytest.mark.parametrize("fill", [1e12, 1e20, 9.97e36])
@pytest.mark.parametrize("options", [{}, {"cap": 3}])
def test_one_huge_value_does_not_loosen_the_check(fill, options):
    values = np.array([1, 2, 3, fill])
    for target in (1.5, 2.5):
        fit = ls.Discrete(values).update(f"mean(x) = {target}", **options)
        assert fit.probabilities @ values == approx(target, rel=1e-6)
    with pytest.raises(ls.Infeasible):
        ls.Discrete(values).update("mean(x) = -5", **options)


@pytest.mark.parametrize("levels", [200, 1000])
def test_zeros_that_two_large_margins_force_are_exact(levels):
    zone = np.repeat(np.arange(levels), 4)
    kind = (zone >= levels // 2) | (np.arange(4 * levels) % 4 == 0)
    margins = {"zone": dict.fromkeys(range(levels), 1 / levels), "kind": {0: 0.5, 1: 0.5}}
    weights = ls.rake({"zone": zone, "kind": kind}, margins).weights
    assert ((weights == 0) == (kind & (zone < levels // 2))).all()


def test_constant_features_tolerate_rounding_in_their_targets():
    features = np.column_stack([np.full(100_000, 0.1), np.linspace(-1, 1, 100_000)])
    assert ls.solve(features, features.mean(0), features.mean(0)).kl == approx(0, abs=1e-15)
    table = ls.Discrete({"x": [0.3, 0.3, 1, 2], "g": [1, 1, 0, 0]})
    assert table.update("mean(x | g) = 0.1 + 0.2", "mean(x) = 1").kl == approx(
        table.update("mean(x) = 1").kl
    )


def test_a_full_sparse_column_with_an_offset():
    found = ls.solve(sparse.coo_array(1e9 + np.arange(1.0, 7)), [1e9 + 4], [1e9 + 4])
    assert found.multipliers == approx([0.174629], abs=1e-6)


@pytest.mark.filterwarnings("ignore:The inplace keyword")
def test_sorting_a_frame_in_place_does_not_move_the_weights():
    frame = pd.DataFrame({"x": [1.0, 2, 3]})
    fit = ls.Discrete(frame).update("mean(x) = 2.5")
    frame.sort_values("x", ascending=False, inplace=True)
    assert np.average(fit.to_frame()["x"], weights=fit.to_frame()["weight"]) == approx(2.5)


def test_times_are_compared_as_instants():
    times = pd.to_datetime(["2020-01-01 10:00", "2020-01-01 14:00"], utc=True)
    table = ls.Discrete(pd.DataFrame({"t": times, "u": times.tz_convert("America/New_York")}))
    assert table.stat("P(t >= '2020-01-01T12:00-05:00')") == 0
    assert (table.stat("P(t = u)"), table.stat("P(u >= '2020-01-01 06:00')")) == (1, 0.5)


def test_dates_are_levels():
    months = {"t": np.array(["2020-01", "2020-02"], "datetime64[M]")}
    fit = ls.rake(months, {"t": {"2020-01-01": 0.2, pd.Timestamp("2020-02-01"): 0.8}})
    assert fit.probabilities == approx([0.2, 0.8])


@pytest.mark.parametrize("column", [pd.array([0.1, 0.2], dtype="Float32"), np.float16([0.1, 0.2])])
def test_numbers_are_compared_as_they_are_stored(column):
    table = ls.Discrete(pd.DataFrame({"x": column}))
    assert table.stat("P(x = 0.1)") == 0.5
    assert table.update(ls.Margins({"x": {0.1: 0.3, 0.2: 0.7}})).probabilities == approx([0.3, 0.7])


def test_a_column_named_like_a_pattern():
    fit = ls.rake(pl.DataFrame({"^a$": ["x", "y"]}), {"^a$": {"x": 0.3, "y": 0.7}})
    assert fit.probabilities == approx([0.3, 0.7])


@pytest.mark.parametrize(
    "attempt, words",
    [
        (
            lambda: ls.Discrete(pd.DataFrame({"x": [1, 2]}, index=[1, 0]), pd.Series([1, 2])),
            "index",
        ),
        (lambda: ls.Discrete([1, 2], np.ma.array([1, 5], mask=[0, 1])), "missing"),
        (lambda: ls.rake({"c": ["a", "b"]}, {"c": {"a": "60%", "b": "50%"}}), "sum to 110"),
        (lambda: ls.Margins({"c": pd.Series([0.3, 0.2, 0.5], list("aab"))}), "'a' twice"),
        (lambda: ls.Discrete({1: [1], "1": [2]}), "Two columns"),
        (lambda: ls.Discrete(range(10**12)), "at most"),
        (lambda: ls.Discrete(np.array([1, 2], "m8[ms]")).stat("mean(x)"), "Convert it"),
        (lambda: ls.Discrete([2**53, 2**53 + 1]).stat("P(x = 9007199254740993)"), "in quotes"),
        (lambda: ls.Discrete([1e-170, 3e-170]).update("mean(x) = 2.5e-170"), "underflow"),
    ],
)
def test_what_could_mislead_is_refused(attempt, words):
    with pytest.raises(ls.InputError, match=words):
        attempt()


def test_an_unreachable_total_points_at_the_population():
    with pytest.raises(ls.Infeasible, match="population="):
        ls.Discrete(range(1, 7)).update("total(x) = 2400")
