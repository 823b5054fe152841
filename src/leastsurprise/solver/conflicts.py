"""Explain why constraints cannot be met: which few conflict, and how far one of them can go."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from math import floor, inf, isfinite, log10

import numpy as np

from leastsurprise import progress
from leastsurprise.errors import Infeasible
from leastsurprise.solver.blocks import Floats, Ints
from leastsurprise.solver.chunk import Chunk
from leastsurprise.solver.constraints import Constraints
from leastsurprise.solver.dual import Dual
from leastsurprise.solver.newton import Unreachable, minimise
from leastsurprise.solver.ranges import Ratio, highest
from leastsurprise.solver.rows import ArrayRows, Rows
from leastsurprise.solver.starts import begin
from leastsurprise.solver.threads import one_blas_thread
from leastsurprise.solver.tilt import Bounds, Tilt

_FEW_ROWS = 20_000
_MOST_ROUNDS = 100


@dataclass(frozen=True, eq=False)
class Member:
    """Something that a user could drop: a fact or margin with its constraints, or a bound."""

    text: str
    constraints: Ints
    bounds: Bounds | None = None


class Conflict:
    """Shrinks a set of members that cannot hold together to a minimal one.

    Attributes
    ----------
    members : list of Member
        Without any one of them, the rest can hold.
    proof : array
        A direction that refutes them, one number a constraint.
    """

    def __init__(
        self, rows: Rows, constraints: Constraints, members: Sequence[Member], proof: Floats
    ) -> None:
        self.rows, self.constraints, self.proof = rows, constraints, proof
        self._working: Chunk | None = None
        with np.errstate(all="ignore"), one_blas_thread():
            self._scale = begin(Dual(rows, constraints)).scale if len(constraints) else proof
            needed = self._shrink(list(members))
        self.members = [member for member in members if member in needed]

    def weight(self, member: Member) -> float:
        """How much of the proof rests on a member."""
        return float(np.abs(self.proof * self._scale)[member.constraints].sum())

    def reach(self, member: Member, ratio: Ratio) -> tuple[float, float]:
        """The least and greatest value of a statistic, given the members other than this one."""
        others = [other for other in self.members if other is not member]
        read = np.abs(ratio.top) + np.abs(0.0 if ratio.bottom is None else ratio.bottom)
        dual = self._dual(others, read)[0]
        with np.errstate(all="ignore"), one_blas_thread():
            low, high = (self._highest(dual, ratio._replace(top=s * ratio.top)) for s in (-1, 1))
        return ratio.shift - low, ratio.shift + high

    def _highest(self, dual: Dual, ratio: Ratio) -> float:
        if self._working is not None and self._few_will_do(dual) and len(dual.given):
            for _ in range(_MOST_ROUNDS):
                few = self._few_rows()
                value, tilt = highest(Dual(few, dual.given), ratio)
                if not self.rows.reach(tilt) > few.reach(tilt) + 1:
                    return value
                self._add_extremes(tilt)
        return highest(dual, ratio, 1e-6 if dual.rows.height > _FEW_ROWS else 1e-9)[0]

    def _shrink(self, doubtful: list[Member]) -> list[Member]:
        """Try to drop the least important members, in batches that grow while that succeeds."""
        needed: list[Member] = []
        batch = max(len(doubtful) // 2, 1)
        while doubtful:
            progress.advance("Finding the conflict")
            # Bounds go first, since without them every later test is quicker.
            doubtful.sort(key=lambda m: self.weight(m) if m.bounds is None else -inf)
            batch = 1 if doubtful[0].bounds is not None else min(batch, len(doubtful))
            if self._refuted(needed + doubtful[batch:]):
                del doubtful[:batch]
                batch *= 2
            elif batch == 1:
                needed.append(doubtful.pop(0))
            else:
                batch //= 2
        return needed

    def _dual(self, members: list[Member], read: Floats | float = 0.0) -> tuple[Dual, Ints]:
        """The problem of some members. `read` is positive for other features that will be read."""
        keep = np.concatenate([np.arange(0), *(member.constraints for member in members)])
        limits = [member.bounds for member in members if member.bounds is not None]
        bounds = reduce(Bounds.__and__, limits) if limits else None
        rows, constraints = self.rows, self.constraints.subset(keep, self.rows.width)
        if bounds is not None and bounds.weight == (0, inf) and rows.height > _FEW_ROWS:
            rows = rows.merged(abs(constraints.matrix).sum(axis=0) + read > 0)
        return Dual(rows, constraints, bounds), keep

    def _refuted(self, members: list[Member]) -> bool:
        dual, keep = self._dual(members)
        few = self._few_will_do(dual)
        if not len(keep) and dual.bounds is None:
            return False
        proof = self._on_few_rows(dual, self._scale[keep]) if few else _refutation(dual)
        if proof is not None:
            self.proof = np.zeros(len(self.constraints))
            self.proof[keep] = proof
        return proof is not None

    def _on_few_rows(self, dual: Dual, scale: Floats) -> Floats | None:
        """What some rows can meet, all can. A proof for some is checked on all, and the rows that
        break it join the few.
        """
        for _ in range(_MOST_ROUNDS):
            if (proof := _refutation(Dual(self._few_rows(), dual.given))) is None:
                return None
            if dual.refutes(proof, 1e-11 * scale) is not None:
                return proof
            self._add_extremes(Tilt(dual.given.on_features(proof)))
        return _refutation(dual)

    def _few_will_do(self, dual: Dual) -> bool:
        """Without bounds only the rows' hull matters, and a few rows span the part that does."""
        return dual.bounds is None and dual.dense and self.rows.height > _FEW_ROWS

    def _few_rows(self) -> Rows:
        if self._working is None:
            self._working = self.rows.sample(16 * len(self.constraints) + 400)
        offset = self._working.offset
        alive = None if offset is None else np.where(offset > -inf, 0.0, -inf)
        return ArrayRows(Chunk(self._working.blocks, None, alive).loaded())

    def _add_extremes(self, tilt: Tilt) -> None:
        assert self._working is not None
        extremes = self.rows.extreme_rows(tilt, 4 * len(self.constraints) + 100)
        self._working = self._working.stacked(extremes)


