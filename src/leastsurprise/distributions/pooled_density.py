"""The result of pooling densities."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import inf
from typing import Any

import numpy as np

from leastsurprise.distributions.continuous import Continuous
from leastsurprise.distributions.continuous.density import Density
from leastsurprise.distributions.continuous.factors import Step
from leastsurprise.distributions.continuous.survey import Survey, settle
from leastsurprise.distributions.fit import Fact
from leastsurprise.distributions.pooling import Blend
from leastsurprise.errors import InputError
from leastsurprise.information import kl_divergence
from leastsurprise.report.summary import Summary
from leastsurprise.solver.blocks import Floats


@dataclass(frozen=True, kw_only=True)
class _Blending(Step):
    """log(blend / prior). The members are the opinions and then the prior."""

    blend: Blend
    members: tuple[Density, ...]

    def __call__(self, x: Floats) -> Floats:
        logs = [member(x) for member in self.members]
        return np.where(logs[-1] > -inf, self.blend.logs(logs) - logs[-1], -inf)


class PooledDensity(Continuous):
    """A blend of updates of one density."""

    def __init__(self, blend: Blend, opinions: Sequence[Continuous]) -> None:
        prior, *rest = (opinion._before or opinion._density for opinion in opinions)
        if any(p is not prior and (p.steps or prior.steps or p.prior != prior.prior) for p in rest):
            raise blend.unrelated()
        members = (*(opinion._density for opinion in opinions), prior)
        if any(share and not member.proper for share, member in zip(blend.shares, members)):
            raise InputError(
                "A flat prior on an infinite interval is not a distribution, so it can take no "
                "confidence. Make the confidences in its updates sum to 1."
            )
        step = _Blending(blend=blend, members=members)
        edges = np.concatenate([member.mesh.edges for member in members]).tolist()
        with np.errstate(all="ignore"):

            def survey(mesh: Any) -> Survey:
                x = mesh.x.ravel()
                return Survey(prior.prior, mesh, (prior(x) + step(x)).reshape(mesh.x.shape))

            mesh = members[0].mesh.covering(min(edges), max(edges)).cut_at(edges)
            if survey(mesh).log_mass == -inf:
                raise blend.disjoint()
            self._density = prior.then(step, settle(survey, mesh))
        self._before, self._blend, self._opinions = prior, blend, opinions

    def update(self, *facts: Fact, **options: Any) -> Any:
        return _plain(self._density).update(*facts, **options)

    @property
    def kl(self) -> float | None:
        assert self._before is not None
        return kl_divergence(self, _plain(self._before)) if self._before.proper else None

    @property
    def log_partition(self) -> None:
        return None

    def _summary(self, variable: str | None = None) -> Summary:
        return replace(
            super()._summary(variable),
            title=f"Pool of {len(self._opinions)} opinion(s) on a density",
            tables=(self._blend.table([opinion.kl for opinion in self._opinions]),),
        )


def _plain(density: Density) -> Continuous:
    plain = object.__new__(Continuous)
    plain._density = density
    return plain
