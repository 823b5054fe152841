"""One step of sequential programming, as a linear problem for the solver.

The divergence is kept exact, and each curved limit is replaced by its tangent. What the tangents
leave out is ½ dᵀWd, for the move d in the means and the limits' weighted Hessian W. Where W is
strongly positive it becomes measurements that tie the means to where they are. The rest becomes a
constant force, −W·d at the d that a quadratic model predicts. That keeps Newton's convergence.
"""

from functools import cached_property

import numpy as np

from leastsurprise.distributions.nonlinear.leaning import Leaning
from leastsurprise.distributions.nonlinear.program import State
from leastsurprise.solver.blocks import Floats
from leastsurprise.solver.constraints import Constraints
from leastsurprise.solver.curvature import Matrix, newton_step
from leastsurprise.solver.dual import Dual

_STRONG = 0.2  # a curvature, relative to the divergence's own
_FLATTEST, _STEEPEST = 1e-4, 1e3


def whitening(covariance: Floats) -> tuple[Floats, Floats]:
    """R and its left inverse, where R·Rᵀ is the covariance. Constant combinations are dropped."""
    unit = np.sqrt(np.maximum(covariance.diagonal(), 0.0))
    unit[unit == 0] = 1.0
    variances, axes = np.linalg.eigh(covariance / unit / unit[:, None])
    varying = variances > 1e-13
    axes, spreads = axes[:, varying], np.sqrt(variances[varying])
    return axes * spreads * unit[:, None], (axes / spreads).T / unit


