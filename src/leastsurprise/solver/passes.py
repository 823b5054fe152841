"""What one pass computes on one chunk, and how the chunks' results merge.

These are module-level functions, so that they can travel to another process.
"""

from math import ceil, exp, inf
from typing import Literal, NamedTuple

import numpy as np

from leastsurprise.solver.blocks import Floats
from leastsurprise.solver.chunk import Chunk
from leastsurprise.solver.tilt import Tilt

# Second-order information: none, the whole matrix, its diagonal, or its product with a vector.
Order = Literal["matrix", "diagonal"] | Floats | None

_LARGEST_SCORE = 300.0  # keeps exp, and sums of its squares, finite on a wild trial step


class Sums(NamedTuple):
    """Sums over rows, all to be multiplied by exp(top)."""

    top: float
    mass: float  # Σ w
    first: Floats  # Σ w f
    second: Floats | float = 0.0
    conjugate: float = 0.0  # with bounds: the rows' part of the dual objective
    surprise: float = 0.0  # with bounds: Σ w (log(w / p) − offset)


def add_sums(a: Sums, b: Sums) -> Sums:
    """Merge under a running maximum."""
    if b.top > a.top:
        a, b = b, a
    if b.top == -inf:
        return a
    factor = exp(b.top - a.top)
    return Sums(
        a.top,
        a.mass + factor * b.mass,
        a.first + factor * b.first,
        a.second + factor * b.second,
        a.conjugate + factor * b.conjugate,
        a.surprise + factor * b.surprise,
    )


def free_sums(tilt: Tilt, order: Order, chunk: Chunk) -> Sums:
    """Score, exponentiate and sum a chunk while it is in cache."""
    loaded = chunk.loaded()
    if isinstance(order, np.ndarray):
        top, weights = tilt.remembered(chunk) or _weigh(tilt, loaded)
        moved = loaded.dot(order)
        moved *= weights
        return Sums(top, float(weights.sum()), loaded.sums(weights), loaded.sums(moved))
    chunk.latest = None  # frees its memory for reuse
    top, weights = _weigh(tilt, loaded)
    chunk.latest = tilt.multipliers, tilt.cuts, top, weights
    if order is None:
        return Sums(top, float(weights.sum()), loaded.sums(weights))
    second = (loaded.gram if order == "matrix" else loaded.squares)(weights)
    if loaded.codes:  # each is its own square
        first = (second.diagonal() if order == "matrix" else second).copy()
    else:
        first = loaded.sums(weights)
    return Sums(top, float(weights.sum()), first, second)


def _weigh(tilt: Tilt, chunk: Chunk) -> tuple[float, Floats]:
    """The weights as a log scale and an array, which may be the chunk's own prior."""
    top, weights = 0.0, None
    if chunk.offset is None and not tilt.cuts:
        if not np.count_nonzero(tilt.multipliers):
            return top, np.ones(chunk.height) if chunk.prior is None else chunk.prior
        if codes := chunk.codes:
            weights = codes.factors(tilt.multipliers)
    if weights is None:
        weights = tilt.scores(chunk)
        top = float(weights.max(initial=-inf))
        if top > -inf:
            weights -= top
        np.exp(weights, out=weights)
    if chunk.prior is not None:
        weights *= chunk.prior
    return top, weights


def bounded_sums(tilt: Tilt, order: Order, chunk: Chunk) -> Sums:
    """The same under bounds, where λ₀ is one more multiplier, of a last feature that is 1.

    A row with score s and clipped score c adds p·eᶜ·(1 + s − c) to the dual objective: the
    exponential, continued along its tangent. So rows at a bound have no curvature.
    """
    chunk = chunk.loaded()
    scores = tilt.scores(chunk)
    scores += tilt.shift
    clipped = tilt.clipped(scores, chunk)
    np.minimum(clipped, _LARGEST_SCORE, out=clipped)
    weights = np.exp(clipped)
    if chunk.prior is not None:
        weights *= chunk.prior
    excess = scores - clipped
    if chunk.offset is not None:
        clipped -= chunk.offset
    if chunk.offset is not None or tilt.cuts:
        masked = scores == -inf
        excess[masked] = clipped[masked] = 0.0
    mass = float(weights.sum())
    second = 0.0 if order is None else _bordered(chunk, weights * (excess == 0), order)
    conjugate, surprise = mass + float(weights @ excess), float(weights @ clipped)
    return Sums(0.0, mass, chunk.sums(weights), second, conjugate, surprise)


