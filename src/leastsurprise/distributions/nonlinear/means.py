"""The means that non-linear facts leave free: holding them, and reporting how they moved."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import inf

import numpy as np

from leastsurprise.distributions.demands import Demands
from leastsurprise.distributions.problem import Problem, Remarks, with_offset
from leastsurprise.facts.claims import Claim, Limit
from leastsurprise.facts.compiler import Compiler
from leastsurprise.facts.features import Features
from leastsurprise.facts.source import Source, Table, means_of
from leastsurprise.facts.tree import Name, Node, Op, names_in, show
from leastsurprise.facts.vocabulary import WORDS
from leastsurprise.report import summary
from leastsurprise.solver.blocks import Floats
from leastsurprise.solver.tilt import Tilt

_MEANS = ("mean", "P", "total", "count")
_MUCH = 0.05  # prior standard deviations
_MOST_READ, _MOST_SHOWN, _BATCH = 200, 10, 10


def _calls(tree: Node) -> Iterator[Op]:
    if isinstance(tree, Op) and tree.op != "prior":
        if tree.call and tree.op in WORDS:
            yield tree
        else:
            for arg in tree.args:
                yield from _calls(arg)


def _subjects(call: Op) -> Iterator[Node]:
    """The expressions of a statistic, each with the statistic's condition."""
    given = [arg for arg in call.args if isinstance(arg, Op) and arg.op == "|"]
    for arg, kind in zip(call.args, WORDS[call.op].arguments):
        if kind != "s":
            bare = given[0].args[0] if given and arg is given[0] else arg
            yield Op("|", (bare, given[0].args[1])) if given else bare


def shaped(claims: Sequence[Claim]) -> list[Node]:
    """The expressions whose spread, shape, dependence or tails the claims are about."""
    calls = (call for claim in claims for limit in claim.limits for call in _calls(limit.tree))
    return list(
        dict.fromkeys(x for call in calls if call.op not in _MEANS for x in _subjects(call))
    )


def _mean(subject: Node, word: str = "mean") -> Op:
    return Op(word, (subject,), True)


def mentions(problem: Problem, subject: Node) -> list[Limit]:
    """The limits that speak of the mean of an expression, and of nothing but means."""
    terms = {term for term in problem.compiler.statistic(_mean(subject)).terms if term.powers}
    return [
        limit
        for claim in problem.claims
        for limit in claim.limits
        if terms.intersection(limit.statistic.terms)
        and all(call.op in _MEANS for call in _calls(limit.tree))
    ]


def _is_set(limits: Sequence[Limit]) -> bool:
    """Whether limits that mention a mean leave nothing to hold."""
    return any(
        not limit.linear or (limit.lower == limit.upper and len(list(_calls(limit.tree))) == 1)
        for limit in limits
    )


def holds(problem: Problem, offset: Floats | None) -> list[Claim]:
    """The claims that ``hold="means"`` adds.

    A mean stays at the prior's. One that a margin or an inequality bears on stays where the linear
    facts alone put it.
    """
    coded = {part.name for quota in problem.quotas for part in quota.coder.parts}
    held, moved = [], []
    for subject in shaped(problem.claims):
        if not _is_set(limits := mentions(problem, subject)):
            tree = _mean(subject)
            limit = Limit(tree, problem.compiler.statistic(tree), -inf, inf)
            claim = Claim(f"{show(tree)} (held)", (limit,))
            if limits or coded.intersection(names_in(subject)):
                moved.append(claim)
            else:
                held.append(_at(claim, problem.compiler.prior(tree)))
    if moved:
        linear = [claim for claim in problem.claims if claim.limits[0].linear]
        features, rows, before = problem.prepare([*linear, *moved])
        found = problem.meet(
            with_offset(rows, offset), Demands(features, problem.quotas, linear, before)
        )
        means = features.by_term(found.means)
        held += [_at(claim, claim.limits[0].statistic.value(means)) for claim in moved]
    return held


def _at(claim: Claim, value: float) -> Claim:
    return replace(claim, limits=(replace(claim.limits[0], lower=value, upper=value),))


@dataclass(frozen=True)
class Movement:
    """Works out what else moved, once a report asks."""

    source: Source
    missing: str
    features: Features
    tilt: Tilt
    offset: Floats | None
    claims: Sequence[Claim]

    def __call__(self) -> Remarks:
        used = shaped(self.claims)
        calls = (c for claim in self.claims for k in claim.limits for c in _calls(k.tree))
        spoken = {x for call in calls if call.op == "mean" for x in _subjects(call)}
        fixed = {
            subject
            for limit in (limit for claim in self.claims for limit in claim.limits)
            if limit.lower == limit.upper and isinstance(limit.tree, Op) and limit.tree.op == "mean"
            for subject in _subjects(limit.tree)
        }
        subjects = [x for x in dict.fromkeys([*used, *self._columns()]) if x not in fixed]
        rows = {}
        for start in range(0, len(subjects), _BATCH):
            batch = subjects[start : start + _BATCH]
            rows.update(zip(batch, self._moments(batch)))
        shifts = {x: (new - old) / sd for x, (old, new, sd, _) in rows.items() if sd > 0}
        warnings = tuple(
            f"No fact sets {show(_mean(x))}, and it moved from {rows[x][0]:.4g} to {rows[x][1]:.4g} "
            f"({shift:+.2g} standard deviations). If that is not meant, state it, or use "
            'hold="means".'
            for x, shift in shifts.items()
            if x in used and x not in spoken and abs(shift) > _MUCH
        )
        shown = sorted(shifts, key=lambda x: (x not in used, -abs(shifts[x])))
        table = summary.Table(
            "What else moved",
            ("variable", "mean before", "mean after", "shift in sds", "sd before", "sd after"),
            tuple((show(x), *rows[x][:2], shifts[x], *rows[x][2:]) for x in shown[:_MOST_SHOWN]),
            "The variables in non-linear facts, then those whose means moved most."
            * (len(shown) > _MOST_SHOWN),
        )
        return Remarks(warnings, (table,) if shown else ())

    def _columns(self) -> list[Node]:
        """The complete numeric columns, if they are in memory."""
        columns = self.source.columns
        names = columns.names if isinstance(self.source, Table) else []
        numeric = [name for name in names if columns.kind(name) == "number"][:_MOST_READ]
        return [Name(name) for name in numeric if np.isfinite(columns.numbers(name)).all()]

    def _moments(self, subjects: Sequence[Node]) -> list[tuple[float, ...]]:
        """Each one's mean before and after, and its standard deviation before and after."""
        compiler, own = Compiler(self.source, self.missing), self.features
        pairs = [[compiler.statistic(_mean(x, word)) for word in ("mean", "sd")] for x in subjects]
        features = Features([*own.terms, *(t for pair in pairs for t in pair[1].terms)], own.coders)
        places = [*range(own.starts[-1]), *(features.index[term] for term in own.terms)]

        def widened(vector: Floats) -> Floats:
            wide = np.zeros(features.width)
            wide[places] = vector
            return wide

        cuts = tuple(replace(cut, direction=widened(cut.direction)) for cut in self.tilt.cuts)
        tilt = replace(self.tilt, multipliers=widened(self.tilt.multipliers), cuts=cuts)
        rows = self.source.rows(features)
        with np.errstate(all="ignore"):
            after = with_offset(rows, self.offset).evaluate(tilt).means
        ends = features.by_term(means_of(rows)), features.by_term(after)
        return [tuple(statistic.value(end) for statistic in pair for end in ends) for pair in pairs]
