"""max-entropy, which runs BFGS over SciPy's adaptive quadrature. It has no tolerance to set."""

from benchmarks.densities import PowerMoments


def density(problem: PowerMoments):
    from maxentropy import maxentropy_continuous

    conditions = [(lambda x, k=k: x**k, mean) for k, mean in enumerate(problem.targets, 1)]
    return lambda: maxentropy_continuous(list(conditions), 0, 1).pdf
