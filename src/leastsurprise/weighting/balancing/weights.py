"""`balance`: entropy balancing, which weights a study's arms so that their covariates agree."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from leastsurprise import progress
from leastsurprise.distributions import describe, frames
from leastsurprise.distributions.partition import Partition
from leastsurprise.errors import InputError
from leastsurprise.facts.columns import Columns, ValueLabels
from leastsurprise.facts.margins import prior_weights
from leastsurprise.facts.source import Table
from leastsurprise.report.summary import FactRecord, Summary
from leastsurprise.resampling import effective_size
from leastsurprise.solver.blocks import Floats
from leastsurprise.weighting.balancing import diagnostics
from leastsurprise.weighting.balancing.covariates import (
    read_covariates,
    read_outcome,
    read_treatment,
)
from leastsurprise.weighting.balancing.diagnostics import BalanceRow
from leastsurprise.weighting.balancing.effects import Effect, estimate_effect
from leastsurprise.weighting.balancing.study import Arm, Study, arm_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from leastsurprise.report.report import Report

# For each estimand: whether the treated, and whether the controls, are among the target population.
_TARGETS = {"ATT": (True, False), "ATC": (False, True), "ATE": (True, True)}
_CONTRASTS = {"difference": "difference", "ratio": "ratio", "odds": "odds ratio"}


@dataclass(frozen=True, eq=False, repr=False)
class Balance:
    """What `balance` found.

    Attributes
    ----------
    weights : array
        One a row. Each arm's sum to what the target population's prior weights do.
    estimand : str
    """

    weights: Floats
    estimand: str
    _data: Table
    _study: Study
    _arms: tuple[Arm, Arm]
    _sds: Floats
    _leeway: Floats

    @property
    def _reweighted(self) -> list[Arm]:
        return [arm for arm in self._arms if arm.multipliers is not None]

    @property
    def kl(self) -> float:
        """The reweighted arm's divergence from its prior, in nats; for ATE, the mean of the two."""
        return float(np.mean([arm.kl for arm in self._reweighted]))

    @property
    def ess(self) -> dict[str, float]:
        """Kish's effective sample size of the "treated" and of the "control" rows."""
        return {arm.name: effective_size(arm.after) for arm in self._arms}

    @cached_property
    def table(self) -> tuple[BalanceRow, ...]:
        """Each covariate's means and standardised difference, before and after."""
        return diagnostics.balance_rows(self._study, self._arms, self._sds)

    @cached_property
    def facts(self) -> tuple[FactRecord, ...]:
        """One for each covariate or level of each arm that was reweighted, which is its `group`."""
        return tuple(
            record
            for arm in self._reweighted
            for record in diagnostics.fact_records(self._study, arm, self._sds, self._leeway)
        )

    def effect(
        self, outcome: Any, scale: str = "difference", *, level: float = 0.95, clusters: Any = None
    ) -> Effect:
        """The treatment's effect, with a standard error that allows for the weights' estimation.

        Parameters
        ----------
        outcome : str or array
            A column, an expression such as ``"earnings > 0"``, or one value a row.
        scale : "difference", "ratio" or "odds"
        level : float
            The interval's coverage.
        clusters : str, list of str or array, optional
            The columns that name groups of rows that are not independent.
        """
        values, codes = read_outcome(self._data, outcome), None
        if clusters is not None:
            codes = Partition.of(self._data.columns, clusters, "clusters").codes
        text = outcome if isinstance(outcome, str) else "outcome"
        return estimate_effect(self._study, self._arms, (text, values), scale, level, codes)

    def report(self, *outcomes: str, **options: Any) -> "Report":
        """The balance table and the weights' cost, with the `effect` on any outcomes named."""
        from leastsurprise.report.report import Report

        effects = {
            f"{self.estimand} on {effect.outcome} ({_CONTRASTS[effect.scale]})": effect
            for effect in (self.effect(outcome, **options) for outcome in outcomes)
        }
        treated, control = (len(arm.rows) for arm in self._arms)
        moved = np.concatenate([self.weights[arm.rows] for arm in self._reweighted])
        whose = " and ".join(arm.name for arm in self._reweighted)
        summary = Summary(
            title=f"Balance of {treated:,} treated and {control:,} control rows ({self.estimand})",
            facts=self.facts,
            kl=self.kl,
            weights=describe.weight_summary(moved, None, outcomes=False),
            stats={text: effect.value for text, effect in effects.items()},
            errors={text: (effect.se, *effect.interval) for text, effect in effects.items()},
            notes=(f"The figures on weights are of the {whose} rows, which were reweighted.",),
            tables=diagnostics.report_tables(self.table, self._arms),
        )
        return Report(summary)

    def plot(self) -> "Figure":
        """The love plot: each standardised difference before and after, as a Matplotlib figure."""
        return diagnostics.love_plot(self.table)

    def to_frame(self, column: str = "weight") -> Any:
        """The rows in the caller's kind of frame (else Polars), plus a column of the weights."""
        return frames.with_weights(self._data.columns, column, self.weights)

    def __repr__(self) -> str:
        sizes = ", ".join(f"{name} ess={size:.6g}" for name, size in self.ess.items())
        return f"<Balance: {self.estimand}, {len(self.weights):,} rows, {sizes}>"


