import pytest

from leastsurprise.guidance.products import _passes_trial, skinny_products


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_routed_products_equal_torchs_own(torch, dtype):
    torch.manual_seed(0)
    wide, x, bias = (
        torch.randn(size, dtype=getattr(torch, dtype)) for size in [(500, 600), (3, 4, 300), 500]
    )
    weight, linear = wide[:, :300].contiguous(), torch.nn.functional.linear

    def products():
        return [
            linear(x, weight),
            linear(x[:, -1:], weight, bias),
            linear(x.transpose(0, 1), weight, bias=bias),
            linear(x[0, 0], weight),
            linear(x, wide[:, ::2], wide[:, 0]),
            torch.addmm(bias, x[0], weight.T.contiguous()),
            torch.addmm(bias, x[0], weight.T, alpha=2),
            torch.addmm(bias[None], x[0], weight.T),
        ]

    with torch.no_grad(), skinny_products(x.device):
        routed = products()
    torch.testing.assert_close(routed, products(), rtol=1e-5, atol=1e-4)


@pytest.mark.parametrize("changed", [lambda x, w, b, *_: x @ w.T, lambda x, w: x, None])
def test_a_torch_whose_private_product_has_changed_is_left_to_itself(torch, monkeypatch, changed):
    monkeypatch.setattr(torch.ops.mkldnn, "_linear_pointwise", changed, raising=False)
    x, weight, bias = torch.ones(2, 400), torch.ones(400, 400), torch.ones(400)
    with torch.no_grad(), skinny_products(x.device):
        assert (torch.nn.functional.linear(x, weight, bias) == 401).all()


def test_this_torch_passes_the_trial(torch):
    assert _passes_trial(torch) or not torch.backends.mkl.is_available()


def test_gradients_still_flow(torch):
    weight = torch.ones(400, 400, requires_grad=True)
    with skinny_products(weight.device):
        torch.nn.functional.linear(torch.ones(2, 400), weight).sum().backward()
    assert (weight.grad == 2).all()
