"""Compare estimates of the log evidence, and check that our error bars and γ are honest.

    python -m benchmarks.evidence speed --seeds 30      seconds × mean squared error, against peers
    python -m benchmarks.evidence coverage --seeds 100  how often two error bars cover the truth
    python -m benchmarks.evidence gamma --seeds 100     intervals on overdispersed data

Times are CPU seconds, after a warm-up. Set OMP_NUM_THREADS=1, or idle threads count too.
"""

import argparse
import time

import numpy as np
from scipy import stats

import leastsurprise as ls
from benchmarks.adapters import blackjax, particles
from benchmarks.posteriors import LOGISTIC, NON_GAUSSIAN, Posterior

OURS = "leastsurprise"
POSTERIORS = LOGISTIC | NON_GAUSSIAN


def fit(posterior: Posterior, seed: int):
    prior = ls.Particles({"t": stats.norm(0, posterior.scales)}, seed=seed)
    return prior.update(ls.Likelihood(lambda t: posterior.loglik(t, np)))


TOOLS = {
    OURS: lambda posterior: lambda seed: fit(posterior, seed).log_evidence,
    "particles-chain": particles.chain,
    "particles": particles.tempering,
    "blackjax": blackjax.tempering,
}


def speed(options) -> None:
    """On the regressions the rival is the hand-made chain; elsewhere, each peer's own sampler."""
    _header("Posterior", "Tool", "Seconds", "RMS error", "Seconds × MSE", "÷ ours")
    for name in options.posteriors or POSTERIORS:
        rivals = ["particles-chain"] if name in LOGISTIC else ["particles", "blackjax"]
        costs = {}
        for tool in dict.fromkeys([OURS, *(options.tools or rivals)]):
            seconds, error = _trial(TOOLS[tool], POSTERIORS[name], options.seeds)
            costs[tool] = cost = seconds * error**2
            figures = f"{seconds:.2f}", f"{error:.1e}", f"{cost:.1e}", f"{cost / costs[OURS]:,.0f}"
            _row(name, tool, *figures)


def _trial(tool, posterior: Posterior, seeds: int) -> tuple[float, float]:
    run = tool(posterior)
    run(seeds)
    start = time.process_time()
    errors = np.array([run(seed) for seed in range(seeds)]) - posterior.log_evidence
    return (time.process_time() - start) / seeds, _rms(errors)


def coverage(options) -> None:
    _header("Posterior", "Within two error bars", "RMS error", "RMS error bar")
    for name in options.posteriors or NON_GAUSSIAN:
        fits = (fit(POSTERIORS[name], seed) for seed in range(options.seeds))
        found, bars = np.array([(each.log_evidence, each.log_evidence_se) for each in fits]).T
        errors = found - POSTERIORS[name].log_evidence
        covered = np.mean(abs(errors) <= 2 * bars)
        _row(name, f"{covered:.0%}", f"{_rms(errors):.1e}", f"{_rms(bars):.1e}")


def gamma(options) -> None:
    """Fit a Poisson rate to 200 counts whose variance is five times their mean of 4."""
    prior = ls.Continuous(stats.gamma(1, scale=10))
    samples = [
        np.random.default_rng(s).negative_binomial(1, 0.2, 200) for s in range(options.seeds)
    ]

    def loglik(rows, x):
        return rows * np.log(x[:, None]) - x[:, None]

    _header("Choice of γ", "Median γ", "95% intervals that cover the mean")
    for method in (None, "matching", "coverage", "safebayes"):
        gammas = [
            ls.choose_gamma(prior, loglik, counts, method=method, seed=0) if method else 1
            for counts in samples
        ]
        ranks = [  # The prior is conjugate.
            stats.gamma.cdf(4, 1 + g * counts.sum(), scale=1 / (0.1 + g * len(counts)))
            for g, counts in zip(gammas, samples)
        ]
        covered = np.mean(abs(np.array(ranks) - 0.5) < 0.475)
        _row(method or "γ = 1", f"{np.median(gammas):.3f}", f"{covered:.0%}")


def _rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(values**2)))


def _header(*names: str) -> None:
    _row(*names)
    _row(*["---"] * len(names))


def _row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def main() -> None:
    studies = {study.__name__: study for study in (speed, coverage, gamma)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("study", choices=studies)
    parser.add_argument("--seeds", type=int, default=30)
    parser.add_argument("--posteriors", nargs="+", choices=POSTERIORS)
    parser.add_argument("--tools", nargs="+", choices=TOOLS)
    options = parser.parse_args()
    studies[options.study](options)


if __name__ == "__main__":
    main()
