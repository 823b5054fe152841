"""Hand-made summaries, so that the report is tested apart from the solver."""

import math

import numpy as np

from leastsurprise.report.summary import FactRecord, Profile, Summary, Table, WeightSummary


def fact(text="mean(x) = 4", before=3.5, after=4.0, multiplier=0.174629, **fields):
    fields = {"lower": after, "upper": after, "spread": 2.0, **fields}
    return FactRecord(text, None, None, before, after, multiplier, **fields)


def margin(column, levels, group=None):
    """Make the records of a margin from {level: (rows, target share)}."""
    total = sum(rows for rows, _ in levels.values())
    records = []
    for level, (rows, target) in levels.items():
        share = rows / total
        multiplier, spread = math.log(target / share), math.sqrt(share * (1 - share))
        figures = share, target, multiplier, "margin", target, target, spread, rows
        records.append(FactRecord(column, level, group, *figures))
    return tuple(records)


def weights(values, at_bounds=0, outcomes=False, bins=10):
    values = np.sort(np.asarray(values, dtype=float))
    rows, total = len(values), values.sum()
    ess = total**2 / (values @ values)
    counts, edges = np.histogram(values, bins)
    top_share = values[-max(1, rows // 100) :].sum() / total
    zeros = np.count_nonzero(values == 0)
    figures = ess, rows / ess, values[0], values[-1], zeros, at_bounds, top_share
    return WeightSummary(rows, total, *figures, edges, counts.astype(float), outcomes)


def die():
    after = np.exp(0.174629 * np.arange(6))
    after /= after.sum()
    return Summary(
        "A die",
        (fact(), fact("P(x = 1) <= 0.5", 1 / 6, after[0], 0.0, lower=-math.inf, upper=0.5)),
        kl=0.043253220351,
        entropy=1.748506,
        weights=weights(6 * after, outcomes=True),
        formula="q(x) ∝ exp(0.174629·x)",
        profiles=(Profile("x", tuple("123456"), np.full(6, 1 / 6), after),),
    )


def labelled(label):
    """Put a label everywhere that a user's text can go."""
    halves = np.array([0.5, 0.5])
    return Summary(
        label,
        (fact(label), *margin(label, {label: (2, 0.3), "b": (98, 0.7)}, group=label)),
        weights=weights(np.ones(100)),
        formula=label,
        figures={label: 1.0},
        stats={label: 1.0},
        notes=(label,),
        warnings=(label,),
        profiles=(
            Profile(label, (label,), None, np.ones(1)),
            Profile(label, (label * 3, "b"), halves, halves),
            Profile(label, np.arange(2.0), halves, halves),
        ),
        tables=(Table(label, (label,), ((label,),), label),),
    )
