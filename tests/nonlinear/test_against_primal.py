"""On small problems, compare with SLSQP on the probabilities themselves, from several starts."""

import numpy as np
import pytest
from scipy.optimize import minimize

import leastsurprise as ls

ROWS = 8


def moment(x, q, order):
    return q @ (x - q @ x) ** order


def bottom(x, q, share):
    order = np.argsort(x)
    return np.diff(np.minimum(np.cumsum(q[order]), share), prepend=0) @ x[order] / share


def given(q, condition):
    return q * condition / (q @ condition)


STATISTICS = {
    "mean(a)": lambda a, b, q: q @ a,
    "var(a)": lambda a, b, q: moment(a, q, 2),
    "skew(a)": lambda a, b, q: moment(a, q, 3) / moment(a, q, 2) ** 1.5,
    "kurtosis(b)": lambda a, b, q: moment(b, q, 4) / moment(b, q, 2) ** 2,
    "cov(a, b)": lambda a, b, q: np.cov(a, b, aweights=q, ddof=0)[0, 1],
    "corr(a, b)": lambda a, b, q: (
        (q @ (a * b) - (q @ a) * (q @ b)) / np.sqrt(moment(a, q, 2) * moment(b, q, 2))
    ),
    "mean(a) / sd(a)": lambda a, b, q: q @ a / np.sqrt(moment(a, q, 2)),
    "sd(b | a > 0)": lambda a, b, q: np.sqrt(moment(b, given(q, a > 0), 2)),
    "mean(b | a > 0) - mean(b | a < 0)": lambda a, b, q: (given(q, a > 0) - given(q, a < 0)) @ b,
    "mean_bottom(a, 30%)": lambda a, b, q: bottom(a, q, 0.3),
    "mean_top(a + b, 40%)": lambda a, b, q: -bottom(-a - b, q, 0.4),
    "mean_bottom(b | a > 0, 0.6)": lambda a, b, q: bottom(b, given(q, a > 0), 0.6),
}


def primal(misses, starts):
    def divergence(q):
        return q @ np.log(q * ROWS), np.log(q * ROWS) + 1

    def gaps(q):
        return np.append(misses(q), q.sum() - 1)

    options = {"constraints": {"type": "eq", "fun": gaps}, "bounds": [(1e-12, 1)] * ROWS}
    runs = [minimize(divergence, q, jac=True, method="SLSQP", tol=1e-12, **options) for q in starts]
    return min(run.fun for run in runs if np.abs(gaps(run.x)).max() < 1e-8)


CASES = [
    *([text] for text in list(STATISTICS)[1:]),
    ["mean(a)", "var(a)", "skew(a)"],
    ["var(a)", "corr(a, b)"],
    ["mean_bottom(a, 30%)", "mean_top(a + b, 40%)"],
    ["kurtosis(b)", "mean_bottom(a, 30%)"],
]


@pytest.mark.parametrize(("seed", "texts"), list(enumerate(CASES)))
def test_the_optimum_matches(seed, texts):
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=(2, ROWS))
    a -= np.median(a)
    planted = rng.dirichlet(np.full(ROWS, 3.0))
    targets = {text: float(STATISTICS[text](a, b, planted)) for text in texts}

    def misses(q):
        return [STATISTICS[text](a, b, q) - target for text, target in targets.items()]

    fit = ls.Discrete({"a": a, "b": b}).update(*(f"{k} = {v!r}" for k, v in targets.items()))
    assert misses(fit.probabilities) == pytest.approx([0] * len(texts), abs=1e-8)
    assert fit.kl == pytest.approx(ls.kl_divergence(fit, np.ones(ROWS)), abs=1e-12)
    best = primal(misses, [planted, fit.probabilities, *rng.dirichlet(np.ones(ROWS), 3)])
    assert fit.kl == pytest.approx(best, rel=1e-5)
