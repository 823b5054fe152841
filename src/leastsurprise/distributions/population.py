"""The population size that counts fix, when together they cover every row."""

from bisect import bisect_left
from collections.abc import Sequence

import numpy as np

from leastsurprise.facts.compiler import Compiler
from leastsurprise.facts.features import Features
from leastsurprise.facts.parser import parse
from leastsurprise.facts.source import Source
from leastsurprise.facts.statistic import constant
from leastsurprise.facts.tree import Number, Op
from leastsurprise.solver.blocks import Floats
from leastsurprise.solver.tilt import Tilt


def counted_population(source: Source, texts: Sequence[str], missing: str) -> float | None:
    """If 1 = Σ aⱼ·fⱼ on every row and each total(fⱼ) = tⱼ is given, the population is Σ aⱼ·tⱼ."""
    totals = [stated for text in texts if (stated := _stated_total(text))]
    if not totals:
        return None
    compiler = Compiler(source, missing, population=constant(1.0))
    statistics = [compiler.statistic(tree) for tree, _ in totals]
    features = Features(term for statistic in statistics for term in statistic.terms)
    found = source.rows(features).evaluate(Tilt(np.zeros(features.width)), "matrix")
    assert found.second is not None
    at = features.by_term(found.means)
    tangents = [statistic.linearise(at) for statistic in statistics]
    slopes = np.array([[slope.get(term, 0.0) for term in features.terms] for _, slope in tangents])
    means, covariance = np.array([value for value, _ in tangents]), slopes @ found.second @ slopes.T
    values = np.array([value for _, value in totals])

    def implied(count: int) -> float | None:
        return _implied(means[:count], covariance[:count, :count], values[:count])

    # The first counts that cover every row decide, so that a conflict is blamed on later ones.
    if implied(len(totals)) is None:
        return None
    return implied(bisect_left(range(len(totals)), True, 1, key=lambda n: implied(n) is not None))


def _implied(means: Floats, covariance: Floats, totals: Floats) -> float | None:
    """Such a combination has no variance, and a mean of 1."""
    unit = np.sqrt(np.maximum(covariance.diagonal(), 1e-4 * means**2)) + 1e-100
    spreads, axes = np.linalg.eigh(covariance / unit / unit[:, None])
    constants = axes[:, spreads < 1e-10] / unit[:, None]
    levels = means @ constants
    if not np.abs(levels).max(initial=0.0) > 1e-6:
        return None
    size = float(totals @ constants @ levels / (levels @ levels))
    return float(f"{size:.13g}") if size > 0 else None


def _stated_total(text: str) -> tuple[Op, float] | None:
    match parse(text):
        case Op("=", (Op("count" | "total") as tree, Number(value))):
            return tree, value
        case Op("=", (Number(value), Op("count" | "total") as tree)):
            return tree, value
    return None
