"""The solver recovers planted solutions, however the rows are stored and split."""

import tracemalloc

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from planting import KINDS, random_blocks
from scipy import sparse, special

import leastsurprise as ls
from leastsurprise.solver.chunk import Chunk
from leastsurprise.solver.constraints import Constraints
from leastsurprise.solver.projection import project
from leastsurprise.solver.rows import ArrayRows
from leastsurprise.solver.tilt import Bounds


def solved(rows, targets, bounds=None):
    found = project(rows, Constraints(targets, targets), bounds)
    return rows.each(found.tilt.weights) / rows.total


@pytest.mark.parametrize("kinds", KINDS, ids="+".join)
@pytest.mark.parametrize("rows", [300, 5_000, 60_000], ids=["small", "medium", "sampled"])
@pytest.mark.parametrize("bounds", [None, (0.5, 2.0)])
def test_planted_multipliers(kinds, rows, bounds):
    rng = np.random.default_rng(rows)
    blocks, matrix = random_blocks(kinds, rows, rng)
    prior = rng.lognormal(0, 0.5, rows)
    ratios = np.exp(matrix @ rng.normal(0, 0.25, matrix.shape[1]))
    if bounds:
        ratios = np.clip(ratios / np.average(ratios, weights=prior), *bounds)
        bounds = Bounds(tuple(np.divide(bounds, np.average(ratios, weights=prior))))
    truth = prior * ratios / (prior @ ratios)
    assert_allclose(solved(ArrayRows.of(blocks, prior), truth @ matrix, bounds), truth, rtol=1e-6)


@pytest.mark.parametrize("chunk_rows", [1, 17, 256, 999])
def test_the_split_into_chunks_does_not_matter(chunk_rows):
    rng = np.random.default_rng(3)
    blocks, matrix = random_blocks(KINDS[-1], 150 if chunk_rows == 1 else 1000, rng)
    whole = Chunk(blocks, rng.lognormal(size=len(matrix)))
    targets = special.softmax(rng.normal(0, 0.5, len(matrix))) @ matrix
    split = solved(ArrayRows(whole, chunk_rows=chunk_rows), targets)
    assert_allclose(split, solved(ArrayRows(whole), targets), rtol=1e-9)


@pytest.mark.parametrize(
    "convert",
    [
        np.asfortranarray,
        sparse.csr_array,
        sparse.coo_matrix,
        lambda x: x.astype(np.float32),
        lambda x: x + 1e9,
        lambda x: np.repeat(x, 2, axis=1)[:, ::2],
    ],
    ids=["column-major", "csr", "coo", "float32", "offset", "strided"],
)
@pytest.mark.parametrize("rows", [100, 70_000])
def test_arrays_of_every_layout(convert, rows):
    rng = np.random.default_rng(4)
    plain, planted = rng.integers(-3, 4, (rows, 3)) * 1.0, np.array([0.3, -0.2, 0.1])
    truth, features = special.softmax(plain @ planted), convert(plain)
    offset = 1e9 * (features.max() > 1e8)
    found = ls.solve(features, truth @ plain + offset, truth @ plain + offset)
    assert_allclose(found.multipliers, planted, atol=1e-6)
    assert_allclose(found.probabilities, truth, rtol=1e-5)


def test_a_rare_feature_that_a_sample_misses():
    rng = np.random.default_rng(5)
    features = np.column_stack([rng.normal(size=80_000), np.arange(80_000) == 31_337])
    truth = special.softmax(features @ [0.2, 5.0])
    assert_allclose(ls.solve(features, truth @ features, truth @ features).multipliers, [0.2, 5])


@pytest.mark.parametrize("inequalities", [False, True])
def test_thousands_of_constraints_need_no_hessian(inequalities):
    rng = np.random.default_rng(6)
    features = sparse.random_array((30_000, 3000), density=1e-3, rng=rng, format="csr")
    planted = rng.normal(0, 0.5, 3000)
    if inequalities:
        planted = np.maximum(planted, 0)
    truth = special.softmax(features @ planted)
    lower = truth @ features * np.where(planted == 0, 0.9, 1)
    tracemalloc.start()
    found = ls.solve(features, lower, np.full(3000, np.inf) if inequalities else lower)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_allclose(found.probabilities, truth, rtol=1e-6)
    assert peak < 3000 * 3000 * 8 / 4