def balance(
    frame: Any,
    treatment: Any,
    covariates: str | Sequence[str],
    estimand: str = "ATT",
    weights: Any = None,
    *,
    tolerance: float | Mapping[str, float] = 0.0,
    missing: str = "error",
    value_labels: ValueLabels | None = None,
) -> Balance:
    """Find the weights nearest the prior's under which both arms have the same covariate means.

    Parameters
    ----------
    frame : frame or dict of columns
    treatment : str or array
        A column of 0 and 1, a condition such as ``"arm = 'drug'"``, or one truth value a row.
    covariates : list of str
        Columns, or expressions such as ``"age^2"``. Each level of a text column is balanced, and
        of a column of numbers if it is written ``"category(site)"``.
    estimand : "ATT", "ATC" or "ATE"
        Whom the arms must resemble: the treated, the controls or everyone.
    weights : str or array, optional
        Prior weights, such as a survey's, or the name of their column.
    tolerance : float or mapping
        The standardised difference that may remain, for all covariates or for each by its text.
    missing : "error" or "ignore"
        With "ignore", the share of a covariate that is missing is balanced too.
    value_labels : mapping, optional
        ``{column: {code: label}}``. A column whose codes all have labels is a category.

    Raises
    ------
    Infeasible
        If the arms overlap too little. Its `conflict` names a minimal set of covariates.

    Examples
    --------
    >>> study = {"treat": [1, 1, 0, 0, 0], "old": [1, 0, 1, 0, 0], "pay": [9, 5, 6, 3, 5]}
    >>> balanced = balance(study, "treat", ["old"])
    >>> balanced.weights.round(6)
    array([1. , 1. , 1. , 0.5, 0.5])
    >>> round(balanced.effect("pay").value, 6)
    2.0
    """
    if (in_target := _TARGETS.get(str(estimand).upper())) is None:
        raise InputError(f'estimand must be "ATT", "ATC" or "ATE", not {estimand!r}.')
    if frames.is_lazy(frame):
        raise InputError("balance needs the rows in memory. Collect the frame first.")
    columns = Columns(frame, value_labels)
    data = Table(columns, prior_weights(columns, weights))
    prior = np.ones(data.height) if data.prior is None else data.prior
    treated = read_treatment(data, treatment)
    arms = arm_of("treated", treated, prior), arm_of("control", ~treated, prior)
    target = prior * np.where(treated, *in_target)
    study = Study(read_covariates(data, covariates, missing, target), target / target.sum())
    sds = study.deviations(arms, in_target)
    # Where both arms move, each may go half of the way from the target.
    leeway = study.tolerances(tolerance) * sds / sum(in_target)
    with progress.showing():  # an arm is reweighted if the other is part of the target
        first, second = (
            study.balanced(arm, leeway) if moves else arm
            for arm, moves in zip(arms, reversed(in_target))
        )
    found = prior.copy()
    for arm in (first, second):
        if arm.multipliers is not None:
            found[arm.rows] = arm.after * target.sum()
    found.flags.writeable = False
    return Balance(found, estimand.upper(), data, study, (first, second), sds, leeway)
