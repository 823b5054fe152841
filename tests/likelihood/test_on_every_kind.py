"""What tables, densities and particles must do alike."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import leastsurprise as ls

KINDS = {
    "table": lambda: ls.Discrete(stats.norm.ppf((np.arange(2000) + 0.5) / 2000)),
    "density": lambda: ls.Continuous(stats.norm()),
    "particles": lambda: ls.Particles({"x": stats.norm()}, seed=1, size=2**12),
}


@pytest.fixture(scope="module", params=KINDS)
def prior(request):
    return KINDS[request.param]()


def measured(x):
    return -((x - 2) ** 2) / 2


@pytest.mark.parametrize("others", [[], [ls.Likelihood(measured, budget=1, name="other")]])
def test_an_unreachable_expectation_goes_by_the_likelihoods_name(prior, others):
    with pytest.raises(ls.Infeasible, match="gauge, with expected=1") as caught:
        prior.update(ls.Likelihood(measured, expected=1, name="gauge"), others)
    assert caught.value.conflict == ("gauge",)
    assert "`" not in str(caught.value)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("lowest", [-np.inf, -1e308])
def test_a_large_gamma_on_what_is_impossible_is_quiet(prior, lowest):
    half = prior.update(ls.Likelihood(lambda x: np.where(x > 0, 0, lowest), gamma=3))
    assert half.log_evidence == approx(np.log(0.5), abs=0.01)


@pytest.mark.parametrize("kind", ["density", "particles"])
@pytest.mark.parametrize("seed", ["one", -1, 0.5])
def test_a_bad_seed_is_named(kind, seed):
    prior = KINDS[kind]()
    with pytest.raises(ls.InputError, match="seed must"):
        prior.sample(1, seed=seed)
    with pytest.raises(ls.InputError, match="seed must"):
        ls.choose_gamma(
            prior, lambda rows, x: measured(rows - x[:, None]), [0, 1], "coverage", seed
        )
