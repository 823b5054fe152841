"""Effects and their standard errors, against numerical derivatives and a simulation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import leastsurprise as ls


def observed(rows, rng):
    """Confounded data in which the effect is 1 + x, so that the targets' own error matters."""
    x, kind = rng.normal(size=rows), rng.integers(0, 3, rows)
    treat = rng.random(rows) < 1 / (1 + np.exp(0.5 - 0.5 * x - 0.3 * kind))
    y = 4 + x + 0.5 * kind + treat * (1 + x) + rng.normal(size=rows)
    return {"treat": treat, "x": x, "kind": kind, "y": y}


@pytest.mark.parametrize(
    ("estimand", "outcome", "scale"),
    [("ATT", "y", "difference"), ("ATC", "y", "ratio"), ("ATE", "y > 5", "odds")],
)
def test_the_error_is_the_infinitesimal_jackknife(estimand, outcome, scale):
    rng = np.random.default_rng(0)
    data, prior = observed(60, rng), rng.uniform(1, 3, 60)
    data["pair"] = np.arange(60) // 2

    def effect(weights, **options):
        found = ls.balance(data, "treat", ["x", "category(kind)"], estimand, weights)
        return found.effect(outcome, scale, **options)

    steps = 1e-3 * np.diag(prior)
    influence = np.array([effect(prior + s).value - effect(prior - s).value for s in steps]) / 2e-3
    assert effect(prior).se == pytest.approx(np.linalg.norm(influence), rel=1e-4)
    paired = np.linalg.norm(influence.reshape(30, 2).sum(axis=1)) * np.sqrt(30 / 29)
    assert effect(prior, clusters="pair").se == pytest.approx(paired, rel=1e-4)


@pytest.mark.parametrize(("estimand", "tolerance"), [("ATE", 0.0), ("ATT", 0.05)])
def test_errors_match_the_spread_over_repeated_studies(estimand, tolerance):
    rng = np.random.default_rng(1)
    effects = [
        ls.balance(
            observed(500, rng), "treat", ["x", "category(kind)"], estimand, tolerance=tolerance
        ).effect("y")
        for _ in range(500)
    ]
    values = np.array([effect.value for effect in effects])
    assert np.mean([effect.se for effect in effects]) == pytest.approx(values.std(), rel=0.07)
    truth = 1.0 if estimand == "ATE" else values.mean()
    assert 0.93 <= np.mean([e.interval[0] < truth < e.interval[1] for e in effects]) <= 0.97


def test_a_wide_tolerance_gives_the_textbook_odds_ratio():
    counts = [30, 70, 10, 90]
    data = {"treat": np.repeat([1, 1, 0, 0], counts), "ill": np.repeat([1, 0, 1, 0], counts)}
    found = ls.balance(data | {"x": np.arange(200) % 7}, "treat", "x", tolerance=5)
    effect, odds = found.effect("ill", "odds", level=0.9), 30 * 90 / (70 * 10)
    woolf = np.sqrt(np.sum(1 / np.array(counts)))
    assert_allclose([effect.value, effect.se, effect.treated], [odds, odds * woolf, 0.3])
    assert_allclose(effect.interval, odds * np.exp(np.array([-1, 1]) * 1.6448536 * woolf))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"scale": "log"}, "scale must be"),
        ({"scale": "odds"}, "needs an event"),
        ({"outcome": "-y", "scale": "ratio"}, "positive means"),
        ({"outcome": "gaps"}, "1 missing value"),
        ({"level": 95}, "between 0 and 1"),
        ({"clusters": "treat"}, "two or more"),
    ],
)
def test_bad_input_is_explained(arguments, message):
    data = observed(50, np.random.default_rng(0))
    data["gaps"] = np.append(np.nan, data["y"][1:])
    with pytest.raises(ls.InputError, match=message):
        ls.balance(data, "treat", "x").effect(**{"outcome": "y"} | arguments)


def _study():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, 300))
    town = np.arange(300) // 10
    return {"t": rng.random(300) < 0.4, "x": x, "year": 2000 + 3 * x, "y": x**3 + y, "town": town}


def test_a_cubic_in_years_is_regressed_out_like_a_centred_one():
    centred, years = (
        ls.balance(_study(), "t", [name, f"{name}^2", f"{name}^3"]).effect("y")
        for name in ("x", "year")
    )
    assert years.se == pytest.approx(centred.se, rel=1e-3)


def test_arrays_stand_for_columns():
    study = _study()
    named = ls.balance(study, "t", ["x"]).effect("y", clusters="town")
    given = ls.balance(study, study["t"], ["x"]).effect(study["y"], clusters=study["town"])
    assert (given.value, given.se) == (named.value, named.se)
    with pytest.raises(ls.InputError, match="covariate: number"):
        ls.balance(study, "t", ["x", "y"], tolerance=np.array([0.1, 0.1]))
