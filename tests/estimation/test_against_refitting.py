"""Every kind of update, against errors found by making the whole update again from the outside.

The targets are those that the sample nearly meets already. There the prior and the final weights
give the same regression, so the Taylor error must agree with a numerical derivative.
"""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from pytest import approx

import leastsurprise as ls

CLUSTERS, SIZE = 8, 40
DESIGN = ls.Design(clusters="cluster")


def _frame():
    rng, rows = np.random.default_rng(3), CLUSTERS * SIZE
    cluster, home = np.arange(rows) // SIZE, np.arange(rows) // 2
    x = rng.normal(size=rows) + 0.2 * rng.normal(size=CLUSTERS)[cluster]
    kind = rng.choice(3, rows)
    y = 10 + 2 * x + x**2 + kind + rng.normal(size=rows)
    return pl.DataFrame(
        {
            "cluster": cluster,
            "home": home,
            "wave": home % 2,
            "kind": np.array(list("abc"))[kind],
            "x": x + 3,
            "y": y,
            "gappy": pl.Series(np.where(rng.random(rows) < 0.2, np.nan, y)).fill_nan(None),
            "d": (rng.uniform(1, 3, rows // 2)[home] * rng.uniform(0.8, 1.2, CLUSTERS)[cluster]),
        }
    )


FRAME = _frame()
SAMPLE = ls.Discrete(FRAME, weights="d")
N = SAMPLE.weights.sum()


def near(text, sign="=", shift=2e-4):
    return f"{text} {sign} {SAMPLE.stat(text, 'ignore') * (1 + shift)!r}"


def shares(levels, given="x > -9"):
    return {level: SAMPLE.stat(f"P(kind = '{level}' | {given})") for level in levels}


def kept(given=None):
    found = shares("ab", given or "x > -9")
    targets = {level: share / sum(found.values()) for level, share in found.items()}
    return ls.Margins({"kind": {**targets, "c": "keep"}}, given=given)


KIND, MEAN = ls.Margins({"kind": shares("abc")}), near("mean(x)")
COUNTS = ls.Margins({"kind": {level: N * share for level, share in shares("abc").items()}})
WAVES = {(w, k): SAMPLE.stat(f"P(wave = {w} and kind = '{k}')") for w in (0, 1) for k in "abc"}
WITHIN = {w: near(f"mean(x | wave = {w})") for w in (0, 1)}
TILT = ls.Likelihood(lambda x: 0.8 * x)
TILTED = f"mean(x) = {SAMPLE.update(TILT).stat('mean(x)') * 1.0002}"
LEVEL = f"total(x) = {SAMPLE.update(TILT).update(constant_within='home').stat('total(x)') * 1.0002}"

UPDATES = {
    "none": lambda p: p,
    "shares": lambda p: p.update(KIND, MEAN),
    "counts": lambda p: p.update(COUNTS, MEAN),
    "population": lambda p: p.update(MEAN, population=5000),
    "counts in words": lambda p: p.update(near("count(x > 3)"), near("count(x <= 3)", shift=-1e-4)),
    "total without a population": lambda p: p.update(near("total(x)")),
    "binding inequality": lambda p: p.update(near("mean(x)", ">=", 1e-3)),
    "slack inequality": lambda p: p.update(KIND, "mean(x) >= 1"),
    "conditional": lambda p: p.update(near("mean(x | kind = 'a')")),
    "conditional margin": lambda p: p.update(
        ls.Margins({"kind": shares("abc", "x > 3")}, given="x > 3")
    ),
    "keep": lambda p: p.update(kept(), MEAN),
    "conditional keep": lambda p: p.update(kept("x > 3")),
    "prior": lambda p: p.update(KIND, "mean(x | x > 2) = 1.0001 * prior(mean(x | x > 2))"),
    "prior total": lambda p: p.update("total(x) = 1.0001 * prior(total(x))", population=N),
    "non-linear": lambda p: p.update(KIND, near("sd(x)")),
    "holding means": lambda p: p.update(near("sd(x)"), hold="means"),
    "holding a moved mean": lambda p: p.update(near("sd(y)"), near("P(y > 13)"), hold="means"),
    "tail": lambda p: p.update("mean_top(x, 30%) = 1.0001 * prior(mean_top(x, 30%))"),
    "missing": lambda p: p.update(near("mean(gappy)"), missing="ignore"),
    "loose bounds": lambda p: p.update(COUNTS, MEAN, ratio_bounds=(0.2, 4)),
    "likelihood": lambda p: p.update(MEAN, ls.Likelihood(lambda x: -1e-4 * x**2)),
    "only a likelihood": lambda p: p.update(ls.Likelihood(lambda x: 0.5 * x)),
    "only a population": lambda p: p.update(population=5000),
    "chain": lambda p: p.update(COUNTS).update(MEAN).update(kept()),
    "households": lambda p: p.update(KIND, MEAN, constant_within="home"),
    "uneven households": lambda p: p.update(TILT).update(TILTED).update(constant_within="home"),
    "uneven households and a total": lambda p: p.update(TILT).update(LEVEL, constant_within="home"),
    "groups": lambda p: p.update(WITHIN, separately="wave"),
    "groups by shares": lambda p: p.update(
        ls.Margins({("wave", "kind"): WAVES}), separately="wave"
    ),
    "groups of households in a chain": lambda p: p.update(
        WITHIN, separately="wave", constant_within="home"
    ).update(KIND),
}
TEXTS = ("mean(y)", "total(y)", "mean(y | kind = 'c') / sd(y)", "total(y) - prior(total(x))")


def refit(update, factors):
    weights = FRAME["d"].to_numpy() * factors[FRAME["cluster"]]
    return update(ls.Discrete(FRAME, weights=weights))


def values(result):
    return np.array([result.stat(text) for text in TEXTS])


@pytest.mark.parametrize("name", UPDATES)
def test_taylor_agrees_with_numerical_derivatives(name):
    update, step = UPDATES[name], 1e-3
    result = update(SAMPLE)
    moved = np.array([values(refit(update, 1 + step * own)) for own in np.eye(CLUSTERS)])
    expected = np.sqrt(CLUSTERS * ((moved - values(result)) / step).var(axis=0, ddof=1))
    found = [ls.estimate(result, text, DESIGN) for text in TEXTS]
    assert_allclose([each.value for each in found], values(result), rtol=1e-9)
    assert_allclose([each.se for each in found], expected, rtol=0.01)


@pytest.mark.parametrize("name", UPDATES)
def test_the_jackknife_repeats_the_whole_update(name):
    update = UPDATES[name]
    result = update(SAMPLE)
    again = [refit(update, (1 - own) * CLUSTERS / (CLUSTERS - 1)) for own in np.eye(CLUSTERS)]
    exported = ls.replicate_weights(result, DESIGN, "jackknife")
    assert_allclose(exported.weights.T, [each.weights for each in again], rtol=1e-6)
    misses = np.array([values(each) for each in again]) - values(result)
    expected = np.sqrt((CLUSTERS - 1) * np.mean(misses**2, axis=0))
    found = [ls.estimate(result, text, DESIGN, "jackknife").se for text in TEXTS]
    assert_allclose(found, expected, rtol=1e-6)


@pytest.mark.parametrize("name", UPDATES)
def test_toplines_have_the_errors_of_estimate(name):
    result = UPDATES[name](SAMPLE)
    for row in ls.toplines(result, "wave", by="kind", design=DESIGN).to_frame().rows(named=True):
        given = f" | kind = '{row['group']}'" if row["by"] else ""
        found = ls.estimate(result, f"P(wave = {row['answer']}{given})", DESIGN)
        assert row["margin_of_error"] == approx(found.interval[1] - found.value, abs=1e-7)


@pytest.mark.parametrize(
    "facts, options",
    [
        ([KIND], {"weight_bounds": (0.9, 3.1), "population": N}),
        ([kept()], {"cap": 1.5, "population": N}),
        ([KIND], {"ratio_bounds": (0.9, 1.25)}),
    ],
)
def test_a_row_drawn_twice_is_bounded_as_two_rows(facts, options):
    if "cap" in options:
        same = {"weight_bounds": (0, 1.5 * N / FRAME.height), "population": N}
    else:
        same = options
    facts = [*facts, near("mean(x)", shift=0.01)]
    copies = np.array([[2, 0, 1, 1, 1, 1, 1, 1], [1, 1, 1, 0, 2, 1, 1, 1]])[:, FRAME["cluster"]]
    design = ls.Design(replicate_weights=(copies * SAMPLE.weights).T, scale=1)
    found = ls.replicate_weights(SAMPLE.update(*facts, **options), design).weights
    for own, weights in zip(copies, found.T):
        rows = np.repeat(np.arange(FRAME.height), own)
        expanded = ls.Discrete(FRAME[rows], weights="d").update(*facts, **same)
        assert_allclose(weights, np.bincount(rows, expanded.weights, FRAME.height), rtol=1e-6)


def test_rows_forced_to_zero_take_no_part():
    margin = ls.Margins({"kind": {"a": 600, "b": 400, "c": 0}})
    masked = ls.estimate(SAMPLE.update(margin, MEAN), "mean(y)", DESIGN)
    rest = ls.Discrete(FRAME.filter(pl.col("kind") != "c"), weights="d").update(margin, MEAN)
    assert masked.se == approx(ls.estimate(rest, "mean(y)", DESIGN).se, rel=1e-6)
    masked = ls.estimate(SAMPLE.update(margin, MEAN), "mean(y)", DESIGN, "jackknife")
    assert masked.se == approx(ls.estimate(rest, "mean(y)", DESIGN, "jackknife").se, rel=1e-6)
