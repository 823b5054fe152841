"""The kinds of problem that tools are given, each able to grade an answer in plain NumPy."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from benchmarks.case import Grade


@dataclass(frozen=True)
class Margin:
    """A categorical column: one code a row, and a label and a target share for each code."""

    codes: np.ndarray
    labels: list[str]
    shares: np.ndarray

    def totals(self, weights: np.ndarray) -> np.ndarray:
        return np.bincount(self.codes, weights, len(self.labels))


@dataclass(frozen=True)
class Survey:
    """Weights are wanted that meet the margins, and the bounds and the mean of `y` if given.

    Tools see `columns` under their names: `base` holds the design weights, and `y` an outcome.
    """

    margins: dict[str, Margin]
    columns: dict[str, np.ndarray]
    mean_of_y: float | None = None
    ratio_bounds: tuple[float, float] | None = None
    enum: bool = False

    @property
    def targets(self) -> dict[str, dict[str, float]]:
        return {
            name: {label: s for label, s in zip(margin.labels, margin.shares.tolist()) if s > 0}
            for name, margin in self.margins.items()
        }

    @property
    def prior(self) -> np.ndarray:
        return _normalised(self.columns["base"])

    def to_polars(self):
        import polars as pl

        answers = [
            pl.Series(name, m.labels, pl.Enum(m.labels) if self.enum else pl.String).gather(m.codes)
            for name, m in self.margins.items()
        ]
        return pl.DataFrame(answers).with_columns(**self.columns)

    def to_pandas(self):
        return self.to_polars().to_pandas()

    def grade(self, weights: np.ndarray) -> Grade:
        q, p = _normalised(weights), self.prior
        misses = [_share_miss(m.totals(q), m.shares) for m in self.margins.values()]
        if self.mean_of_y is not None:
            y = self.columns["y"]
            misses.append(abs(q @ y - self.mean_of_y) / y.std())
        if self.ratio_bounds is not None:
            misses.append(np.abs(q / p - np.clip(q / p, *self.ratio_bounds)).max())
        return _grade(misses, q, p)


@dataclass(frozen=True)
class Bootstrap:
    """The mean of `y` after raking is wanted, with its error from recalibrated replicates.

    The survey has the columns `stratum` and `cluster`. The answer is (weights, mean, error).
    """

    survey: Survey
    replicates: int

    def grade(self, answer: tuple[np.ndarray, float, float]) -> Grade:
        weights, value, se = answer
        fit = self.survey.grade(weights)
        return Grade(fit.error, fit.kl, f"mean {value:.4f}, standard error {se:.4f}")


@dataclass(frozen=True)
class Moments:
    """Probabilities are wanted under which each feature's mean is its target, or `at_least` it."""

    features: np.ndarray
    targets: np.ndarray
    at_least: np.ndarray

    def grade(self, weights: np.ndarray) -> Grade:
        q = _normalised(weights)
        gap = q @ self.features - self.targets
        miss = np.where(self.at_least, np.minimum(gap, 0), gap)
        return _grade(np.abs(miss) / self.features.std(axis=0), q, np.full(len(q), 1 / len(q)))


@dataclass(frozen=True)
class Table:
    """The array nearest `prior` is wanted whose sums match `margins`, keyed by the axes kept."""

    prior: np.ndarray
    margins: dict[tuple[int, ...], np.ndarray]

    def grade(self, table: np.ndarray) -> Grade:
        misses = [
            _share_miss(keep_axes(table, axes) / margin.sum(), margin / margin.sum())
            for axes, margin in self.margins.items()
        ]
        return _grade(misses, _normalised(table), _normalised(self.prior))


@dataclass(frozen=True)
class Impossible:
    """A problem with no solution. The answer is the conflict, and it must name the `culprits`."""

    problem: Survey | Moments
    culprits: set[str] = field(default_factory=set)

    def grade(self, conflict: Sequence[str]) -> Grade:
        if not conflict or not self.culprits.issubset(conflict):
            raise ValueError(f"blamed {list(conflict)}, where {sorted(self.culprits)} belong")
        named = ", ".join(conflict) if len(conflict) <= 5 else f"{len(conflict)} facts"
        return Grade(note=f"conflict: {named}")


def keep_axes(table: np.ndarray, axes: tuple[int, ...]) -> np.ndarray:
    return table.sum(axis=tuple(set(range(table.ndim)) - set(axes)))


def _normalised(weights: np.ndarray) -> np.ndarray:
    flat = np.asarray(weights, dtype=float).ravel()
    return flat / flat.sum()


def _share_miss(achieved: np.ndarray, wanted: np.ndarray) -> float:
    """The worst miss, in units of an indicator's standard deviation √(s(1 − s))."""
    used = wanted > 0
    return np.max(np.abs(achieved - wanted)[used] / np.sqrt(wanted * (1 - wanted))[used])


def _grade(misses: Iterable[float], q: np.ndarray, p: np.ndarray) -> Grade:
    if not np.all(q >= 0):
        raise ValueError("returned weights that are negative or not numbers")
    held = q > 0
    return Grade(float(max(misses)), float(q[held] @ np.log(q[held] / p[held])))
