"""The solver's verdicts, exact zeros, conflicts and ranges against a linear program's.

Set VERDICT_PROBLEMS=10000 for a long run.
"""

import os
import re
from dataclasses import dataclass, replace

import numpy as np
import pytest
from scipy.optimize import linprog

import leastsurprise as ls

PROBLEMS = int(os.environ.get("VERDICT_PROBLEMS", "240"))
BATCH = 20


@dataclass
class Problem:
    features: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    prior: np.ndarray
    bounds: tuple | None
    units: np.ndarray

    def facts(self):
        texts = []
        for j, (low, high) in enumerate(zip(self.lower * self.units, self.upper * self.units)):
            if low == high:
                texts.append(f"mean(f{j}) = {low:.17g}")
            else:
                left = f"{low:.17g} <= " if np.isfinite(low) else ""
                texts.append(f"{left}mean(f{j})" + (f" <= {high:.17g}" if high < np.inf else ""))
        return texts

    def update(self):
        columns = {f"f{j}": column for j, column in enumerate((self.features * self.units).T)}
        return ls.Discrete(columns, self.prior).update(self.facts(), ratio_bounds=self.bounds)

    def only(self, texts):
        keep = np.isin(self.facts(), texts)
        lower, upper = np.where(keep, self.lower, -np.inf), np.where(keep, self.upper, np.inf)
        bounds = self.bounds if "ratio_bounds" in texts else None
        return replace(self, lower=lower, upper=upper, bounds=bounds)

    def program(self, cost, miss_cost, miss_limit):
        """Minimise over the probabilities and one more variable, the greatest miss of a fact."""
        low, high = np.isfinite(self.lower), np.isfinite(self.upper)
        rows = np.vstack([-self.features.T[low], self.features.T[high]])
        least, most = np.minimum(self.bounds or (0, np.inf), 1e12)
        return linprog(
            np.append(cost, miss_cost),
            np.column_stack([rows, -np.ones(len(rows))]),
            np.concatenate([-self.lower[low], self.upper[high]]),
            [np.append(np.ones(len(self.prior)), 0)],
            [1],
            [(least * p, min(most * p, 1)) for p in self.prior] + [(0, miss_limit)],
            options={"primal_feasibility_tolerance": 1e-10},
        ).fun

    def miss(self):
        return self.program(0 * self.prior, 1, None)

    def least(self, values):
        return self.program(values, 0, 0)


def random_problem(seed):
    rng = np.random.default_rng(seed)
    rows, count = rng.integers(3, 40), rng.integers(1, 8)
    style = rng.choice(["integers", "binary", "normal", "heavy"])
    features = {
        "integers": rng.integers(-2, 4, (rows, count)) * 1.0,
        "binary": (rng.random((rows, count)) < 0.35) * 1.0,
        "normal": rng.normal(size=(rows, count)),
        "heavy": rng.standard_t(2, (rows, count)),
    }[style]
    if count > 2 and rng.random() < 0.2:
        features[:, -1] = features[:, 0] + 2 * features[:, 1]
    prior = rng.lognormal(0, rng.choice([0.1, 1, 2]), rows) * (rng.random(rows) > 0.05)
    prior[0] += 0.1
    prior /= prior.sum()
    truth = prior * rng.lognormal(0, rng.choice([0.3, 1.5]), rows)
    truth /= truth.sum()
    direction = rng.integers(-1, 2, count)
    heights = np.where(prior > 0, features @ direction, -np.inf)
    face = truth * (heights == heights.max())
    inside, edge = truth @ features, face @ features / face.sum()
    hair = 10.0 ** -rng.integers(1, 7)
    targets = [
        inside,
        edge,
        edge,
        edge + hair * (inside - edge),
        edge + hair * direction,
        inside + rng.normal(0, 0.5, count),
    ][rng.integers(6)]
    side = rng.choice(4, count, p=[0.6, 0.15, 0.15, 0.1])
    lower = np.where(side == 1, -np.inf, targets - 0.2 * (side == 3) * (direction <= 0))
    upper = np.where(side == 2, np.inf, targets + 0.2 * (side == 3) * (direction > 0))
    bounds = [None, None, None, (0.3, 3), (0, 8), (0.05, np.inf)][rng.integers(6)]
    units = 2.0 ** rng.integers(-30, 30, count) if rng.random() < 0.3 else np.ones(count)
    return Problem(features, lower, upper, prior, bounds, units)


def check_solution(problem, fit):
    q = fit.probabilities
    means, slack = q @ problem.features, 1e-8 * (1 + problem.features.std(axis=0))
    assert (problem.lower - slack <= means).all() and (means <= problem.upper + slack).all()
    if problem.bounds:
        ratios = q[problem.prior > 0] / problem.prior[problem.prior > 0]
        assert problem.bounds[0] - 1e-9 <= ratios.min() <= ratios.max() <= problem.bounds[1] + 1e-9
    if (zero := (q == 0) & (problem.prior > 0)).any() and np.isinf(
        list(fit.multipliers.values())
    ).any():
        assert -problem.least(-1.0 * zero) < 1e-3, "a row was zeroed that could have weight"
    if not problem.bounds and (tiny := (q > 0) & (q < 1e-9)).any():
        assert -problem.least(-1.0 * tiny) > 1e-12, "rows that must be zero are not exactly so"


def check_conflict(problem, error):
    assert problem.only(error.conflict).miss() > 1e-11
    for text in error.conflict:
        rest = problem.only([other for other in error.conflict if other != text])
        assert rest.miss() < 1e-8, f"{text} is not needed"
    if found := re.search(r"mean\(f(\d)\) can only lie between (\S+) and (\S+)\.", str(error)):
        j = int(found[1])
        rest = problem.only([text for text in error.conflict if f"f{j}" not in text])
        low, high = rest.least(problem.features[:, j]), -rest.least(-problem.features[:, j])
        stated = [float(found[2]) / problem.units[j], float(found[3]) / problem.units[j]]
        slack = 2e-3 * (high - low + abs(np.clip(low, problem.lower[j], problem.upper[j]) - low))
        assert stated == pytest.approx([low, high], abs=slack)


def check(seed):
    problem = random_problem(seed)
    miss = problem.miss()
    try:
        fit = problem.update()
    except ls.Infeasible as error:
        assert miss > 1e-11, f"wrongly refused: {error}"
        check_conflict(problem, error)
    else:
        assert miss < 1e-8, "wrongly solved"
        check_solution(problem, fit)


@pytest.mark.parametrize("first", range(0, PROBLEMS, BATCH))
def test_verdicts_agree_with_a_linear_program(first):
    for seed in range(first, first + BATCH):
        try:
            check(seed)
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise


def test_a_range_is_complete_when_extrapolation_overshoots():
    check(5201)
