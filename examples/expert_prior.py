"""Turn an expert's three quantiles into a prior, and then let data speak.

An engineer expects a pump to last about 8 years, and gives one chance in ten each that it fails
before 3 or lasts beyond 15. Those are three facts about a density. They say nothing of its tail,
so a broad reference distribution supplies the rest, and the result is the density nearest to the
reference that has the engineer's quantiles. It has a step at each of them.

Facts about a smooth function give a smooth prior instead: the second one has the first one's mean
and mean logarithm, which makes it a gamma density.

The script updates both on five observed lifetimes, and saves expert_prior.png where it runs.
"""

import math

import numpy as np
from matplotlib.figure import Figure
from scipy import stats

import leastsurprise as ls

reference = ls.Continuous(stats.lognorm(1, scale=8))
stepped = reference.update("quantile(x, 10%) = 3", "median(x) = 8", "quantile(x, 90%) = 15")
smooth = ls.Continuous(support=(0, math.inf)).update(
    *(f"{text} = {stepped.stat(text)}" for text in ("mean(x)", "mean(log(x))"))
)

lifetimes = np.array([4.1, 6.3, 2.2, 9.0, 5.4])  # exponential, with mean x
data = ls.Likelihood(lambda x: stats.expon.logpdf(lifetimes, scale=x[:, None]).sum(axis=1))

figure = Figure(figsize=(10, 3.6), layout="constrained")
years = np.linspace(0, 25, 1001)
print(f"{'':20}{'10%':>7}{'50%':>7}{'90%':>7}")
for axes, (name, prior) in zip(
    figure.subplots(1, 2), {"stepped": stepped, "smooth": smooth}.items()
):
    for label, density in {"prior": prior, "posterior": prior.update(data)}.items():
        print(
            f"{f'{name} {label}':20}" + "".join(f"{v:7.2f}" for v in density.ppf([0.1, 0.5, 0.9]))
        )
        axes.plot(years, density.pdf(years), label=label)
    axes.set(title=f"The {name} prior", xlabel="mean life in years", ylabel="density")
    axes.legend()
figure.savefig("expert_prior.png")
