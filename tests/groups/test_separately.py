"""`separately=` must give each group what an update of that group alone would."""

import pickle
from datetime import datetime

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import leastsurprise as ls

SEX = {"sex": {"F": 0.5, "M": 0.5}}
SMALL = {"wave": [1, 1, 1, 2, 2, 2, 2], "sex": list("FFMFMMM"), "x": [1.0, 2, 3, 4, 5, 6, 7]}


def survey(rows=600):
    rng = np.random.default_rng(1)
    return pl.DataFrame(
        {
            "region": rng.choice(["N", "S", "W"], rows),
            "sex": rng.choice(["F", "M"], rows, p=[0.6, 0.4]),
            "age": rng.normal(45, 12, rows),
            "base": rng.uniform(1, 3, rows),
        }
    )


@pytest.mark.parametrize("convert", [pl.DataFrame.clone, pl.DataFrame.to_pandas])
def test_each_group_gets_its_own_update(convert):
    frame = survey()
    facts = ls.Margins(SEX), "mean(age) = prior(mean(age)) + 2"
    options = {"ratio_bounds": (0.6, 1.6)}
    fit = ls.Discrete(convert(frame), "base").update(*facts, separately="region", **options)
    assert [group for group, _, _ in fit._parts] == ["N", "S", "W"]
    for group, rows, _ in fit._parts:
        alone = ls.Discrete(frame.filter(region=group), "base").update(*facts, **options)
        assert_allclose(fit.weights[rows], alone.weights, rtol=1e-9)
        own = [record.multiplier for record in fit.facts if record.group == group]
        assert_allclose(own, [record.multiplier for record in alone.facts])
    assert fit.stat("prior(mean(age))") == pytest.approx(fit.stat("mean(age)") - 2)
    assert type(fit.to_frame()) is type(convert(frame))


def test_groups_take_their_own_facts_and_populations():
    fit = ls.Discrete(SMALL).update(
        {"1": "mean(x) = 2.4", 2: []}, ls.Margins(SEX), separately="wave", population={1: 9, 2: 1}
    )
    assert fit.stat("mean(x | wave = 1)") == pytest.approx(2.4)
    assert fit.stat("P(sex = 'F' | wave = 2)") == pytest.approx(0.5)
    assert fit.stat("count(wave = 1)") == pytest.approx(9)
    assert fit.kl == pytest.approx(ls.kl_divergence(fit.weights, np.ones(7)))


def test_rake_takes_targets_by_group():
    own = {1: {"sex": {"F": 20, "M": 30}}, 2: ls.Margins(SEX)}
    fit = ls.rake(SMALL, own, separately="wave")
    assert_allclose(fit.weights, [10, 10, 30, 2, 2 / 3, 2 / 3, 2 / 3])


@pytest.mark.parametrize(
    ("targets", "sizes"),
    [([0.4, 0.6, 0.1, 0.9], (3, 4)), ([40, 60, 50, 450], (100, 500)), ([8, 12, 8, 72], (1.4, 5.6))],
)
def test_a_joint_margin_holds_each_groups_targets(targets, sizes):
    cells = dict(zip([("F", 1), ("M", 1), ("F", 2), ("M", 2)], targets))
    fit = ls.rake(SMALL, {("sex", "wave"): cells}, separately="wave")
    expected = np.array([0.2, 0.2, 0.6, 0.1, 0.3, 0.3, 0.3]) * np.repeat(sizes, [3, 4])
    assert_allclose(fit.weights, expected)


def test_a_margin_of_the_groups_fixes_their_sizes():
    fit = ls.rake(SMALL, SEX | {"wave": {1: 0.25, 2: 0.75}}, separately="wave", population=80)
    assert_allclose(fit.weights, [5, 5, 10, 30, 10, 10, 10])
    with pytest.raises(ls.InputError, match="already fix"):
        ls.rake(SMALL, {"wave": {1: 0.25, 2: 0.75}}, separately="wave", population={1: 1, 2: 1})


def test_likelihoods_are_applied_within_groups():
    x = np.array(SMALL["x"])
    expected = np.concatenate([len(part) * part / part.sum() for part in (x[:3], x[3:])])
    for loglik in (np.log(x), lambda x: np.log(x)):
        fit = ls.Discrete(SMALL).update(ls.Likelihood(loglik), separately="wave")
        assert_allclose(fit.weights, expected)


def test_households_nest_in_groups():
    data = SMALL | {"home": [1, 2, 2, 1, 1, 2, 3]}
    fit = ls.rake(data, {"sex": {"F": 0.6, "M": 0.4}}, constant_within="home")
    assert fit.weights[0] == fit.weights[3]
    own = {1: {"sex": {"F": 0.6, "M": 0.4}}, 2: {"sex": {"F": 0.4, "M": 0.6}}}
    fit = ls.rake(data, own, constant_within="home", separately="wave")
    assert_allclose(fit.weights, [0.6, 1.2, 1.2, 1.6, 1.6, 0.4, 0.4])


def test_a_failure_names_the_group():
    with pytest.raises(ls.Infeasible, match="group wave = 2") as caught:
        ls.Discrete(SMALL).update("mean(x) = 2", separately="wave")
    assert caught.value.conflict == ("mean(x) = 2",)
    with pytest.raises(ls.InputError, match=r"wave × sex = \(1, 'F'\)"):
        ls.Discrete(SMALL, [0, 0, 1, 1, 1, 1, 1]).update(separately=["wave", "sex"])


@pytest.mark.parametrize(
    ("targets", "message"),
    [
        ({1: SEX}, "leave out wave = 2"),
        ({1: SEX, 2: SEX, 3: SEX}, "No row has wave = 3"),
        ({1: SEX, 2: SEX, "2": SEX}, "twice"),
        ({"wave": {1: 0.5, 2: 0.2}}, "sum to 0.7"),
    ],
)
def test_targets_must_match_the_groups(targets, message):
    with pytest.raises(ls.InputError, match=message):
        ls.rake(SMALL, targets, separately="wave")


def test_the_result_reports_pickles_and_chains():
    fit = pickle.loads(pickle.dumps(ls.rake(survey(), SEX, separately="region")))
    assert {record["group"] for record in fit.report().to_dict()["facts"]} == {"N", "S", "W"}
    assert str(fit.report()).count("were read as shares") == 1
    after = fit.update("mean(age) = 47")
    assert after._parts == () and after.stat("mean(age)") == pytest.approx(47)
    assert after.kl == pytest.approx(ls.kl_divergence(after.weights, fit.weights))


@pytest.mark.parametrize("spell", [lambda day: day, datetime.date, np.datetime64, str])
def test_a_wave_is_named_by_its_date_in_any_form(spell):
    days = [datetime(2024, 1, 1), datetime(2024, 1, 8)]
    frame = pl.DataFrame({"wave": [days[0], days[1], days[1]], "x": [1, 2, 3]})
    sizes = {spell(day): size for day, size in zip(days, (5, 8))}
    assert_allclose(
        ls.Discrete(frame).update(separately="wave", population=sizes).weights, [5, 4, 4]
    )


def test_joint_targets_written_as_percentages():
    frame = {"wave": [1, 1, 2, 2], "sex": list("FMFM")}
    targets = dict(zip(zip(frame["wave"], frame["sex"]), ["10%", "20%", "30%", "40%"]))
    fit = ls.rake(frame, {("wave", "sex"): targets}, separately="wave")
    assert_allclose(fit.probabilities, [0.1, 0.2, 0.3, 0.4])
