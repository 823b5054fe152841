"""Keep a second row nearly free on a CPU.

Decoding is bound by reading the weights, so two branches should cost little more than one. But
MKL, torch's default, is much slower on a few rows than on one. oneDNN, which ships in the same
builds, is not, and gives the same float32 products to rounding. Its entry point is private to
torch, so it is only used once it has passed a trial.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from leastsurprise.errors import require
from leastsurprise.guidance.arrays import Array

_SMALLEST_WEIGHT = 2**17  # Below this, setting oneDNN up costs more than the product.


def skinny_products(device: Any) -> AbstractContextManager[Any]:
    """Return a reusable context in which this thread's linear layers go through oneDNN."""
    torch = require("torch", "guidance")
    backends = torch.backends
    wanted = device.type == "cpu" and backends.mkl.is_available() and backends.mkldnn.enabled
    if not wanted or torch.is_autocast_enabled("cpu") or not _passes_trial(torch):
        return nullcontext()

    def linear(inputs: Array, weight: Array, bias: Array = None) -> Array | None:
        arguments = inputs, weight, bias
        return _product(torch, *arguments) if _suits(torch, *arguments) else None

    routes: dict[Any, Callable[..., Array | None]] = {
        torch.nn.functional.linear: linear,
        torch.addmm: lambda bias, inputs, weight: linear(inputs, weight.T, bias),  # as in GPT-2
    }

    class Routing(torch.overrides.TorchFunctionMode):  # type: ignore[name-defined,misc]
        def __torch_function__(
            self, function: Any, types: Any, args: Any = (), kwargs: Any = None
        ) -> Any:
            if function in routes and not kwargs and (done := routes[function](*args)) is not None:
                return done
            return function(*args, **kwargs or {})

    return Routing()


def _product(torch: Any, inputs: Array, weight: Array, bias: Array | None) -> Array:
    return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")


def _passes_trial(torch: Any) -> bool:
    """Compare with torch on small whole numbers, which are exact, in both layouts of a weight."""
    values = torch.arange(24, dtype=torch.float32, device="cpu")
    inputs, bias = values.view(2, 3, 4), values[:6]
    try:
        return all(
            _product(torch, inputs, weight, bias).equal(inputs @ weight.T + bias)
            for weight in (values.view(6, 4), values.view(4, 6).T)
        )
    except (AttributeError, RuntimeError, TypeError):  # It is gone, or takes other arguments.
        return False


def _suits(torch: Any, inputs: Array, weight: Array, bias: Array | None) -> bool:
    """Leave anything but a large, plain float32 layer to torch: quantised, compiled or sparse."""
    tensors = [inputs, weight] if bias is None else [inputs, weight, bias]
    return (
        not torch.compiler.is_compiling()
        and not torch.is_grad_enabled()  # The private product has no derivative.
        and all(type(tensor) in (torch.Tensor, torch.nn.Parameter) for tensor in tensors)
        and all(
            t.is_cpu and t.dtype == torch.float32 and t.layout == torch.strided for t in tensors
        )
        and weight.ndim == 2
        and weight.numel() >= _SMALLEST_WEIGHT
        and (weight.is_contiguous() or weight.T.is_contiguous())
        and (bias is None or (bias.shape == weight.shape[:1] and bias.is_contiguous()))
        and inputs.ndim >= 2
        and inputs.numel() > 0
    )
