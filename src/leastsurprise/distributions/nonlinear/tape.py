"""The first and second derivatives of a statistic by the means of its terms."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from leastsurprise.facts.expressions import OPERATIONS
from leastsurprise.facts.statistic import SLOPES, Statistic
from leastsurprise.facts.terms import Term
from leastsurprise.solver.blocks import Floats

# Each operation's second derivatives that are not zero, as (argument, argument, value), from its
# arguments and its value y. They are symmetrised, so a mixed one is listed once and doubled.
_CURVES: dict[str, Any] = {
    "*": lambda y, a, b: [(0, 1, 2.0)],
    "/": lambda y, a, b: [(0, 1, -2 / b**2), (1, 1, 2 * y / b**2)],
    "^": lambda y, a, b: [
        (0, 0, b * (b - 1) * a ** (b - 2) if b != 1 else 0.0),
        (0, 1, 2 * a ** (b - 1) * (1 + b * np.log(a))),
        (1, 1, y * np.log(a) ** 2),
    ],
    "log": lambda y, a: [(0, 0, -1 / a**2)],
    "exp": lambda y, a: [(0, 0, y)],
    "logit": lambda y, a: [(0, 0, (2 * a - 1) / (a * (1 - a)) ** 2)],
    "sqrt": lambda y, a: [(0, 0, -0.25 / y**3)],
    "sin": lambda y, a: [(0, 0, -y)],
    "cos": lambda y, a: [(0, 0, -y)],
}


class Tape:
    """A statistic as a flat list of operations, to be expanded at many points.

    Attributes
    ----------
    places : array
        Where the statistic's terms are among the means that `expand` is given.
    """

    def __init__(self, statistic: Statistic, index: Mapping[Term, int]) -> None:
        terms = statistic.terms
        self.places = np.array([index[term] for term in terms])
        self._slots: dict[object, int] = {term: slot for slot, term in enumerate(terms)}
        self._values: list[Any] = [None] * len(terms)  # None where it varies
        self._steps: list[tuple[int, str, list[int], list[int]]] = []
        self._root = self._record(statistic)
        self._seeds = np.eye(len(self._values), len(terms))

    def _record(self, node: Statistic) -> int:
        key = node.leaf if node.op == "mean" else node
        if key not in self._slots:
            args = [self._record(arg) for arg in node.args]
            slot = self._slots[key] = len(self._values)
            self._values.append(np.float64(node.leaf) if node.is_constant else None)
            if args:
                varying = [i for i, arg in enumerate(args) if self._values[arg] is None]
                self._steps.append((slot, node.op, args, varying))
        return self._slots[key]

    def expand(self, means: Floats) -> tuple[float, Floats, Floats]:
        """The value, gradient and Hessian, over the statistic's own terms."""
        values = [*means[self.places], *self._values[len(self.places) :]]
        gradients, slopes = list(self._seeds), []
        for slot, op, args, varying in self._steps:
            given = [values[arg] for arg in args]
            values[slot] = value = OPERATIONS[op](*given)
            slopes.append(slope := SLOPES[op](value, *given))
            first, *rest = (gradients[args[i]] * slope[i] for i in varying)
            gradients[slot] = sum(rest, first)
        hessian = self._hessian(values, gradients, slopes)
        return float(values[self._root]), gradients[self._root], hessian

    def _hessian(self, values: list[Any], gradients: list[Floats], slopes: list[Any]) -> Floats:
        """Σ over operations: (∂ root / ∂ operation) · its curvature · ∇argument ∇argumentᵀ."""
        effects = [0.0] * len(values)
        effects[self._root] = 1.0
        lefts, rights, weights = [self._seeds[0]], [self._seeds[0]], [0.0]
        for (slot, op, args, varying), slope in zip(self._steps[::-1], slopes[::-1]):
            for i in varying:
                effects[args[i]] += effects[slot] * slope[i]
            if op in _CURVES:
                for i, j, curve in _CURVES[op](values[slot], *(values[arg] for arg in args)):
                    if i in varying and j in varying:
                        lefts.append(gradients[args[i]])
                        rights.append(gradients[args[j]])
                        weights.append(0.5 * effects[slot] * curve)
        half: Floats = (np.array(lefts).T * weights) @ np.array(rights)
        return half + half.T
