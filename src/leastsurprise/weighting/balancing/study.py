"""A study's covariates as features, and the weights that give one arm the target's means."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import inf
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from leastsurprise.errors import Infeasible, InputError, listing, suggestion
from leastsurprise.solver.blocks import Block, Dense, Flags, Floats, Ints, tally
from leastsurprise.solver.chunk import Chunk
from leastsurprise.solver.codes import Codes
from leastsurprise.solver.constraints import Constraints
from leastsurprise.solver.newton import EPSILON, Unreachable
from leastsurprise.solver.projection import project
from leastsurprise.solver.rows import ArrayRows
from leastsurprise.weighting.balancing.covariates import Category, Covariate, Quantity


class Feature(NamedTuple):
    """A covariate, or one level of it."""

    text: str
    level: object
    binary: bool

    @property
    def name(self) -> str:
        return self.text if self.level is None else f"{self.text}: {self.level}"


@dataclass(frozen=True, eq=False)
class Arm:
    """The treated or the controls: their rows that have weight, and those rows' shares of it."""

    name: str
    rows: Ints
    before: Floats
    after: Floats
    multipliers: Floats | None = None  # None if the arm keeps its prior weights
    binding: Flags | None = None  # the features whose constraints decide the weights
    kl: float = 0.0


class Study:
    """Covariates as one chunk: the categories' levels, then the quantities less their targets.

    Parameters
    ----------
    target : array
        Each row's share of the population that the arms are to resemble.

    Attributes
    ----------
    centre : array
        What was subtracted from each feature.
    means : array
        The target's, less the centre.
    order : array
        The features in the order in which the covariates were given.
    """

    def __init__(self, covariates: Sequence[Covariate], target: Floats) -> None:
        categories = [each for each in covariates if isinstance(each, Category)]
        quantities = [each for each in covariates if isinstance(each, Quantity)]
        self.target, inside = target, np.flatnonzero(target)
        self.features = [Feature(c.text, level, True) for c in categories for level in c.levels]
        self.centre = np.zeros(len(self.features) + len(quantities))
        self.means = np.zeros(len(self.centre))
        blocks: list[Block] = []
        if categories:
            blocks.append(Codes([c.codes for c in categories], [len(c.levels) for c in categories]))
            sums = [tally(c.codes, target, len(c.levels)) for c in categories]
            self.means[: len(self.features)] = np.concatenate([part / part.sum() for part in sums])
        if quantities:
            values = np.empty((len(quantities), len(target)))
            for row, quantity in zip(values, quantities):
                self.centre[len(self.features)] = mean = _mean(quantity.values, target, inside[0])
                np.subtract(quantity.values, mean, out=row)
                self.features.append(Feature(quantity.text, quantity.level, _binary(quantity)))
            blocks.append(Dense(values.T))
        self.chunk = Chunk(blocks)
        places = {text: i for i, text in enumerate(dict.fromkeys(c.text for c in covariates))}
        self.order = np.argsort([places[each.text] for each in self.features], kind="stable")

    def spread_over(self, rows: Ints, shares: Floats) -> Floats:
        """Some rows' shares as one number for every row."""
        every = np.zeros(self.chunk.height)
        every[rows] = shares
        return every

    def arm_means(self, arm: Arm) -> tuple[Floats, Floats]:
        """The features' means before and after, less the centre."""
        before, after = (self.spread_over(arm.rows, shares) for shares in (arm.before, arm.after))
        return self.chunk.sums(before), self.chunk.sums(after)

    def deviations(self, arms: Sequence[Arm], in_target: Sequence[bool]) -> Floats:
        """The standard deviations pooled over the target's arms, or over both where those are 0."""
        variances = np.array([self._variances(arm) for arm in arms])
        own = variances[list(in_target)].mean(axis=0)
        return np.asarray(np.sqrt(np.where(own > 0, own, variances.mean(axis=0))))

    def _variances(self, arm: Arm) -> Floats:
        """Under the prior: p(1 − p) for a share, else with Bessel's correction, as R's cobalt."""
        shares = self.spread_over(arm.rows, arm.before)
        means, squares = self.chunk.sums(shares), self.chunk.squares(shares)
        variances = np.where(squares - means**2 > 1e-12 * squares, squares - means**2, 0.0)
        correction = 1 / max(1 - float(shares @ shares), EPSILON)
        return np.where([each.binary for each in self.features], 1.0, correction) * variances

    def tolerances(self, given: Any) -> Floats:
        """One a feature, from one number or from ``{covariate: tolerance}``."""
        texts = [each.text for each in self.features]
        given = 0.0 if given is None else given
        chosen = given if isinstance(given, Mapping) else dict.fromkeys(texts, given)
        for text, value in chosen.items():
            if text not in texts:
                hint = suggestion(text, texts) or f" There are {listing(dict.fromkeys(texts))}."
                raise InputError(f"There is a tolerance for {text!r}, but no such covariate.{hint}")
            if not (isinstance(value, Real) and 0 <= float(value) < inf):
                raise InputError(
                    "tolerance must be a number that is at least 0, or {covariate: number}, "
                    f"not {value!r}."
                )
        return np.array([chosen.get(text, 0.0) for text in texts], float)

    def balanced(self, arm: Arm, leeway: Floats) -> Arm:
        """Reweight an arm so that each feature's mean is within `leeway` of the target's."""
        rows = ArrayRows(Chunk(self.chunk.take(arm.rows).blocks, arm.before))
        noise = 2 * EPSILON * np.abs(self.centre)
        constraints = Constraints(self.means - leeway, self.means + leeway, noise=noise)
        try:
            found = project(rows, constraints)
        except Unreachable as proof:
            raise self._explained(arm, rows, constraints, proof.direction) from None
        after = rows.each(found.tilt.weights)
        after /= after.sum()
        binding, kl = (leeway == 0) | (found.multipliers != 0), max(found.kl, 0.0)
        return Arm(arm.name, arm.rows, arm.before, after, found.multipliers, binding, kl)

    def _explained(
        self, arm: Arm, rows: ArrayRows, constraints: Constraints, proof: Floats
    ) -> Infeasible:
        from leastsurprise.solver.conflicts import Conflict, Member, between, infeasible
        from leastsurprise.solver.ranges import Ratio

        texts = np.array([each.text for each in self.features], object)
        members = [Member(t, np.flatnonzero(texts == t)) for t in dict.fromkeys(texts[self.order])]
        conflict = Conflict(rows, constraints, members, proof)
        culprit, finding = max(conflict.members, key=conflict.weight), ""
        push = conflict.proof[culprit.constraints]
        for j in dict.fromkeys(culprit.constraints[[push.argmax(), push.argmin()]]):
            ratio = Ratio(1.0 * (np.arange(rows.width) == j), None, self.centre[j])
            low, high = conflict.reach(culprit, ratio)
            target = self.centre[j] + self.means[j]
            slack = constraints.upper[j] - self.means[j]
            if not low - slack <= target <= high + slack:
                feature = self.features[j]
                name = f"the {'mean' if feature.level is None else 'share'} of {feature.name}"
                finding = f"{between(name, low, high, target)[:-1]}, but must be {target:.6g}."
                break
        remedy = (
            "The arms overlap too little. Drop a covariate, merge levels, allow a tolerance, or "
            "remove the rows that have no like in the other arm."
        )
        error = infeasible(conflict.members, culprit, finding, remedy)
        return Infeasible(f"The {arm.name} rows cannot be balanced. {error}", error.conflict)


def arm_of(name: str, members: Flags, prior: Floats) -> Arm:
    """An arm under its prior weights."""
    rows = np.flatnonzero(members & (prior > 0))
    if not len(rows):
        raise InputError(f"There are no {name} rows with any weight. Check the treatment.")
    shares = prior[rows] / prior[rows].sum()
    return Arm(name, rows, shares, shares)


def _mean(values: Floats, shares: Floats, typical: int) -> float:
    """Taken about one of the values, so that it is exact if they are all the same."""
    return float(values[typical] + shares @ (values - values[typical]))


def _binary(quantity: Quantity) -> bool:
    return all(((v == 0) | (v == 1)).all() for v in (quantity.values[:100], quantity.values))
