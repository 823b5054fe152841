"""The joint prior, and the coordinates in which the samplers see it.

A particle is a row of *values*, one for each element of each variable. Samplers work on *points*
of ℝᵈ instead. A *chart* names the variables whose points are stretched; the rest use scores.
Scores take out heavy tails and a weakly informed hierarchy's funnel, while stretching keeps ridges
straight and suits a hierarchy that the data pin down, so the particles choose.
"""

import inspect
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from leastsurprise.distributions.particles.families import Family, family_of, is_unfrozen
from leastsurprise.errors import InputError, NotConverged, listing, suggestion
from leastsurprise.solver.blocks import Floats

Chart = frozenset[str]
Variables = dict[str, Any]

SCORES: Chart = frozenset()
MOST_DIMENSIONS = 200
_FAR = 8.0  # a score beyond which SciPy's tail quantiles cannot be relied on
_WORTH_STRETCHING = 0.05  # nats; scores win ties, as their tails are never heavier than a normal's


@dataclass(frozen=True)
class _Block:
    """One variable: its prior, and the columns that its elements take."""

    name: str
    prior: Any  # a Family, or a function of the parents
    parents: tuple[str, ...]
    shape: tuple[int, ...]
    start: int
    discrete: bool
    whole: bool  # its values are integers

    @property
    def columns(self) -> slice:
        return slice(self.start, self.start + int(np.prod(self.shape)))

    def take(self, rows: Floats) -> Floats:
        return rows[:, self.columns].reshape(len(rows), *self.shape)

    def variable(self, values: Floats) -> Any:
        if isinstance(self.prior, Family) and self.prior.assemble:
            return self.prior.assemble(self.take(values))
        return self.take(values).astype(np.int64 if self.whole else float)

    def family(self, variables: Variables) -> Family:
        if isinstance(self.prior, Family):
            return self.prior
        return _dependent_family(self.name, self.prior, {p: variables[p] for p in self.parents})


