import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from leastsurprise import InputError, guidance


def normal(variance, mean=0):
    return lambda x, sigma: (mean - x) / (variance + sigma**2)


def two_modes(right):
    """The score of N(-2, 1) and N(2, 1), mixed with this share on the right."""

    def score(x, sigma):
        variance = 1 + sigma**2
        return (2 * np.tanh(2 * x / variance + np.log(right / (1 - right)) / 2) - x) / variance

    return score


@pytest.mark.parametrize("gamma", [0, 1, 2, 3])
def test_plain_guidance_has_its_known_variance(gamma):
    result = guidance.sample(normal(2), normal(1), shape=(3000, 4), gamma=gamma, seed=0)
    expected = (2 - 2 ** (2 - 2 * gamma)) / (2 * gamma - 1)
    assert result.draws.var() == pytest.approx(expected, rel=0.05)
    assert (result.ess, result.ancestors) == (3000, 3000)


@pytest.mark.parametrize("gamma", [0.5, 2])
def test_the_correction_reaches_a_tempered_normal(gamma):
    result = guidance.sample(normal(2), normal(1), shape=10000, gamma=gamma, corrected=True, seed=0)
    assert result.draws.var() == pytest.approx(2 / (gamma + 1), rel=0.06)
    assert 1000 < result.ess < 10000 and 1000 < result.ancestors < 10000


def test_the_correction_reaches_a_tempered_mixture():
    grid = np.linspace(-9, 9, 2001)
    left, right = stats.norm.pdf(grid, -2), stats.norm.pdf(grid, 2)
    density = (0.3 * left + 0.7 * right) ** 2 / (0.9 * left + 0.1 * right)
    cumulative = np.cumsum(density) / density.sum()

    def distance(corrected):
        options = {"shape": 6000, "gamma": 2, "steps": 400, "corrected": corrected, "seed": 0}
        draws = guidance.sample(two_modes(0.1), two_modes(0.7), **options).draws
        return stats.kstest(draws, lambda x: np.interp(x, grid, cumulative)).statistic

    assert distance(corrected=True) < 0.04 < distance(corrected=False)


def test_collapse_in_high_dimension_is_reported():
    options = {"shape": (16, 4096), "gamma": 3, "steps": 50, "corrected": True, "seed": 0}
    result = guidance.sample(normal(2), normal(1), **options)
    assert result.ancestors == 1 and result.ess < 2


@pytest.mark.parametrize(("mean", "sd"), [(0, 1e-5), (0, 1e4), (1e4, 1)])
def test_the_default_noise_levels_follow_the_scale_of_the_data(mean, sd):
    score = normal(sd**2, mean)
    draws = guidance.sample(score, score, shape=3000, gamma=2, seed=0).draws
    assert_allclose([(draws.mean() - mean) / sd, draws.std() / sd], [0, 1], atol=0.06)


@pytest.mark.parametrize("options", [{"budget": 0}, {"interval": (1e3, np.inf)}])
def test_guidance_that_is_switched_off_gives_the_conditional(options):
    shared = {"shape": 9, "steps": 20, "seed": 3}
    draws = guidance.sample(normal(2), normal(1), gamma=5, **shared, **options).draws
    assert_array_equal(draws, guidance.sample(normal(2), normal(1), gamma=1, **shared).draws)
    assert not draws.flags.writeable


@pytest.mark.parametrize(
    ("score", "options", "message"),
    [
        (normal(1), {"shape": (0, 1)}, "shape"),
        (normal(1), {"shape": ()}, "shape"),
        (normal(1), {"steps": 2.5}, "steps"),
        (normal(1), {"sigma_min": 2, "sigma_max": 1}, "sigma_min < sigma_max"),
        (normal(1), {"corrected": True, "rescale": 0.5}, "constant gamma"),
        (lambda x, sigma: x.sum(axis=1), {}, "conditional_score must return the shape"),
        (lambda x, sigma: x * np.nan, {}, "conditional_score is not finite"),
        (lambda x, sigma: x / sigma, {}, "predicts the noise"),
    ],
)
def test_bad_input_is_named(score, options, message):
    with pytest.raises(InputError, match=message):
        guidance.sample(normal(2), score, **{"shape": (5, 2), "gamma": 2} | options)


def test_scores_that_are_no_functions_are_refused():
    with pytest.raises(InputError, match="must be functions"):
        guidance.sample(np.zeros(3), np.zeros(3), shape=3, gamma=2)