def _refutation(dual: Dual) -> Floats | None:
    try:
        minimise(dual, begin(dual))
    except Unreachable as proof:
        return proof.direction
    return None


def infeasible(members: Sequence[Member], culprit: Member, finding: str, remedy: str) -> Infeasible:
    """Word a conflict. `finding` says what the culprit can reach, given the others."""
    texts = [member.text for member in members]
    bounded = any(member.bounds is not None for member in members)
    what = "facts and bounds" if bounded else "facts"
    head = f"These {what} cannot {'both' if len(texts) == 2 else 'all'} hold:"
    given = "Given the others, "
    if len(texts) == 1:
        head, given = f"This {'bound' if bounded else 'fact'} cannot hold:", "With any weights, "
    elif len(texts) == 2:
        given = f"Given the {'second' if culprit is members[0] else 'first'}, "
    lines = [
        head,
        *(f"  {text}" for text in texts),
        *([given + finding] if finding else []),
        remedy,
    ]
    return Infeasible("\n".join(lines), dict.fromkeys(texts))


def between(name: str, low: float, high: float, target: float) -> str:
    """Say what range a statistic has, with enough digits to tell its ends from the target."""
    low, high, target = float(low), float(high), float(target)
    gap, size = min(abs(target - low), abs(target - high)), max(abs(low), abs(high))
    single = high - low <= 1e-5 * min(gap, max(size, 1e-3 * min(gap, 1.0)))
    unit = min(gap / 10, (max(size, 1e-3 * min(gap, 1.0)) / 10 if single else high - low) / 1000)
    digits = -floor(log10(unit)) if isfinite(unit) and unit > 0 else 12
    low, high = round(low, digits) + 0.0, round(high, digits) + 0.0
    if single:
        return f"{name} can only be {low:.15g}."
    return f"{name} can only lie between {low:.15g} and {high:.15g}."
