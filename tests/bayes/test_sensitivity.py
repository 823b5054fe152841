"""Power-scaling sensitivity, on a normal mean whose prior and data may disagree."""

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy import integrate, special, stats

import leastsurprise as ls

LEVELS = np.random.default_rng(0).permutation((np.arange(4000) + 0.5) / 4000)


def posterior_of(y, prior_sd, error):
    precision = prior_sd**-2 + error**-2
    mu = stats.norm(y / error**2 / precision, precision**-0.5).ppf(LEVELS)
    return {
        "mu": mu,
        "lp": stats.norm.logpdf(mu, 0, prior_sd),
        "ll": stats.norm.logpdf(y, mu, error),
    }


def of_columns(draws):
    return ls.sensitivity(draws, log_prior="lp", log_likelihood="ll")


@pytest.mark.parametrize(
    "case, diagnosis",
    [
        ((1, 100, 1), {}),
        ((6, 1, 1), {"mu": "prior-data conflict"}),
        ((1, 1, 100), {"mu": "strong prior, weak likelihood"}),
    ],
)
def test_diagnoses(case, diagnosis):
    found = of_columns(pl.DataFrame(posterior_of(*case)))
    assert list(found.prior) == ["mu"]
    assert found.diagnosis == diagnosis
    assert len(found.report().warnings) == len(diagnosis)
    assert all(text in str(found.report()) for text in [*diagnosis.values(), "Pareto k"])


def test_a_shift_has_the_distance_that_its_definition_gives():
    # exp(α·x) shifts a standard normal by α, and so its CDF by α·φ.
    x = special.ndtri(LEVELS)
    found = ls.sensitivity({"x": x}, log_prior=x, log_likelihood=np.zeros_like(x))
    curvature = integrate.quad(lambda t: stats.norm.pdf(t) ** 2 / special.ndtr(t), -9, 9)[0]
    slope = np.sqrt(curvature / (4 * np.log(2)) / (2 * x.max())) * np.log(2)
    assert found.prior["x"] == approx(slope, rel=0.02)
    assert found.likelihood == {"x": 0}


def test_every_form_of_input_agrees():
    draws = posterior_of(6, 1, 1)
    halves = np.column_stack([draws["ll"], draws["ll"]]) / 2
    other = ls.sensitivity(
        {"mu": draws["mu"]}, log_prior=lambda mu: stats.norm.logpdf(mu), log_likelihood=halves
    )
    assert (other.prior, other.likelihood) == (
        of_columns(draws).prior,
        of_columns(draws).likelihood,
    )


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_particles_and_their_arviz_form():
    pytest.importorskip("arviz")
    prior = ls.Particles({"b": stats.norm(np.zeros(2))}, seed=1, size=2**14)
    posterior = prior.update(ls.Likelihood(lambda b: stats.norm.logpdf(6, b[:, 0])))
    found = ls.sensitivity(posterior.to_arviz(), log_prior=["b"])
    assert found == ls.sensitivity(posterior)
    assert found.likelihood["b[0]"] == approx(
        of_columns(posterior_of(6, 1, 1)).likelihood["mu"], rel=0.1
    )
    assert found.diagnosis["b[1]"] == "strong prior, weak likelihood"


def test_heavy_tailed_weights_are_flagged():
    x = stats.expon.ppf(LEVELS)
    found = ls.sensitivity({"x": x}, log_prior=-x, log_likelihood=-100 * x)
    assert found.pareto_k["likelihood"] == approx(1, abs=0.1)
    assert any("unreliable" in warning for warning in found.report().warnings)


@pytest.mark.parametrize(
    "given, message",
    [
        (None, "Give log_prior"),
        (np.zeros(7), "shape"),
        (np.full(4000, -np.inf), "finite"),
        ("lq", "lq"),
    ],
)
def test_bad_densities(given, message):
    with pytest.raises(ls.InputError, match=message):
        ls.sensitivity(posterior_of(1, 1, 1), log_prior=given, log_likelihood="ll")


def test_a_samplers_export_is_read_as_it_stands():
    mu = stats.norm(3, 0.5**0.5).ppf((np.arange(400) + 0.5) / 400)
    prior, data = stats.norm.logpdf(mu), stats.norm.logpdf(6, mu)
    export = {"chain": np.arange(400) // 100, "lp__": prior + data, "mu": mu, "lprior": prior}
    export |= {"log_lik.1": data / 2, "log_lik.2": data / 2}
    found = ls.sensitivity(export, log_prior="lprior", log_likelihood="log_lik")
    assert found == ls.sensitivity({"mu": mu}, log_prior=prior, log_likelihood=data)
