"""The distribution function and its inverse, from a polynomial in each panel."""

import numpy as np
from numpy.polynomial import legendre

from leastsurprise.distributions.continuous.axis import HIGH, LOW, SIDES
from leastsurprise.distributions.continuous.rules import FINE, NODES, coefficients
from leastsurprise.distributions.continuous.survey import Survey
from leastsurprise.solver.blocks import Floats, Ints

_GUESSES = np.linspace(-1, 1, 65)
_BATCH = 1 << 14


class Cumulative:
    """Masses counted from either side, so that both tails keep their relative precision."""

    def __init__(self, survey: Survey) -> None:
        self.mesh = mesh = survey.mesh
        count = len(mesh)
        heights = np.exp(survey.logs[:count] + mesh.log_stretch - survey.log_mass)[:, FINE]
        places = np.where((mesh.room > 0.5)[:, None], mesh.places(mesh.x[:count]), NODES)[:, FINE]
        self.slopes = coefficients(places, heights).T / 2
        self.series = legendre.legint(self.slopes, lbnd=-1)
        self.masses = survey.shares[:count, FINE].sum(axis=1)
        self.caps, self.powers = [0.0, 0.0], [1.0, 1.0]
        for side in mesh.caps:
            self.caps[side] = float(survey.shares[mesh.cap_rows(side), FINE].sum())
            self.powers[side] = survey.decay(side)
        self.totals = (
            np.cumsum(np.append(self.caps[LOW], self.masses)),
            np.cumsum(np.append(self.caps[HIGH], self.masses[::-1]))[::-1],
        )

    def mass(self, x: Floats, side: int) -> Floats:
        """The probability between a side's end and each of a vector of points."""
        mesh = self.mesh
        inside = np.clip(x, mesh.end(LOW), mesh.end(HIGH))
        panels = np.clip(np.searchsorted(mesh.edges, inside) - 1, 0, len(mesh) - 1)
        below = self._below(2 * mesh.places(inside[:, None], panels)[:, 0] - 1, panels)
        part = np.clip(
            below if side == LOW else self.masses[panels] - below, 0, self.masses[panels]
        )
        found = self.totals[side][panels + side] + part
        for end, outside in zip(SIDES, (x <= mesh.end(LOW), x >= mesh.end(HIGH))):
            rest: Floats | float = 0.0
            if self.caps[end]:
                anchor = mesh.axis.anchors[end]
                nearness = np.maximum((x[outside] - anchor) / (mesh.end(end) - anchor), 0)
                rest = self.caps[end] * nearness ** self.powers[end]
            found[outside] = rest if end == side else 1 - rest
        return np.asarray(np.clip(found, 0, 1))

    def quantile(self, shares: Floats, side: int) -> Floats:
        """Undo `mass`."""
        found, far = np.full(len(shares), np.nan), shares > 0.5
        for end, chosen in ((side, (shares >= 0) & ~far), (1 - side, far & (shares <= 1))):
            wanted = shares[chosen] if end == side else 1 - shares[chosen]
            batches = np.split(wanted, np.arange(_BATCH, len(wanted), _BATCH))
            found[chosen] = np.concatenate([self._from_end(batch, end) for batch in batches])
        return found

    def _from_end(self, shares: Floats, side: int) -> Floats:
        mesh, totals = self.mesh, self.totals[side]
        passed = np.searchsorted(totals if side == LOW else totals[::-1], shares) - 1
        passed = np.clip(passed, 0, len(mesh) - 1)
        panels = passed if side == LOW else len(mesh) - 1 - passed
        left = shares - totals[panels + side]
        places = self._invert(left if side == LOW else self.masses[panels] - left, panels)
        x = mesh.points(places[:, None], panels)[:, 0]
        x = np.clip(x, mesh.edges[panels], mesh.edges[panels + 1])
        if cap := self.caps[side]:
            anchor = mesh.axis.anchors[side]
            near = anchor + (mesh.end(side) - anchor) * (shares / cap) ** (1 / self.powers[side])
            x = np.where(shares < cap, near, x)
        return np.where(shares == 0, mesh.axis.support[side], x)

    def _below(self, t: Floats, panels: Ints) -> Floats:
        """The mass in each panel up to t, which runs from −1 to 1."""
        return np.asarray(legendre.legval(t, self.series[:, panels], tensor=False))

    def _invert(self, masses: Floats, panels: Ints) -> Floats:
        """Newton's method, kept inside a bracket that a table supplies."""
        table = np.maximum.accumulate(legendre.legval(_GUESSES, self.series), axis=1)
        whole = np.maximum(table[:, -1], 1e-320)
        keys = (np.clip(table / whole[:, None], 0, 1) + 2 * np.arange(len(whole))[:, None]).ravel()
        wanted = np.clip(masses / whole[panels], 0, 1) + 2 * panels
        cells = np.searchsorted(keys, wanted) - panels * len(_GUESSES)
        cells = np.clip(cells, 1, len(_GUESSES) - 1)
        low, high = _GUESSES[cells - 1], _GUESSES[cells]
        t = np.clip(np.interp(wanted, keys, np.tile(_GUESSES, len(whole))), low, high)
        open_ = np.arange(len(t))
        for _ in range(50):
            at, rows = t[open_], panels[open_]
            excess = self._below(at, rows) - masses[open_]
            low[open_], high[open_] = np.where(excess < 0, (at, high[open_]), (low[open_], at))
            newton = at - excess / legendre.legval(at, self.slopes[:, rows], tensor=False)
            safe = (low[open_] <= newton) & (newton <= high[open_])
            t[open_] = np.where(safe, newton, (low[open_] + high[open_]) / 2)
            # After a Newton step this small, the next would be lost in rounding.
            open_ = open_[np.abs(t[open_] - at) > np.where(safe, 1e-8, 1e-15)]
            if not len(open_):
                break
        return (t + 1) / 2
