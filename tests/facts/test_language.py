"""What the language means, checked against NumPy, and how it refuses the rest."""

import contextlib
import datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

import leastsurprise as ls

AGE = np.array([20.0, 35, 50, 65, 80, 41])
PAY = np.array([0.0, 30, 52, 47, 20, 90])
PEOPLE = ls.Discrete(
    {
        "age": AGE,
        "net pay": PAY,
        "sch.wide": ["Yes", "No", "Yes", "Yes", "No", "No"],
        "vote": ["A", "B", "C", "A", "O'Neil", "A"],
        "past": ["A", "A", "C", "B", "B", "A"],
        "urban": [True, False, True, True, False, False],
        "आयु": AGE,
        "b": np.arange(12.0).reshape(6, 2),
        "ratio": np.full(6, 0.1, np.float32),
        "day": [datetime.date(2020, month, 1) for month in range(1, 7)],
    }
)


@pytest.mark.parametrize(
    "text, value",
    [
        ("mean(age)", AGE.mean()),
        ("mean(-age^2 + 2**-1)", -(AGE**2).mean() + 0.5),
        ("mean(age - 1 - 2) / 2 / 5", (AGE.mean() - 3) / 10),
        ("mean(2^3^2 + 0 * age)", 512),
        ("mean(log(`net pay`) | `net pay` > 0)", np.log(PAY[1:]).mean()),
        ("mean(max(age, 40, `net pay`))", np.max([AGE, PAY, 0 * AGE + 40], axis=0).mean()),
        ("logit(P(urban))", 0),
        ("P(35 <= age < 65)", 3 / 6),
        ("P(vote in ('A', \"B\") and not urban)", 2 / 6),
        ("P(vote not in ('A', 'B') or age = 20)", 3 / 6),
        ("P(age in (20, 35))", 2 / 6),
        ("P(vote = 'O''Neil')", 1 / 6),
        ("P(vote = ‘a ’)", 3 / 6),
        ("P('A' != vote | sch.wide == 'Yes')", 1 / 3),
        ("P(vote = past)", 3 / 6),
        ("P(urban = true)", 0.5),
        ("P(ratio = 0.1)", 1),
        ("P(day >= '2020-05-01')", 2 / 6),
        ("P(age > prior(median(age)))", 0.5),
        ("P(age ≥ 65) × 4e-09", 2 / 6 * 4e-9),
        ("mean(AGE) - mean(आयु)", 0),
        ("mean(b[1])", 6),
        ("total(age | urban)", 135),
        ("count(vote = 'A')", 3),
        ("median(age)", 41),
        ("quantile(age, 50% | urban)", 50),
        ("quantile(age | urban, 1/3)", 20),
        ("var(age + 1e9)", AGE.var()),
        ("sd(age | age > 40)", AGE[2:].std()),
        ("skew(age)", stats.skew(AGE)),
        ("kurtosis(age)", stats.kurtosis(AGE, fisher=False)),
        ("cov(age, `net pay`)", np.cov(AGE, PAY, bias=True)[0, 1]),
        ("corr(age, `net pay`)", np.corrcoef(AGE, PAY)[0, 1]),
        ("mean_bottom(age, 25%)", (20 + 35 / 2) / 1.5),
        ("mean_top(age, 1/3)", 72.5),
    ],
)
def test_statistics(text, value):
    assert PEOPLE.stat(text) == approx(value)


