"""Compiled facts as the solver's linear constraints, and its multipliers as the facts' records."""

from collections.abc import Iterator, Sequence
from math import inf, nan, sqrt

import numpy as np
from numpy.typing import ArrayLike

from leastsurprise.facts.claims import Claim, Limit
from leastsurprise.facts.features import Features
from leastsurprise.facts.quotas import Quota
from leastsurprise.facts.statistic import Affine, Fraction, Means, combine
from leastsurprise.report.summary import FactRecord
from leastsurprise.solver.blocks import Floats
from leastsurprise.solver.constraints import PRECISION, Constraints, matrix_of
from leastsurprise.solver.newton import EPSILON
from leastsurprise.solver.projection import Projection

# A condition with less than this much of its prior share counts as emptied.
_LEAST_SHARE = 1e-5


class Demands:
    """The constraints of some margins and claims.

    Parameters
    ----------
    before : array
        The features' prior means.
    at : mapping, optional
        The terms' means at which to take the tangent of each limit that is not a fraction.
    guarded : bool
        Also demand that each condition keeps some weight.

    Attributes
    ----------
    quota_rows : list of range
        The constraints of each margin: first one a level.
    claim_rows : list of list of range
        The constraints of each limit of each claim.
    """

    def __init__(
        self,
        features: Features,
        quotas: Sequence[Quota],
        claims: Sequence[Claim],
        before: Floats,
        at: Means | None = None,
        guarded: bool = False,
    ) -> None:
        self.features, self.quotas, self.claims, self.before = features, quotas, claims, before
        self._prior = features.by_term(before)
        self._guarded, self._conditional = guarded, False
        self._entries: list[tuple[ArrayLike, ArrayLike, ArrayLike]] = []  # rows, columns, values
        self._sides: list[Floats] = []  # each: lower, upper, slack and noise by constraint
        self._count = 0
        self._shifts: dict[int, float] = {}  # what a constraint's feature lacks of the user's
        self.quota_rows = [self._add_quota(q, start) for q, start in zip(quotas, features.starts)]
        self.claim_rows = [[self._add_limit(limit, at) for limit in c.limits] for c in claims]
        self.constraints = self._assemble()

    def _add_quota(self, quota: Quota, start: int) -> range:
        first, levels = self._count, np.arange(quota.coder.levels)
        targets = quota.targets(self.before[start : start + quota.coder.size])
        self._entries.append((first + levels, start + levels, np.ones(len(levels))))
        self._sides.append(np.array([targets, targets, 0 * targets, 0 * targets]))
        self._count += len(levels)
        if quota.coder.size > len(levels):
            # share = target·(1 − outside), where the last feature marks the rows outside.
            outside, self._conditional = start + len(levels), True
            self._entries.append((first + levels, np.full(len(levels), outside), targets))
            if self._guarded:
                self._add({outside: 1.0}, -inf, 1 - _LEAST_SHARE * (1 - self.before[outside]))
        return range(first, self._count)

    def _add_limit(self, limit: Limit, at: Means | None) -> range:
        first, fraction = self._count, limit.statistic.fraction
        if at is not None and not limit.linear:
            fraction = Fraction(limit.statistic.tangent(at))
        assert fraction is not None
        top, bottom = fraction
        if bottom is None:
            self._add_affine(top, limit.lower, limit.upper, limit.slack)
            return range(first, self._count)
        self._conditional = True
        size = sum(abs(weight * self._prior.get(term, 1.0)) for term, weight in bottom.items())
        sides = [(limit.lower, 0.0, inf), (limit.upper, -inf, 0.0)]
        for target, low, high in [(limit.lower, 0.0, 0.0)] if limit.lower == limit.upper else sides:
            if abs(target) < inf:
                row = combine((1.0, top), (-target, bottom))
                self._add_affine(row, low, high, noise=2 * EPSILON * abs(target) * size)
        if self._guarded and fraction.positive:
            self._add_affine(bottom, _LEAST_SHARE * size, inf)
        return range(first, self._count)

    def _add_affine(
        self, row: Affine, lower: float, upper: float, slack: float = 0.0, noise: float = 0.0
    ) -> None:
        shift, index = row.get(None, 0.0), self.features.index
        self._shifts[self._count] = shift
        weights = {index[term]: w for term, w in row.items() if term is not None and w}
        self._add(weights, lower - shift, upper - shift, slack, noise + 2 * EPSILON * abs(shift))

    def _add(
        self,
        row: dict[int, float],
        lower: float,
        upper: float,
        slack: float = 0.0,
        noise: float = 0.0,
    ) -> None:
        self._entries.append(([self._count] * len(row), list(row), list(row.values())))
        self._sides.append(np.array([[lower], [upper], [slack], [noise]]))
        self._count += 1

    def _assemble(self) -> Constraints:
        width = self.features.width
        lower, upper, slack, noise = np.hstack([np.empty((4, 0)), *self._sides])
        rows, columns, values = (np.concatenate(part) for part in zip(([], [], []), *self._entries))
        self._entries, self._sides, matrix = [], [], None
        diagonal = len(rows) == width == self._count and (columns == np.arange(width)).all()
        if not (diagonal and (rows == columns).all() and (values == 1).all()):
            matrix = matrix_of(rows.astype(int), columns.astype(int), values, (self._count, width))
        # A conditional statistic's error is its constraint's divided by the condition's share.
        precision = PRECISION * (1e-3 if self._conditional else 1.0)
        return Constraints(lower, upper, matrix, slack if slack.any() else None, noise, precision)

    def log_partition(self, found: Projection) -> float | None:
        """log E_p[exp(λ·f)] for the features and multipliers that the records show."""
        if found.log_partition is None:
            return None
        moved = sum(found.multipliers[row] * shift for row, shift in self._shifts.items())
        centres = (
            _centre(
                found.multipliers[span.start : span.stop], found.means[start : start + len(span)]
            )
            for span, start in zip(self.quota_rows, self.features.starts)
        )
        return float(found.log_partition + moved - sum(centres))

    def emptied(self, after: Floats) -> bool:
        """Whether some fact holds only because its condition or denominator has no weight left."""
        for quota, start in zip(self.quotas, self.features.starts):
            if not after[start : start + quota.coder.levels].any():
                return True
        means = self.features.by_term(after)
        for statistic in (limit.statistic for claim in self.claims for limit in claim.limits):
            if any(means[term] == 0 for term in statistic.terms if not term.powers):
                return True
            fraction = statistic.fraction
            shares = fraction.bottom if fraction and fraction.positive else None
            if shares and not any(means.get(term, 1.0) for term in shares):
                return True
        return False

    def unmet(self, after: Floats, spreads: Floats) -> str | None:
        """The text of a fact whose own statistic misses, if any, given the constraints' spreads.

        The solver has checked its constraints. This checks what dividing them out may magnify.
        """
        means = self.features.by_term(after)
        for claim, spans in zip(self.claims, self.claim_rows):
            for limit, span in zip(claim.limits, spans):
                fraction = limit.statistic.fraction
                if limit.linear and fraction and fraction.bottom is not None:
                    value = limit.statistic.value(means)
                    size = sum(abs(w * self._prior.get(t, 1.0)) for t, w in fraction.bottom.items())
                    unit = spreads[span[0]] / (sqrt(size) if fraction.positive else size or nan)
                    allowed = max(1e-13 * abs(value), PRECISION * unit)
                    if not limit.lower - allowed <= value <= limit.upper + allowed:
                        return claim.text
        return None

    def records(
        self, after: Floats, multipliers: Floats, spreads: Floats, counts: Floats | None
    ) -> Iterator[tuple[Quota | Claim, FactRecord]]:
        """A record for each level and claim. `counts` are the features' sums over the rows."""
        for quota, start, span in zip(self.quotas, self.features.starts, self.quota_rows):
            part = slice(start, start + quota.coder.size)
            old, new = quota.within(self.before[part]), quota.within(after[part])
            targets, own = quota.targets(self.before[part]), multipliers[span.start : span.stop]
            own = np.where(old > 0, own - _centre(own, new), 0.0)
            own = np.where((new == 0) & (old > 0), -inf, own)
            for i, level in enumerate(quota.margin.levels):
                record = FactRecord(
                    quota.text,
                    level,
                    None,
                    before=float(old[i]),
                    after=float(new[i]),
                    multiplier=float(own[i]),
                    kind="margin",
                    lower=float(targets[i]),
                    upper=float(targets[i]),
                    spread=sqrt(abs(old[i] * (1 - old[i]))),
                    rows=None if counts is None else round(counts[start + i]),
                )
                yield quota, record
        means = self.features.by_term(after)
        sizes = None if counts is None else self.features.by_term(counts)
        for claim, spans in zip(self.claims, self.claim_rows):
            pulls = [float(multipliers[span.start : span.stop].sum()) for span in spans]
            shown = int(np.argmax(np.abs(pulls)))
            limit, spread = claim.limits[shown], float(spreads[spans[shown][0]])
            yield claim, self._record(claim, limit, means, sum(pulls), spread, sizes)

    def _record(
        self,
        claim: Claim,
        limit: Limit,
        means: Means,
        pull: float,
        spread: float,
        sizes: Means | None,
    ) -> FactRecord:
        statistic = limit.statistic
        events = [term for term in statistic.terms if term.binary]
        scopes = [term for term in events if not term.powers]
        return FactRecord(
            claim.text,
            claim.link,
            None,
            before=statistic.value(self._prior),
            after=statistic.value(means),
            multiplier=pull + 0.0,
            kind="measurement" if limit.slack else "fact",
            lower=limit.lower,
            upper=limit.upper,
            spread=spread / sqrt(self._prior[scopes[0]]) if scopes and limit.linear else spread,
            rows=round(min(sizes[term] for term in events)) if sizes and events else None,
        )


def _centre(multipliers: Floats, shares: Floats) -> float:
    """Adding one number to all of a margin's multipliers changes nothing, so they are centred."""
    free = multipliers[np.isfinite(multipliers) & (shares > 0)]
    return float(free.mean()) if len(free) else 0.0
