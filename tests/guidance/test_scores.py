import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from leastsurprise import InputError, guidance

PRIOR, CONDITIONAL, OTHER = np.random.default_rng(0).standard_normal((3, 4, 2, 5))


@pytest.mark.parametrize("gamma", [0, 1, 7.5])
def test_the_rule_is_linear(through, gamma):
    guided = through(guidance.scores, PRIOR, CONDITIONAL, gamma=gamma)
    assert_allclose(guided, (1 - gamma) * PRIOR + gamma * CONDITIONAL)


def test_weighted_conditions_add(through):
    guided = through(guidance.scores, PRIOR, [CONDITIONAL, OTHER], gamma=2, weights=[1.5, -0.5])
    assert_allclose(guided, 3 * CONDITIONAL - OTHER - PRIOR)


def test_only_samples_in_the_interval_are_guided(through):
    options = {"gamma": 2, "interval": (0.3, 5), "sigma": [0.1, 0.3, 5, 9]}
    guided = through(guidance.scores, PRIOR, CONDITIONAL, **options)
    assert_array_equal(guided[[0, 3]], CONDITIONAL[[0, 3]])
    assert_allclose(guided[1:3], (2 * CONDITIONAL - PRIOR)[1:3])


def test_a_budget_limits_the_kl_between_normal_steps(through):
    prior, conditional = np.zeros((3, 2)), np.array([[3.0, 4.0], [0.1, 0], [0, 0]])
    guided = through(guidance.scores, prior, conditional, gamma=3, budget=0.25, step_variance=0.5)
    assert_allclose(guided, [[3.6, 4.8], [0.3, 0], [0, 0]])


def test_full_rescaling_restores_each_spread(through):
    guided = through(guidance.scores, PRIOR, CONDITIONAL, gamma=7.5, rescale=1)
    assert_allclose(guided.std(axis=(1, 2)), CONDITIONAL.std(axis=(1, 2)))


@pytest.mark.parametrize("value", [0, 0.1, 1 / 3])
def test_rescaling_leaves_a_constant_prediction_alone(through, value):
    conditional = np.full((2, 3, 7), value)
    guided = through(guidance.scores, 0 * conditional, conditional, gamma=3, rescale=0.7)
    assert_allclose(guided, 3 * conditional)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_half_precision_is_kept_and_rounded_once(torch, device, dtype):
    pair = torch.tensor(8e3 * np.array([PRIOR, CONDITIONAL])).to(device, getattr(torch, dtype))
    guided = guidance.scores(*pair, gamma=7.5, rescale=1)
    exact = guidance.scores(*pair.cpu().double().numpy(), gamma=7.5, rescale=1)
    assert (guided.dtype, guided.device) == (pair.dtype, pair.device)
    assert_allclose(guided.cpu().double(), exact, rtol=torch.finfo(pair.dtype).eps)
    assert guidance.scores(*pair, gamma=7.5).isfinite().all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"interval": (1, 2)}, "needs sigma"),
        ({"interval": (2, 1), "sigma": 1}, "low <= high"),
        ({"interval": 2, "sigma": 1}, "low <= high"),
        ({"interval": (1, 2), "sigma": [1, 2]}, "each of the 4"),
        ({"budget": 1}, "needs step_variance"),
        ({"rescale": 1.5}, "at most 1"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(InputError, match=message):
        guidance.scores(PRIOR, CONDITIONAL, gamma=2, **options)
