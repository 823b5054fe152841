"""Designs and statistics that have no standard error are refused with the cause and a remedy."""

import numpy as np
import polars as pl
import pytest

import leastsurprise as ls

FRAME = pl.DataFrame(
    {
        "region": list("NNNNSSSSWW"),
        "school": [1, 1, 2, 2, 1, 1, 2, 2, 1, 1],
        "home": [1, 2, 2, 3, 4, 4, 5, 5, 6, 6],
        "sex": list("FMFMFMFMFX"),
        "y": np.arange(10.0),
        "gappy": [None, *range(9)],
    }
)
SAMPLE = ls.Discrete(FRAME)
ONES = np.ones((10, 4))


@pytest.mark.parametrize(
    "design, words",
    [
        ({"strata": "region", "clusters": "school"}, "only one cluster.*region = 'W'.*Merge"),
        ({"clusters": [1] * 10}, "only one cluster"),
        ({"clusters": "scool"}, "Did you mean 'school'"),
        ({"clusters": ["region", "school"], "fpc": 9}, "2 stage.s. of clusters and 1 of fpc"),
        ({"clusters": ["region", "school"], "fpc": [9, 9]}, "only one cluster.*region = 'W'"),
        ({"fpc": True}, "not a flag"),
        ({"strata": "region", "fpc": {"N": 9, "S": 9}}, "leave out region = 'W'"),
        ({"clusters": np.arange(3)}, "each of the 10 rows"),
        ({"strata": "gappy"}, "1 missing"),
        ({"fpc": "gappy"}, "missing on 1"),
        ({"fpc": "y"}, "must name its strata"),
        ({"strata": "region", "fpc": "y"}, "varies where region = 'N'"),
        ({"strata": "region", "fpc": 3}, "fpc is 3 where region = 'N', but 4"),
        ({"fpc": -1}, "at least 0"),
        ({"scale": 1}, "belongs with"),
        ({"degrees_of_freedom": 0}, "positive"),
        ({"replicate_weights": ONES}, "need their scale"),
        ({"replicate_weights": ONES, "scale": 1, "strata": "region"}, "one or the other"),
        ({"replicate_weights": ONES, "scale": "fay"}, "scale must be"),
        ({"replicate_weights": ONES, "scale": [1, 2]}, "each of the 4"),
        ({"replicate_weights": ONES.T, "scale": 1}, "shape is"),
        ({"replicate_weights": np.nan * ONES, "scale": 1}, "Replicate 1 .* missing"),
        ({"replicate_weights": 50 * ONES, "scale": 1}, "same scale"),
        ({"replicate_weights": "rep", "scale": 1}, "No column's whole name"),
        ({"replicate_weights": "(", "scale": 1}, "regular expression"),
    ],
)
def test_a_bad_design(design, words):
    with pytest.raises(ls.InputError, match=words):
        ls.estimate(SAMPLE, "mean(y)", ls.Design(**design))


@pytest.mark.parametrize(
    "text, options, words",
    [
        ("mean(y)", {"method": "jacknife"}, "Did you mean 'jackknife'"),
        ("mean(y)", {"method": "bootstrap", "replicates": 1}, "whole number from 2"),
        ("mean(y)", {"method": "bootstrap", "seed": "x"}, "seed"),
        ("mean(y)", {"level": 95}, "between 0 and 1"),
        ("mean(y)", {"design": "region"}, "must be a Design"),
        ("mean(y) = 3", {}, "not a statistic"),
        ("mean(y | y > 99)", {}, "No row"),
        ("logit(P(y >= 0))", {}, "no standard error"),
        ("quantile(y, 5%)", {}, "cannot bound"),
        ("mean(y | sex = 'X')", {"method": "jackknife"}, "no value in 1 of 10 replicates"),
    ],
)
def test_a_bad_request(text, options, words):
    with pytest.raises(ls.InputError, match=words):
        ls.estimate(SAMPLE, text, **options)


def test_an_infeasible_replicate_is_named():
    result = ls.rake(FRAME, {"sex": {"F": 0.5, "M": 0.4, "X": 0.1}})
    with pytest.raises(ls.Infeasible, match=r"(?s)Replicate 10 of 10.*'X'.*taylor"):
        ls.estimate(result, "mean(y)", method="jackknife")


def test_a_replicate_that_breaks_a_bound_names_it():
    result = SAMPLE.update("P(region = 'W') = 0.3", cap=1.6)
    with pytest.raises(ls.Infeasible, match="Replicate 9 of 10") as caught:
        ls.estimate(result, "mean(y)", method="jackknife")
    assert "cap" in caught.value.conflict


def test_households_must_stay_whole():
    result = SAMPLE.update("mean(y) = 5", constant_within="home")
    with pytest.raises(ls.InputError, match="home = 2 has one weight"):
        ls.estimate(result, "mean(y)", ls.Design(clusters="school"))
    by_row = ls.replicate_weights(SAMPLE, method="jackknife").design
    with pytest.raises(ls.InputError, match="constant within home"):
        ls.estimate(result, "mean(y)", by_row)


def test_a_jackknife_of_every_row_is_refused_at_once():
    with pytest.raises(ls.InputError, match="bootstrap"):
        ls.estimate(ls.Discrete(np.arange(30_000)), "mean(x)", method="jackknife")


def test_only_a_sample_in_memory_has_errors():
    with pytest.raises(ls.InputError, match="given DataFrame"):
        ls.estimate(FRAME, "mean(y)")
    with pytest.raises(ls.InputError, match="pool"):
        ls.estimate(ls.pool({"a": SAMPLE.update("mean(y) = 5"), "b": SAMPLE}), "mean(y)")
    with pytest.raises(ls.InputError, match="in memory"):
        ls.estimate(ls.Discrete(FRAME.lazy()), "mean(y)")


@pytest.mark.parametrize(
    "fact",
    ["mean(y | y < 2) = 0.5", ls.Margins({"sex": {"F": 0.5, "M": 0.5}}, given="y < 2")],
)
def test_a_replicate_cannot_meet_a_fact_by_emptying_its_condition(fact):
    with pytest.raises(ls.Infeasible, match="Replicate 1 of 10"):
        ls.estimate(SAMPLE.update(fact), "mean(y)", method="jackknife")


def test_a_mean_within_one_cluster_has_no_error():
    design = ls.Design(clusters="region")
    with pytest.raises(ls.InputError, match="all lie in one cluster"):
        ls.estimate(SAMPLE, "mean(y | region = 'N')", design)
    for text in ("total(y | region = 'N')", "count(region = 'N')", "P(region = 'N')"):
        assert ls.estimate(SAMPLE, text, design).se > 0
    assert (
        ls.estimate(SAMPLE, "mean(y | region = 'N')", ls.Design(clusters="region", fpc=3)).se == 0
    )
    with pytest.raises(ls.InputError, match="Only one cluster has any weight"):
        ls.estimate(ls.Discrete([1, 2, 3], [1, 0, 0]), "mean(x)")


def test_negative_replicate_weights_serve_only_as_they_are():
    weights = ONES.copy()
    weights[9, 1] = -0.5
    design = ls.Design(replicate_weights=weights, scale="sdr")
    assert ls.estimate(SAMPLE, "total(y)", design).se == pytest.approx(1.5 * 9)
    with pytest.raises(ls.InputError, match=r"Replicate 2 .* negative"):
        ls.estimate(SAMPLE.update("mean(y) = 5"), "total(y)", design)
