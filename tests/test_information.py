import math

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import leastsurprise as ls

SEEDS = pytest.mark.parametrize("seed", range(5))


@SEEDS
def test_entropy_has_shannons_properties(seed):
    rng = np.random.default_rng(seed)
    p, q = rng.dirichlet(np.ones(5)), rng.dirichlet(np.ones(3))
    assert ls.entropy(np.outer(p, q)) == approx(ls.entropy(p) + ls.entropy(q))
    assert ls.entropy(rng.permutation(p)) == approx(ls.entropy(p))
    assert ls.entropy([*p, 1e-12]) == approx(ls.entropy(p), abs=1e-10)
    assert ls.entropy(p) < ls.entropy(np.ones(5)) == approx(math.log(5))
    assert ls.entropy(np.eye(5)[seed]) == 0


@SEEDS
def test_agreement_with_scipy(seed):
    p, q = np.random.default_rng(seed).dirichlet(np.ones(6), 2)
    assert ls.entropy(p, base=2) == approx(stats.entropy(p, base=2))
    assert ls.kl_divergence(q, p, base=10) == approx(stats.entropy(q, p, base=10))


def test_zeros():
    assert ls.kl_divergence([1, 0], [0.5, 0.5]) == approx(math.log(2))
    assert ls.kl_divergence([0.5, 0.5], [1, 0]) == math.inf


def test_distributions_are_accepted():
    fair = ls.Discrete(range(1, 7))
    loaded = fair.update("mean(x) = 4")
    assert ls.kl_divergence(loaded, fair) == approx(ls.entropy(fair) - ls.entropy(loaded))


@pytest.mark.parametrize("p", [[], [0, 0], [0.5, -0.1], [math.nan, 1], ["a"], [1j]])
def test_what_is_no_distribution_is_refused(p):
    with pytest.raises(ls.InputError):
        ls.entropy(p)


def test_shapes_and_bases_are_checked():
    with pytest.raises(ls.InputError, match="shape"):
        ls.kl_divergence([1], [0.5, 0.5])
    with pytest.raises(ls.InputError, match="base"):
        ls.entropy([1], base=1)
