"""A density from its moments, and the cost of a long chain of Bayesian updates."""

from functools import partial

import numpy as np

from benchmarks.adapters import max_entropy
from benchmarks.case import OURS, Case, faster_than, time_relative_to
from benchmarks.densities import Chain, PowerMoments, chain, two_humps

FIXED_NODES = 200


def ours_from_moments(problem: PowerMoments):
    import leastsurprise as ls

    facts = [f"mean(x^{k}) = {mean!r}" for k, mean in enumerate(problem.targets.tolist(), 1)]
    return lambda: ls.Continuous(support=(0, 1)).update(*facts).pdf


def skfolio_on_fixed_nodes(problem: PowerMoments):
    """skfolio has no densities, so it gets equally spaced scenarios whose assets are the powers."""
    import pandas as pd
    from skfolio.prior import EntropyPooling

    x, widths = (np.arange(FIXED_NODES) + 0.5) / FIXED_NODES, np.ones(FIXED_NODES) / FIXED_NODES
    targets = dict(enumerate(problem.targets.tolist(), 1))
    frame = pd.DataFrame({f"power{k}": x**k for k in targets})
    views = [f"power{k} == {mean!r}" for k, mean in targets.items()]

    def call():
        fit = EntropyPooling(mean_views=views).fit(frame)
        return x, widths, fit.return_distribution_.sample_weight

    return call


def ours_in_a_chain(problem: Chain):
    from scipy import stats

    import leastsurprise as ls

    def call():
        belief = ls.Continuous(stats.norm())
        for seen in problem.observations:
            belief = belief.update(ls.Likelihood(lambda x, seen=seen: stats.norm.logpdf(seen, x)))
        return belief.stat("mean(x)"), belief.stat("sd(x)")

    return call


def _chain(updates, *targets):
    title = f"A chain of {updates:,} Bayesian updates of a density"
    sizes = partial(chain, updates), partial(chain, 5)
    return Case(f"chain-{updates}", title, *sizes, {OURS: ours_in_a_chain}, targets)


CASES = [
    Case(
        "six-moments",
        "A density on (0, 1) from six moments",
        problem=partial(two_humps, 6),
        small=partial(two_humps, 2),
        tools={
            OURS: ours_from_moments,
            "max-entropy": max_entropy.density,
            "skfolio": skfolio_on_fixed_nodes,
        },
        targets=[faster_than("max-entropy", must=10), faster_than("skfolio", must=1)],
    ),
    _chain(100),
    _chain(1000, time_relative_to("chain-100", 15)),
]
