"""What facts in words say about where nodes are needed, before anything is solved."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from math import inf, sqrt

import numpy as np

from leastsurprise.distributions.continuous.axis import SIDES
from leastsurprise.distributions.continuous.factors import term_values
from leastsurprise.distributions.continuous.mesh import Mesh
from leastsurprise.facts.claims import Limit, compile_fact
from leastsurprise.facts.columns import Columns
from leastsurprise.facts.compiler import Compiler
from leastsurprise.facts.expressions import evaluate
from leastsurprise.facts.source import Table
from leastsurprise.facts.statistic import Affine
from leastsurprise.facts.terms import Scope, Term
from leastsurprise.facts.tree import COMPARISONS, Name, Node, Number, Op, walk
from leastsurprise.solver.blocks import Floats

_MOST_ROOTS = 2000
_PIECES = 64


class _Blank(Table):
    """A source that only knows the variable's name, to compile against before there are nodes."""

    def __init__(self) -> None:
        super().__init__(Columns({"x": np.zeros(1)}))

    def pivot(self, node: Node, scope: Scope) -> float:
        return 0.0

    def quantile(self, node: Node, scope: Scope, share: float) -> float:
        return 0.0


def limits_in(
    texts: Sequence[str], strength: float | None, prior: Callable[[Node], float]
) -> list[Limit]:
    """Compile facts, with no pivots."""
    compiler = Compiler(_Blank(), prior=prior)
    claims = (claim for text in texts for claim in compile_fact(text, compiler, strength))
    return [limit for claim in claims for limit in claim.limits]


def expressions_in(terms: Sequence[Term]) -> list[Node]:
    powers = [power.expression for term in terms for power in term.powers]
    return list(dict.fromkeys(powers + [t.scope.condition for t in terms if t.scope.condition]))


def periodic(expressions: Sequence[Node]) -> bool:
    """Whether they may have roots without end, which then say nothing of where the mass is."""
    return any(isinstance(n, Op) and n.op in ("sin", "cos") for e in expressions for n in walk(e))


def breaks(expressions: Sequence[Node], mesh: Mesh) -> list[float]:
    """The points where some expressions jump or bend."""
    found: list[float] = []
    for left, right in dict.fromkeys(pair for node in expressions for pair in _switches(node)):
        match left, right:
            case (Name("x"), Number(value)) | (Number(value), Name("x")):
                found.append(value)
            case _:
                gap = Op("+", (left, Op("neg", (right,))))
                found += _roots(partial(values_of, gap), _scan(mesh, [gap]))
    least, most = mesh.axis.limits
    return sorted({point for point in found if least < point < most})


def crossings(limits: Sequence[Limit], mesh: Mesh) -> list[float]:
    """The points where a fact's feature equals its target, which has to have mass on both sides."""
    found: list[float] = []
    for limit in limits:
        fraction, terms = limit.statistic.fraction, limit.statistic.terms
        if not fraction or limit.statistic.has_tail or all(term.binary for term in terms):
            continue
        points = _scan(mesh, [*expressions_in(terms), Number(limit.lower), Number(limit.upper)])
        for target in {limit.lower, limit.upper} - {-inf, inf}:
            gap = partial(_gap, fraction.top, fraction.bottom or {None: 1.0}, target)
            found += _roots(gap, points, most=8)
    return sorted(set(found))


def lengths(limits: Sequence[Limit], ceilings: bool = False) -> list[float]:
    """The standard deviations of x that facts name, or only those that they allow at most."""
    found = []
    for limit in limits:
        match limit.tree:
            case Op("sd" | "var" as word, (Name(),)):
                ends = (limit.upper,) if ceilings else (limit.lower, limit.upper)
                found += [end if word == "sd" else sqrt(end) for end in ends if 0 <= end < inf]
    return found


def mean_and_sd(limits: Sequence[Limit]) -> tuple[float, float] | None:
    """Those of x, if facts fix its first two powers' means."""
    means = {}
    for limit in (each for each in limits if each.lower == each.upper):
        match limit.tree:
            case Op("mean", (Name(),)):
                means[1.0] = limit.lower
            case Op("mean", (Op("^", (Name(), Number(power))),)):
                means[power] = limit.lower
    variance = means.get(2.0, -inf) - means.get(1.0, inf) * means.get(1.0, inf)
    return (means[1.0], sqrt(variance)) if variance > 0 else None


def targets_of_tails(limits: Sequence[Limit]) -> list[float]:
    """The means that facts give to a tail."""
    ends = (
        end for limit in limits if limit.statistic.has_tail for end in (limit.lower, limit.upper)
    )
    return [end for end in ends if abs(end) < inf]


def values_of(node: Node, x: Floats) -> Floats:
    return evaluate(node, Columns({"x": x.ravel()})).astype(float).reshape(x.shape)


def _gap(top: Affine, bottom: Affine, target: float, x: Floats) -> Floats:
    def total(affine: Affine) -> Floats:
        terms = [term for term in affine if term is not None]
        weights = np.array([affine[term] for term in terms])
        return np.asarray(np.tensordot(weights, term_values(terms, x), 1) + affine.get(None, 0.0))

    return total(top) / total(bottom) - target


def _switches(expression: Node) -> Iterator[tuple[Node, Node]]:
    """Pairs of expressions at whose crossing this one is not smooth."""
    for node in walk(expression):
        if not isinstance(node, Op):
            continue
        if node.op in (*COMPARISONS, "min", "max"):
            yield from ((a, b) for i, a in enumerate(node.args) for b in node.args[:i])
        elif node.op == "abs":
            yield node.args[0], Number(0.0)


def _scan(mesh: Mesh, expressions: Sequence[Node]) -> Floats:
    """Points to look for roots between: the nodes, the far tails, and the numbers in the text."""
    numbers = [n.value for node in expressions for n in walk(node) if isinstance(n, Number)]
    points = [mesh.x.ravel(), mesh.edges, np.array(numbers), -np.array(numbers)]
    if not periodic(expressions):
        points += [mesh.ladder(side) for side in SIDES]
    found, (least, most) = np.unique(np.concatenate(points)), mesh.axis.limits
    return np.asarray(found[(least <= found) & (found <= most)])


def _roots(function: Callable[[Floats], Floats], x: Floats, most: int = _MOST_ROOTS) -> list[float]:
    """Close in on each change of sign until its two sides are neighbouring floats."""
    signs = np.sign(function(x))
    changes = np.flatnonzero((signs[:-1] != signs[1:]) & np.isfinite(signs[:-1] + signs[1:]))
    changes = changes[:: 1 + len(changes) // (most + 1)]
    low, high, start = x[changes], x[changes + 1], signs[changes]
    # A root that was hit exactly needs no search, unless the function stays at zero beyond it.
    padded = np.pad(signs, 1, constant_values=1)
    alone = (signs == 0) & (padded[:-2] != 0) & (padded[2:] != 0)
    keep = ~(alone[changes] | alone[changes + 1])
    low, high, start, rows = low[keep], high[keep], start[keep], np.arange(keep.sum())
    for _ in range(12 if len(low) else 0):
        points = np.linspace(low, high, _PIECES + 1, axis=1)
        changed = np.sign(function(points)) != start[:, None]
        changed[:, 0], changed[:, -1] = False, True
        first = changed.argmax(axis=1)
        low, high = points[rows, first - 1], points[rows, first]
        if (np.nextafter(low, high) >= high).all():
            break
    return [*x[alone].tolist(), *high.tolist()]
