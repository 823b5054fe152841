"""Short cuts for many rows, and for many short columns, change no answer."""

import re

import numpy as np
import polars as pl
import pytest
from pytest import approx

import leastsurprise as ls


@pytest.fixture(scope="module")
def people():
    rng, rows = np.random.default_rng(0), 60_000
    columns = {name: rng.choice(["no", "yes"], rows, p=[0.8, 0.2]) for name in "abc"}
    return pl.DataFrame(columns | {"w": rng.uniform(0.5, 2, rows)})


def margins(share):
    usual = {"no": 0.75, "yes": 0.25}
    return {"a": usual, "b": {"no": 1 - share, "yes": share}, "c": usual}


@pytest.mark.parametrize("bound", ["ratio_bounds", "cap"])
def test_a_bounded_conflict_on_many_rows_has_its_exact_range(people, bound):
    chosen = people.filter(b="yes")
    most = 2 * (
        len(chosen) / len(people) if bound == "cap" else chosen["w"].sum() / people["w"].sum()
    )
    options = {bound: 2 if bound == "cap" else (0, 2)}
    with pytest.raises(ls.Infeasible) as caught:
        ls.rake(people, margins(0.5), weights="w", **options)
    assert len(caught.value.conflict) == 2 and "b" in caught.value.conflict
    ends = [
        float(end) for end in re.search(r"between (\S+) and (\S+),", str(caught.value)).groups()
    ]
    assert ends == approx([0, most], abs=1e-3) or ends == approx([1 - most, 1], abs=1e-3)


@pytest.mark.parametrize("seed", range(4))
def test_a_sample_that_cannot_meet_the_bounds_does_not_speak_for_all(people, seed):
    rows = people.sample(fraction=1, shuffle=True, seed=seed)
    share = 1.999 * rows.filter(b="yes")["w"].sum() / rows["w"].sum()
    fit = ls.rake(rows, margins(share), weights="w", ratio_bounds=(0, 2))
    assert np.average(rows["b"] == "yes", weights=fit.weights) == approx(share, abs=1e-9)


def test_one_columns_label_is_no_level_of_another(people):
    rows = people.head(500).with_columns(pl.col("c").replace({"no": "old", "yes": "young"}))
    targets = margins(0.3) | {"c": {"young": 0.4, "old": 0.6}}
    fit = ls.rake(rows, targets)
    assert np.average(rows["c"] == "young", weights=fit.weights) == approx(0.4)
    rows[7, "a"] = "old"
    with pytest.raises(ls.InputError, match="'old'"):
        ls.rake(rows, targets)


@pytest.mark.parametrize("seed", range(3))
def test_rows_that_a_sample_lacks_can_hold_much_of_the_mass(seed):
    x = np.random.default_rng(seed).normal(size=(100_000, 3))
    x[[11, 50_003, 77_777]] = [[25, 0, 1], [24, 3, 0], [0, 1, 30]]
    planted = np.array([0.4, -0.2, 0.3])
    shares = np.exp(x @ planted)
    targets = shares @ x / shares.sum()
    assert ls.solve(x, targets, targets).multipliers == approx(planted, abs=1e-7)
