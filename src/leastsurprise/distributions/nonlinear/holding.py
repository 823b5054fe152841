"""Find the expressions whose means non-linear facts leave free, and hold those means."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import inf

from leastsurprise.distributions.demands import Demands
from leastsurprise.distributions.nonlinear.program import FINE
from leastsurprise.distributions.problem import Problem, with_offset
from leastsurprise.facts.claims import Claim, Limit
from leastsurprise.facts.tree import Node, Op, names_in, show
from leastsurprise.facts.vocabulary import WORDS
from leastsurprise.solver.blocks import Floats

_MEANS = ("mean", "P", "total", "count")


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


def _shapes(limit: Limit) -> bool:
    return any(call.op not in _MEANS for call in _calls(limit.tree))


def averaged(limit: Limit) -> list[Node]:
    """The expressions whose means a limit is about, if it is about nothing but means."""
    return [] if _shapes(limit) else [x for call in _calls(limit.tree) for x in _subjects(call)]


def shaped(claims: Sequence[Claim]) -> list[Node]:
    """The expressions whose spread, shape, dependence or tails the claims are about."""
    calls = (call for claim in claims for limit in claim.limits for call in _calls(limit.tree))
    return list(
        dict.fromkeys(x for call in calls if call.op not in _MEANS for x in _subjects(call))
    )


def call_of(subject: Node, word: str = "mean") -> Op:
    return Op(word, (subject,), True)


def summands(subject: Node) -> set[Node]:
    """What an expression is a weighted sum of, so that their means determine its own."""
    if not names_in(subject):
        return set()
    match subject:
        case Op("|", (bare, condition), False):
            return {Op("|", (part, condition)) for part in summands(bare)}
        case Op("+" | "neg", args, False):
            return {part for arg in args for part in summands(arg)}
        case Op("*" | "/", (left, right), False) if not summands(right):
            return summands(left)
        case Op("*", (left, right), False) if not summands(left):
            return summands(right)
    return {subject}


def _tied(linear: Sequence[Claim], subjects: Sequence[Node]) -> set[Node]:
    """The summands of the means in these claims that holding the subjects would leave no room."""
    sums = [summands(x) for claim in linear for limit in claim.limits for x in averaged(limit)]
    known = set[Node]().union(*map(summands, subjects), *(s for s in sums if len(s) == 1))
    return {part for parts in sums if parts <= known for part in parts}


def _mentions(problem: Problem, subject: Node) -> list[Limit]:
    """The limits that speak of the mean of an expression, and of nothing but means."""
    terms = {term for term in problem.compiler.statistic(call_of(subject)).terms if term.powers}
    return [
        limit
        for claim in problem.claims
        for limit in claim.limits
        if terms.intersection(limit.statistic.terms) and not _shapes(limit)
    ]


def _is_set(limits: Sequence[Limit]) -> bool:
    """Whether limits that mention a mean leave nothing to hold."""
    return any(
        not limit.linear or (limit.lower == limit.upper and len(averaged(limit)) == 1)
        for limit in limits
    )


def holds(problem: Problem, offset: Floats | None) -> list[Claim]:
    """The claims that ``hold="means"`` adds.

    A mean stays at the prior's. One that a margin, an inequality or a fact about a sum bears on
    stays where the linear facts alone put it. A sum of such means and held ones follows them.
    """
    coded = {part.name for quota in problem.quotas for part in quota.coder.parts}
    linear = [claim for claim in problem.claims if claim.limits[0].linear]
    subjects = {subject: summands(subject) for subject in shaped(problem.claims)}
    tied = _tied(linear, [*subjects])
    settled = tied.union(*(parts for parts in subjects.values() if not parts & tied))
    held, moved, following = [], [], []
    for subject, parts in subjects.items():
        if not _is_set(limits := _mentions(problem, subject)):
            tree = call_of(subject)
            limit = Limit(tree, problem.compiler.statistic(tree), -inf, inf)
            claim = Claim(f"{show(tree)} (held)", (limit,))
            if limits or coded.intersection(names_in(subject)) or (parts and parts <= tied):
                moved.append(claim)
            elif parts & tied and parts <= settled:
                following.append(claim)
            else:
                held.append(_at(claim, problem.compiler.prior(tree)))
    held += _placed(problem, offset, linear, moved)
    return held + _placed(problem, offset, [*linear, *held], following)


def _placed(
    problem: Problem, offset: Floats | None, linear: Sequence[Claim], claims: Sequence[Claim]
) -> list[Claim]:
    """The claims, each at the value that the linear ones give its statistic."""
    if not claims:
        return []
    features, rows, before = problem.prepare([*linear, *claims])
    demands = Demands(features, problem.quotas, linear, before)
    # The values may repeat what the linear claims say, so any error in them would be a conflict.
    demands.constraints = replace(demands.constraints, precision=FINE / 100)
    means = features.by_term(problem.meet(with_offset(rows, offset), demands).means)
    return [_at(claim, claim.limits[0].statistic.value(means)) for claim in claims]


def _at(claim: Claim, value: float) -> Claim:
    return replace(claim, limits=(replace(claim.limits[0], lower=value, upper=value),))
