import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, special

from leastsurprise import InputError, guidance


def random_logits(shape, scale=3, seed=0):
    return scale * np.random.default_rng(seed).standard_normal((2, *shape))


def tempered(prior, conditional, gamma):
    return special.log_softmax(prior + gamma * (conditional - prior), axis=-1)


def kl(guided, conditional):
    guided, conditional = (special.softmax(np.float64(a), axis=-1) for a in (guided, conditional))
    return special.rel_entr(guided, conditional).sum(axis=-1)


@pytest.mark.parametrize("gamma", [0, 0.5, 1, 7.5, 1000])
def test_the_rule_is_the_tempered_update(through, gamma):
    prior, conditional = random_logits((2, 3, 11))
    guided = through(guidance.logits, prior + 40, conditional - 7, gamma=gamma)
    assert_allclose(guided, tempered(prior, conditional, gamma), atol=1e-10)


@pytest.mark.parametrize("gamma", [0, 1.5, 7.5, 1e6])
def test_each_row_gets_the_gamma_that_a_root_finder_gives(through, gamma):
    priors, conditionals = random_logits((12, 30))
    priors[0] = conditionals[0]
    guided = through(guidance.logits, priors, conditionals, gamma=gamma, budget=0.2)
    for row, prior, conditional in zip(guided, priors, conditionals):

        def excess(value, prior=prior, conditional=conditional):
            return kl(tempered(prior, conditional, value), conditional) - 0.2

        allowed = gamma if excess(gamma) <= 0 else optimize.brentq(excess, 1, gamma)
        assert_allclose(row, tempered(prior, conditional, allowed), rtol=1e-7, atol=1e-7)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("budget", [0, 1e-3, 0.5, 3])
def test_a_budget_is_spent_and_not_exceeded(through, dtype, budget):
    prior, conditional = (random_logits((8, 5000), seed=1) - 100).astype(dtype)
    spent = kl(through(guidance.logits, prior, conditional, gamma=30, budget=budget), conditional)
    assert (spent <= budget + 1e-12).all()
    unlimited = kl(tempered(np.float64(prior), np.float64(conditional), 30), conditional)
    assert_allclose(
        spent, np.minimum(budget, unlimited), atol=1e-10 if dtype is np.float64 else 1e-4
    )


@pytest.mark.parametrize("gamma", [0, 1, 3])
@pytest.mark.parametrize("budget", [None, 0.3])
@pytest.mark.parametrize("mask", [-np.inf, np.finfo(np.float16).min])
def test_a_token_that_either_branch_masks_stays_masked(through, gamma, budget, mask):
    prior, conditional = np.float16([[0, -1, mask, 2, mask], [0, 1, -3, mask, mask]])
    guided = through(guidance.logits, prior, conditional, gamma=gamma, budget=budget)
    assert_array_equal(np.isneginf(guided), [False, False, True, True, True])
    assert np.exp(guided).sum() == pytest.approx(1)
    assert budget is None or kl(guided, conditional) <= budget


def test_a_mask_that_alone_costs_more_than_the_budget_leaves_gamma_at_one():
    guided = guidance.logits([0, 3, -np.inf], [0, 0, 0], gamma=5, budget=0.01)
    assert_allclose(np.exp(guided), [0.5, 0.5, 0])


def test_weighted_conditions_multiply(through):
    prior, (wanted, unwanted) = np.log([0.5, 0.3, 0.2]), random_logits((3,))
    expected = special.log_softmax(prior + 2 * (wanted - prior) - 0.5 * (unwanted - prior))
    guided = through(guidance.logits, prior, [wanted, unwanted], gamma=2, weights=[1, -0.25])
    assert_allclose(guided, expected)


def test_one_prior_serves_a_batch_and_inputs_are_not_changed():
    (prior, _), conditional = random_logits((4,)), random_logits((4,), seed=1)
    prior.flags.writeable = conditional.flags.writeable = False
    assert_allclose(guidance.logits(prior, conditional, gamma=2), tempered(prior, conditional, 2))


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_half_precision_does_not_overflow(torch, device, dtype):
    pair = torch.tensor([[-3e4, 0, 10], [3e4, 1, -3e4]], dtype=getattr(torch, dtype), device=device)
    guided = guidance.logits(*pair, gamma=7.5)
    assert (guided.dtype, guided.device) == (torch.float32, pair.device)
    assert_allclose(guided.cpu(), tempered(*pair.cpu().double().numpy(), 7.5), rtol=1e-6)


def test_gradients_pass_and_an_array_joins_a_tensor(torch, device):
    conditional = torch.zeros(2, device=device, requires_grad=True)
    guidance.logits(np.zeros(2), conditional, gamma=3)[0].backward()
    assert_allclose(conditional.grad.cpu(), [1.5, -1.5])


@pytest.mark.parametrize(
    ("prior", "conditional", "options", "message"),
    [
        ([0, 1], [0, 1, 2], {}, "matching shapes"),
        ([0], [0, 1, 2], {}, "matching shapes"),
        (np.zeros((2, 3)), np.zeros((3, 3)), {}, "matching shapes"),
        ([], [], {}, "with values"),
        (["a"], [0], {}, "real numbers"),
        ([0, np.nan], [0, 1], {}, "NaN"),
        ([0, 1], [0, np.inf], {}, "NaN or"),
        ([0, -np.inf], [-np.inf, 0], {}, "Every token"),
        ([0, 1], [0, 1], {"gamma": -1}, "gamma"),
        ([0, 1], [0, 1], {"gamma": np.nan}, "gamma"),
        ([0, 1], [0, 1], {"budget": -0.1}, "budget"),
        ([0, 1], [np.zeros(2), np.ones(2)], {}, "weights="),
        ([0, 1], [np.zeros(2), np.ones(2)], {"weights": [1]}, "one weight for each"),
    ],
)
def test_bad_input_is_named(prior, conditional, options, message):
    with pytest.raises(InputError, match=message):
        guidance.logits(prior, conditional, **{"gamma": 2} | options)


def test_the_core_never_imports_torch():
    code = (
        "import sys; from leastsurprise import guidance\n"
        "guidance.logits([0, 1], [1, 0], gamma=2); guidance.scores([0], [1], gamma=2)\n"
        "sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(InputError, match="'guidance' extra"):
        guidance.generate(None, None, "Once", gamma=2)


@pytest.mark.parametrize("gamma", [0, 0.5, 3])
@pytest.mark.parametrize("branch", [0, 1])
def test_a_stand_in_for_minus_infinity_is_a_mask(through, gamma, branch):
    branches = np.array([[0, 1, 5], [0, 1, 0]], np.float32)
    branches[branch, 0] = -1e9
    odds = np.exp(5 * (1 - gamma) - 1)
    found = np.exp(through(guidance.logits, *branches, gamma=gamma))
    assert found == pytest.approx([0, 1 / (1 + odds), odds / (1 + odds)], abs=1e-6)
