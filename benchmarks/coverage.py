"""How often 95% intervals cover the truth, by method. Run: python -m benchmarks.coverage [SAMPLES]

Each sample draws 20 clusters from each of 6 strata of a known population. The young answer less
often, and the weighting corrects that.
"""

import sys
from collections import defaultdict

import numpy as np

import leastsurprise as ls

STRATA, CLUSTERS, SIZE, DRAWN = 6, 200, 8, 20
METHODS = ("taylor", "jackknife", "bootstrap")
TEXTS = (
    "mean(y)",
    "total(y)",
    "P(y > 11 | young)",
    "mean(y | young) - mean(y | not young)",
    "sd(y)",
    "median(y)",
)


def population(rng):
    cluster = np.arange(STRATA * CLUSTERS * SIZE) // SIZE
    stratum, young = cluster // CLUSTERS, rng.random(len(cluster)) < 0.4

    def noise():
        return rng.normal(size=len(cluster)) + 0.5 * rng.normal(size=STRATA * CLUSTERS)[cluster]

    x = noise() + 0.2 * stratum
    y = 10 + 2 * young + x + noise()
    return {"stratum": stratum, "cluster": cluster, "young": young, "x": x, "y": y}


def draw(people, rng):
    chosen = [h * CLUSTERS + rng.choice(CLUSTERS, DRAWN, replace=False) for h in range(STRATA)]
    answers = rng.random(len(people["y"])) < np.where(people["young"], 0.6, 0.9)
    rows = np.isin(people["cluster"], chosen) & answers
    return ls.Discrete({name: column[rows] for name, column in people.items()})


def main(samples=1000):
    rng = np.random.default_rng(0)
    people = population(rng)
    truth = {text: ls.Discrete(people).stat(text) for text in (*TEXTS, "P(young)", "mean(x)")}
    facts = [f"{text} = {truth[text]}" for text in ("P(young)", "mean(x)")]
    design, covered = ls.Design("stratum", "cluster", fpc=CLUSTERS), defaultdict(int)
    for seed in range(samples):
        result = draw(people, rng).update(*facts, population=len(people["y"]))
        for method in METHODS:
            for text in TEXTS:
                low, high = ls.estimate(result, text, design, method, seed=seed).interval
                covered[text, method] += low <= truth[text] <= high
    print(f"| Statistic | {' | '.join(METHODS)} |\n|---|{'---|' * len(METHODS)}")
    for text in TEXTS:
        shares = " | ".join(f"{covered[text, method] / samples:.1%}" for method in METHODS)
        print("| `" + text.replace("|", r"\|") + f"` | {shares} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
