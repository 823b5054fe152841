"""Lazy frames give what frames in memory give: weights, statistics, reports and errors."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import leastsurprise as ls

REGION = ls.Margins({"region": {"East": 0.2, "North": 0.3, "South": 0.3, "West": 0.2}})
SEX = ls.Margins({"sex": {"F": 0.5, "M": 0.5, "Unsaid": "keep"}})
BANDS = ls.Margins({"age": {"..29": 0.2, "30..64": 0.5, "65..": 0.3}})
MERGED = ls.Margins({"school": {"Degree": 0.45, "HS;Some": 0.55}})
VOTE = ls.Margins({"vote": {"A": 0.55, "B": 0.45}}, given="voted")
JOINT = ls.Margins(
    {("voted", "sex"): {(v, s): 100 + 50 * v for v in (True, False) for s in ("F", "M", "Unsaid")}}
)

UPDATES = {
    "census margins": ([REGION, SEX, BANDS, MERGED, VOTE], {}),
    "census margins and a mean": ([REGION, SEX, BANDS, MERGED, VOTE, "mean(income) = 28000"], {}),
    "joint counts and an event": ([JOINT, "P(age > 50 | sex = 'F') >= 0.6"], {}),
    "ratio bounds on cells": ([REGION, BANDS], {"ratio_bounds": (0.75, 1.5)}),
    "a cap": ([REGION], {"cap": 1.8}),
    "weight bounds": (["mean(age) = 56"], {"weight_bounds": (1, 3), "population": 6000}),
    "a zero target": ([ls.Margins({"sex": {"F": 0.5, "M": 0.5, "Unsaid": 0}})], {}),
    "an edge": (["mean(age) = 18"], {}),
    "ignoring": (["mean(score) = 5.1", "P(vote = 'A') = 0.6"], {"missing": "ignore"}),
    "a late condition": (["mean(gain | region = 'West') = prior(mean(gain)) + 0.2"], {}),
    "a measurement": (["mean(gain) ~ normal(0.2, 0.05)"], {"prior_strength": 500}),
    "a spread": (["sd(gain) = 1.1", "median(income) = 23000"], {}),
    "many single levels": ([f"P(age = {age}) = 0.012" for age in range(20, 55)], {}),
    "nothing": ([], {"population": 100}),
}
ON_DASK_TOO = ["census margins", "census margins and a mean", "ignoring"]


def both(people, frame, facts, options, weights="base"):
    return (ls.Discrete(each, weights).update(*facts, **options) for each in (people, frame))


def assert_same_update(found, expected, weights):
    assert_allclose(weights, expected.weights, rtol=1e-6)
    assert found.kl == pytest.approx(expected.kl, rel=1e-6, abs=1e-12)
    for field in ("before", "after", "multiplier"):
        values = ([getattr(record, field) for record in each.facts] for each in (found, expected))
        assert_allclose(*values, rtol=1e-5, atol=1e-8)


@pytest.mark.parametrize("name", UPDATES)
def test_an_update_of_a_lazy_polars_frame(people, weights_of, name):
    expected, found = both(people, people.lazy(), *UPDATES[name])
    assert_same_update(found, expected, weights_of(found))


@pytest.mark.parametrize("name", ON_DASK_TOO)
def test_an_update_of_a_dask_frame(people, as_dask, weights_of, name):
    expected, found = both(people, as_dask(people), *UPDATES[name])
    assert_same_update(found, expected, weights_of(found))


def test_categories_that_the_first_partition_lacks(people, as_dask):
    late = people.select(pl.col("vote").cast(pl.Categorical).sort())
    found = ls.Discrete(as_dask(late)).stat("P(vote = 'A')", missing="ignore")
    assert found == pytest.approx((people["vote"] == "A").mean())


def test_a_chain_without_prior_weights_composes_its_tilts(people, lazy, weights_of):
    expected, found = (
        each.update("mean(age) = 55", ratio_bounds=(0.9, 1.1), population=3050)
        for each in both(people, lazy(people), [REGION], {}, weights=None)
    )
    assert_same_update(found, expected, weights_of(found))
    assert found.stat("prior(P(region = 'East'))") == pytest.approx(0.2)


@pytest.fixture(scope="module")
def results(people):
    facts = [REGION, "mean(income) = 28000", "P(sex = 'F') = 0.5"]
    return tuple(both(people, people.lazy(), facts, {"ratio_bounds": (0.7, 1.4)}))


@pytest.mark.parametrize(
    "text",
    [
        "total(income | region = 'West')",
        "kurtosis(income + 1e9)",
        "corr(age, income)",
        "median(age)",
        "quantile(gain | vote = 'B', 5%)",
        "mean_top(income, 1%)",
        "mean(score) - prior(mean(score))",
    ],
)
def test_statistics(results, text):
    expected, found = (each.stat(text, missing="ignore") for each in results)
    assert found == pytest.approx(expected, rel=1e-6)


def test_the_report(results):
    expected, found = results
    assert str(found.report()) == str(expected.report())
    want, got = expected._summary(), found._summary()
    assert [fact.rows for fact in got.facts] == [fact.rows for fact in want.facts]
    assert want.weights.at_bounds > 0
    for field, value in vars(want.weights).items():
        assert_allclose(getattr(got.weights, field), value, rtol=1e-6, err_msg=field)
    for name in ("entropy", "ess", "design_effect"):
        assert getattr(found, name) == pytest.approx(getattr(expected, name), rel=1e-7)


@pytest.mark.parametrize("variable", ["income", "vote", "voted", "size"])
def test_profiles(results, variable):
    (want,), (got,) = (each._summary(variable).profiles for each in results)
    assert list(got.positions) == list(want.positions)
    assert_allclose([got.before, got.after], [want.before, want.after], rtol=1e-6)


FAILURES = {
    "missing values": (["mean(score) = 5"], {}),
    "a missing level": ([ls.Margins({"vote": {"A": 0.5, "B": 0.5}})], {}),
    "a late level with no target": ([ls.Margins({"region": {"East": 1, "Nort": 1}})], {}),
    "a target with no rows": ([ls.Margins({"sex": {"F": 4, "M": 4, "Unsaid": 1, "X": 1}})], {}),
    "values in no band": ([ls.Margins({"age": {"20..64": 0.5, "65..": 0.5}})], {}),
    "a misspelt label": (["P(region = 'Wets') = 0.3"], {}),
    "a misspelt column": (["mean(agee) = 3"], {}),
    "outside a domain": (["mean(log(gain)) = 0"], {}),
    "an empty condition": (["mean(gain | age > 200) = 0"], {}),
    "a conflict": ([BANDS, "mean(age) = 30"], {}),
    "a conflict of cells": ([REGION, "P(region = 'East') = 0.5"], {}),
    "tight bounds": ([REGION], {"ratio_bounds": (0.95, 1.05)}),
    "a low cap": ([REGION], {"cap": 0.5}),
}


@pytest.mark.parametrize("name", FAILURES)
def test_errors(people, name):
    facts, options = FAILURES[name]
    errors = []
    for frame in (people, people.lazy()):
        with pytest.raises((ls.InputError, ls.Infeasible)) as caught:
            ls.Discrete(frame, "base").update(*facts, **options)
        errors.append((caught.type, str(caught.value).partition("\nIn the fact")[0]))
    assert errors[1] == errors[0]


def test_faults_add_up_over_dask_partitions(people, as_dask):
    with pytest.raises(ls.InputError, match="'score' has 30 missing"):
        ls.Discrete(as_dask(people)).update("mean(score) = 5")


@pytest.mark.parametrize(("value", "fault"), [(-1.0, "1 negative"), (None, "1 missing")])
def test_a_bad_weight_in_the_last_row(people, value, fault):
    frame = people.with_columns(people["base"].clone().scatter(people.height - 1, value)).lazy()
    prior = ls.Discrete(frame, "base")
    for use in (lambda: prior.update(REGION), prior.to_frame, lambda: prior.stat("mean(age)")):
        with pytest.raises(ls.InputError, match=fault):
            use()


def test_draws_follow_the_weights(lazy):
    shares = np.array([0.1, 0.0, 0.2, 0.3, 0.15, 0.25])
    frame = pl.DataFrame({"x": np.arange(6).repeat(300), "w": shares.repeat(300)})
    prior = ls.Discrete(lazy(frame), "w")
    draws = prior.sample(20_000, seed=1)["x"].to_numpy()
    assert_allclose(np.bincount(draws[:10_000]) / 10_000, shares, atol=0.015)
    assert (draws == prior.sample(20_000, seed=1)["x"].to_numpy()).all()
