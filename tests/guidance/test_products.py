import pytest

from leastsurprise.guidance.products import skinny_products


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

    with skinny_products(x.device):
        routed = products()
    torch.testing.assert_close(routed, products(), rtol=1e-5, atol=1e-4)