def test_a_large_array_is_not_copied():
    features = np.random.default_rng(7).normal(size=(300_000, 20))
    tracemalloc.start()
    ls.solve(features, np.full(20, 0.05), np.full(20, 0.05))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < features.nbytes / 2


@pytest.mark.parametrize("seed", range(8))
def test_agreement_with_cvxpy(seed):
    rng = np.random.default_rng(seed)
    a, b, c, d = columns = rng.normal(size=(4, 40))
    prior = rng.uniform(0.5, 2, 40)
    options = [{}, {"ratio_bounds": (0.6, 1.5)}, {"weight_bounds": (0.7, 2.0)}, {"cap": 1.6}][
        seed % 4
    ]
    m = (columns @ prior / prior.sum()).tolist()
    fit = ls.Discrete(dict(zip("abcd", columns)), prior).update(
        f"mean(a) = {m[0] + 0.15}",
        f"mean(b) >= {m[1] + 0.1}",
        f"{m[2] - 0.3} <= mean(c) <= {m[2] - 0.05}",
        "mean(a | b > 0) <= 0.5",
        f"mean(d) ~ normal({m[3] + 0.3}, 0.1)",
        prior_strength=50,
        **options,
    )
    q, total = cp.Variable(40), prior.sum()
    limits = [cp.sum(q) == 1, a @ q == m[0] + 0.15, b @ q >= m[1] + 0.1]
    limits += [c @ q >= m[2] - 0.3, c @ q <= m[2] - 0.05, ((a - 0.5) * (b > 0)) @ q <= 0]
    limits += [
        [],
        [q * total >= 0.6 * prior, q * total <= 1.5 * prior],
        [q * total >= 0.7, q * total <= 2.0],
        [q <= 1.6 / 40],
    ][seed % 4]
    cost = 50 * cp.sum(cp.rel_entr(q, prior / total)) + (d @ q - m[3] - 0.3) ** 2 / 0.02
    cp.Problem(cp.Minimize(cost), limits).solve(solver="CLARABEL")
    assert_allclose(fit.probabilities, q.value, atol=5e-6)
    assert fit.kl == pytest.approx(ls.kl_divergence(fit, prior), abs=1e-10)


@pytest.mark.parametrize(
    "arguments, word",
    [
        (([[1], [np.nan]], [1], [1]), "NaN"),
        (([[1], [np.inf]], [1], [1]), "infinite"),
        (([[1], [2]], [1, 2], [1]), "lower has 2"),
        (([[1], [2]], [2], [1]), "not a range"),
        (([[1], [2]], [np.nan], [1]), "not a range"),
        (([["a"], ["b"]], [1], [1]), "real numbers"),
        ((np.empty((0, 1)), [1], [1]), "one row"),
        (([[1], [2]], [1], [1], [1, -1]), "negative"),
        (([[1], [2]], [1], [1], [1, 1, 1]), "2 rows"),
    ],
)
def test_bad_arrays_are_named(arguments, word):
    with pytest.raises(ls.InputError, match=word):
        ls.solve(*arguments)


def test_nan_that_a_sample_misses_is_named():
    features = np.random.default_rng(8).normal(size=(100_000, 2))
    features[77_777, 1] = np.nan
    with pytest.raises(ls.InputError, match="NaN"):
        ls.solve(features, [0.1, 0], [0.1, 0])


def test_a_conflict_among_many_rows_is_minimal():
    features = np.random.default_rng(9).random((40_000, 6))
    features[:, 4] = features[:, 1] ** 2
    targets = [0.5, 0.7, 0.5, 0.4, 0.3, 0.6]
    with pytest.raises(ls.Infeasible, match=r"between (0\.49 and 0\.7|0\.3 and 0\.547)") as raised:
        ls.solve(features, targets, targets)
    assert raised.value.conflict == ("feature 1", "feature 4")
