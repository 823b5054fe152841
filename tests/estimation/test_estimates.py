"""Standard errors against R's survey package (4.1.1) and closed forms, and their coverage."""

import gc
import weakref
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from pytest import approx

import leastsurprise as ls
from leastsurprise.weighting.variance import recalibration, replication

TYPES = {"E": 4421, "H": 755, "M": 1018}
SCHOOLS = (
    pl.read_csv(Path(__file__).parents[2] / "examples/data/schools.csv")
    .with_columns(of_type=pl.col("stype").replace_strict(TYPES), zone=pl.col("dnum") % 2)
    .with_columns(in_zone=300 + 157 * pl.col("zone"))
)
FACTS = (
    ls.Margins({"stype": TYPES, "sch.wide": {"No": 1072, "Yes": 5122}}),
    "total(api99) = 3914069",
)
PRIOR = ls.Discrete(SCHOOLS, weights="pw")
RAKED = PRIOR.update(*FACTS)
DISTRICTS = ls.Design(clusters="dnum", fpc="fpc")
ZONES = ls.Design("zone", "dnum", "in_zone")
GAP = "mean(api00 | awards = 'Yes') - mean(api00 | awards = 'No')"


@pytest.mark.parametrize(
    "result, text, design, method, value, se",
    [
        (PRIOR, "mean(api00)", DISTRICTS, None, 644.1693989071, 23.54224069378),
        (PRIOR, "total(enroll)", DISTRICTS, None, 3404940.134529, 932235.0270412),
        (
            PRIOR,
            "total(enroll)",
            ls.Design("stype", fpc="of_type"),
            None,
            3404940.1345,
            133760.5356,
        ),
        (PRIOR, "mean(api00)", ls.Design("stype", "dnum"), None, 644.1693989071, 18.30761352477),
        (RAKED, "mean(api00)", ZONES, "taylor", 663.9955602565, 2.968014065062),
        (RAKED, "total(enroll)", ZONES, "taylor", 3585941.456171, 396280.6523714),
        (RAKED, GAP, ZONES, "taylor", 33.64342360762, 23.09463259294),
        (RAKED, "logit(P(awards = 'Yes'))", ZONES, "taylor", 0.6602431274824, 0.09525127836566),
        (RAKED, "median(api00)", ZONES, "taylor", 679, 9.720563172021),
        (RAKED, "mean(api00)", ZONES, "jackknife", 663.9955602565, 3.440119235737),
        (RAKED, "total(enroll)", ZONES, "jackknife", 3585941.456171, 478275.9284593),
    ],
)
def test_agrees_with_r(result, text, design, method, value, se):
    found = ls.estimate(result, text, design, method)
    assert (found.value, found.se) == approx((value, se), rel=1e-7)


def test_bounds_and_households_agree_with_r():
    bounded = PRIOR.update(*FACTS, ratio_bounds=(0.6, 1.6))
    assert ls.estimate(bounded, "mean(api00)", DISTRICTS).se == approx(2.906037761021, rel=1e-7)
    shared = PRIOR.update(ls.Margins({"stype": TYPES}), constant_within="dnum")
    for design in (DISTRICTS, ls.Design(fpc="fpc")):  # the households are the default clusters
        assert ls.estimate(shared, "mean(api00)", design).se == approx(24.70695258575, rel=1e-7)


def test_intervals_agree_with_r():
    found = ls.estimate(PRIOR, "mean(api00)", DISTRICTS)
    assert found.interval == approx((593.6763144633, 694.6624833509))
    assert ls.estimate(PRIOR, "mean(api00)", ls.Design("stype", "dnum")).degrees_of_freedom == 32
    assert ls.estimate(RAKED, "median(api00)", ZONES).interval == (656, 698)


@pytest.mark.parametrize("method", ["taylor", "jackknife"])
def test_what_the_facts_fix_has_no_error(method):
    for text in ("total(api99)", "P(stype = 'H')", "count(api00 > 0)"):
        found = ls.estimate(RAKED, text, DISTRICTS, method)
        assert found.se < 1e-8 * found.value


def test_a_design_can_be_arrays_and_sampled_shares():
    design = ls.Design(clusters=SCHOOLS["dnum"].cast(str).to_list(), fpc=15 / 757)
    expected = ls.estimate(RAKED, "mean(api00)", DISTRICTS).se
    assert ls.estimate(RAKED, "mean(api00)", design).se == approx(expected)