def _bordered(chunk: Chunk, weights: Floats, order: Order) -> Floats:
    """Second-order sums of the features followed by a 1."""
    if isinstance(order, np.ndarray):
        weights *= chunk.dot(order[:-1]) + order[-1]
        return np.append(chunk.sums(weights), weights.sum())
    if order == "diagonal":
        return np.append(chunk.squares(weights), weights.sum())
    gram = np.empty((chunk.width + 1, chunk.width + 1))
    gram[:-1, :-1] = chunk.gram(weights)
    gram[-1] = gram[:, -1] = np.append(chunk.sums(weights), weights.sum())
    return gram


def _heights(tilt: Tilt, chunk: Chunk) -> Floats:
    """λ·f without the offsets, and −inf on masked rows."""
    scores = tilt.scores(Chunk(chunk.loaded().blocks))
    if chunk.offset is not None:
        scores[chunk.offset == -inf] = -inf
    return scores


def highest(tilt: Tilt, chunk: Chunk) -> float:
    """The greatest λ·f of a row that can have weight."""
    return float(_heights(tilt, chunk).max(initial=-inf))


def highest_bounded(tilt: Tilt, chunk: Chunk) -> float:
    """The greatest Σ w (λ₀ + λ·f) over weights within the bounds."""
    assert tilt.bounds is not None
    scores = _heights(tilt, chunk) + tilt.shift
    scores[scores == -inf] = 0.0
    low, high = tilt.bounds.ratios(chunk.prior)
    if chunk.prior is not None:
        scores *= chunk.prior
    return float(np.sum(scores * np.where(scores > 0, high, low)))


def top_rows(tilt: Tilt, count: int, chunk: Chunk) -> tuple[Floats, Chunk]:
    """The rows with the greatest λ·f that can have weight, and those values."""
    return _top(_heights(tilt, chunk), chunk, count)


def merge_top_rows(
    count: int, a: tuple[Floats, Chunk], b: tuple[Floats, Chunk]
) -> tuple[Floats, Chunk]:
    return _top(np.concatenate([a[0], b[0]]), a[1].stacked(b[1]), count)


def _top(scores: Floats, chunk: Chunk, count: int) -> tuple[Floats, Chunk]:
    """Of equal rows one is enough. A random projection tells apart rows that only tie."""
    prints = np.random.default_rng(0).random(chunk.width)
    best = np.argpartition(scores, max(len(scores) - 4 * count, 0))[-4 * count :]
    for rows in (best, np.arange(len(scores))):
        keys = scores[rows] + 1j * chunk.take(rows).loaded().dot(prints)
        top = rows[np.unique(keys, return_index=True)[1][-count:]]
        if len(top) == count or len(rows) == len(scores):
            break
    top = top[scores[top] > -inf]
    return scores[top], chunk.take(top)


def sampled(share: float, chunk: Chunk) -> list[Chunk]:
    """One random row from each run of 1/share rows, weighted to stand for its run."""
    runs = min(ceil(share * chunk.height), chunk.height)
    starts = np.arange(runs + 1) * chunk.height // max(runs, 1)
    lengths = np.diff(starts)
    jitter = np.random.default_rng(chunk.height).random(len(lengths))
    sample = chunk.take(starts[:-1] + (jitter * lengths).astype(np.intp))
    sample.prior = lengths * (1.0 if sample.prior is None else sample.prior)
    return [sample]
