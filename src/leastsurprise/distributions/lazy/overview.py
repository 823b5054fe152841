"""What a report says of the weights and the variables, gathered in one pass."""

from collections.abc import Mapping, Sequence
from functools import partial
from math import ceil
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from leastsurprise.distributions import describe
from leastsurprise.distributions.lazy.buckets import Buckets, keys_of
from leastsurprise.distributions.lazy.partitions import confirm_total
from leastsurprise.distributions.lazy.table import MOST_LABELS, LazyTable
from leastsurprise.distributions.lazy.weigher import Step, checked_chunk, names_read
from leastsurprise.facts.columns import Columns
from leastsurprise.report.summary import Profile, WeightSummary
from leastsurprise.solver.blocks import Floats

_BINS = 40

# The variables to profile: the labels of each, or None for one of numbers.
Variables = Mapping[str, Sequence[Any] | None]


class Overview(NamedTuple):
    """Sums over the rows. A share is a weight ÷ the total."""

    sums: Floats  # rows, rows without weight, rows at a bound, Σ share², Σ share·log share
    least: float
    greatest: float
    weights: Buckets  # rows and their weight, by weight
    counts: Floats  # each feature's plain sum over the rows with prior weight
    variables: dict[str, Buckets]  # prior and new weight, by value

    def merged(self, other: "Overview") -> "Overview":
        return Overview(
            self.sums + other.sums,
            min(self.least, other.least),
            max(self.greatest, other.greatest),
            self.weights.merged(other.weights),
            self.counts + other.counts,
            {name: own.merged(other.variables[name]) for name, own in self.variables.items()},
        )

    @property
    def entropy(self) -> float:
        return abs(float(self.sums[4]))

    def weight_summary(self) -> WeightSummary:
        """Exact, except that the histogram and the top share treat a bucket's rows as equal."""
        rows, zeros, at_bounds = map(int, self.sums[:3])
        sizes, masses = self.weights.sums
        low, high, total = self.least, self.greatest, float(masses.sum())
        span = (low, high) if high - low > 1e-9 * high else (0.5 * high, 1.5 * high)
        counts, edges = np.histogram(np.clip(masses / sizes, low, high), _BINS, span, weights=sizes)
        heaviest, held = (np.append(0.0, np.cumsum(each[::-1])) for each in (sizes, masses))
        return WeightSummary(
            rows=rows,
            population=total,
            ess=1 / float(self.sums[3]),
            design_effect=rows * float(self.sums[3]),
            smallest=low,
            largest=high,
            zeros=zeros,
            at_bounds=at_bounds,
            top_share=float(np.interp(ceil(rows / 100), heaviest, held)) / total,
            edges=edges,
            counts=counts,
        )

    def profile(self, name: str, labels: Sequence[Any] | None, totals: Sequence[float]) -> Profile:
        """A variable before and after, given what the weights sum to at each time."""
        found = self.variables[name]
        values: Any = found.values
        if labels is not None:
            texts = list(map(str, labels))
            values = pl.Series(texts, dtype=pl.Enum(texts)).gather(found.keys)
        before, after = (sums / total for sums, total in zip(found.sums, totals))
        return describe.profiles(Columns({name: values}), before, after, None, name)[0]


def overview(prior: LazyTable, step: Step | None, variables: Variables) -> Overview:
    """Look at a table's weights, or at those that one more update gives it."""
    names = [*variables, *(names_read(step.features) if step else ())]
    total = prior.total * (step.scale if step else 1.0)
    look = partial(_look, step, total, variables)
    found = prior.fold(names, look, Overview.merged, "Summarising")
    confirm_total(total, float(found.weights.sums[1].sum()))
    return found


def _look(
    step: Step | None, total: float, variables: Variables, columns: Columns, prior: Floats | None
) -> Overview:
    ones = np.ones(columns.height)
    before = after = ones if prior is None else prior
    counts, at_bounds = np.zeros(0), 0
    if step is not None:
        chunk = checked_chunk(step.features, columns, prior).loaded()
        after, counts = step.weights(chunk), chunk.sums(ones * (before > 0))
        if step.tilt.bounds is not None:
            at_bounds = describe.touching(
                step.tilt.bounds, chunk.prior, after / (step.scale * before)
            )
    shares = after[after > 0] / total
    sums = [len(ones), len(ones) - len(shares), at_bounds, shares @ shares, shares @ np.log(shares)]
    both = np.array([before, after])
    return Overview(
        np.array(sums),
        float(after.min()),
        float(after.max()),
        Buckets.of(keys_of(after), np.array([ones, after])),
        counts,
        {name: _by_value(columns, name, labels, both) for name, labels in variables.items()},
    )


def _by_value(columns: Columns, name: str, labels: Sequence[Any] | None, sums: Floats) -> Buckets:
    if labels is None:
        values = columns.numbers(name)
        known = np.isfinite(values)
        return Buckets.of(keys_of(values[known]), sums.compress(known, axis=1))
    codes, present = columns.factor(name)
    places = {label: place for place, label in enumerate(labels)}
    keys = np.array([*(places[label] for label in present), -1]).take(codes)
    return Buckets.of(keys[keys >= 0], sums.compress(keys >= 0, axis=1), most=MOST_LABELS)