@pytest.mark.parametrize("method", ["taylor", "jackknife", "bootstrap"])
def test_a_stratum_taken_whole_adds_nothing(method):
    sample = ls.Discrete({"s": list("aaab"), "N": [30, 30, 30, 1], "y": [1, 2, 6, 99]})
    design = ls.Design("s", fpc="N")
    found = ls.estimate(sample, "total(y)", design, method, replicates=2000, seed=1)
    assert found.se == approx(np.sqrt(0.9 * 3 * 7), rel=0.05 if method == "bootstrap" else 1e-9)


@pytest.mark.parametrize("method", ["taylor", "jackknife"])
def test_a_measurement_adds_its_precision_to_the_samples(method):
    x = np.random.default_rng(0).normal(size=200)
    result = ls.Discrete(x).update(f"mean(x) ~ normal({x.mean() + 0.01}, 0.05)", prior_strength=200)
    expected = (200 / x.var() + 1 / 0.05**2) ** -0.5
    assert ls.estimate(result, "mean(x)", method=method).se == approx(expected, rel=0.01)


def test_thousands_of_levels_give_the_poststratified_error():
    rng, level = np.random.default_rng(0), np.arange(9000) % 1500
    y = rng.normal(size=9000) + level
    shares = rng.dirichlet(np.full(1500, 50.0))
    result = ls.rake({"level": level, "y": y}, {"level": dict(enumerate(shares))})
    residuals = result.probabilities * (y - (np.bincount(level, y) / 6)[level])
    assert ls.estimate(result, "mean(y)").se == approx(np.sqrt(9000 * residuals.var(ddof=1)))


def test_units_and_offsets_do_not_matter():
    shifted = SCHOOLS.with_columns(api99=pl.col("api99") * 1e-9, api00=pl.col("api00") + 1e9)
    result = ls.Discrete(shifted, weights="pw").update(FACTS[0], "total(api99) = 3914069e-9")
    assert ls.estimate(result, "mean(api00)", ZONES).se == approx(2.968014065062, rel=1e-6)


def test_ignored_missing_values_make_a_domain():
    gappy = SCHOOLS.with_columns(y=pl.when(pl.col("meals") > 20).then("api00"))
    result = ls.Discrete(gappy, weights="pw").update(*FACTS)
    with pytest.raises(ls.InputError, match=r"'y' has .* missing"):
        ls.estimate(result, "mean(y)")
    found = ls.estimate(result, "mean(y)", ZONES, missing="ignore")
    assert found.se == approx(ls.estimate(result, "mean(api00 | meals > 20)", ZONES).se)


def test_the_bootstrap_is_seeded_and_near_the_linear_error():
    def se(seed):
        return ls.estimate(
            PRIOR, "total(enroll)", ZONES, "bootstrap", replicates=1000, seed=seed
        ).se

    assert se(1) != se(2)
    assert se(1) == se(1) == approx(ls.estimate(PRIOR, "total(enroll)", ZONES).se, rel=0.06)


def test_exported_replicates_meet_the_facts_and_give_the_same_errors():
    exported = ls.replicate_weights(RAKED, ZONES, "jackknife")
    assert_allclose(SCHOOLS["api99"].to_numpy() @ exported.weights, 3914069)
    published = ls.Discrete(exported.to_frame(), weights="weight")
    by_name = ls.Design(replicate_weights=r"weight_\d+", scale=exported.scales)
    for design in (exported.design, by_name):
        assert ls.estimate(published, "mean(api00)", design).se == approx(3.440119235737)


def test_supplied_replicates_are_recalibrated():
    design = ls.replicate_weights(PRIOR, ZONES, "jackknife").design
    assert ls.estimate(RAKED, "mean(api00)", design).se == approx(3.440119235737)


def test_further_statistics_reuse_the_replicates(monkeypatch):
    result = PRIOR.update(*FACTS)
    ls.estimate(result, "mean(api00)", ls.Design("zone", "dnum", "in_zone"), "jackknife")
    monkeypatch.delattr(recalibration.Recalibration, "weights")
    assert ls.estimate(result, "total(enroll)", ZONES, "jackknife").se == approx(478275.9284593)


