import numpy as np
import pytest
from pytest import approx
from scipy import stats

import leastsurprise as ls

CONFIDENCE = {"high": 0.5, "low": 0.3}


@pytest.fixture
def views(die):
    return {"high": die.update("mean(x) = 4.5"), "low": die.update("P(x = 6) = 0")}


def test_a_linear_pool_leaves_the_rest_on_the_prior(views):
    blend = ls.pool(views, CONFIDENCE)
    expected = 0.5 * views["high"].probabilities + 0.3 * views["low"].probabilities + 0.2 / 6
    assert blend.probabilities == approx(expected)
    assert blend.kl == approx(stats.entropy(expected, np.full(6, 1 / 6)))
    assert blend.stat("prior(mean(x))") == approx(3.5)
    assert "(the prior)" in str(blend.report())


def test_a_logarithmic_pool_keeps_zeros(views):
    product = views["high"].probabilities ** 0.5 * views["low"].probabilities ** 0.3
    blend = ls.pool(views, CONFIDENCE, "log")
    assert blend.probabilities == approx(product / product.sum())
    assert blend.probabilities[5] == 0
    assert ls.pool(views, {"high": 1, "low": 0}, "log").weights == approx(views["high"].weights)


def test_a_pool_is_a_prior_and_an_opinion(die, views):
    blend = ls.pool(views)
    assert blend.stat("mean(x)") == approx(3.75)
    assert blend.update("mean(x) = 4").facts[0].before == approx(3.75)
    assert ls.pool({"both": blend, "none": die}).stat("mean(x)") == approx(3.625)


def test_the_common_prior_is_found_through_chains_and_copies(views):
    chained = views["high"].update("mean(x) = 5")
    copied = ls.Discrete(range(1, 7)).update("mean(x) = 2")
    blend = ls.pool({"a": chained, "b": copied}, {"a": 0.25, "b": 0.25})
    assert blend.stat("mean(x)") == approx(3.5)


def test_densities_are_pooled():
    prior, x = ls.Continuous(stats.norm()), np.linspace(-4, 4, 9)
    views = {"high": prior.update("mean(x) = 2"), "low": prior.update("mean(x) = -1")}
    mixture = np.array([0.5, 0.3, 0.2]) @ stats.norm.pdf(x, [[2], [-1], [0]])
    assert ls.pool(views, CONFIDENCE).pdf(x) == approx(mixture)
    product = ls.pool(views, CONFIDENCE, "log")
    assert product.pdf(x) == approx(stats.norm.pdf(x, 0.7))
    assert (product.kl, product.update("mean(x) = 0").kl) == approx((0.245, 0.245))


def test_opinions_that_exclude_each_other_have_no_logarithmic_pool(die):
    views = {"one": die.update("P(x = 1) = 1"), "two": die.update("P(x = 2) = 1")}
    with pytest.raises(ls.Infeasible) as caught:
        ls.pool(views, method="log")
    assert caught.value.conflict == ("one", "two")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"confidence": {"high": 0.7, "low": 0.6}}, "sum to 1.3"),
        ({"confidence": {"high": 0.7}}, "no confidence for 'low'"),
        ({"confidence": {"hihg": 0.7, "low": 0}}, "Did you mean 'high'"),
        ({"confidence": {"high": -0.1, "low": 0}}, "from 0 to 1"),
        ({"method": "mean"}, "method"),
    ],
)
def test_bad_options_are_refused(views, options, message):
    with pytest.raises(ls.InputError, match=message):
        ls.pool(views, **options)


def test_unrelated_opinions_are_refused(views):
    with pytest.raises(ls.InputError, match="one prior"):
        ls.pool({**views, "other": ls.Discrete(range(2, 8)).update("mean(x) = 4")})
    with pytest.raises(ls.InputError, match="Continuous and Discrete"):
        ls.pool({**views, "other": ls.Continuous(support=(0, 1))})


def test_confidences_may_be_single_precision():
    die = ls.Discrete(range(1, 7))
    opinions = {str(mean): die.update(f"mean(x) = {mean}") for mean in (2, 3, 4)}
    blend = ls.pool(opinions, dict(zip(opinions, np.float32([0.1, 0.3, 0.6]))))
    assert blend.stat("mean(x)") == pytest.approx(3.5)
