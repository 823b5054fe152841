"""Views on daily returns, graded in plain NumPy. The returns are those that skfolio ships."""

from dataclasses import dataclass

import numpy as np

from benchmarks.case import Grade

TAIL = 0.05


@dataclass(frozen=True)
class View:
    """A statistic of some assets, against a number or the mean of another asset."""

    word: str
    assets: tuple[str, ...]
    relation: str
    target: float | str

    @property
    def is_tail(self) -> bool:
        return self.word in ("mean_bottom", "quantile")

    @property
    def text(self) -> str:
        arguments = ", ".join([*self.assets, *[str(TAIL)] * self.is_tail])
        target = f"mean({self.target})" if isinstance(self.target, str) else self.target
        return f"{self.word}({arguments}) {self.relation} {target}"

    def miss(self, returns: dict[str, np.ndarray], q: np.ndarray) -> float:
        """In the prior's standard deviations of the asset, or of the event for a quantile."""
        x, y = returns[self.assets[0]], returns[self.assets[-1]]
        target = q @ returns[self.target] if isinstance(self.target, str) else self.target
        if self.word == "quantile":
            gap = (TAIL - q @ (x <= target)) / np.sqrt(TAIL * (1 - TAIL))
        else:
            power = {"mean": 1, "mean_bottom": 1, "var": 2}.get(self.word, 0)
            gap = (_statistic(self.word, x, y, q) - target) / x.std() ** power
        return float({"=": abs(gap), "<=": max(gap, 0), ">=": max(-gap, 0)}[self.relation])


def _statistic(word: str, x: np.ndarray, y: np.ndarray, q: np.ndarray) -> float:
    if word == "mean_bottom":
        order = np.argsort(x)
        return np.diff(np.minimum(np.cumsum(q[order]), TAIL), prepend=0) @ x[order] / TAIL
    a, b = x - q @ x, y - q @ y
    return {
        "mean": q @ x,
        "var": q @ a**2,
        "skew": q @ a**3 / (q @ a**2) ** 1.5,
        "kurtosis": q @ a**4 / (q @ a**2) ** 2,
        "corr": q @ (a * b) / np.sqrt((q @ a**2) * (q @ b**2)),
    }[word]


@dataclass(frozen=True)
class Views:
    """Probabilities are wanted for equally likely days."""

    returns: dict[str, np.ndarray]
    views: tuple[View, ...]

    def grade(self, probabilities: np.ndarray) -> Grade:
        q = np.asarray(probabilities) / np.sum(probabilities)
        error = max(view.miss(self.returns, q) for view in self.views)
        return Grade(error, float(q[q > 0] @ np.log(q[q > 0] * len(q))))


def market(views: tuple[View, ...], seed: int) -> Views:
    """8,312 days of 20 stocks. The seed only shuffles the days, so the optimum is the same."""
    from skfolio.datasets import load_sp500_dataset

    returns = load_sp500_dataset().pct_change().dropna()
    order = np.random.default_rng(seed).permutation(len(returns))
    return Views({name: column.to_numpy()[order] for name, column in returns.items()}, views)
