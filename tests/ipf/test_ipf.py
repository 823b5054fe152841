"""`ipf` against planted tables, closed forms and a linear program."""

import tracemalloc
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import linprog

import leastsurprise as ls
from leastsurprise.solver.rows import Rows
from leastsurprise.solver.tilt import Cut, Tilt
from leastsurprise.weighting.tables.cells import Cells

PAIRS = list(combinations(range(3), 2))


def margins_of(table, keys):
    return {key: np.einsum(table, range(table.ndim), key) for key in keys}


def planted(shape, keys, zeros=0.0, seed=0):
    """A prior, and that prior times a factor for each margin: the answer, by construction."""
    rng = np.random.default_rng(seed)
    prior = rng.lognormal(size=shape) * (rng.random(shape) >= zeros)
    truth = prior.copy()
    for key in keys:
        truth *= rng.lognormal(size=[n if axis in key else 1 for axis, n in enumerate(shape)])
    return prior, truth


@pytest.mark.parametrize(
    ("shape", "keys"),
    [
        ((7,), [(0,)]),
        ((6, 9), [(0,), (1,)]),
        ((6, 9), [(1,), ()]),
        ((5, 6, 7), [(1, 0), (2, 0), (1, 2)]),
        ((40, 40, 40), PAIRS),
        ((4, 5, 3, 6), [(3, 0, 1), (1, 2), (2, 3), (0,)]),
        ((900, 40), [(0,), (1,)]),
    ],
)
@pytest.mark.parametrize("zeros", [0.0, 0.2])
def test_recovers_a_planted_table(shape, keys, zeros):
    prior, truth = planted(shape, keys, zeros)
    fit = ls.ipf(prior, margins_of(truth, keys))
    assert_allclose(fit.table, truth, rtol=1e-6)
    assert fit.kl == pytest.approx(ls.kl_divergence(truth, prior), abs=1e-8)
    assert not fit.table.flags.writeable


@pytest.mark.parametrize("scale", [1e-200, 1.0, 1e200])
def test_a_flat_prior_gives_independence(scale):
    rows, columns = np.array([10, 0, 30]), np.array([1e-7, 15, 25 - 1e-7])
    fit = ls.ipf(np.full((3, 3), scale), {0: rows, -1: columns})
    assert_allclose(fit.table, np.outer(rows, columns) / 40, rtol=1e-8)


@pytest.mark.parametrize("side", [4, 30])
def test_cells_that_the_margins_force_to_zero(side):
    fit = ls.ipf(np.triu(np.ones((side, side))), {0: np.ones(side), 1: np.ones(side)})
    assert_allclose(fit.table, np.eye(side), rtol=1e-7)


def test_zero_targets_in_a_large_table():
    prior, truth = planted((20, 20, 20), PAIRS)
    truth[:3, :5] = truth[7, :, 2] = 0
    assert_allclose(ls.ipf(prior, margins_of(truth, PAIRS)).table, truth, rtol=1e-6)


def test_single_precision_margins_agree_to_their_rounding():
    prior, truth = planted((8, 9, 10), PAIRS)
    margins = {key: m.astype(np.float32) for key, m in margins_of(truth, PAIRS).items()}
    assert_allclose(ls.ipf(prior, margins).table, truth, rtol=1e-4)


def test_totals_must_agree_unless_rescaled():
    margins = {0: [30, 70], 1: [0.5, 0.5]}
    with pytest.raises(ls.Infeasible, match="rescale=True"):
        ls.ipf(np.ones((2, 2)), margins)
    assert_allclose(ls.ipf(np.ones((2, 2)), margins, rescale=True).table, [[15, 15], [35, 35]])


def test_margins_that_disagree_are_named():
    prior, truth = planted((4, 5, 6), PAIRS)
    margins = margins_of(truth, PAIRS)
    margins[1, 2][[0, 3], 0] += [0.01, -0.01]
    with pytest.raises(ls.Infeasible, match=r"table\[:, [03], :\]\.sum\(\)") as caught:
        ls.ipf(prior, margins)
    assert caught.value.conflict == ("axes (0, 1)", "axes (1, 2)")


def test_a_target_on_structural_zeros_conflicts_by_itself():
    with pytest.raises(ls.Infeasible, match=r"table\[1, :\]") as caught:
        ls.ipf([[1, 1], [0, 0]], {1: [1, 1], 0: [1, 1]})
    assert caught.value.conflict == ("axis 0",)


