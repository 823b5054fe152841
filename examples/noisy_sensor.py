"""How much should a source be trusted? Bayes' rule, a smaller γ, and a budget, side by side.

A room is at 21 °C, and the prior says 20 ± 2.

* The noisy sensor gives 25 readings. Its data sheet claims an error of 0.5, but the real one is 2.
  Bayes' rule believes the sheet and ends four times too sure. γ = (0.5 / 2)² repairs that exactly.
* The lying source reports 35 ± 0.1. No fixed γ is safe, since it can always claim more precision.
  A budget of b nats is safe: whatever it says, the mean moves at most √(2b) prior deviations.

The script prints each result, and saves noisy_sensor.png in the current folder.
"""

import numpy as np
from matplotlib.figure import Figure
from scipy import stats

import leastsurprise as ls

TRUTH = 21.0
prior = ls.Continuous(stats.norm(20, 2))
readings = np.random.default_rng(3).normal(TRUTH, 2, size=25)

sources = {
    "noisy sensor": lambda x: stats.norm.logpdf(readings, x[:, None], 0.5).sum(axis=1),
    "lying source": lambda x: stats.norm.logpdf(35, x, 0.1),
}
trust = {"gamma = 1": {}, "gamma = 1/16": {"gamma": 1 / 16}, "budget = 0.5": {"budget": 0.5}}
results = {
    (source, label): prior.update(ls.Likelihood(loglik, **options))
    for source, loglik in sources.items()
    for label, options in trust.items()
}

print(f"{'':28}{'mean':>7}{'sd':>7}{'gamma':>10}{'nats':>7}")
for (source, label), belief in results.items():
    mean, sd = belief.stat("mean(x)"), belief.stat("sd(x)")
    print(f"{source:14}{label:14}{mean:7.2f}{sd:7.2f}{belief.gamma:10.3g}{belief.kl:7.2f}")

figure = Figure(figsize=(10, 3.6), layout="constrained")
for axes, source, top in zip(figure.subplots(1, 2), sources, (25, 37)):
    x = np.linspace(16, top, 2001)
    axes.fill_between(x, prior.pdf(x), color="0.85", label="prior")
    for label in trust:
        axes.plot(x, results[source, label].pdf(x), label=label)
    axes.axvline(TRUTH, color="black", linestyle=":", label="truth")
    axes.set(title=f"The {source}", xlabel="°C", ylabel="density", ylim=(0, 1.5))
    axes.legend()
figure.savefig("noisy_sensor.png")