class Space:
    """Named priors, each of which may depend on those before it."""

    def __init__(self, priors: Mapping[str, Any]) -> None:
        if not isinstance(priors, Mapping) or not priors:
            raise InputError('Give the priors as a dict, such as {"mu": stats.norm(0, 5)}.')
        self._blocks: list[_Block] = []
        self.dimensions = 0
        for name, prior in priors.items():
            self._blocks.append(self._block(name, prior))
            self.dimensions = self._blocks[-1].columns.stop
            if self.dimensions > MOST_DIMENSIONS:
                raise InputError(
                    f"With {name!r} the model has {self.dimensions:,} parameters, and Particles "
                    f"takes at most {MOST_DIMENSIONS}. Use a gradient sampler such as Stan or "
                    "PyMC, and pass its draws to Discrete or sensitivity."
                )

    def variables(self, values: Floats) -> Variables:
        """Return the variables by name, with one particle along the first axis of each."""
        return {block.name: block.variable(values) for block in self._blocks}

    @np.errstate(all="ignore")
    def place(self, points: Floats, chart: Chart) -> tuple[Floats, Floats]:
        """Return the values at `points`, and the prior's log density in these coordinates."""
        values, log_prior = np.empty_like(points), np.zeros(len(points))
        for block, family in self._families(values):
            own = block.take(points)
            if block.name in chart:
                elements = family.from_stretched(own)
                log_prior += _flat(family.stretched_log_density(own, elements)).sum(1)
            else:
                elements = family.from_scores(own)
                log_prior += _normal_log_density(_flat(own))
            values[:, block.columns] = _flat(elements)
        return values, np.where(np.isfinite(values).all(1), log_prior, -np.inf)

    @np.errstate(all="ignore")
    def locate(
        self, values: Floats, shares: Floats, rng: np.random.Generator
    ) -> tuple[Chart, Floats, Floats]:
        """Choose the chart in which particles look most normal; add their points and log prior."""
        points = np.empty_like(values)
        options = []
        for block, family in self._families(values):
            points[:, block.columns] = scores = _flat(family.to_scores(block.take(values), rng))
            if family.discrete and shares @ (scores != scores.clip(*family.reach)).any(1) > 0.01:
                raise NotConverged(
                    f"The data put {block.name!r} so far into its prior's tail that the share "
                    "beyond cannot be computed. Widen that prior."
                )
            if not family.discrete and (block.parents or not family.normal):
                options.append((block, family))
        chart, log_prior = SCORES, _normal_log_density(points)
        for block, family in options:
            scores, stretched = points[:, block.columns], family.to_stretched(block.take(values))
            other = points.copy()
            other[:, block.columns] = _flat(stretched)
            density = _flat(family.stretched_log_density(stretched, block.take(values))).sum(1)
            other_prior = log_prior + density - _normal_log_density(scores)
            misfit = _misfit(other, shares, other_prior)
            needed = not family.invertible or (not family.normal and abs(scores).max() > _FAR)
            better = misfit < _misfit(points, shares, log_prior) - _WORTH_STRETCHING
            if np.isfinite(misfit) and (needed or better):
                chart, points, log_prior = chart | {block.name}, other, other_prior
        return chart, points, log_prior

    @property
    def discrete_columns(self) -> list[int]:
        every = range(self.dimensions)
        return [j for block in self._blocks if block.discrete for j in every[block.columns]]

    @property
    def stretched(self) -> Chart:
        """The chart that reaches furthest into the tails."""
        return frozenset(block.name for block in self._blocks if not block.discrete)

    @np.errstate(all="ignore")
    def stretch(self, values: Floats, rng: np.random.Generator) -> Floats:
        """Return the points of `values` in the `stretched` chart."""
        points = [
            family.to_scores(block.take(values), rng)
            if block.discrete
            else family.to_stretched(block.take(values))
            for block, family in self._families(values)
        ]
        return np.hstack([_flat(own) for own in points])

    def supports(self, variables: Variables) -> dict[str, tuple[Floats, Floats]]:
        """Return the bounds of each variable whose elements can be nudged one at a time."""
        families = {block.name: block.family(variables) for block in self._blocks}
        return {name: own.box for name, own in families.items() if own.box is not None}

    def top_log_densities(self, values: Floats) -> dict[str, Floats]:
        """Return the log prior of each variable that depends on no other."""
        variables = self.variables(values)
        return {
            block.name: block.family({}).log_density(variables[block.name])
            for block in self._blocks
            if not block.parents
        }

    def check(self, values: Floats) -> None:
        """Refuse draws from the prior that are not numbers, naming the first variable at fault."""
        for block in self._blocks:
            if np.isnan(block.take(values)).any():
                given = f" for some values of {listing(block.parents)}" if block.parents else ""
                raise InputError(
                    f"The prior of {block.name!r} has invalid parameters{given}. "
                    "Check that scales and shapes are positive, and that none is NaN."
                )

    def _families(self, values: Floats) -> Iterator[tuple[_Block, Family]]:
        """Yield each variable's family, reading its values only once the caller has had it."""
        variables: Variables = {}
        parents = {parent for block in self._blocks for parent in block.parents}
        for block in self._blocks:
            yield block, block.family(variables)
            if block.name in parents:
                variables[block.name] = block.variable(values)

    @np.errstate(all="ignore")
    def _block(self, name: str, prior: Any) -> _Block:
        if not isinstance(name, str):
            raise InputError(f"A variable's name must be text, not {name!r}.")
        parents: tuple[str, ...] = ()
        if callable(prior) and not (is_unfrozen(prior) or isinstance(prior, type)):
            parents = self._parents(name, prior)
            family, shape = self._probe(name, prior, parents)
        else:
            family = prior = family_of(name, prior)
            shape = family.support[0].shape
        if 0 in shape:
            raise InputError(f"The prior of {name!r} has no elements.")
        whole = family.discrete and not np.any(family.from_scores(_ladder(family)) % 1)
        return _Block(name, prior, parents, shape, self.dimensions, family.discrete, whole)

    def _parents(self, name: str, prior: Any) -> tuple[str, ...]:
        earlier = [block.name for block in self._blocks]
        parameters = inspect.signature(prior).parameters.values()
        if any(p.kind is p.VAR_KEYWORD for p in parameters):
            return tuple(earlier)
        for p in parameters:
            if p.name not in earlier and p.default is p.empty:
                raise InputError(
                    f"The prior of {name!r} depends on {p.name!r}, which is not among the "
                    f"variables before it.{suggestion(p.name, earlier)}"
                )
        return tuple(p.name for p in parameters if p.name in earlier)

    def _probe(
        self, name: str, prior: Any, parents: tuple[str, ...]
    ) -> tuple[Family, tuple[int, ...]]:
        """Find a dependent variable's shape. Two counts tell the draws' axis from a vector's."""
        shapes = []
        for count in (2, 3):
            known = self.variables(self.place(np.zeros((count, self.dimensions)), SCORES)[0])
            family = _dependent_family(name, prior, {p: known[p] for p in parents})
            shapes.append(family.support[0].shape)
        if shapes[0] == shapes[1]:
            return family, shapes[0]
        if shapes[0][1:] != shapes[1][1:]:
            raise InputError(_misshapen(name, f"its shape for 3 draws is {shapes[1]}"))
        return family, shapes[0][1:]


def _dependent_family(name: str, prior: Any, parents: Variables) -> Family:
    try:
        family = family_of(name, prior(**parents))
        _ = family.support
    except InputError:
        raise
    except (ValueError, TypeError) as error:
        raise InputError(_misshapen(name, str(error).rstrip(". "))) from error
    if family.assemble:
        raise InputError(
            f"The prior of {name!r} is a joint distribution, which SciPy cannot vary from draw to "
            "draw. Give its elements univariate priors, and combine them in the likelihood."
        )
    return family


def _misshapen(name: str, problem: str) -> str:
    return (
        f"The prior of {name!r} does not take many draws at once: {problem}. Each earlier variable "
        "comes with the draws along its first axis, so a vector of 8 is written "
        "stats.norm(mu[:, None] + np.zeros(8), tau[:, None])."
    )


def _ladder(family: Family) -> Floats:
    """Scores across the prior's range, along a new first axis."""
    scores: Floats = np.add.outer(np.linspace(-4, 4, 65), np.zeros(family.support[0].shape))
    return scores


def _flat(elements: Floats) -> Floats:
    return elements.reshape(len(elements), -1)


def _normal_log_density(points: Floats) -> Floats:
    squares: Floats = np.einsum("ij,ij->i", points, points)
    return -0.5 * (squares + float(points.shape[1] * np.log(2 * np.pi)))


def _misfit(points: Floats, shares: Floats, log_prior: Floats) -> float:
    """KL from the particles to their normal fit, less a term that no chart changes."""
    centred = points - shares @ points
    return float(shares @ log_prior + np.linalg.slogdet((centred.T * shares) @ centred)[1] / 2)