@pytest.mark.parametrize(
    "fact, words",
    [
        ("mean(age) = 42 ± 9", "~ normal"),
        ("mean(age) = 42 +/- 9", "~ normal"),
        ("cvar(age, 5%) = 1", "mean_bottom"),
        ("VaR(age, 5%) = 1", "quantile"),
        ("mean(age) < 40", "'<='"),
        ("mean(age) != 40", "'<=' or '>='"),
        ("30 <= mean(age) >= 40", "one operator"),
        ("50 <= mean(age) <= 40", "wrong way round"),
        ("mean(age) = prior(mean(age)) + 10%", "1.1 * prior(mean(age))"),
        ("P(age < 25 | age > 99) = 0.5", "write 'or'"),
        ("P(urban) = 40", "40%"),
        ("mean(aeg) = 40", "Did you mean 'age'"),
        ("maen(age) = 40", "Did you mean 'mean'"),
        ("P(vote = A) = 0.4", "in quotes"),
        ("P(sch.wide = 'Yess') = 0.4", "Did you mean 'Yes'"),
        ("P(vote > 'A') = 0.4", "=, != and in"),
        ("P(age) = 0.4", "not true or false"),
        ("P(urban & age > 3) = 0.4", "'and'"),
        ("mean(vote) = 1", "holds text"),
        ("mean(net pay) = 1", "backticks"),
        ("mean(age) = 47,2", "decimal point"),
        ("mean(age = 40", "')' is missing"),
        ("mean(log(age - 30)) = 1", "undefined on 1 row"),
        ("mean(mean(age)) = 1", "inside a statistic"),
        ("age = 40", "mean(age)"),
        ("mean(age)", "what it equals"),
        ("1 = 1", "needs a statistic"),
        ("mean(age) = 1/0", "finite"),
        ("quantile(age, 95) = 50", "between 0 and 1"),
        ("median(age) + 1 = 50", "stand alone"),
        ("mean(age) ~ normal(42, 1)", "prior_strength"),
        ("mean(age) = 40 and P(urban) = 0.4", "apart"),
        ("", "empty"),
        ("mean(" + "-" * 100 + "age) = 1", "nested"),
        ("mean(age) = " + "1+" * 60_000, "100,000 characters"),
    ],
    ids=lambda text: text[:30],
)
def test_refusals_say_what_to_write(fact, words):
    with pytest.raises(ls.InputError) as raised:
        PEOPLE.update(fact)
    assert words in str(raised.value)


def test_a_syntax_error_points_at_its_place():
    with pytest.raises(ls.InputError, match=r"mean\(age\) = \$4\n {14}\^"):
        PEOPLE.update("mean(age) = $4")


def test_too_many_facts_are_refused():
    with pytest.raises(ls.InputError, match="5,000"):
        PEOPLE.update([f"mean(age) >= {-i}" for i in range(5001)])


def test_a_long_sum_is_not_deep():
    frame = pl.DataFrame(np.ones((2, 2000)))
    assert ls.Discrete(frame).stat(f"mean({' + '.join(frame.columns)})") == 2000


def _joined(template, *parts):
    return st.builds(template.format, *parts)


NUMBERS = st.sampled_from(["0", "1", "0.5", "40", "5%", "-3", "1e308", "1e-320"])
VALUES = st.recursive(
    NUMBERS
    | st.sampled_from(["age", "urban", "vote", "day", "'A'", "`net pay`", "prior(mean(age))"]),
    lambda inner: (
        _joined("({} {} {})", inner, st.sampled_from([*"+-*/^<>=", "and", "or"]), inner)
        | _joined("{}({})", st.sampled_from(["log", "exp", "sqrt", "not ", "-", "min"]), inner)
    ),
    max_leaves=4,
)
STATISTICS = st.recursive(
    NUMBERS
    | _joined(
        "{}({}{})",
        st.sampled_from(["mean", "mean", "P", "total", "count", "median", "quantile"]),
        VALUES,
        st.just("") | _joined(" | {}", VALUES) | _joined(", {}", NUMBERS),
    ),
    lambda inner: (
        _joined("({} {} {})", inner, st.sampled_from("+-"), inner)
        | _joined("{} * {}", NUMBERS, inner)
    ),
    max_leaves=3,
)
FACTS = _joined("{} {} {}", STATISTICS, st.sampled_from(["=", "<=", ">="]), STATISTICS)
NOISE = st.text("mean(age)P|=<>~'`%.,^-1e ±²[", max_size=25) | st.text(max_size=10)


@settings(max_examples=500, derandomize=True, deadline=None, database=None)
@given(FACTS | STATISTICS | NOISE)
def test_only_our_errors_escape(text):
    with contextlib.suppress(ls.Error):
        assert not np.isnan(PEOPLE.stat(text))
    with contextlib.suppress(ls.InputError, ls.Infeasible):
        assert PEOPLE.update(text).probabilities.sum() == approx(1)