def test_a_conflict_through_zeros_leaves_out_the_innocent_margin():
    prior = np.eye(2)[:, :, None] * np.ones(3)
    with pytest.raises(ls.Infeasible, match=r"can only be [12], but its target") as caught:
        ls.ipf(prior, {0: [1, 2], 2: [1, 1, 1], 1: [2, 1]})
    assert caught.value.conflict == ("axis 0", "axis 1")


@pytest.mark.parametrize("side", [2, 20])
def test_margins_that_agree_in_pairs_may_still_conflict(side):
    alike = 50 * side * np.eye(side) + 1
    margins = dict(zip(PAIRS, [alike, alike, np.roll(alike, 1, axis=0)]))
    with pytest.raises(ls.Infeasible) as caught:
        ls.ipf(np.ones((side,) * 3), margins)
    assert len(caught.value.conflict) == 3


@pytest.mark.parametrize("seed", range(25))
def test_feasibility_agrees_with_a_linear_program(seed):
    rng = np.random.default_rng(seed)
    prior, margins = rng.random((3, 3, 4)) > 0.12, margins_of(rng.poisson(2, (3, 3, 4)), PAIRS)
    units = np.eye(prior.size)[prior.ravel()].reshape(-1, *prior.shape)
    matrix = np.hstack([units.sum(4 - sum(key)).reshape(len(units), -1) for key in PAIRS]).T
    targets = np.concatenate([margin.ravel() for margin in margins.values()])
    if linprog(np.zeros(len(units)), A_eq=matrix, b_eq=targets).success:
        assert_allclose(matrix @ ls.ipf(prior, margins).table[prior], targets, atol=1e-7)
    else:
        with pytest.raises(ls.Infeasible):
            ls.ipf(prior, margins)


@pytest.mark.parametrize("size", [1, 200])
def test_the_fast_pass_equals_the_general_one(size):
    rng = np.random.default_rng(0)
    cells = Cells(planted((4, 5, 6), PAIRS, 0.2)[0], PAIRS)
    cut = Cut(-1.0 * (np.arange(cells.width) % 7 == 0), -0.5)
    tilt = Tilt(size * rng.normal(size=cells.width), cuts=(cut,))
    for order in ("diagonal", rng.normal(size=cells.width)):
        with np.errstate(divide="ignore"):
            for fast, general in zip(
                cells.evaluate(tilt, order), Rows.evaluate(cells, tilt, order)
            ):
                assert_allclose(fast, general, atol=1e-9)


def test_memory_is_a_few_tables_and_no_hessian():
    prior, truth = planted((60, 60, 60), PAIRS)
    margins = margins_of(truth, PAIRS)
    tracemalloc.start()
    ls.ipf(prior, margins)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * prior.nbytes


@pytest.mark.parametrize(
    ("prior", "margins", "message"),
    [
        (np.ones((2, 3)), {}, "non-empty"),
        (np.ones((2, 3)), {2: [1, 1]}, "from 0 to 1"),
        (np.ones((2, 3)), {(0, 0): [1, 1]}, "each once"),
        (np.ones((2, 3)), {1: [1, 1]}, r"have \(3,\)"),
        (np.ones((2, 3)), {0: [1, np.nan]}, "missing"),
        ([[1, -1]], {0: [1]}, "negative"),
        (3.0, {(): 1}, "at least one axis"),
    ],
)
def test_bad_input_is_explained(prior, margins, message):
    with pytest.raises(ls.InputError, match=message):
        ls.ipf(prior, margins)


def test_pandas_margins_are_matched_by_label():
    prior = pd.DataFrame([[1, 2], [3, 4]], index=["a", "b"], columns=["u", "v"])
    table = ls.ipf(prior, {0: pd.Series({"b": 9, "a": 1}), 1: pd.Series([4, 6])}).table
    assert_allclose([*table.sum(1), *table.sum(0)], [1, 9, 4, 6])
    assert_allclose(ls.ipf(prior, {(1, 0): prior.T.iloc[::-1, ::-1]}).table, prior)
    with pytest.raises(ls.InputError, match="has the labels 'b', 'c'"):
        ls.ipf(prior, {0: pd.Series({"b": 9, "c": 1})})
