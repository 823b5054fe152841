"""Refuse a mean that particles cannot give: they have one even if the distribution has none."""

import numpy as np

from leastsurprise.distributions.particles.families import LARGEST
from leastsurprise.distributions.particles.pareto import smooth
from leastsurprise.errors import InputError
from leastsurprise.facts.compiler import Compiler
from leastsurprise.facts.source import Table
from leastsurprise.facts.statistic import Statistic
from leastsurprise.facts.terms import Reading
from leastsurprise.facts.tree import Node, show
from leastsurprise.resampling import effective_size
from leastsurprise.solver.blocks import Floats

_AMPLE = 2500  # effective terms of a sum; one that diverges has a few hundred, at any size
_OUTLYING = 20  # times the mean size
_HEAVY = 0.8  # Pareto k; from 1 up there is no mean, and the estimate of k is itself rough


class Measurer(Compiler):
    """Measures statistics on particles, after `check_means`."""

    def __init__(self, table: Table, prior: Table | None = None) -> None:
        super().__init__(table, prior=self.measure if prior is None else Measurer(prior).measure)
        self._table = table

    def measure(self, node: Node) -> float:
        value = super().measure(node)
        check_means(self.statistic(node), self._table, show(node))
        return value


def check_means(statistic: Statistic, table: Table, text: str) -> None:
    """Raise if any of the statistic's means rests on a few particles far out in a heavy tail."""
    reading = Reading(table.columns, table.alive)
    for term in statistic.terms:
        if not term.binary and _is_heavy(abs(reading.term(term)), table.shares):
            raise InputError(
                f"The statistic in {text} does not exist, or lies too far out in a heavy tail for "
                "particles to give it: a few of them decide its value. Use the median, quantiles "
                "or probabilities, or take a log."
            )


def _is_heavy(sizes: Floats, shares: Floats) -> bool:
    parts = sizes * shares
    counted = parts > 0
    if sizes[counted].max(initial=0) > LARGEST / 1e3:  # a value held there stands for any beyond
        return True
    if not counted.any() or effective_size(parts) > _AMPLE:
        return False
    outlying = sizes[parts.argmax()] > _OUTLYING * parts.sum() / shares[counted].sum()
    return bool(outlying and smooth(np.log(parts[counted]))[1] > _HEAVY)
