"""SafeBayes (Grünwald 2012): the γ whose posteriors, row by row, best predicted the next row.

The loss of a row is its negative log-likelihood, averaged over the posterior of the rows before.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from leastsurprise import progress
from leastsurprise.bayes.model import Model
from leastsurprise.bayes.nodes import Nodes, nodes_of
from leastsurprise.distributions.discrete import Discrete
from leastsurprise.errors import InputError
from leastsurprise.solver.blocks import Floats

GRID = tuple(2.0**-power for power in range(9))
_WORN = 0.25  # of their effective size, at which points are replaced


def safe_bayes(model: Model, grid: Sequence[float]) -> float:
    """Return the γ on the grid with the least cumulative loss; the largest, if several tie."""
    losses = {}
    for done, gamma in enumerate(sorted(grid, reverse=True)):
        progress.advance("Trying each γ", done / len(grid))
        losses[gamma] = cumulative_loss(model, gamma)
    if min(losses.values()) == np.inf:
        raise InputError(
            "SafeBayes cannot compare values of γ here: some row is impossible under part of the "
            "posterior of the rows before it, so every loss is infinite."
        )
    return min(losses, key=losses.__getitem__)


def cumulative_loss(model: Model, gamma: float) -> float:
    """Sum the losses from the second row on; the first is the same for every γ, and may be ∞."""
    posterior, held, seen, loss = model.prior, 0, 1, 0.0
    while seen < len(model) and loss < np.inf:
        posterior, held = posterior.update(model.likelihood(gamma, held, seen)), seen
        worn = 0.0 if isinstance(posterior, Discrete) else _WORN
        for losses in _losses(model, gamma, nodes_of(posterior), seen, worn):
            loss, seen = loss + float(losses.sum()), seen + len(losses)
    return loss


def _losses(model: Model, gamma: float, nodes: Nodes, start: int, worn: float) -> Iterator[Floats]:
    """Yield the rows' losses from `start` on, for as long as reweighting the nodes will do."""
    log_weights, first = nodes.log_weights, nodes.weights
    for terms in model.blocks(nodes.variables, start):
        after = log_weights[:, None] + gamma * terms.cumsum(1)
        before = np.column_stack([log_weights, after[:, :-1]])
        if (ruled_out := terms == -np.inf).any():
            if (before[ruled_out] > -np.inf).any():
                yield np.array([np.inf])
                return
            terms = np.where(ruled_out, 0.0, terms)
        weights = np.exp(before - before.max(0))
        weights /= weights.sum(0)
        losses = -np.einsum("ij,ij->j", weights, terms)
        # E[(new weight ÷ first weight)²] is the inverse of the share of the nodes' power left.
        strain = (1 / np.maximum(first, 1e-300)) @ weights**2 if worn else np.zeros(len(losses))
        if (spent := np.flatnonzero(strain * worn > 1)).size:
            yield losses[: spent[0]]
            return
        yield losses
        log_weights = after[:, -1]
