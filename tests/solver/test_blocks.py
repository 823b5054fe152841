"""Every kind of block, alone and mixed, against dense NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from planting import KINDS, random_blocks

from leastsurprise.solver.blocks import Dense
from leastsurprise.solver.chunk import Chunk
from leastsurprise.solver.rows import ArrayRows
from leastsurprise.solver.tilt import Bounds, Tilt


@pytest.mark.parametrize("kinds", KINDS, ids="+".join)
@pytest.mark.parametrize("rows", [7, 3000, 21_000])
def test_products(kinds, rows):
    rng = np.random.default_rng(rows)
    blocks, matrix = random_blocks(kinds, rows, rng)
    chunk, weights = Chunk(blocks).loaded(), rng.random(rows)
    multipliers = rng.normal(size=chunk.width)
    assert_allclose(chunk.dense(), matrix)
    assert_allclose(np.hstack([block.sparse().toarray() for block in blocks]), matrix)
    assert_allclose(chunk.dot(multipliers), matrix @ multipliers, atol=1e-12)
    assert_allclose(chunk.sums(weights), weights @ matrix, atol=1e-10)
    assert_allclose(chunk.squares(weights), weights @ matrix**2, atol=1e-10)
    assert_allclose(chunk.gram(weights), matrix.T @ (matrix * weights[:, None]), atol=1e-10)
    picked = rng.integers(rows, size=5)
    assert_allclose(
        chunk.take(picked).stacked(chunk.take(slice(2))).dense(), matrix[[*picked, 0, 1]]
    )


@pytest.mark.parametrize("kinds", KINDS, ids="+".join)
@pytest.mark.parametrize("bounds", [None, Bounds((0.5, 2.0), (0.1, 1.5))])
def test_derivatives_match_differences(kinds, bounds):
    rng = np.random.default_rng(1)
    blocks, matrix = random_blocks(kinds, 12_000, rng)
    rows = ArrayRows.of(blocks, rng.uniform(0.3, 2, len(matrix)))

    def at(vector, order=None):
        tilt = Tilt(vector) if bounds is None else Tilt(vector[:-1], vector[-1], (), bounds)
        return rows.evaluate(tilt, order)

    point, direction = rng.normal(0, 0.2, (2, rows.width + (bounds is not None)))
    here, ahead, behind = (
        at(point, "matrix"),
        at(point + 1e-7 * direction),
        at(point - 1e-7 * direction),
    )
    assert (ahead.value - behind.value) / 2e-7 == pytest.approx(here.means @ direction, abs=1e-7)
    assert_allclose((ahead.means - behind.means) / 2e-7, here.second @ direction, atol=1e-6)
    assert_allclose(at(point, direction).second, here.second @ direction, atol=1e-12)
    assert_allclose(at(point, "diagonal").second, here.second.diagonal(), atol=1e-12)


@pytest.mark.parametrize("width", [6, 40])
def test_many_dense_features_beside_codes(width):
    rng = np.random.default_rng(width)
    blocks, matrix = random_blocks(["codes"], 20_000, rng)
    values, weights = rng.normal(size=(20_000, width)), rng.random(20_000)
    matrix = np.hstack([matrix, values])
    gram = Chunk([*blocks, Dense(values)]).gram(weights)
    assert_allclose(gram, matrix.T @ (matrix * weights[:, None]), atol=1e-9)


def test_extreme_rows_skip_rows_without_weight():
    rng = np.random.default_rng(2)
    blocks, matrix = random_blocks(["dense"], 5000, rng)
    alive, direction = rng.random(5000) < 0.5, rng.normal(size=matrix.shape[1])
    rows = ArrayRows(ArrayRows.of(blocks, alive * 1.0).whole, chunk_rows=700)
    found = rows.extreme_rows(Tilt(direction), 6).dense() @ direction
    assert_allclose(found, np.sort(matrix[alive] @ direction)[-6:])
