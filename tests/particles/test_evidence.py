"""Posteriors and their evidence, against closed forms and quadrature."""

import numpy as np
import pytest
from pytest import approx
from scipy import integrate, special, stats

import leastsurprise as ls
from leastsurprise.distributions.particles import sampling

SMALL = 2**13
EFFECTS = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
ERRORS = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])


def normal(x, mean, sd):
    return -0.5 * ((x - mean) / sd) ** 2 - np.log(sd * np.sqrt(2 * np.pi))


def fit(priors, loglik, seed=1, size=SMALL, **options):
    return ls.Particles(priors, seed, size=size).update(ls.Likelihood(loglik, **options))


def assert_evidence(posterior, exact, precision):
    assert posterior.log_evidence_se < precision
    assert posterior.log_evidence == approx(exact, abs=4 * posterior.log_evidence_se)


def log_integral(function, low, high):
    return np.log(integrate.quad(function, low, high, epsabs=0)[0])


@pytest.mark.parametrize("gamma", [0.2, 1, 5])
def test_tempered_regression_is_conjugate(gamma):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(40, 6)) + rng.normal(size=(40, 1))
    y = x.sum(1) + rng.normal(size=40)
    posterior = fit(
        {"b": stats.norm(np.zeros(6), 3)}, lambda b: normal(y, b @ x.T, 1).sum(1), gamma=gamma
    )
    covariance = np.linalg.inv(np.eye(6) / 9 + gamma * x.T @ x)
    mean = covariance @ x.T @ y * gamma
    exact = stats.multivariate_normal.logpdf(y, cov=9 * x @ x.T + np.eye(40) / gamma)
    assert_evidence(posterior, exact + 20 * ((1 - gamma) * np.log(2 * np.pi) - np.log(gamma)), 2e-3)
    assert posterior.stat("mean(b[2])") == approx(mean[2], abs=2e-3)
    assert posterior.stat("var(b[2])") == approx(covariance[2, 2], rel=0.02)
    kl = (np.trace(covariance) + mean @ mean) / 9 - 6 - np.linalg.slogdet(covariance / 9)[1]
    assert posterior.kl == approx(kl / 2, abs=0.02)
    assert posterior.gamma == gamma


@pytest.mark.parametrize("errors", [ERRORS, ERRORS / 50], ids=["weak data", "strong data"])
def test_a_hierarchy_needs_no_reparameterising(errors):
    priors = {
        "mu": stats.norm(0, 5),
        "tau": stats.halfcauchy(scale=5),
        "theta": lambda mu, tau: stats.norm(mu[:, None] + np.zeros(8), tau[:, None]),
    }

    def marginal(tau):
        spread = 25 + np.diag(errors**2 + tau**2)
        return stats.multivariate_normal.pdf(EFFECTS, cov=spread) * 0.4 / np.pi / (1 + tau**2 / 25)

    posterior = fit(priors, lambda theta: normal(EFFECTS, theta, errors).sum(1))
    assert_evidence(posterior, log_integral(marginal, 0, 300), 0.02)


def test_a_funnel_is_followed_down_its_neck():
    priors = {"v": stats.norm(0, 3), "x": stats.norm(np.zeros(4), 5)}
    posterior = fit(priors, lambda v, x: normal(x, 0, np.exp(v / 2)[:, None]).sum(1))

    def marginal(v):
        return np.exp(normal(v, 0, 3) + 4 * normal(0, 0, np.sqrt(25 + np.exp(v))))

    exact = log_integral(marginal, -40, 40)
    assert_evidence(posterior, exact, 5e-3)
    assert posterior.stat("P(v < -6)") == approx(
        np.exp(log_integral(marginal, -40, -6) - exact), rel=0.1
    )


def test_modes_of_unequal_width_keep_their_mass():
    modes = [(0.3, -1, 0.05), (0.7, 1, 0.1)]
    posterior = fit(
        {"t": stats.norm(np.zeros(3))},
        lambda t: np.logaddexp(*(np.log(p) + normal(t, m, sd).sum(1) for p, m, sd in modes)),
    )
    masses = [p * np.exp(3 * normal(m, 0, np.hypot(1, sd))) for p, m, sd in modes]
    assert_evidence(posterior, np.log(sum(masses)), 2e-3)
    assert posterior.stat("P(t[0] < 0)") == approx(masses[0] / sum(masses), abs=3e-3)


@pytest.mark.parametrize(
    "prior, loglik, exact",
    [
        (stats.norm(), lambda x: normal(12, x, 1e-4), normal(12, 0, np.hypot(1, 1e-4))),
        (stats.expon(), lambda x: normal(800, x, 1), -799.5),
        (stats.norm(), lambda x: np.where(x > 6, 0, -np.inf), stats.norm.logsf(6)),
        (stats.gamma(1e-3, scale=1e3), lambda x: -x, -1e-3 * np.log(1001)),
    ],
    ids=["sharp", "beyond the quantiles", "impossible for every particle", "vague"],
)
def test_data_in_awkward_places(prior, loglik, exact):
    assert_evidence(fit({"x": prior}, loglik), exact, 0.01)


def test_dirichlet_and_discrete_priors():
    alpha, counts = np.array([0.5, 1, 2]), np.array([10, 0, 40])

    def log_beta(a):
        return special.gammaln(a).sum() - special.gammaln(a.sum())

    shares = fit({"p": stats.dirichlet(alpha)}, lambda p: np.log(p) @ counts)
    assert_evidence(shares, log_beta(alpha + counts) - log_beta(alpha), 5e-3)
    priors = {"n": stats.poisson(20), "p": stats.beta(2, 2)}
    trials = fit(priors, lambda n, p: stats.binom.logpmf(25, n, p))
    n = np.arange(25, 200)
    assert_evidence(
        trials, np.log(stats.poisson.pmf(n, 20) @ stats.betabinom.pmf(25, n, 2, 2)), 0.01
    )


def test_error_bars_match_the_errors():
    exact = log_integral(
        lambda a: np.exp(normal(a, 0, 2) + normal(a**2, 1, np.hypot(2, 0.1))), -20, 20
    )
    priors = {"a": stats.norm(0, 2), "b": stats.norm(0, 2)}
    fits = [fit(priors, lambda a, b: normal(b, a**2 - 1, 0.1), seed, 2**12) for seed in range(20)]
    scores = np.array([(each.log_evidence - exact) / each.log_evidence_se for each in fits])
    assert 0.5 < np.sqrt(np.mean(scores**2)) < 1.5


def test_annealing_takes_over_where_importance_sampling_fails(monkeypatch):
    runs = []
    anneal = sampling.anneal
    monkeypatch.setattr(sampling, "anneal", lambda *given: runs.append(1) or anneal(*given))
    posterior = fit(
        {"x": stats.norm(np.zeros(6), 2)}, lambda x: normal(np.linalg.norm(x, axis=1), 3, 0.02)
    )
    assert runs
    exact = log_integral(
        lambda r: stats.chi.pdf(r, 6, scale=2) * np.exp(normal(r, 3, 0.02)), 2.8, 3.2
    )
    assert_evidence(posterior, exact, 0.15)


def test_what_cannot_be_trusted_raises():
    with pytest.raises(ls.NotConverged, match="cannot be trusted"):
        fit({"x": stats.norm(np.zeros(3))}, lambda x: 1e4 * np.cos(1e3 * x).sum(1), size=2**12)
    with pytest.raises(ls.NotConverged, match="prior's tail"):
        fit({"n": stats.poisson(20)}, lambda n: normal(1000, n, 1))