def test_threads_and_unkept_replicates_change_nothing(monkeypatch):
    monkeypatch.setattr(replication, "_MOST_KEPT", 0)
    monkeypatch.setattr(replication, "_THREADED_ROWS", 0)
    result = PRIOR.update(*FACTS)
    for _ in range(2):
        assert ls.estimate(result, "mean(api00)", ZONES, "jackknife").se == approx(3.440119235737)


def test_the_shared_work_goes_when_the_result_does():
    result = PRIOR.update(*FACTS)
    ls.estimate(result, "mean(api00)", ZONES, "jackknife")
    watcher = weakref.ref(result)
    del result
    gc.collect()
    assert watcher() is None


def test_intervals_cover_95_percent():
    """Clusters are drawn from a known population, and the young answer less often."""
    rng, clusters, size, drawn = np.random.default_rng(7), 4000, 8, 120
    young = rng.random((clusters, size)) < 0.4
    x = rng.normal(size=(clusters, size)) + 0.5 * rng.normal(size=(clusters, 1))
    y = 10 + 2 * young + x + rng.normal(size=x.shape) + 0.5 * rng.normal(size=(clusters, 1))
    facts = f"P(young) = {young.mean()}", f"mean(x) = {x.mean()}"
    truths = {"total(y)": y.sum(), "P(y > 11 | young)": np.mean(y[young] > 11)}
    truths["median(y)"] = np.median(y)
    covered = []
    for _ in range(250):
        chosen = rng.choice(clusters, drawn, replace=False)
        answers = rng.random((drawn, size)) < np.where(young[chosen], 0.6, 0.9)
        data = {"young": young, "x": x, "y": y}
        data = {name: column[chosen][answers] for name, column in data.items()}
        result = ls.Discrete(data).update(*facts, population=y.size)
        design = ls.Design(clusters=np.nonzero(answers)[0], fpc=clusters)
        for text, truth in truths.items():
            low, high = ls.estimate(result, text, design).interval
            covered.append(low <= truth <= high)
    assert 0.93 <= np.mean(covered) <= 0.97


def test_a_cubic_in_years_is_regressed_out_like_a_centred_one():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, 300))
    sample = ls.Discrete({"x": x, "year": 2000 + 3 * x, "y": x**3 + y})
    centred = sample.update("mean(x) = 0", "mean(x^2) = 1", "mean(x^3) = 0")
    years = sample.update(
        "mean(year) = 2000", "mean(year^2) = 4000009", "mean(year^3) = 8000054000"
    )
    assert ls.estimate(years, "mean(y)").se == approx(ls.estimate(centred, "mean(y)").se, rel=1e-3)


def test_two_stages_against_the_textbook_formula():
    y = np.random.default_rng(0).normal(5, 2, (6, 4))
    data = {
        "y": y.ravel(),
        "town": np.arange(24) // 4,
        "home": np.arange(24) % 4,
        "homes": [10] * 24,
    }
    sample = ls.Discrete(data, np.full(24, 8 / 6 * 10 / 4))
    design = ls.Design(clusters=["town", "home"], fpc=[8, "homes"])
    between = 8**2 * (1 - 6 / 8) * (10 * y.mean(axis=1)).var(ddof=1) / 6
    within = 8 / 6 * (10**2 * (1 - 4 / 10) * y.var(axis=1, ddof=1) / 4).sum()
    found = ls.estimate(sample, "total(y)", design)
    assert (found.se**2, found.degrees_of_freedom) == approx((between + within, 5))
    result = sample.update("mean(y) = 5")
    share = ls.estimate(result, "P(home = 0)", design)
    margin = ls.toplines(result, "home", design=design).crosstabs[0].margins_of_error[0, 0]
    assert margin == approx(share.interval[1] - share.value)
    with pytest.raises(ls.InputError, match="only the first stage"):
        ls.estimate(sample, "total(y)", design, "jackknife")
    unlimited = (ls.Design(clusters=stages) for stages in (["town", "home"], "town"))
    assert len({ls.estimate(sample, "mean(y)", each, "jackknife").se for each in unlimited}) == 1


def test_an_fpc_by_stratum():
    sample = ls.Discrete({"y": [1, 4, 2, 8, 5, 7], "h": list("aaabbb")})
    by_name, by_row = (
        ls.estimate(sample, "mean(y)", ls.Design("h", fpc=fpc)).se
        for fpc in ({"b": 20, "a": 5}, [5, 5, 5, 20, 20, 20])
    )
    assert by_name == by_row