class Step:
    """The linear problem at a state.

    Parameters
    ----------
    caution : float
        Curvature added in every direction, which shortens the step.
    softness : array or float
        A slack for each tangent, so that one out of reach is only approached.
    """

    def __init__(
        self, state: State, precision: float, caution: float = 0.0, softness: Floats | float = 0.0
    ) -> None:
        self.state, self.program = state, state.program
        program, (values, jacobian, hessian) = state.program, state.expansion
        self._directions, curves = np.zeros((0, len(state.point))), np.zeros(0)
        if caution or hessian.any():
            root, inverse = whitening(state.own_covariance)
            curves, axes = np.linalg.eigh(root.T @ hessian @ root)
            self._directions = axes.T @ inverse  # each has variance 1, and they are uncorrelated
        ties = np.where(curves > _STRONG, curves, 0.0)
        self._rest = curves - ties
        tied = ties + caution > 0
        anchors = self._directions[tied]
        shift, places = jacobian @ state.point - values, anchors @ state.point
        extra = Constraints(
            np.concatenate([program.curved.lower + shift, places]),
            np.concatenate([program.curved.upper + shift, places]),
            np.concatenate([jacobian, anchors]),
            np.append(np.where(program.slack, program.slack, softness), 1 / (ties + caution)[tied]),
            np.append(state.rounding / 8, 1e-15 * np.abs(anchors) @ np.abs(state.point)),
            precision,
        )
        self.constraints = program.with_rows(extra)
        self._held = np.append(state.multipliers, np.zeros(len(places)))
        # With too many features the model leaves the linear constraints' multipliers as they are.
        self._modelled = slice(0 if program.narrow else len(program.linear), None)
        self._model = self.constraints if program.narrow else extra

    def glance(self) -> State | None:
        """The state at the model's multipliers. It takes one pass, and will do near the optimum."""
        program, (force, guess) = self.program, self._proposal
        if program.bounds or self.state.found.tilt.cuts or not program.narrow:
            return None
        multipliers = self.constraints.on_features(guess)
        return program.at(multipliers if force is None else multipliers + force, guess)

    def take(self, far: bool) -> State:
        """Solve. From afar the model's multipliers can overshoot, so then they are checked."""
        program, (force, guess) = self.program, self._proposal
        if far:
            dual = Dual(Leaning(program.rows, force, program.budget), self.constraints)
            model, held = (dual.at(dual.given.admissible(k), False) for k in (guess, self._held))
            guess = guess if model.objective < held.objective else self._held
        return program.solve(self.constraints, force, guess if guess.any() else None)

    @cached_property
    def _proposal(self) -> tuple[Floats | None, Floats]:
        """The force, if there is one, and the multipliers that the model expects with it."""
        program, force, guess = self.program, None, self._held.copy()
        guess[self._modelled] = self._predicted
        if self._rest.any():
            force = np.zeros(program.features.width)
            force[program.columns] = self._force()
            pushed = self._model.apply(self.state.covariance @ force[program.seen])
            guess[self._modelled] -= self._undoing @ pushed
        # Where the weights have left a feature no variance, the model is no guide.
        new = self.constraints.on_features(guess) + (0.0 if force is None else force)
        steepness = np.abs([self.state.found.tilt.multipliers, new]) @ program.sizes
        if not steepness[1] < _STEEPEST * (1 + steepness[0]):
            return None, self._held
        return force, self.constraints.admissible(guess)

    @cached_property
    def _curvature(self) -> Matrix:
        matrix = self._model.sandwich(self.state.covariance)
        varying = matrix.diagonal() > 0
        matrix *= varying & varying[:, None]  # a constant's covariances are only rounding error
        if self._model.slack is not None:
            matrix += np.diag(self._model.slack)
        return Matrix(matrix, matrix.diagonal())

    @cached_property
    def _ridge(self) -> Floats:
        return 1e-12 * self._curvature.diagonal + 1e-200

    @cached_property
    def _unforced(self) -> tuple[Floats, Floats]:
        """The model's multipliers and move in the seen means, without the force."""
        state, model, seen = self.state, self._model, self.program.seen
        held = self._held[self._modelled]
        gap = (self.constraints.on_features(self._held) - state.found.tilt.multipliers)[seen]
        values = model.apply(state.found.means[seen] + state.covariance @ gap)
        if model.slack is not None:
            values = values + model.slack * held
        change = newton_step(self._curvature, self._ridge, model, held, values)
        return held + change, state.covariance @ (gap + model.on_features(change))

    @property
    def _predicted(self) -> Floats:
        return self._unforced[0]

    @cached_property
    def _undoing(self) -> Floats:
        """From a push on the constraints to the multipliers with which the binding ones undo it."""
        binding = (self._predicted != 0) | (self._model.lower == self._model.upper)
        unit = binding * (self._curvature.diagonal + self._ridge) ** -0.5
        units = unit * unit[:, None]
        matrix = self._curvature.matrix * units
        matrix.flat[:: len(unit) + 1] = 1.0
        inverse: Floats = np.linalg.inv(matrix) * units
        return inverse

    def _freedom(self, cross: Floats, own: Floats) -> Floats:
        """The covariance that some variables keep while the binding constraints hold."""
        pushes = self._model.apply(cross)
        return own - pushes.T @ self._undoing @ pushes

    @cached_property
    def _cross(self) -> Floats:
        """The covariance of the seen features with the directions."""
        return self.state.covariance[:, self.program.inner] @ self._directions.T

    @cached_property
    def _feedback(self) -> tuple[Floats, Floats]:
        """The true curvature along each free axis, where the divergence's is 1, and the axes."""
        variances, axes = np.linalg.eigh(self._freedom(self._cross, np.eye(len(self._rest))))
        root = axes * np.sqrt(np.maximum(variances, 0.0))
        curves, turn = np.linalg.eigh((root.T * self._rest) @ root)
        return 1 + curves, root @ turn

    @property
    def firmness(self) -> float:
        """The least curvature along the constraints: 1 if they are flat, below 0 at a saddle."""
        return float(self._feedback[0].min(initial=1.0))

    def _amplified(self, move: Floats) -> Floats:
        """What the force that a move causes adds to it. At a saddle this leads away."""
        curves, axes = self._feedback
        steep = np.maximum(np.abs(curves), _FLATTEST)
        return -(axes / steep) @ (axes.T * self._rest) @ move

    def _force(self) -> Floats:
        move = self._directions @ self._unforced[1][self.program.inner]
        more = self._amplified(move)
        move += more / max(1.0, float(np.linalg.norm(more)))  # no model is good for a long way
        force: Floats = -(self._rest * move) @ self._directions
        return force

    def response(self, cross: Floats, own: Floats) -> Floats:
        """How the means of other variables would follow forces on them, as the facts keep holding.

        `cross` is their covariance with the seen features, and `own` with each other.
        """
        count, mixed = len(own), self._directions @ cross[self.program.inner]
        whole = np.block([[own, mixed.T], [mixed, np.eye(len(mixed))]])
        free = self._freedom(np.hstack([cross, self._cross]), whole)
        moves = free[count:, :count]
        if self._rest.any():
            moves = moves + self._amplified(moves)
        return free[:count, :count] - (free[:count, count:] * self._rest) @ moves
